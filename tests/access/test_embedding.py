import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.access.people import HOST_PAGE, asking, grant
from tests.kit.client import body_of
from tests.kit.graphs import flow, node
from tests.kit.waiting import eventually

TICKETS, EXCHANGE = "/api/workflow-embed/tickets", "/api/workflow-embed/tickets/exchange"


def ask(user, workflow, *actions, **more):
    return user.post(TICKETS, json={"workflowId": workflow, "origin": HOST_PAGE, "actions": actions} | more)


def seconds_left(reply):
    return datetime.fromisoformat(reply["expiresAt"]).timestamp() - time.time()


def test_a_ticket_buys_a_short_token_for_its_user_workflow_and_actions(company, person, stranger):
    ann = person()
    workflow = ann.create({}, name="Payroll")
    issued = ask(ann, workflow, "run")
    ticket = body_of(issued, 201)
    assert 30 < seconds_left(ticket) <= 60
    assert stranger.post(EXCHANGE, json={"ticket": ticket["ticket"], "origin": "https://b.example"}).status_code == 401
    exchanged = stranger.post(EXCHANGE, json={"ticket": ticket["ticket"], "origin": HOST_PAGE})
    access = body_of(exchanged, 200)
    assert issued.headers["Cache-Control"] == exchanged.headers["Cache-Control"] == "no-store"
    assert 0 < seconds_left(access) <= 900
    assert access["user"] == {"id": ann.user_id}
    assert access["workflow"] == {"id": workflow, "name": "Payroll", "permissions": ["view", "run"]}
    ann.create({})
    frame = company.client(ann.url, access["accessToken"])
    assert [(each["id"], each["permissions"]) for each in frame.read("")["items"]] == [(workflow, ["run", "view"])]
    assert stranger.post("/api/auth/session", json={"token": frame.token}).status_code == 403


def test_a_ticket_is_spent_once_though_two_servers_race(company, admin):
    servers = [admin, company.serve("--no-worker")]
    workflow = admin.create({})
    with ThreadPoolExecutor(8) as pool:
        for _ in range(5):
            body = {"ticket": ask(admin, workflow).json()["ticket"], "origin": HOST_PAGE}
            replies = [pool.submit(server.post, EXCHANGE, json=body) for server in servers * 4]
            assert sorted(reply.result().status_code for reply in replies) == [200] + [401] * 7
    servers[1].process.terminate()


def test_a_ticket_never_gives_more_than_its_user_has_then_or_later(admin, person, embed):
    ann, workflow = person(), admin.publish(flow())["workflowId"]
    assert ask(ann, workflow).status_code == 404
    grant(admin, workflow, ann, "run")
    assert body_of(ask(ann, workflow, "run", "edit"), 403)["details"] == {"missing": ["edit"]}
    frame = embed(ann, workflow, "run")
    assert frame.post(f"{workflow}/runs").status_code == 201
    grant(admin, workflow, ann, "view")
    assert frame.post(f"{workflow}/runs").status_code == 403
    grant(admin, workflow, ann)
    assert frame.get(workflow).status_code == 404


def test_an_admin_may_ask_for_another_user(admin, person, stranger):
    ann, workflow = person(), admin.create({})
    grant(admin, workflow, ann, "view")
    assert ask(admin, workflow, "edit", userId=ann.user_id).status_code == 403
    assert ask(ann, workflow, userId="admin").status_code == 403
    ticket = body_of(ask(admin, workflow, userId=ann.user_id))["ticket"]
    assert stranger.act(EXCHANGE, ticket=ticket, origin=HOST_PAGE)["user"] == {"id": ann.user_id}


