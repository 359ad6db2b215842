"""Registering a database, its connections, and the guard that the database itself keeps."""

import asyncio
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from pydantic import ValidationError

from deertrail.connectors.sql.source import DEFAULT_PORTS, SqlSourceConfig
from deertrail.errors import Code, WorkflowError
from tests.kit.databases import fresh_database
from tests.sql.conftest import Database

PASSWORD = "pässword-canary"
CONNECTION_ID = {"postgres": "pg_backend_pid", "mysql": "connection_id"}


@contextmanager
def reading_account(shop):
    name = f"reader_{uuid4().hex[:12]}"
    if shop.kind == "postgres":
        shop.run(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'", f"GRANT SELECT ON customer, sale TO {name}")
    else:
        grants = [f"GRANT SELECT ON {table} TO {name}" for table in ("customer", "sale")]
        shop.run(f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'", *grants)
    try:
        yield {"connection": {"user": name}, "password": PASSWORD}
    finally:
        shop.run(*[f"DROP OWNED BY {name}"] * (shop.kind == "postgres"), f"DROP USER {name}")


@pytest.fixture
async def tunnel(server):
    """Another port that leads to the test server."""
    url = urlsplit(server.place)

    async def pipe(source, sink):
        with closing(sink), suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)

    async def relay(near, near_sink):
        far, far_sink = await asyncio.open_connection(url.hostname, url.port or DEFAULT_PORTS[server.kind])
        await asyncio.gather(pipe(near, far_sink), pipe(far, near_sink))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        yield {"host": "127.0.0.1", "port": listener.sockets[0].getsockname()[1]}


async def rejection(reader, source):
    with pytest.raises(WorkflowError) as caught:
        await reader.vet(source)
    assert caught.value.code == Code.INPUT_INVALID
    return caught.value.message


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"connection": {"host": "db"}}, "needs path"),
        ({"kind": "mysql"}, "needs database, host, user"),
        ({"connection": {"path": "a.db", "port": 1}}, "takes no port"),
        ({"maskedColumns": ["email"]}, "table.column"),
        ({"maskedColumn": []}, "maskedColumns"),
    ],
)
def test_a_malformed_source_is_explained(change, complaint):
    with pytest.raises(ValidationError, match=complaint):
        SqlSourceConfig.model_validate({"kind": "sqlite", "connection": {"path": "a.db"}} | change)


