import json
import threading

import pytest

from tests.kit.client import body_of
from tests.kit.graphs import flow
from tests.kit.model import Cut, Finish, Reasoning, Status
from tests.kit.waiting import eventually
from tests.planning.talk import ROLES, apply, choice, ending, lines, milestones, plan, planned


@pytest.fixture
def workflow(api):
    return api.create(flow())


def test_milestones_come_when_they_happen(api, model, workflow):
    begin, finish = threading.Event(), threading.Event()
    model.answer([begin, Reasoning("a private thought"), choice()[:40], finish, choice()[40:]])
    stream = lines(api, workflow)
    heard = milestones(stream)
    assert [next(heard)["stage"], next(heard)["stage"]] == ["accepted", "catalog"]
    assert next(line for line in stream if line) == ": heartbeat"
    begin.set()
    assert next(heard)["type"] == "planning.planning"
    finish.set()
    rest = list(heard)
    assert [each["stage"] for each in rest] == ["roles", "assembly", "validation", "completed"]
    assert [each["strategy"] for each in rest[-1]["candidates"]] == list(ROLES)
    assert "private thought" not in json.dumps(rest)
    (request,) = model.requests
    assert not request.tools
    assert all(f'"{name}"' in request.system for name in [*ROLES, "analyst", "reviewer"])
    assert "workflow-planner" not in request.system


def test_the_object_may_have_a_fence_or_a_remark_around_it(api, model, workflow):
    model.answer(f"<think>{{ hmm }}</think>Here you are:\n```json\n{choice()}\n```\n")
    assert len(planned(api, workflow)["candidates"]) == 3


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (choice(plan(), plan(agents=["web-searcher"])), 'agent "web-searcher"'),
        (choice(plan(agents=["workflow-planner"])), 'agent "workflow-planner"'),
        (choice(plan("debate", ["writer"])), 'strategy "debate"'),
        (choice(plan("review_loop", ["writer"])), "2 or more roles"),
        (choice(plan(agents=["writer"] * 9)), "plans[0].roles"),
        (choice(plans=[]), "At plans"),
        (choice(goal=f"Use sk-{'a1B2' * 8}"), "an API key"),
        ("I would rather not.", "I would rather not."),
        ("", "not a JSON object"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "not a JSON object"),
        ([choice(), Finish("length")], "cut off"),
        ([choice()[:30], Cut()], ""),
        (Status(503), "503"),
    ],
    ids=range(13),
)
def test_a_bad_reply_is_a_failure_and_nothing_is_stored(api, model, workflow, reply, said):
    model.answer(reply)
    last = ending(api, workflow)
    assert last["type"] == "planning.failed"
    assert said in last["error"]["message"]
    assert last["error"]["code"] != "WORKFLOW_INTERNAL"
    assert len(model.requests) == 1
    assert api.read(f"{workflow}/planning-sessions")["items"] == []


def test_with_no_model_it_says_how_to_set_one(new_site):
    site = new_site()
    del site.env["DEERTRAIL_MODEL"]
    api = site.serve()
    heard = list(milestones(lines(api, api.create(flow()))))
    assert [each["stage"] for each in heard] == ["accepted", "catalog", "failed"]
    assert "DEERTRAIL_MODEL" in heard[-1]["error"]["message"]


def test_a_model_that_never_ends_is_cut_off(new_site, model):
    api = new_site(agents__planner_seconds=0.2).serve()
    model.answer(["{", threading.Event()])
    assert "DEERTRAIL_AGENTS__PLANNER_SECONDS" in ending(api, api.create(flow()))["error"]["message"]


def test_a_graph_that_cannot_be_published_is_a_failure(api, model):
    model.answer(choice())
    error = ending(api, api.create(flow(settings={"maxCostUsd": 1})))["error"]
    assert error["code"] == "WORKFLOW_GRAPH_INVALID"
    assert "price" in error["message"]


@pytest.mark.parametrize("message", ["", " \n", "x" * 10_001, f"Call the API with sk-{'a1B2' * 8}"], ids=range(4))
def test_a_bad_message_never_reaches_the_model(api, model, workflow, message):
    assert api.post(f"{workflow}/planning-sessions/stream", json={"message": message}).status_code == 400
    assert model.requests == []


def test_leaving_stops_the_model(api, model, workflow):
    model.answer(["{", threading.Event()])
    stream = lines(api, workflow)
    next(each for each in milestones(stream) if each["stage"] == "planning")
    stream.close()
    assert model.requests[0].closed.wait(30)


