"""One fault at a time, at a chosen moment, on each database."""

import asyncio
import gc
import itertools
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from deertrail.settings import Settings
from deertrail.store.database import DatabaseDownError
from deertrail.store.dialects import mysql, open_database
from deertrail.store.dialects.sqlite import Sqlite
from tests.faults import orders, rigs
from tests.faults.crew import is_frozen, shared_count
from tests.faults.orders import WRITES, Order
from tests.faults.proxy import Proxy
from tests.kit.databases import fresh_database, run_sql
from tests.kit.graphs import condition, flow, transform, when
from tests.kit.waiting import eventually


def test_a_crash_before_or_after_any_commit_changes_no_output(api, remote, hire):
    version, countdown = orders.publish(api, remote), shared_count()
    crew = hire((rigs.crash_at_point, countdown))
    undisturbed = api.result({"id": Order(api, remote, 7).see_through(version).check().id})
    words = set()
    for point in itertools.count(1):
        countdown.value = point
        order = Order(api, remote, 7).see_through(version).check()
        assert api.result({"id": order.id}) == undisturbed
        words |= {action for _, action in order.words}
        if countdown.value:
            break  # The run was over before that point.
    assert crew.deaths >= 16
    assert words == {"retry", "skip"}, "Crashes should fall both before and after a request is sent"


def test_commits_and_claims_whose_acknowledgement_is_lost_happen_once(api, remote, hire):
    lost = shared_count()
    hire((rigs.lose_acknowledgements, lost))
    order = Order(api, remote, 3).see_through(orders.publish(api, remote)).check()
    assert lost.value >= 8
    assert not order.words
    assert [len(order.requests(path)) for path in ("quote", *WRITES)] == [1] * 6


def test_a_write_waits_for_the_database_to_give_its_data_source(api, remote, hire):
    hire((rigs.fail_source_lookups, 2))
    assert api.run(flow([api.http_nodes(remote)("pay")]))["status"] == "completed"
    assert len(remote.at("/pay")) == 1


def test_one_runs_bad_row_fails_no_other(site, api, hire):
    if site.store == "sqlite":
        with closing(sqlite3.connect(site.home / "deertrail.db")) as connection:
            connection.execute(
                "CREATE TRIGGER picky BEFORE INSERT ON executions WHEN NEW.node_id = 'bad' AND NEW.status <> 'skipped' "
                "BEGIN SELECT RAISE(ABORT, 'refused'); END"
            )
    else:
        run_sql(site.database_url, "ALTER TABLE executions ADD CHECK (node_id <> 'bad' OR status = 'skipped')")
    nodes = [condition("pick", third=when("{{ inputs.n }}", "eq", 3)), transform("bad")]
    version = api.publish(flow(nodes, "start pick.third bad end", "pick.else end"))
    runs = [api.start(version, n=n) for n in range(7)]
    hire()  # They are claimed together, so they share a commit.
    ended = [api.rest(run) for run in runs]
    assert [run["status"] for run in ended] == ["completed"] * 3 + ["failed"] + ["completed"] * 3
    assert "refused" in ended[3]["error"]["message"]
    assert api.events(runs[3])[-1]["type"] == "run.failed"


def test_a_node_that_is_cancelled_by_nobody_fails_its_run(api, remote, hire):
    hire((rigs.leak_cancellation,))
    assert api.error(flow([api.http_nodes(remote)("look", "GET")]))["code"] == "WORKFLOW_INTERNAL"


def test_a_run_that_kills_every_worker_fails_and_those_beside_it_complete(api, remote, hire):
    remote.script["/slow"] = lambda _: asyncio.sleep(0.4)
    slow, quick = api.publish(flow([api.http_nodes(remote)("slow", "GET")])), api.publish(flow([transform("step")]))
    older, killer = api.start(slow), api.start(quick, kill=True)
    beside = [older, api.start(slow), api.start(quick)]
    crew = hire((rigs.obey_inputs,))
    assert api.rest(killer)["error"]["code"] == "WORKFLOW_RECOVERY_EXHAUSTED"
    assert [api.rest(run)["status"] for run in beside] == ["completed"] * 3
    assert api.events(killer)[-1]["type"] == "run.failed"
    assert crew.deaths == 5


