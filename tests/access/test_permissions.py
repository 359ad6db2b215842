"""One test for each rule of docs/access.md."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import pytest

from tests.access.people import asking, document, grant
from tests.kit.client import body_of
from tests.kit.graphs import flow, node, transform
from tests.kit.waiting import eventually
from tests.planning import talk

NEEDS = {
    "GET {}": {"view"},
    "GET {}/versions": {"view"},
    "GET {}/runs": {"view"},
    "POST {}/copy": {"view"},
    "PATCH {}": {"edit"},
    "PUT {}/draft": {"edit"},
    "POST {}/publish": {"publish"},
    "POST {}/runs": {"run"},
    "DELETE {}": {"edit", "publish"},
    "GET {}/grants": {"being the owner"},
}
FAILING = [transform("boom", v="{{ inputs.secret | fail }}")]


@pytest.fixture
def owner(person):
    return person()


@pytest.fixture
def granted(owner, person):
    """`granted(version, "run")` is a new user with that grant."""

    def new(version, *permissions):
        grant(owner, version["workflowId"], user := person(), *permissions)
        return user

    return new


def everything_about(user, run):
    """All that the user is sent about an ended run."""
    parts = [user.read(f"runs/{run['id']}{part}") for part in ("", "/nodes", "/events", "/artifacts")]
    return json.dumps([parts, user.events(run), user.read(f"{run['workflowId']}/runs")])


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (7)")
    return {"kind": "sqlite", "connection": {"path": str(tmp_path / "shop.db")}}


def reading(source):
    query = node("query", "sql_read", dataSourceId=source, statement="SELECT n FROM t")
    return flow([query], output={"rows": "{{ nodes.query.data.rows }}"})


@pytest.mark.parametrize("given", ["view", "edit", "publish", "run", "view_sensitive_output", "edit publish"])
def test_each_permission_allows_its_own_acts_and_no_others(owner, granted, given):
    version = owner.publish(flow())
    user = granted(version, *given.split())
    bodies = {"PATCH {}": {"name": "new"}, "PUT {}/draft": {"expectedRevision": 1, "graph": flow()}}
    for act, needed in NEEDS.items():
        reply = user.request(*act.format(version["workflowId"]).split(), json=bodies.get(act))
        assert reply.is_success if needed <= {"view", *given.split()} else reply.status_code == 403, act


def test_owners_and_admins_have_them_all(admin, owner):
    workflow = owner.create({})
    six = ["edit", "manage_data_source", "publish", "run", "view", "view_sensitive_output"]
    assert owner.read(workflow)["permissions"] == admin.read(workflow)["permissions"] == six


def test_a_groups_grant_adds_to_a_users_and_goes_with_the_membership(admin, owner, person):
    group, workflow = uuid4().hex, owner.create({})
    ann = person(groups=[group])
    grant(owner, workflow, f"group:{group}", "run")
    grant(owner, workflow, ann, "edit")
    assert ann.read("")["items"][0]["permissions"] == ["edit", "run", "view"]
    assert [each["subject"] for each in owner.read(f"{workflow}/grants")["items"]] == [f"group:{group}", ann.user_id]
    body_of(owner.delete(f"{workflow}/grants/{ann.user_id}"), 204)
    body_of(admin.patch(f"/api/auth/users/{ann.user_id}", json={"groups": []}))
    assert ann.read("")["items"] == []


def test_callers_who_arrive_together_each_get_their_own_grant(owner, person):
    workflow, people = owner.create({}), {permission: person() for permission in ("edit", "publish", "run")}
    for permission, user in people.items():
        grant(owner, workflow, user, permission)
    asked = list(people) * 10
    with ThreadPoolExecutor(6) as pool:
        seen = list(pool.map(lambda permission: people[permission].read(workflow)["permissions"], asked))
    assert seen == [[permission, "view"] for permission in asked]
    first = owner.read(f"{workflow}/grants", limit=2)
    listed = first["items"] + owner.read(f"{workflow}/grants", cursor=first["nextCursor"])["items"]
    assert [each["subject"] for each in listed] == sorted(user.user_id for user in people.values())


def test_grants_are_the_owners_to_give_and_only_to_those_who_exist(owner, granted):
    version = owner.publish(flow())
    editor, grants = granted(version, "edit", "publish", "run"), f"{version['workflowId']}/grants"
    assert editor.put(f"{grants}/{editor.user_id}", json={"permissions": ["view_sensitive_output"]}).status_code == 403
    assert "no user" in body_of(owner.put(f"{grants}/nobody", json={"permissions": ["view"]}), 404)["message"]
    assert owner.put(f"{grants}/{editor.user_id}", json={"permissions": ["own"]}).status_code == 400
    # MySQL's comparisons ignore the space.
    assert "no user" in body_of(owner.put(f"{grants}/{editor.user_id}%20", json={"permissions": []}), 404)["message"]
    assert "edit" in editor.read(version["workflowId"])["permissions"]


def test_a_runs_own_data_is_for_its_runner_and_what_passes_between_nodes_is_not(owner, granted):
    between = transform("work", hidden="{{ inputs.word | upper }}")
    version = owner.publish(
        flow([between, document(name="{{ inputs.word }}-file.md")], output={"o": "{{ inputs.word }}-out"})
    )
    runner, other = granted(version, "run"), granted(version, "run")
    auditor = granted(version, "view_sensitive_output")
    run = runner.run(version, word="canary")
    marks = ("canary", "canary-out", "canary-file", "CANARY")
    seen = [[mark in everything_about(user, run) for mark in marks] for user in (other, runner, auditor)]
    assert seen == [[False] * 4, [True, True, True, False], [True] * 4]
    shapes = [
        [(each["seq"], each["type"], each["timestamp"]) for each in user.events(run)] for user in (other, auditor)
    ]
    assert shapes[0] == shapes[1]
    files = f"runs/{run['id']}/artifacts"
    file = f"{files}/{runner.read(files)['items'][0]['artifactId']}"
    for url in (file, f"{file}/preview"):
        assert [user.get(url).status_code for user in (other, runner, auditor)] == [403, 200, 200]
    assert [user.delete(file).status_code for user in (other, auditor, runner)] == [403, 403, 204]


@pytest.mark.parametrize("order", [1, -1])
def test_live_readers_of_one_run_each_get_what_they_may_see(owner, granted, order):
    steps = [node("ask", "human_input", prompt="go?"), transform("work", hidden="{{ inputs.word | upper }}")]
    version = owner.publish(flow(steps, output={"o": "{{ inputs.word }}-out"}))
    runner, viewer = granted(version, "run"), granted(version, "view")
    run = runner.run(version, word="canary")
    readers = [owner, owner, viewer, viewer, runner, owner][::order]
    streams = [user.follow(run) for user in readers]
    for stream in streams:
        next(event for event in stream if event["type"] == "run.awaiting_input")
    body_of(runner.answer(run, run["pendingInputs"][0]))
    for user, stream in zip(readers, streams, strict=True):
        live = list(stream)
        assert live == user.read(f"runs/{run['id']}/events", after_seq=live[0]["seq"] - 1)["items"]
        assert ["canary-out" in str(live), "CANARY" in str(live)] == [user is not viewer, user is owner]


def test_view_shows_an_errors_code_but_not_its_details(owner, granted):
    version = owner.publish(
        flow([transform("first", v="{{ inputs.w | upper }}"), transform("boom", v="{{ nodes.first.data.v | fail }}")])
    )
    runner = granted(version, "run")
    run = runner.run(version, w="canary")
    assert run["error"]["code"] == owner.rest(run)["error"]["code"]
    assert "CANARY" in owner.rest(run)["error"]["message"]
    assert "CANARY" not in everything_about(runner, run)


@pytest.mark.parametrize("shown", [False, True])
def test_an_agents_text_reaches_the_runner_only_if_marked(owner, granted, model, shown):
    model.answer("spoken-canary")
    version = owner.publish(flow([node("talk", "agent", agentId="assistant", promptTemplate="hi", showToRunner=shown)]))
    runner, viewer = granted(version, "run"), granted(version, "view")
    run = runner.run(version)
    assert ["spoken-canary" in everything_about(user, run) for user in (owner, runner, viewer)] == [True, shown, False]


def test_run_cancels_answers_and_retries_ones_own_runs_only(owner, granted):
    version = owner.publish(flow([node("ask", "human_input", prompt="canary?"), *FAILING]))
    runner, other = granted(version, "run"), granted(version, "run", "view_sensitive_output")
    run = runner.run(version, secret="x")
    [question] = run["pendingInputs"]
    assert other.rest(run)["pendingInputs"] == [question | {"resumeToken": None}]
    assert question["resumeToken"] not in other.get(f"runs/{run['id']}/events").text
    assert "canary" not in granted(version, "view").get(f"runs/{run['id']}").text
    assert other.answer(run, question).status_code == 403
    assert other.post(f"runs/{run['id']}/cancel").status_code == 403
    body_of(runner.answer(run, question))
    assert runner.events(run)[-1]["type"] == "run.failed"
    assert [user.post(f"runs/{run['id']}/retry").status_code for user in (other, runner)] == [403, 201]
    waiting = runner.run(version, secret="x")
    grant(owner, version["workflowId"], runner, "view")
    assert [user.post(f"runs/{waiting['id']}/cancel").status_code for user in (runner, owner)] == [403, 200]


def test_assignees_alone_answer_and_get_the_attachments_with_no_grant(admin, owner, person):
    group = uuid4().hex
    approver, outsider = person(groups=[group]), person()
    ask = node("ask", "human_input", assignees=[f"group:{group}"], attachments="{{ nodes.shown.data }}")
    run = owner.run(flow([document("kept", name="kept.md"), document("shown", name="shown.md"), ask]))
    assert run["pendingInputs"][0]["resumeToken"] is None
    assert owner.read("inbox")["items"] == outsider.read("inbox")["items"] == []
    [question] = approver.read("inbox")["items"]
    assert admin.rest(run)["pendingInputs"][0]["resumeToken"] == question["resumeToken"]
    assert question["resumeToken"] not in owner.get(f"runs/{run['id']}/events").text
    files = f"runs/{run['id']}/artifacts"
    kept, shown = (f"{files}/{each['artifactId']}" for each in owner.read(files)["items"])
    assert [approver.get(url).status_code for url in (shown, kept, f"runs/{run['id']}")] == [200, 404, 404]
    assert outsider.get(shown).status_code == 404
    assert [user.answer(run, question).status_code for user in (outsider, owner, approver)] == [404, 403, 200]
    assert owner.events(run)[-1]["type"] == "run.completed"


def test_only_admins_give_manage_data_source(admin, owner, person, database):
    def registers(user):
        return user.post("data-sources", json={"name": uuid4().hex, **database}).status_code

    own, shared = owner.create({}), admin.create({})
    assert owner.put(f"{own}/grants/{owner.user_id}", json={"permissions": ["manage_data_source"]}).status_code == 403
    assert (registers(owner), registers(person(managesDataSources=True))) == (403, 201)
    for workflow in (own, shared):
        grant(admin, workflow, owner, "manage_data_source")
    grant(admin, own, owner)
    assert registers(owner) == 201
    grant(admin, shared, owner, "view")
    assert registers(owner) == 403


def test_the_publishers_right_to_a_source_counts_and_a_draft_run_uses_the_callers(admin, person, database):
    group = uuid4().hex
    publisher, colleague = person(groups=[group]), person()
    version = publisher.publish(reading(admin.add_source(scope=f"group:{group}", **database)))
    workflow, draft = version["workflowId"], {"executionMode": "draft"}
    grant(publisher, workflow, colleague, "run")
    assert colleague.output(version) == {"rows": [{"n": 7}]}
    assert colleague.post(f"{workflow}/runs", json=draft).status_code == 403
    grant(publisher, workflow, colleague, "edit")
    assert colleague.post(f"{workflow}/runs", json=draft).status_code == 403
    grant(publisher, workflow, colleague, "edit", "run", "publish")
    assert colleague.post(f"{workflow}/runs", json=draft).status_code == 400
    assert colleague.post(f"{workflow}/publish").status_code == 400
    snapshot = publisher.act(f"{workflow}/runs", **draft)["versionId"]
    assert colleague.post(f"{workflow}/runs", json={"versionId": snapshot}).status_code == 404
    body_of(admin.patch(f"/api/auth/users/{publisher.user_id}", json={"groups": []}))
    assert colleague.run(version)["status"] == "failed"


def test_a_childs_insides_need_the_right_on_the_child_and_its_use_the_publishers(owner, person, granted):
    author = person()
    child = author.publish(flow([transform("inside", v="{{ inputs.w | upper }}")], output={"done": True}))
    grant(author, child["workflowId"], owner, "run")
    version = owner.publish(flow([node("call", "subworkflow", versionId=child["id"], inputs={"w": "canary"})]))
    runner = granted(version, "run")
    run = runner.run(version)
    assert run["status"] == "completed"
    assert "CANARY" not in everything_about(owner, run)
    grant(author, child["workflowId"], owner, "view_sensitive_output")
    assert "CANARY" in everything_about(owner, run)
    assert runner.error(version)["code"] == "WORKFLOW_FORBIDDEN"


def test_a_superseded_version_needs_publish(owner, granted):
    old = owner.publish(flow())
    new = owner.act(f"{old['workflowId']}/publish")
    runner, publisher = granted(old, "run"), granted(old, "run", "publish")
    tries = ((runner, new), (runner, old), (publisher, old))
    replies = [user.post(f"{old['workflowId']}/runs", json={"versionId": each["id"]}) for user, each in tries]
    assert [reply.status_code for reply in replies] == [201, 403, 201]


def test_fork_needs_view_sensitive_output_even_on_ones_own_run(owner, granted):
    version = owner.publish(flow([transform("step", v=1)]))
    runner = granted(version, "run")
    run = runner.run(version)
    users = (runner, granted(version, "view_sensitive_output"), granted(version, "view_sensitive_output", "run"))
    replies = [user.post(f"runs/{run['id']}/fork", json={"fromNodeId": "step"}) for user in users]
    assert [reply.status_code for reply in replies] == [403, 403, 201]


def test_a_copy_carries_no_grants(owner, granted):
    version = owner.publish(flow())
    viewer = granted(version, "view")
    assert viewer.get(owner.act(f"{version['workflowId']}/copy")["id"]).status_code == 404
    theirs = viewer.act(f"{version['workflowId']}/copy")["id"]
    assert (owner.get(theirs).status_code, viewer.read(f"{theirs}/grants")["items"]) == (404, [])


def test_another_users_file_cannot_be_given_to_a_run(owner, person):
    ann, file = person(), owner.upload("salaries.txt", b"secret")
    takes_a_file = flow(inputSchema={"type": "object", "properties": {"doc": {"type": "object", "format": "file"}}})
    workflow = ann.publish(takes_a_file)["workflowId"]
    assert ann.post(f"{workflow}/runs", json={"inputs": {"doc": file}}).status_code == 400
    owner.run(takes_a_file, doc=file)
    assert ann.post(f"{workflow}/runs", json={"inputs": {"doc": file}}).status_code == 400


@pytest.fixture(scope="module")
def second_server(company, admin):
    server = company.serve("--no-worker")
    yield server
    server.process.terminate()


@pytest.mark.parametrize(("how", "elsewhere"), [("grant", False), ("token", False), ("user", False), ("grant", True)])
def test_revoking_access_ends_an_open_stream(admin, second_server, person, how, elsewhere):
    ann, run = person(), admin.run(asking())
    grant(admin, run["workflowId"], ann, "view")
    stream = ann.follow(run)
    next(event for event in stream if event["type"] == "run.awaiting_input")
    revoker = second_server if elsewhere else admin
    if how == "grant":
        grant(revoker, run["workflowId"], ann)
    elif how == "token":
        revoker.delete(f"/api/auth/tokens/{ann.read('/api/auth/tokens')['items'][0]['id']}")
    else:
        revoker.patch(f"/api/auth/users/{ann.user_id}", json={"disabled": True})
    assert list(stream) == []
    assert ann.get(f"runs/{run['id']}/stream").status_code == (404 if how == "grant" else 401)


def test_a_viewer_is_not_told_whom_the_runs_data_names(owner, person):
    run, ann = owner.run(asking(assignees="{{ inputs.manager }}"), manager="canary"), person()
    grant(owner, run["workflowId"], ann, "view")
    assert run["pendingInputs"][0]["assignees"] == ["canary"]
    assert "canary" not in ann.get(f"runs/{run['id']}").text + ann.get(f"runs/{run['id']}/events").text


def test_a_held_start_gives_no_output_to_one_who_has_lost_access_meanwhile(admin, person, remote):
    opened, ann = remote.gate("/slow"), person()
    workflow = admin.publish(flow([admin.http_nodes(remote)("slow")], output={"secret": "canary"}))["workflowId"]
    grant(admin, workflow, ann, "run")
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(ann.post, f"{workflow}/runs", params={"wait": 60})
        eventually(lambda: admin.read(f"{workflow}/runs")["items"])
        grant(admin, workflow, ann)
        opened.set()
        assert held.result().status_code == 404


def test_revoking_access_ends_a_planning_stream(owner, person, model):
    workflow, ann, revoked = owner.create(flow()), person(), threading.Event()
    grant(owner, workflow, ann, "edit")
    model.script = lambda request: [revoked, talk.choice()]
    heard = talk.milestones(talk.lines(ann, workflow))
    assert next(heard)["stage"] == "accepted"
    grant(owner, workflow, ann, "view")
    revoked.set()
    assert list(heard)[-1]["error"]["code"] == "WORKFLOW_FORBIDDEN"


def test_a_held_reply_is_not_sent_to_one_who_has_lost_access_meanwhile(admin, person, remote):
    opened, ann = remote.gate("/slow"), person()
    run = admin.start(flow([admin.http_nodes(remote)("slow")], output={"secret": "canary"}))
    grant(admin, run["workflowId"], ann, "view_sensitive_output")
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(ann.get, f"runs/{run['id']}", params={"wait": 60})
        for _ in range(5):  # Gives the held request the time to arrive.
            ann.read(f"runs/{run['id']}")
        grant(admin, run["workflowId"], ann)
        opened.set()
        assert held.result().status_code == 404