def test_a_follow_up_refines_the_session(api, model, workflow):
    model.answer(choice(), choice(plan(approval=True), plan("review_loop")), "no", choice())
    first = planned(api, workflow, "写一份报告")
    id = first["sessionId"]
    second = planned(api, workflow, "Add an approval", sessionId=id)
    assert ending(api, workflow, "Lost", sessionId=id)["stage"] == "failed"
    assert planned(api, workflow, "Undo that", sessionId=id)["sessionId"] == second["sessionId"] == id
    assert model.requests[-1].texts("user") == ["写一份报告\n\nAdd an approval", "Undo that"]
    assert json.loads(model.requests[-1].texts("assistant")[0])["plans"][0]["approval"] is True

    turns = api.read(f"{workflow}/planning-sessions/{id}")["turns"]
    assert [turn["message"] for turn in turns] == ["写一份报告", "Add an approval", "Undo that"]
    assert turns[1]["candidates"] == second["candidates"]
    assert turns[1]["usage"] == {"model": "scripted", "inputTokens": 100, "outputTokens": 50, "costUsd": None}
    records = api.read("audit", workflowId=workflow, action="workflow.plan")["items"]
    assert [record["summary"]["sessionId"] for record in records] == [id] * 3


def test_of_two_follow_ups_at_once_the_later_is_refused(api, model, workflow):
    hold = threading.Event()
    model.answer(choice(), [hold, choice()], choice())
    id = planned(api, workflow)["sessionId"]
    slow = milestones(lines(api, workflow, "slow", sessionId=id))
    next(slow)
    eventually(lambda: len(model.requests) == 2)
    planned(api, workflow, "quick", sessionId=id)
    hold.set()
    assert list(slow)[-1]["error"]["code"] == "WORKFLOW_STATE_CONFLICT"


def test_sessions_are_listed_in_pages_and_can_be_deleted(api, model, workflow):
    model.answer(choice())
    old, new = (planned(api, workflow, message)["sessionId"] for message in ("old", "new"))
    planned(api, workflow, "more", sessionId=old)
    page = api.read(f"{workflow}/planning-sessions", limit=1)
    rest = api.read(f"{workflow}/planning-sessions", cursor=page["nextCursor"])
    assert [(each["id"], each["message"]) for each in page["items"] + rest["items"]] == [(new, "new"), (old, "old")]
    assert api.delete(f"{workflow}/planning-sessions/{old}").status_code == 204
    assert api.get(f"{workflow}/planning-sessions/{old}").status_code == 404


def test_a_candidate_is_applied_under_the_revision_lock(api, model, workflow):
    model.answer(choice())
    done = planned(api, workflow)
    assert api.read(workflow)["draftRevision"] == 1
    assert body_of(apply(api, workflow, done, 1)) == {"draftRevision": 2}
    assert body_of(apply(api, workflow, done, 0), 409)["details"] == {"currentRevision": 2}
    assert api.read(workflow)["graph"] == done["candidates"][1]["graph"]
    assert apply(api, workflow, done | {"candidates": [{"id": "pc_0"}]}, revision=2).status_code == 404


def test_a_session_and_the_agents_offered_are_its_users_own(api, site, model, workflow):
    editor = site.new_user(api)
    folder = site.home / "users" / editor.user_id / "agents" / "tea-taster"
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text("name: tea-taster\ndescription: Knows tea.\n")
    model.answer(choice(plan(agents=["tea-taster"])))
    stream = f"{workflow}/planning-sessions/stream"
    assert editor.post(stream, json={"message": "Hi"}).status_code == 404
    body_of(api.put(f"{workflow}/grants/{editor.user_id}", json={"permissions": ["view", "run"]}))
    assert editor.post(stream, json={"message": "Hi"}).status_code == 403
    body_of(api.put(f"{workflow}/grants/{editor.user_id}", json={"permissions": ["view", "edit"]}))
    done = planned(editor, workflow)
    assert 'agent "tea-taster"' in ending(api, workflow)["message"]
    assert ["Knows tea." in request.system for request in model.requests] == [True, False]

    session = f"{workflow}/planning-sessions/{done['sessionId']}"
    assert api.read(f"{workflow}/planning-sessions")["items"] == []
    follow_up = api.post(stream, json={"message": "Hi", "sessionId": done["sessionId"]})
    elsewhere = apply(editor, editor.create(flow()), done)
    refused = [api.get(session), api.delete(session), apply(api, workflow, done), follow_up, elsewhere]
    assert [each.status_code for each in refused] == [404] * 5
    assert editor.read(session)["turns"][0]["candidates"] == done["candidates"]
