"""PostgreSQL. The journal's write is one statement, so it holds no lock while this process has the word."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import asyncpg
import msgspec
from sqlalchemy import URL, Connection, Table
from sqlalchemy.dialects import postgresql

from deertrail.store import tables
from deertrail.store.batch import FENCE_CHANGES, FENCE_GUARD, Batch, Fence, fence_sql, standard_conflict_clause
from deertrail.store.database import CHANNEL, DatabaseDownError
from deertrail.store.dialects.server import DatabaseServer

SCHEMA_LOCK = 0x64656572
_PASSING_STATES = ("08", "25006", "25P03", "28", "3D", "40", "53", "55P03", "57", "58")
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
        session = {"idle_in_transaction_session_timeout": self._idle_limit, "synchronous_commit": "on", "jit": "off"}
        session |= {"application_name": "deertrail", **more}
        return await asyncpg.connect(self._dsn, timeout=10, command_timeout=60, server_settings=session)

    def _will_pass(self, fault: BaseException) -> bool:
        cause = fault.__cause__ if fault.__cause__ and not isinstance(fault, asyncpg.PostgresError) else fault
        if isinstance(cause, asyncpg.InterfaceError | asyncpg.InternalClientError) and not isinstance(
            cause, ValueError
        ):
            return True
        return isinstance(cause, OSError) or str(getattr(cause, "sqlstate", "")).startswith(_PASSING_STATES)

    async def append(self, batches: Sequence[Batch]) -> dict[str, int]:
        rows: dict[Table, list[tuple[Any, ...]]] = {tables.events: []}
        for batch in batches:
            run = (batch.fence.run_id,)
            rows[tables.events] += [run + run + chunk for chunk in batch.chunks]
            for table, more in batch.rows.items():
                rows.setdefault(table, []).extend([run + row for row in more])
        present = tuple(table for table in _tables() if rows.get(table))
        arrays = list(zip(*(msgspec.structs.astuple(batch.fence) for batch in batches), strict=True))
        for table in present:
            arrays += zip(*rows[table], strict=True)
        try:
            if self._journal is None or self._journal.is_closed():
                # The plan is made once, perhaps while the tables are still empty.
                self._journal = await self._connect(enable_seqscan="off", plan_cache_mode="force_generic_plan")
            return dict(await self._journal.fetch(_statement(present), *arrays))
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
    return list(tables.metadata.tables.values())


@cache
def _statement(present: tuple[Table, ...]) -> str:
    numbers = iter(range(1, 1000))

    def unnest(alias: str, columns: list[tuple[str, str]]) -> str:
        arrays = ", ".join(f"${next(numbers)}::{type}[]" for _, type in columns)
        return f"""unnest({arrays}) AS {alias}({", ".join(f'"{name}"' for name, _ in columns)})"""

    fields = [
        (field.name, _FENCE_TYPES[getattr(field.type, "__args__", (field.type,))[0]])
        for field in msgspec.structs.fields(Fence)
    ]
    changes, guard = (fence_sql(template, "given.{}".format) for template in (FENCE_CHANGES, FENCE_GUARD))
    parts = [
        f"fence AS (UPDATE runs SET {changes} FROM {unnest('given', fields)} WHERE {guard} RETURNING id, last_seq)"
    ]
    for table in present:
        columns = [(each.name, each.type.compile(postgresql.dialect()).split("(")[0]) for each in table.columns]  # type: ignore[no-untyped-call]
        values = [f'given."{name}"' for name, _ in columns]
        if table is tables.events:
            values[1] = "fence.last_seq - given.last_seq"
        names = ", ".join(f'"{name}"' for name, _ in columns)
        parts.append(
            f"to_{table.name} AS (INSERT INTO {table.name} ({names}) SELECT {', '.join(values)} "
            f"FROM {unnest('given', [('fenced_by', 'text'), *columns])} JOIN fence ON fence.id = given.fenced_by "
            f"{standard_conflict_clause(table)})"
        )
    return f"WITH {', '.join(parts)} SELECT id, last_seq FROM fence"
