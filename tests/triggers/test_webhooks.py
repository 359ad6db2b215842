from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kit.client import body_of
from tests.triggers.helpers import actions, published, runs, schedule, url, webhook


@pytest.fixture
def sender(site, api):
    return site.client(api.url)


def deliver(sender, hook, id=None, **body):
    headers = {"X-Webhook-Secret": hook["secret"]} | ({"X-Delivery-Id": id} if id else {})
    return sender.post(hook["path"], json=body, headers=headers)


def test_the_body_is_the_inputs_but_for_those_that_are_fixed(api, sender, member):
    user = member(workflow := published(api), "run")
    for fixed, word in (({}, "sent"), ({"word": "fixed"}, "fixed")):
        delivered = body_of(deliver(sender, webhook(user, workflow, inputs=fixed), word="sent"), 201)
        assert user.result({"id": delivered["runId"]}) == {"word": word, "user": user.user_id, "tick": None}


def test_a_delivery_id_starts_one_run(api, sender):
    hook = webhook(api, workflow := published(api))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: deliver(sender, hook, "d1", word="a"), range(8)))
    assert sorted((each.status_code, each.json()["duplicate"]) for each in replies) == [(200, True)] * 7 + [
        (201, False)
    ]
    [run] = runs(api, workflow)
    assert {each.json()["runId"] for each in replies} == {run["id"]}
    assert body_of(deliver(sender, hook, "d1", word="b"), 409)["details"] == {"runId": run["id"]}
    for other, id in ((hook, "d2"), (hook, None), (hook, None), (webhook(api, workflow), "d1")):
        body_of(deliver(sender, other, id, word="a"), 201)


def test_each_delivery_of_a_burst_is_audited_and_each_webhook_keeps_a_run_of_its_own(api, sender):
    workflow = published(api)
    hooks = [webhook(api, workflow), webhook(api, workflow)] * 12
    with ThreadPoolExecutor(8) as pool:
        started = list(pool.map(lambda hook: (hook["id"], deliver(sender, hook, word="a").json()["runId"]), hooks))
    audited = api.read("audit", workflowId=workflow, action="trigger.fire")["items"]
    assert sorted((each["summary"]["triggerId"], each["runId"]) for each in audited) == sorted(started)
    assert all((hook["id"], api.read(url(hook))["lastRunId"]) in started for hook in hooks[:2])


def test_only_the_current_secret_in_a_header_opens_it(site, api, sender):
    hook = webhook(api, workflow := published(api))
    renewed = api.act(f"{url(hook)}/secret")
    secret, timed = renewed["secret"], schedule(api, workflow)
    refused = [
        sender.post(hook["path"], content="{not even JSON", headers={"Content-Type": "application/json"}),
        sender.post(hook["path"], params={"secret": secret}),
        api.post(hook["path"]),
        deliver(sender, hook),
        deliver(sender, webhook(api, workflow) | {"secret": secret}),
        sender.post(f"/api/workflow-hooks/{timed['id']}"),
        sender.get(workflow, headers={"Authorization": f"Bearer {secret}"}),
    ]
    assert [each.status_code for each in refused] == [401] * 7
    body_of(sender.post(hook["path"], json={"word": "a"}, headers={"Authorization": f"Bearer {secret}"}), 201)
    shown = [api.get(each).text for each in (url(hook), f"{workflow}/triggers", "audit")]
    assert not any("dth_" in text for text in [*shown, api.patch(url(hook), json={"name": "b"}).text, site.log()])


def test_a_refused_delivery_is_told_why_and_can_be_sent_again(api, sender, member):
    user = member(workflow := published(api), "run")
    hook = webhook(user, workflow)
    assert "word" in body_of(deliver(sender, hook, "d", word=1), 400)["message"]
    assert user.read(url(hook))["lastError"]["code"] == "WORKFLOW_INPUT_INVALID"
    body_of(sender.post(hook["path"], json=[1], headers={"X-Webhook-Secret": hook["secret"]}), 400)
    for changed, off, on, status, said in (
        (url(hook), {"enabled": False}, {"enabled": True}, 409, "paused"),
        (f"/api/auth/users/{user.user_id}", {"disabled": True}, {"disabled": False}, 403, "is disabled"),
        (workflow, {"status": "archived"}, {"status": "active"}, 409, "archived"),
    ):
        body_of(api.patch(changed, json=off))
        assert said in body_of(deliver(sender, hook, "d", word="a"), status)["message"]
        body_of(api.patch(changed, json=on))
    body_of(deliver(sender, hook, "d", word="a"), 201)
    assert user.read(url(hook))["lastError"] is None


def test_nobody_borrows_another_users_rights(api, member):
    owner = member()
    workflow = published(owner)
    runner, viewer = member(workflow, "run"), member(workflow, "view")
    for caller, user in ((owner, api), (runner, owner), (viewer, viewer), (api, viewer)):
        body_of(caller.post(f"{workflow}/triggers", json={"kind": "webhook", "userId": user.user_id}), 403)

    admins, own = webhook(api, workflow), webhook(runner, workflow)
    assert [each["id"] for each in runner.read(f"{workflow}/triggers")["items"]] == [own["id"]]
    body_of(runner.patch(url(own), json={"userId": "admin"}), 400)
    body_of(runner.get(url(admins)), 404)
    body_of(runner.delete(f"{published(runner)}/triggers/{admins['id']}"), 404)
    body_of(owner.post(f"{url(admins)}/secret"), 403)
    body_of(owner.patch(url(admins), json={"enabled": False, "inputs": {"word": "mine"}}), 403)
    body_of(owner.patch(url(admins), json={"enabled": False}))
    body_of(owner.patch(url(admins), json={"enabled": True}), 403)
    body_of(owner.delete(url(admins)), 204)


def test_changes_are_audited_and_a_deleted_webhook_is_shut(api, sender):
    hook = webhook(api, workflow := published(api))
    body_of(api.patch(url(hook), json={"inputs": {"word": "private"}}))
    hook = api.act(f"{url(hook)}/secret")
    body_of(deliver(sender, hook), 201)
    body_of(api.delete(url(hook)), 204)
    body_of(deliver(sender, hook), 401)
    assert actions(api, workflow) == [f"trigger.{each}" for each in ("create", "update", "secret", "fire", "delete")]
    assert "private" not in api.get("audit", params={"workflowId": workflow}).text