def test_a_slow_run_that_lost_workers_before_is_not_blamed_for_a_killer(api, remote, hire):
    gate = remote.gate("/slow")
    quick, slow = api.publish(flow([transform("step")])), api.start(flow([api.http_nodes(remote)("slow", "GET")]))
    crew = hire((rigs.obey_inputs,))
    for attempt in (1, 2):
        eventually(lambda attempt=attempt: len(remote.at("/slow")) == attempt)
        crew.workers[0].kill()
    eventually(lambda: len(remote.at("/slow")) == 3)
    killer = api.start(quick, kill=True)
    eventually(lambda: len(remote.at("/slow")) > 3 or api.read(f"runs/{slow['id']}")["status"] == "failed")
    assert api.run(quick)["status"] == "completed", "New runs should not wait for the slow one"
    gate.set()
    assert api.rest(slow)["status"] == "completed"
    assert api.rest(killer)["error"]["code"] == "WORKFLOW_RECOVERY_EXHAUSTED"


def test_a_long_computation_does_not_cost_the_worker_its_lease(api, remote, hire):
    hire((rigs.obey_inputs,), size=2, alone=False, lease=1.5).wait_until_ready()
    call = api.http_nodes(remote)
    gate = remote.gate("/pay")
    nodes = [call("pay"), call("look", "GET"), transform("compute"), call("done", "GET")]
    remote.script["/done"] = lambda _: gate.set()
    run = api.run(flow(nodes, "start pay end", "start look compute done end"), spin=2.5)
    assert run["status"] == "completed", "Had another worker taken over, it would be asking about the payment"
    assert [len(remote.at(path)) for path in ("/pay", "/look", "/done")] == [1, 1, 1]


def test_a_worker_that_freezes_with_rows_locked_loses_nothing(site, api, remote, hire):
    version = api.publish(flow([api.http_nodes(remote)("pay")]))
    moments = [(rigs.freeze_in_transaction, True), *([(rigs.freeze_in_statement,)] if site.store == "postgres" else [])]
    for rig in moments:
        remote.reset()
        run = api.start(version)
        with closing(hire(rig, alone=False, lease=1)) as frozen:
            eventually(lambda: is_frozen(frozen.workers[0]))
            with closing(hire(alone=False, lease=1)):
                if site.store != "sqlite":  # Only its holder can give SQLite's one lock up.
                    assert api.read(f"runs/{run['id']}", wait=20)["status"] == "completed"
                os.kill(frozen.workers[0].pid, signal.SIGCONT)
                assert api.rest(run)["status"] == api.run(version)["status"] == "completed"
        assert len(remote.at("/pay")) == 2
        assert api.paths(run) == ["start", "pay", "end"]


def test_a_worker_outlives_connections_that_go_silent_or_are_reset(site, api, remote, hire):
    if site.store == "sqlite":
        pytest.skip("SQLite has no connections")
    version, gate = api.publish(flow([api.http_nodes(remote)("pay")])), remote.gate("/pay")
    with closing(Proxy(site.database_url)) as proxy:
        site.set(database_url=proxy.url)
        crew = hire((rigs.give_up_on_silence_after, 2), lease=10)
        site.set(database_url=site.database_url)
        for sent, fault in enumerate((proxy.silence, lambda: proxy.refuse(0.5)), 1):
            gate.clear()
            run = api.start(version)
            eventually(lambda sent=sent: len(remote.at("/pay")) == sent)
            fault()
            gate.set()
            assert api.read(f"runs/{run['id']}", wait=30)["status"] == "completed"
        crew.close()
    assert (len(remote.at("/pay")), crew.deaths) == (2, 0)


def test_mysql_gives_up_a_connection_that_goes_silent_after_a_reads_last_row(monkeypatch):
    def last_words(connection):
        connection.exec_driver_sql("SELECT 1")
        proxy.silence()

    async def read_twice():
        database = open_database(Settings(database_url=proxy.url))
        in_time, _ = await asyncio.wait([reading := asyncio.create_task(database.read(last_words))], timeout=10)
        proxy.drop()  # Ends a read that hangs.
        assert in_time
        assert isinstance(reading.exception(), DatabaseDownError)
        assert await database.read(lambda connection: connection.exec_driver_sql("SELECT 2").scalar()) == 2
        await database.aclose()

    monkeypatch.setattr(mysql, "SILENCE_SECONDS", 1)
    with fresh_database("mysql") as url, closing(Proxy(url)) as proxy:
        asyncio.run(read_twice())


async def test_a_write_that_fails_after_its_caller_has_gone_logs_no_traceback(tmp_path, caplog):
    def full(connection):
        raise DatabaseDownError(OSError())

    database = Sqlite(str(tmp_path / "store.db"))
    first = asyncio.create_task(database.write(lambda _: None))
    impatient = asyncio.create_task(database.write(full))
    await asyncio.sleep(0)
    impatient.cancel()
    await asyncio.wait([first, impatient])
    await database.aclose()
    del impatient
    gc.collect()
    assert "never retrieved" not in caplog.text
