from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.kit.client import body_of
from tests.kit.graphs import fields, flow
from tests.kit.site import STORES
from tests.kit.waiting import eventually
from tests.triggers.helpers import actions, change_stored, published, runs, schedule, turn_back, url


def minutes_ago(*counts):
    """Those moments, and a cron expression that ticks at them and at no other time near now."""
    start = datetime.now(UTC).replace(second=0, microsecond=0)
    moments = [start - timedelta(minutes=count) for count in counts]
    return moments, f"{','.join(str(each.minute) for each in moments)} * * * *"


def caught_up(api, workflow):
    def look():
        listed = api.read(f"{workflow}/triggers")["items"]
        return all(datetime.fromisoformat(each["nextAt"]) > datetime.now(UTC) for each in listed) and listed

    return eventually(look)


def fired(api, workflow):
    return Counter(datetime.fromisoformat(api.result(run)["tick"]) for run in runs(api, workflow))


@pytest.mark.parametrize("store", STORES)
def test_each_tick_fires_once_among_three_workers(new_site, store):
    site = new_site(store)
    api = site.serve()
    site.worker()
    site.worker()
    workflow, (moments, cron) = published(api), minutes_ago(2, 1)
    for _ in range(15):
        schedule(api, workflow, cron)
    turn_back(site, workflow, moments[0])
    caught_up(api, workflow)
    assert fired(api, workflow) == dict.fromkeys(moments, 15)
    assert actions(api, workflow).count("trigger.fire") == 30


def test_a_tick_whose_worker_died_before_moving_on_is_not_repeated(site, api):
    workflow, ([moment], cron) = published(api), minutes_ago(1)
    trigger = schedule(api, workflow, cron)
    for word in ("changed", "again"):
        turn_back(site, workflow, moment)
        assert caught_up(api, workflow)[0]["lastError"] is None
        body_of(api.patch(url(trigger), json={"inputs": {"word": word}}))
    assert fired(api, workflow) == {moment: 1}


def test_schedules_that_are_due_together_each_fire_once_or_say_why_not(site, api, member):
    [moment], cron = minutes_ago(1)
    user = member(workflow := published(api), "run")
    refused, working = schedule(user, workflow, cron), [schedule(api, workflow, cron) for _ in range(5)]
    body_of(api.delete(f"{workflow}/grants/{user.user_id}"), 204)
    turn_back(site, workflow, moment)
    assert eventually(lambda: api.read(url(refused))["lastError"])["code"] == "WORKFLOW_FORBIDDEN"
    last_runs = [eventually(lambda each=each: api.read(url(each))["lastRunId"]) for each in working]
    assert sorted(last_runs) == sorted(run["id"] for run in runs(api, workflow))


def test_a_schedule_whose_zone_this_machine_lacks_holds_up_no_other(new_site):
    site, (moments, cron) = new_site(), minutes_ago(2, 1)
    api = site.serve()
    broken, working = published(api), published(api)
    for workflow in (broken, working):
        schedule(api, workflow, cron)
    change_stored(site, broken, "timezone = 'Gone/Zone'")
    for workflow in (broken, working):
        turn_back(site, workflow, moments[0])
    caught_up(api, working)
    assert fired(api, working) == dict.fromkeys(moments, 1)


def test_after_an_outage_the_latest_missed_tick_fires_or_none(site, api):
    moments, cron = minutes_ago(30, 20)
    latest, skip = published(api), published(api)
    schedule(api, latest, cron)
    schedule(api, skip, cron, missed="skip")
    for workflow in (latest, skip):
        turn_back(site, workflow, moments[0] - timedelta(days=400))
    for workflow in (latest, skip):
        caught_up(api, workflow)
    assert (fired(api, latest), fired(api, skip)) == ({moments[1]: 1}, {})
    assert actions(api, latest) == ["trigger.create", "trigger.miss", "trigger.fire"]
    assert actions(api, skip) == ["trigger.create", "trigger.miss"]


def test_a_schedule_runs_as_its_user_and_says_when_they_have_lost_run(site, api, member):
    workflow, (moments, cron) = published(api), minutes_ago(2, 1)
    user = member(workflow, "run")
    trigger = schedule(api, workflow, cron, userId=user.user_id)
    turn_back(site, workflow, moments[1])
    assert user.result({"id": caught_up(api, workflow)[0]["lastRunId"]})["user"] == user.user_id

    body_of(api.delete(f"{workflow}/grants/{user.user_id}"))
    assert f'"{user.user_id}", who lacks the permission "run"' in api.read(url(trigger))["problem"]
    turn_back(site, workflow, moments[0])
    assert caught_up(api, workflow)[0]["lastError"]["code"] == "WORKFLOW_FORBIDDEN"
    assert len(runs(api, workflow)) == 1
    assert actions(api, workflow) == ["trigger.create", "trigger.fire", "trigger.fail"]


def test_a_schedule_says_when_a_new_version_no_longer_takes_its_inputs(api):
    workflow = published(api)
    trigger = schedule(api, workflow)
    draft = {
        "expectedRevision": api.read(workflow)["draftRevision"],
        "graph": flow(inputSchema=fields(count="integer")),
    }
    body_of(api.put(f"{workflow}/draft", json=draft))
    api.act(f"{workflow}/publish")
    assert (trigger["problem"], "count" in api.read(url(trigger))["problem"]) == (None, True)


def test_the_zone_is_the_workflows_and_a_pause_has_no_next_tick(api):
    trigger = schedule(api, published(api, settings={"timezone": "Asia/Shanghai"}))
    assert trigger["nextAt"].endswith("-12-31T16:00:00.000+00:00")
    assert body_of(api.patch(url(trigger), json={"enabled": False}))["nextAt"] is None
    resumed = body_of(api.patch(url(trigger), json={"enabled": True, "timezone": "UTC"}))
    assert resumed["nextAt"].endswith("-01-01T00:00:00.000+00:00")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"cron": "0 0 9 * * ?"}, "This has 6 fields"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"cron": "0 0 */20 * 1#2"}, "No date ever matches"),
        ({"cron": "0 0 * * 1#2/2"}, "five fields"),
        ({"cron": None}, "needs cron"),
        ({"timezone": "Beijing"}, "timezone"),
        ({"inputs": {}}, "word"),
        ({"kind": "webhook"}, "A webhook has no cron"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_reason(api, change, said):
    wanted = {"kind": "schedule", "cron": "@daily", "inputs": {"word": "a"}} | change
    assert said in body_of(api.post(f"{published(api)}/triggers", json=wanted), 400)["message"]


def test_a_workflow_is_published_before_it_gets_a_trigger(api):
    refusal = api.post(f"{api.create({'nodes': [], 'edges': []})}/triggers", json={"kind": "webhook"})
    assert "Publish the workflow first" in body_of(refusal, 409)["message"]
