import sqlite3
import time
from contextlib import closing

import pytest

from tests.access.people import asking, document
from tests.kit.client import body_of
from tests.kit.databases import run_sql
from tests.kit.graphs import flow, node, transform
from tests.kit.site import STORES
from tests.kit.waiting import eventually

DAY = 86_400_000
LONG = "long " * 2000


def sql(site, *statements):
    if site.store != "sqlite":
        return run_sql(site.database_url, *statements)
    with closing(sqlite3.connect(site.home / "deertrail.db", timeout=30, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def let_days_pass(site, days):
    times = {
        "runs": ("created_at", "started_at", "finished_at"),
        "artifacts": ("created_at",),
        "versions": ("published_at",),
        "audit": ("at",),
        "tokens": ("created_at", "expires_at"),
    }
    moves = {table: ", ".join(f"{each} = {each} - {days * DAY}" for each in names) for table, names in times.items()}
    sql(site, *(f"UPDATE {table} SET {move}" for table, move in moves.items()))


def count(site, rows):
    return sql(site, f"SELECT count(*) FROM {rows}")[0][0]


def blobs(site):
    return {path.name for path in site.home.glob("artifacts/*/*")}


@pytest.mark.parametrize("store", STORES)
def test_old_runs_go_and_what_is_still_needed_stays(new_site, store):
    site = new_site(store)
    api = site.serve()
    waiting = api.run(flow([document(), node("ask", "human_input")]))
    unused_upload = api.upload("unused.txt", b"x")["artifactId"]
    let_days_pass(site, 9)
    plain = api.publish(flow([document()], output={"text": "{{ inputs.text }}"}))
    old = [api.run(plain, text=f"{number} {LONG}") for number in range(3)]
    failed = api.run(flow([document(content="kept"), transform("boom", v="{{ inputs.missing }}")]), text=LONG)
    bulk = api.publish(flow())
    for _ in range(250):
        api.start(bulk)
    eventually(lambda: count(site, "runs WHERE finished_at IS NULL") == 1)
    let_days_pass(site, 2)
    retry = api.rest(api.act(f"runs/{failed['id']}/retry"))
    recent_upload = api.upload("recent.txt", b"x")["artifactId"]
    let_days_pass(site, 29)

    site.set(retention__runs_days=30, retention__interval_seconds=0.2)
    for _ in range(2):
        site.worker()
    eventually(lambda: count(site, "runs") == 2 and count(site, "artifacts") == 3)

    assert {api.get(f"runs/{run['id']}").status_code for run in [*old, failed]} == {404}
    assert api.files(retry) == {"report.md": b"kept"}
    assert api.rest(retry)["inputs"] == {"text": LONG}
    assert len(blobs(site)) == 3
    assert blobs(site) & {unused_upload, recent_upload} == {recent_upload}
    for table in ("executions", "events", "questions", "run_artifacts"):
        assert count(site, f"{table} WHERE run_id NOT IN (SELECT id FROM runs)") == 0
    assert sql(site, "SELECT DISTINCT family_id FROM large_values") == [(failed["id"],)]
    deletions = api.read("audit", action="retention.runs")["items"]
    assert sum(each["summary"]["count"] for each in deletions) == 254
    assert len(deletions) > 1
    assert api.read("audit", runId=old[0]["id"])["items"]
    body_of(api.answer(waiting, waiting["pendingInputs"][0]))
    assert api.events(waiting)[-1]["type"] == "run.completed"
    assert api.files(waiting) == {"report.md": b"hello"}

    let_days_pass(site, 31)
    eventually(lambda: not any(count(site, table) for table in ("runs", "large_values", "artifacts")))
    assert blobs(site) == set()
    assert '"level": "error"' not in site.log()


@pytest.mark.parametrize("store", STORES)
def test_a_file_that_a_schedule_will_need_stays(new_site, store):
    site = new_site(store, retention__runs_days=30, retention__interval_seconds=0.1)
    api = site.serve()
    workflow = api.publish(flow(inputSchema={"properties": {"rates": {"format": "file"}}}))["workflowId"]
    rates, unused = api.upload("rates.csv", b"x"), api.upload("unused.csv", b"x")
    yearly = api.act(f"{workflow}/triggers", kind="schedule", cron="0 0 1 7 *", inputs={"rates": rates})
    let_days_pass(site, 31)
    eventually(lambda: not count(site, f"artifacts WHERE id = '{unused['artifactId']}'"))
    assert blobs(site) == {rates["artifactId"]}
    body_of(api.delete(f"{workflow}/triggers/{yearly['id']}"))
    eventually(lambda: not blobs(site))


def test_each_period_is_its_own_and_none_is_set_by_default(new_site):
    site = new_site(retention__interval_seconds=0.05)
    api = site.serve()
    ended, waiting = api.run(flow([document()], output={"n": 1})), api.run(asking())
    api.act("/api/auth/users/admin/sign-in-links")
    let_days_pass(site, 400)
    tables = ("runs", "events", "artifacts", "audit", "tokens")
    before = [count(site, table) for table in tables]
    time.sleep(0.5)
    assert [count(site, table) for table in tables] == before

    fresh = api.run(flow())
    site.set(retention__events_days=7, retention__audit_days=365, retention__tokens_days=1)
    site.worker()
    eventually(lambda: count(site, "tokens") == 1)
    for part in ("events", "stream"):
        assert body_of(api.get(f"runs/{ended['id']}/{part}"), 410)["code"] == "WORKFLOW_EVENTS_EXPIRED"
    assert count(site, f"events WHERE run_id = '{ended['id']}'") == 0
    assert (api.result(ended), list(api.files(ended))) == ({"n": 1}, ["report.md"])
    assert api.events(fresh)
    assert api.read(f"runs/{waiting['id']}/events")["items"][0]["seq"] == 1
    assert [each["action"] for each in api.read("audit", runId=ended["id"])["items"]] == ["artifact.download"]
    assert api.read("audit", runId=fresh["id"])["items"]


def test_a_drafts_snapshot_goes_once_nothing_uses_it(new_site):
    site = new_site()
    api = site.serve()

    def run_draft(workflow):
        return api.rest(api.act(f"{workflow}/runs", executionMode="draft"))

    unused, in_use = run_draft(api.create(flow())), run_draft(api.create(asking()))
    child = api.create(flow(output={"from": "child"}))
    call = node("call", "subworkflow", workflowId=child, inputs={})
    parent = api.publish(flow([call], output={"from": "{{ nodes.call.data.from }}"}))
    let_days_pass(site, 31)
    site.set(retention__runs_days=30)
    api.process.terminate()
    api = site.serve()
    eventually(lambda: api.get(f"{unused['workflowId']}/versions/{unused['versionId']}").status_code == 404)
    assert api.get(f"{in_use['workflowId']}/versions/{in_use['versionId']}").status_code == 200
    assert api.output(parent) == {"from": "child"}
    assert run_draft(unused["workflowId"])["status"] == "completed"
