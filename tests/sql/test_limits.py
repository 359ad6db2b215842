"""Row, field and byte limits, timeouts and cancelling."""

import asyncio
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError

DIGITS = "SELECT d FROM digit ORDER BY d"
MILLION = "FROM digit a, digit b, digit c, digit d, digit e, digit f"
ENDLESS = f"SELECT sum({' + '.join(f'{t}.d' for t in 'abcdefghijk')}) {MILLION}, digit {', digit '.join('ghijk')}"
RUNNING = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'"
    " AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"
    " AND command <> 'Sleep'",
}


def filler(shop, size):
    return f"printf('%.*c', {size}, 'x')" if shop.kind == "sqlite" else f"repeat('x', {size})"


async def failure(reader, source, statement, **options):
    with pytest.raises(WorkflowError) as caught:
        await reader.read(source, statement, {}, **options)
    return caught.value


def is_running(shop):
    if shop.kind != "sqlite":
        return bool(shop.run(RUNNING[shop.kind]))
    with closing(sqlite3.connect(shop.place, timeout=0)) as writer:
        try:
            writer.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            return True
    return False


async def until(condition):
    async with asyncio.timeout(20):
        while not await asyncio.to_thread(condition):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_rows_are_never_cut_in_silence(reader, shop):
    source = shop.source()
    whole = await reader.read(source, DIGITS, {}, max_rows=10, truncate=True)
    assert (len(whole.rows), whole.truncated, whole.warnings) == (10, False, [])
    for statement in (DIGITS, f"{DIGITS} LIMIT 100"):
        cut = await reader.read(source, statement, {}, max_rows=3, truncate=True)
        assert (cut.rows, cut.truncated) == ([{"d": 0}, {"d": 1}, {"d": 2}], True)
    error = await failure(reader, source, DIGITS, max_rows=9)
    assert (error.code, error.details) == (Code.LIMIT_EXCEEDED, {"limit": 9, "setting": "the node's maxRows"})
    assert (await reader.read(source, "SELECT count(*) AS n FROM (SELECT d FROM digit) t", {}, max_rows=1)).rows == [
        {"n": 10}
    ]


async def test_a_node_cannot_raise_the_limit_of_its_source(reader, reader_with, shop):
    error = await failure(reader, shop.source(maxRows=5), DIGITS, max_rows=100)
    assert error.details == {"limit": 5, "setting": "the data source's maxRows"}
    assert (
        "DEERTRAIL_SQL__MAX_ROWS"
        in (await failure(await reader_with(sql={"max_rows": 5}), shop.source(), DIGITS)).message
    )


async def test_bytes_are_counted_as_json(reader, shop):
    size = len(jsontext.encode([{"d": d} for d in range(10)]))
    assert len((await reader.read(shop.source(maxBytes=size), DIGITS, {})).rows) == 10
    assert "maxBytes" in (await failure(reader, shop.source(maxBytes=size - 1), DIGITS)).message
    cut = await reader.read(shop.source(maxBytes=size - 1), DIGITS, {}, truncate=True)
    assert (len(cut.rows), cut.truncated) == (9, True)


async def test_a_large_value_is_refused_by_name_and_never_shortened(reader_with, shop):
    reader = await reader_with(sql={"max_field_bytes": 1000})
    fits = await reader.read(shop.source(), f"SELECT {filler(shop, 1000)} AS a, {filler(shop, 1000)} AS b", {})
    assert fits.rows == [{"a": "x" * 1000, "b": "x" * 1000}]
    error = await failure(reader, shop.source(), f"SELECT {filler(shop, 1001)} AS notes", truncate=True)
    assert (error.code, '"notes"' in error.message) == (Code.LIMIT_EXCEEDED, True)


@pytest.mark.parametrize("limit", ["", " LIMIT 1000000"])
async def test_a_million_rows_are_not_read_to_refuse_them(reader, shop, limit):
    source = shop.source(maxRows=1000)
    await reader.read(source, DIGITS, {})
    tracemalloc.start()
    try:
        error = await failure(reader, source, f"SELECT a.d, f.d, {filler(shop, 100)} {MILLION}{limit}")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (error.code, peak < 30e6) == (Code.LIMIT_EXCEEDED, True)
    await until(lambda: not is_running(shop))


async def test_postgres_rows_that_turn_huge_are_not_all_read(reader, shops):
    statement = "SELECT CASE WHEN n > 2000 THEN repeat('x', 1000000) END FROM generate_series(1, 9000) n"
    source = shops("postgres").source()
    assert (await failure(reader, source, statement)).code == Code.LIMIT_EXCEEDED
    assert len((await reader.read(source, DIGITS, {})).rows) == 10


async def test_a_timeout_stops_the_query_on_the_server(reader, shop):
    error = await failure(reader, shop.source(statementTimeoutMs=300), ENDLESS)
    assert (error.code, error.retryable, "statementTimeoutMs" in error.message) == (Code.TIMEOUT, False, True)
    await until(lambda: not is_running(shop))


async def test_cancelling_stops_the_query_and_frees_its_turn(reader_with, shop):
    reader, source = await reader_with(sql={"pool_size": 1}), shop.source(statementTimeoutMs=60_000)
    await reader.read(source, DIGITS, {})
    query = asyncio.create_task(reader.read(source, ENDLESS, {}))
    await asyncio.sleep(0.2)
    await until(lambda: is_running(shop))
    query.cancel()
    await asyncio.wait([query])
    assert query.cancelled()
    await until(lambda: not is_running(shop))
    assert len((await reader.read(source, DIGITS, {})).rows) == 10


async def test_checking_a_statement_never_runs_it(reader, shop):
    source = shop.source(statementTimeoutMs=20_000)
    await reader.check(source, ENDLESS)
    assert (await reader.validate_query(source, ENDLESS, None))["plan"]
