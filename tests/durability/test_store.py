import re
import time

import asyncpg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from deertrail.settings import Settings
from deertrail.store import tables
from deertrail.store.handle import open_store
from deertrail.store.migrations import VERSION_TABLE
from deertrail.store.runs import runs_by_id
from tests.kit.graphs import flow, foreach, transform
from tests.kit.waiting import eventually


@pytest.fixture
async def database(site):
    async with open_store(Settings(home=site.home, database_url=site.database_url)) as opened:
        yield opened


async def test_the_migrations_give_the_schema_of_the_models(database):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, tables.metadata)

    assert await database.read(differences) == []


async def test_a_large_value_is_stored_once(api, database):
    def stored_chars(connection):
        texts = [tables.large_values.c.body, tables.events.c.body, tables.executions.c.data, tables.executions.c.input]
        return sum(connection.scalar(select(func.sum(func.length(column)))) or 0 for column in texts)

    chain = [transform("n0", big="{{ inputs.big }}")]
    chain += [transform(f"n{n}", big=f"{{{{ nodes.n{n - 1}.data.big }}}}", n=n) for n in range(1, 20)]
    before = await database.read(stored_chars)
    run = api.run(flow(chain, output={"big": "{{ nodes.n19.data.big }}"}), big="x" * 1_000_000)
    assert run["output"] == {"big": "x" * 1_000_000}
    assert await database.read(stored_chars) - before < 1_200_000


async def test_an_effect_step_costs_one_commit(api, database, remote):
    call = api.http_nodes(remote)
    run = api.run(flow([call(f"n{n}") for n in range(30)]))
    assert 31 <= (await database.find_run(run["id"])).batch <= 36


@pytest.mark.parametrize("count", [1, 2, 4, 5, 17])
async def test_a_direct_look_up_finds_what_sqlalchemy_does(api, database, count):
    version = api.publish(flow(output={"v": "{{ inputs.v }}"}))
    ids = [api.run(version, **({"v": "小鹿\0'$1?"} if n % 2 else {}))["id"] for n in range(count)]
    wanted = [*ids, "absent\0"][-max(count, 2) :]
    found = await database.database.find(runs_by_id, wanted)
    assert repr(sorted(found.items())) == repr(sorted((await database.read(runs_by_id, wanted)).items()))
    assert sorted(found) == wanted[:-1]


async def test_runs_stored_under_the_first_schema_open_after_an_upgrade(new_site, store):
    def back_to_the_first(connection):
        [index] = (each for each in tables.runs.indexes if each.name == "runs_by_workflow_and_status")
        index.drop(connection)
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '0001'")

    site = new_site(store)
    api = site.serve()
    run = api.run(flow([transform("t", v="{{ inputs.absent }}")]))
    api.process.kill()
    async with open_store(Settings(home=site.home, database_url=site.database_url)) as opened:
        await opened.database.change_schema(back_to_the_first)
    api = site.serve()
    assert api.rest(run) == run
    assert [each["id"] for each in api.read(f"{run['workflowId']}/runs", status="failed")["items"]] == [run["id"]]


async def test_an_analysed_sqlite_file_still_finds_running_runs_by_index(new_site):
    def plan(connection):
        query = "SELECT * FROM runs WHERE status IN ('running', 'cancel_requested')"
        return connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}").one()[-1]

    site = new_site("sqlite")
    api, settings = site.serve(), Settings(home=site.home)
    version = api.publish(flow())
    for _ in range(20):
        api.run(version)
    api.process.kill()
    async with open_store(settings) as opened:
        await opened.write(lambda connection: connection.exec_driver_sql("ANALYZE"))
        assert await opened.write(plan) == "SCAN runs"
    async with open_store(settings) as opened:
        for way in (opened.read, opened.lookup, opened.write):
            assert "runs_by_status" in await way(plan)


async def test_a_newer_schema_is_refused(new_site, store):
    site = new_site(store)
    async with open_store(Settings(home=site.home, database_url=site.database_url)) as opened:
        await opened.write(
            lambda connection: connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        )
    refused = site.command("user", "add", "a")
    assert refused.returncode == 1
    assert "newer deertrail" in refused.stderr


async def test_a_run_with_fat_rows_waits_for_a_stalled_commit(new_site, remote):
    """Or else its next commit would outgrow what PostgreSQL takes in one value."""
    site, gate = new_site("postgres"), remote.gate("/go")
    api = site.serve()
    each = foreach("each", list(range(200)), [transform("t", v="{{ inputs.row }}")], parallelism=1, collect="{{ 1 }}")
    row = {f"k{n}": "x" * 4000 for n in range(60)} | {"large": "x" * 5000}
    run = api.start(flow([api.http_nodes(remote)("go"), each]), row=row)
    eventually(lambda: remote.at("/go"))
    readings = [None]

    def settled_count():
        time.sleep(0.3)
        readings.append(re.findall(r'_count\{.*type="transform".*\} (\d+)', api.get("/metrics").text))
        return readings[-1] == readings[-2] and readings[-1]

    locker = await asyncpg.connect(site.database_url)
    await locker.execute("BEGIN; SELECT 1 FROM runs FOR UPDATE")
    gate.set()
    [computed] = eventually(settled_count)
    await locker.close()
    assert (int(computed) < 100, api.result(run)) == (True, {})
