"""MySQL and MariaDB."""

import asyncio
import math
from collections.abc import Callable, Sequence

import asyncmy.errors
from sqlalchemy import URL, Connection, Table
from sqlalchemy.ext.asyncio import AsyncEngine

from deertrail.store.batch import ON_CONFLICT, Batch, StatementWriter
from deertrail.store.database import DatabaseDownError, T
from deertrail.store.dialects.server import DatabaseServer

SILENCE_SECONDS = 60
"""How long a trip may take. The driver itself would wait for ever on a connection that has gone silent."""

# Besides the client's own errors (2000 and up): a full disk or table, too many connections, refused access, an
# unknown database, a shutdown, a lock wait, a deadlock, a read-only server, a killed query or connection.
_PASSING_CODES = {1021, 1114, 1040, 1044, 1045, 1049, 1053, 1205, 1213, 1290, 1317, 1927, 4031, *range(2000, 3000)}
_SCHEMA_LOCK = "MD5(CONCAT('deertrail.', DATABASE()))"


def _conflict_clause(table: Table) -> str:
    if table not in ON_CONFLICT:
        return ""
    names = ON_CONFLICT[table] or table.primary_key.columns.keys()[:1]
    return "ON DUPLICATE KEY UPDATE " + ", ".join(f"`{name}` = VALUES(`{name}`)" for name in names)


_writer = StatementWriter("%s", "`", _conflict_clause)


class MySql(DatabaseServer):
    def __init__(self, url: URL, lease_seconds: float) -> None:
        url = url.set(drivername="mysql+asyncmy").update_query_dict({"charset": "utf8mb4"})
        self._readers = self._engine(url, "AUTOCOMMIT", pool_recycle=300)
        # A frozen process must not keep rows locked for longer than its lease. MySQL can only limit idling as such.
        idle = math.ceil(lease_seconds)
        limits = ", ".join(f"{name}_timeout = {idle}" for name in ("wait", "net_read", "net_write"))
        session = {"init_command": f"SET SESSION {limits}"}
        self._writers = self._engine(url, "READ COMMITTED", connect_args=session, pool_recycle=idle * 0.7)

    def _will_pass(self, fault: BaseException) -> bool:
        if isinstance(fault, asyncmy.errors.InterfaceError):
            return True
        return isinstance(fault, asyncmy.errors.MySQLError) and bool(fault.args) and fault.args[0] in _PASSING_CODES

    async def _run(self, engine: AsyncEngine, query: Callable[[Connection], T]) -> T:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                return await super()._run(engine, query)
        except TimeoutError as fault:
            raise DatabaseDownError(fault) from fault

    async def append(self, batches: Sequence[Batch]) -> dict[str, int]:
        def write(connection: Connection) -> dict[str, int]:
            connection.begin()
            try:
                return _writer.write(connection.connection.cursor(), batches)
            except Exception:
                connection.invalidate()  # SQLAlchemy has not seen the error, so cannot tell if the connection is dead.
                raise

        return await self._write(write)

    async def change_schema(self, change: Callable[[Connection], None]) -> None:
        def locked(connection: Connection) -> None:
            connection.exec_driver_sql(f"SELECT GET_LOCK({_SCHEMA_LOCK}, 600)")
            try:
                change(connection)
            finally:
                connection.exec_driver_sql(f"SELECT RELEASE_LOCK({_SCHEMA_LOCK})")

        await super()._run(self._readers, locked)  # A migration takes as long as it takes.
