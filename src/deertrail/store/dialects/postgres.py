"""PostgreSQL. The journal's write is one statement, so it holds no lock while this process has the word."""

import asyncio
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast

import asyncpg
import msgspec
from sqlalchemy import URL, Column, Connection, Table
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlalchemy.util import await_, greenlet_spawn

from deertrail import jsontext
from deertrail.store import tables
from deertrail.store.batch import (
    FENCE_CHANGES,
    FENCE_GUARD,
    STATUS_CHANGE,
    Batch,
    Fence,
    fence_sql,
    standard_conflict_clause,
)
from deertrail.store.database import CHANNEL, DatabaseDownError, DirectQuery, P, T
from deertrail.store.dialects.server import DatabaseServer, Progress
from deertrail.store.direct import Direct, Executor

SCHEMA_LOCK = 0x64656572
_PASSING_STATES = ("08", "25006", "25P03", "28", "3D", "40", "53", "55P03", "57", "58")
# A plan is kept, and may have been made while the tables were empty. It must go by an index all the same, and the
# journal's must find each run by its key.
_BY_INDEX = {"enable_seqscan": "off", "jit": "off"}
_BY_KEY = {f"enable_{way}": "off" for way in ("bitmapscan", "hashjoin", "mergejoin", "material", "memoize")}
_BY_KEY["plan_cache_mode"] = "force_generic_plan"
_FENCE_TYPES = {str: "text", int: "bigint", bool: "boolean", float: "float8"}