async def test_a_sqlite_path_must_be_a_database(reader, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    for name, complaint in [("absent.db", "No such file"), ("notes.txt", "not a database"), (".", "not a file")]:
        assert complaint in await rejection(reader, Database("sqlite", str(tmp_path / name)).source())
    assert not (tmp_path / "absent.db").exists()


async def test_a_sqlite_file_may_have_any_name_and_be_replaced(reader, tmp_path):
    first, second = (Database("sqlite", str(tmp_path / name)) for name in ("销售 #1?mode=rw%.db", "next.db"))
    first.run("CREATE TABLE t AS SELECT 1 AS n")
    second.run("PRAGMA journal_mode = WAL", "CREATE TABLE t AS SELECT 2 AS n")
    source = first.source(statementTimeoutMs=20_000)
    assert await reader.vet(source) == []
    assert (await reader.read(source, "SELECT n FROM t", {})).rows == [{"n": 1}]
    (tmp_path / "next.db").replace(first.place)
    assert (await reader.read(source, "SELECT n FROM t", {})).rows == [{"n": 2}]


async def test_the_own_sqlite_file_is_refused_by_any_name(reader, tmp_path):
    (tmp_path / "home").mkdir()
    own = tmp_path / "home/deertrail.db"
    Database("sqlite", str(own)).run("CREATE TABLE runs (id)")
    (tmp_path / "soft.db").symlink_to(own)
    (tmp_path / "hard.db").hardlink_to(own)
    for path in (own, tmp_path / "soft.db", tmp_path / "hard.db", tmp_path / "home/../home/deertrail.db"):
        source = Database("sqlite", str(path)).source()
        assert "own database" in await rejection(reader, source)
        with pytest.raises(WorkflowError, match="own database"):
            await reader.read(source, "SELECT * FROM runs", {})


async def test_the_own_server_database_is_refused_by_any_address(reader_with, server, tunnel):
    reader = await reader_with(database_url=server.place)
    spellings = [{}, {"user": "nobody"}, tunnel]
    if urlsplit(server.place).hostname == "127.0.0.1":
        spellings.append({"host": "LOCALHOST"})
    for spelling in spellings:
        assert "own database" in await rejection(reader, server.source(connection=spelling))
    with fresh_database(server.kind) as url:
        neighbour = Database(server.kind, url)
        assert "own database" not in str(await reader.vet(neighbour.source()))
        if server.kind == "mysql":
            own = urlsplit(server.place).path[1:]
            assert "own database" in await rejection(reader, neighbour.source(allowedSchemas=[own]))
            assert "own database" in await rejection(reader, neighbour.source(allowedTables=[f"{own}.sale"]))


async def test_an_account_that_can_write_is_reported(reader, server):
    [warning] = await reader.vet(server.source())
    assert "can write" in warning
    with reading_account(server) as account:
        assert await reader.vet(server.source(**account)) == []
        server.run(f"GRANT UPDATE (total) ON sale TO {account['connection']['user']}")
        assert await reader.vet(server.source(**account)) == [warning]


async def test_a_misspelt_mask_is_refused_and_a_misspelt_table_reported(reader, shop):
    with pytest.raises(WorkflowError, match=r'Did you mean "customer\.email"') as refusal:
        await reader.vet(shop.source(maskedColumns=["Customer.Emial", "CUSTOMER.name"]))
    assert "CUSTOMER.name" not in refusal.value.message
    assert 'Did you mean "customer"' in (await reader.vet(shop.source(allowedTables=["custmer"])))[-1]


async def test_the_password_reaches_no_result_or_error(reader, server):
    with reading_account(server) as account:
        source, quote = server.source(**account), '"' if server.kind == "postgres" else "`"
        assert (await reader.read(source, "SELECT :p AS p", {"p": f"<{PASSWORD}>"})).rows == [{"p": "<***>"}]
        with pytest.raises(WorkflowError, match=r"\*\*\*") as caught:
            await reader.read(source, f"SELECT {quote}{PASSWORD}{quote} FROM sale", {})
        assert PASSWORD not in repr(caught.value)
        await reader.forget(source.id)


async def test_the_database_itself_refuses_a_write(reader, server):
    body = {
        "postgres": "LANGUAGE sql AS 'DELETE FROM payroll; SELECT 1'",
        "mysql": "DETERMINISTIC BEGIN DELETE FROM payroll; RETURN 1; END",
    }
    server.run(f"CREATE FUNCTION tidy() RETURNS int {body[server.kind]}")
    with pytest.raises(WorkflowError, match=r"(?i)read.only transaction"):
        await reader.read(server.source(allowedFunctions=["tidy"]), "SELECT tidy()", {})
    assert server.run("SELECT count(*) FROM payroll") == [(1,)]


async def test_the_database_itself_keeps_the_timeout(reader, shops):
    source = shops("postgres").source(allowedFunctions=["current_setting"], statementTimeoutMs=12_345)
    assert (await reader.read(source, "SELECT current_setting('statement_timeout') AS t", {})).rows == [
        {"t": "12345ms"}
    ]


async def test_a_database_that_is_down_is_no_policy_fault(reader, server, closed_port):
    source = server.source(connection=closed_port, allowedTables=["sale"])
    assert "Could not connect" in (await reader.vet(source))[0]
    await reader.check(source, "WITH s AS (SELECT * FROM sale) SELECT * FROM s")
    with pytest.raises(WorkflowError, match="allowedTables"):
        await reader.check(source, "SELECT * FROM payroll")
    with pytest.raises(WorkflowError) as caught:
        await reader.read(source, "SELECT * FROM sale", {})
    assert (caught.value.code, caught.value.retryable) == (Code.SQL_FAILED, True)


async def test_a_refused_login_is_not_retried(reader, server):
    with pytest.raises(WorkflowError, match="Could not connect") as caught:
        await reader.read(server.source(connection={"user": "nobody"}, password="wrong"), "SELECT 1", {})
    assert not caught.value.retryable


async def test_a_missing_driver_names_its_extra(reader, server, monkeypatch):
    source = server.source()
    for module in (server.kind, f"{server.kind}_driver"):
        monkeypatch.delitem(sys.modules, f"deertrail.connectors.sql.{module}", raising=False)
        monkeypatch.delattr(f"deertrail.connectors.sql.{module}", raising=False)
    monkeypatch.setitem(sys.modules, {"postgres": "asyncpg", "mysql": "asyncmy"}[server.kind], None)
    assert f"deertrail[{server.kind}]" in (await reader.vet(source))[0]


async def test_connections_are_pooled_and_replaced(reader_with, server):
    reader, function = await reader_with(sql={"pool_size": 2}), CONNECTION_ID[server.kind]
    source = server.source(allowedFunctions=[function])

    async def connections(source):
        results = await asyncio.gather(*(reader.read(source, f"SELECT {function}() AS id", {}) for _ in range(8)))
        return {result.rows[0]["id"] for result in results}

    first = await connections(source)
    with pytest.raises(WorkflowError):
        await reader.read(source, "SELECT nothing FROM sale", {})
    assert len(first | await connections(source)) <= 2
    first = await connections(source)
    server.run(*(f"KILL {n}" if server.kind == "mysql" else f"SELECT pg_terminate_backend({n}, 9000)" for n in first))
    second = await connections(source)
    assert not first & second
    assert not second & await connections(replace(source, revision=2))


async def test_introspection_shows_only_what_is_allowed(reader, shop):
    source = shop.source(allowedTables=["SUPPLIER"], maskedColumns=["supplier.email"])
    [table] = (await reader.introspect(source))["tables"]
    assert (table["name"], bool(table["schema"])) == ("supplier", True)
    assert [(item["name"], item["masked"]) for item in table["columns"]] == [("supplier_id", False), ("email", True)]
    assert "40" in table["columns"][1]["type"]
    assert len((await reader.introspect(shop.source()))["tables"]) < 30


async def test_a_query_is_validated_by_the_policy_and_then_the_database(reader, shop):
    source, statement = shop.source(allowedTables=["sale"]), "SELECT * FROM sale WHERE id IN :ids AND sold_on > :day"
    for parameters in (None, {"ids": [1], "day": "2025-01-01"}):
        reply = await reader.validate_query(source, statement, parameters)
        assert (reply["valid"], reply["parameters"], reply["tables"][0]["name"]) == (True, ["ids", "day"], "sale")
    for wrong, code in [("SELECT * FROM payroll", Code.SQL_POLICY_DENIED), ("SELECT totl FROM sale", Code.SQL_FAILED)]:
        with pytest.raises(WorkflowError) as caught:
            await reader.validate_query(source, wrong, {})
        assert caught.value.code == code