def test_an_admins_frame_has_the_tickets_actions_and_no_more(admin, person, embed):
    ann, version = person(), admin.publish(asking(prompt="about {{ inputs.who }}", assignees="somebody"))
    workflow = version["workflowId"]
    grant(admin, workflow, ann, "run")
    run = admin.rest(ann.start(version, who="canary"))
    frame = embed(admin, workflow, "run")
    assert "canary" not in frame.get(f"runs/{run['id']}").text + frame.get(f"runs/{run['id']}/events").text
    assert frame.read("inbox")["items"] == []
    assert frame.answer(run, run["pendingInputs"][0]).status_code == 403
    assert frame.post(f"runs/{run['id']}/cancel").status_code == 403
    assert frame.get(f"{workflow}/grants").status_code == 403
    own = frame.rest(frame.start(version, who="me"))
    assert own["inputs"] == {"who": "me"}
    assert frame.act(f"runs/{own['id']}/cancel")["status"] == "cancelled"


def test_a_frame_that_edits_cannot_reach_other_workflows_by_calling_them(admin, embed):
    used, other = (admin.publish(flow(output={"from": name})) for name in ("used", "other"))

    def calling(**which):
        return flow([node("call", "subworkflow", inputs={}, **which)], output={"from": "{{ nodes.call.data.from }}"})

    workflow = admin.create(calling(versionId=used["id"]))
    frame = embed(admin, workflow, "edit", "run")
    for graph in (calling(versionId=other["id"]), calling(workflowId=other["workflowId"])):
        assert frame.put(f"{workflow}/draft", json={"expectedRevision": 1, "graph": graph}).status_code == 403
        assert frame.post(f"{workflow}/validate", json={"graph": graph}).status_code == 403
    body_of(frame.put(f"{workflow}/draft", json={"expectedRevision": 1, "graph": calling(versionId=used["id"])}))
    assert frame.result(frame.act(f"{workflow}/runs", executionMode="draft")) == {"from": "used"}
    assert frame.get("resources/agents").status_code == 200


def test_only_allowed_origins_may_frame_or_call(admin, stranger):
    assert f"frame-ancestors {HOST_PAGE}" in stranger.get("/embed").headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in stranger.get("/").headers["Content-Security-Policy"]
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    allowed = stranger.options(TICKETS, headers=asks | {"Origin": HOST_PAGE})
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Origin"]) == (200, HOST_PAGE)
    assert "Access-Control-Allow-Credentials" not in allowed.headers
    assert stranger.get("", headers={"Origin": HOST_PAGE}).headers["Access-Control-Allow-Origin"] == HOST_PAGE
    for origin in (f"{HOST_PAGE}.other.example", f"{HOST_PAGE}:8443", "http://portal.example"):
        assert "Access-Control-Allow-Origin" not in stranger.options(TICKETS, headers=asks | {"Origin": origin}).headers
        assert ask(admin, admin.create({}), origin=origin).status_code == 403


def test_embedding_is_closed_by_default(api):
    assert "frame-ancestors 'none'" in api.get("/embed").headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in api.get("", headers={"Origin": HOST_PAGE}).headers
    assert "DEERTRAIL_EMBED__ALLOWED_ORIGINS" in body_of(ask(api, api.create({})), 403)["message"]


def test_tickets_and_their_tokens_run_out(new_site):
    site = new_site(
        embed__allowed_origins=["HTTPS://Portal.example:443/"], embed__ticket_seconds=2, embed__token_seconds=1
    )
    api = site.serve()
    workflow = api.create({})
    late = body_of(ask(api, workflow))
    access = api.act(EXCHANGE, ticket=body_of(ask(api, workflow))["ticket"], origin=HOST_PAGE)
    eventually(lambda: seconds_left(late) < 0 and seconds_left(access) < 0)
    assert api.post(EXCHANGE, json={"ticket": late["ticket"], "origin": HOST_PAGE}).status_code == 401
    assert site.client(api.url, access["accessToken"]).get(workflow).status_code == 401


@pytest.mark.parametrize("origin", ["*", "https://a.example; script-src *"])
def test_a_setting_that_is_no_origin_stops_the_start(new_site, origin):
    refused = new_site(embed__allowed_origins=[origin]).command("serve", "--port", 0)
    assert refused.returncode == 1
    assert "DEERTRAIL_EMBED__ALLOWED_ORIGINS" in refused.stderr
    assert "Traceback" not in refused.stderr