class Postgres(DatabaseServer):
    def __init__(self, url: URL, lease_seconds: float) -> None:
        self._dsn = url.set(drivername="postgresql").render_as_string(hide_password=False)
        # A frozen process must not keep rows locked for longer than its lease.
        self._idle_limit = str(math.ceil(lease_seconds * 1000))
        driver = URL.create("postgresql+asyncpg")
        self._readers = self._engine(driver, "AUTOCOMMIT", async_creator=self._connect, pool_reset_on_return=None)
        self._writers = self._engine(driver, "READ COMMITTED", async_creator=self._connect)
        self._journal: asyncpg.Connection | None = None

    async def _connect(self, **more: str) -> asyncpg.Connection:
        session = {"idle_in_transaction_session_timeout": self._idle_limit, "synchronous_commit": "on"}
        session |= {"application_name": "deertrail", **_BY_INDEX, **more}
        return await asyncpg.connect(self._dsn, timeout=10, command_timeout=60, server_settings=session)

    def _will_pass(self, fault: BaseException) -> bool:
        cause = fault.__cause__ if fault.__cause__ and not isinstance(fault, asyncpg.PostgresError) else fault
        if isinstance(cause, asyncpg.InterfaceError | asyncpg.InternalClientError) and not isinstance(
            cause, ValueError
        ):
            return True
        return isinstance(cause, OSError) or str(getattr(cause, "sqlstate", "")).startswith(_PASSING_STATES)

    async def find(self, query: DirectQuery[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._persist(
            lambda progress: greenlet_spawn(
                self._directly, self._readers, lambda direct: query(direct, *args, **kwargs), progress
            )
        )

    async def _write_directly(self, query: Callable[[Executor], T]) -> T:
        return await self._persist(lambda progress: greenlet_spawn(self._directly, self._writers, query, progress))

    def _directly(self, engine: AsyncEngine, query: Callable[[Executor], T], progress: Progress) -> T:
        while (driver := cast(asyncpg.Connection, (pooled := engine.pool.connect()).driver_connection)).is_closed():
            pooled.invalidate()
        progress.connected = True
        direct = Direct(
            engine.dialect,
            lambda sql, values: await_(driver.fetch(sql, *values)),
            lambda sql, rows: await_(driver.executemany(sql, rows)),
        )
        try:
            if engine is self._readers:
                return query(direct)
            await_(driver.execute("BEGIN ISOLATION LEVEL READ COMMITTED"))
            result = query(direct)
            progress.committing = True
            await_(driver.execute("COMMIT"))
            return result
        except BaseException:
            driver.terminate()  # This rolls back. Its next user finds it closed.
            raise
        finally:
            pooled.close()

    async def append(self, batches: Sequence[Batch]) -> dict[str, int]:
        present = tuple(table for table in _tables() if any(batch.rows.get(table) for batch in batches))
        given = [
            (*msgspec.structs.astuple(batch.fence), batch.chunks, *[batch.rows.get(table, ()) for table in present])
            for batch in batches
        ]
        large = [(batch.fence.run_id, *row) for batch in batches for row in batch.rows.get(tables.large_values, ())]
        statement = _statement(present, has_large_values=bool(large))
        try:
            if self._journal is None or self._journal.is_closed():
                self._journal = await self._connect(**_BY_KEY)
            return dict(await self._journal.fetch(statement, jsontext.dumps(given), *zip(*large, strict=True)))
        except Exception as fault:
            if not self._is_down(fault):
                raise
            if self._journal:
                self._journal.terminate()
            raise DatabaseDownError(fault) from fault

    async def change_schema(self, change: Callable[[Connection], None]) -> None:
        def locked(connection: Connection) -> None:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")
            change(connection)

        await self._write(locked)

    async def listen(self, wake_up: Callable[[], None]) -> None:
        while True:
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                connection, closed = await self._connect(), asyncio.Event()
                try:
                    connection.add_termination_listener(partial(lambda event, _: event.set(), closed))
                    await connection.add_listener(CHANNEL, lambda *_: wake_up())
                    await closed.wait()
                finally:
                    connection.terminate()
            await asyncio.sleep(1)

    async def aclose(self) -> None:
        if self._journal:
            self._journal.terminate()
        await super().aclose()


@cache
def _tables() -> list[Table]:
    return [table for table in tables.metadata.tables.values() if table not in (tables.events, tables.large_values)]


def _type_of(column: Column[Any]) -> str:
    return column.type.compile(postgresql.dialect()).partition("(")[0]  # type: ignore[no-untyped-call]


def _insert(table: Table, values: Iterable[str], source: str) -> str:
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    insert = f"INSERT INTO {table.name} ({names}) SELECT {', '.join(values)} FROM {source}"
    return f"to_{table.name} AS ({insert} {standard_conflict_clause(table)})"


@cache
def _statement(present: tuple[Table, ...], *, has_large_values: bool) -> str:
    """$1 is a JSON list with a list for each run: its fence's fields, its chunks, then its rows for each table.

    The driver takes three times as long to encode an array for each column. Large values do go as such arrays, which
    need no escaping and hold more than `jsonb` can.
    """
    fields = {
        field.name: f"(given->>{at})::{_FENCE_TYPES[getattr(field.type, '__args__', (field.type,))[0]]}"
        for at, field in enumerate(msgspec.structs.fields(Fence))
    }
    changes, guard = (
        fence_sql(template, fields.__getitem__) for template in (FENCE_CHANGES + STATUS_CHANGE, FENCE_GUARD)
    )
    update = f"UPDATE runs SET {changes} FROM jsonb_array_elements($1) AS given WHERE {guard}"
    parts = [f"fence AS ({update} RETURNING id, last_seq, given)"]
    for at, table in enumerate((tables.events, *present), len(fields)):
        values = [f"(item->>{place})::{_type_of(column)}" for place, column in enumerate(table.columns)]
        if table is tables.events:
            values = ["fence.id", "fence.last_seq - (item->>0)::integer", "item->>1"]
        parts.append(_insert(table, values, f"fence, jsonb_array_elements(fence.given->{at}) AS item"))
    if has_large_values:
        columns = tables.large_values.columns
        arrays = ", ".join(f"${number}::{_type_of(column)}[]" for number, column in enumerate(columns, 3))
        values = [f"c{at}" for at in range(len(columns))]
        source = f"unnest($2::text[], {arrays}) AS part(run_id, {', '.join(values)})"
        parts.append(_insert(tables.large_values, values, f"{source} WHERE run_id IN (SELECT id FROM fence)"))
    return f"WITH {', '.join(parts)} SELECT id, last_seq FROM fence"
