"""A SQLite file, opened read-only, with a thread for each connection."""

import asyncio
import sqlite3
import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import msgspec

from deertrail.connectors.sql.binding import bind
from deertrail.connectors.sql.errors import UnreachableError, bad_parameter, failed
from deertrail.connectors.sql.layout import Column, Table, TableName
from deertrail.connectors.sql.lexer import lex
from deertrail.connectors.sql.rows import Rows, from_bytes, from_float
from deertrail.connectors.sql.session import Session, Target
from deertrail.connectors.sql.sqlite_moments import Moments, quoted
from deertrail.connectors.sql.statement import Slot, Statement
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json

T = TypeVar("T")

_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_BATCH_ROWS = 256
_STEPS_BETWEEN_LOOKS = 1_000_000


class _Plain(msgspec.Struct, array_like=True):
    """Rows that are JSON as they stand. A struct's type is compiled once, where a bare one would be on each use."""

    rows: list[tuple[int | _Finite | str | None, ...]]


def file_identity(path: str) -> str:
    """The same for every link to one file, and different once the file is replaced."""
    status = Path(path).expanduser().stat()
    return f"{status.st_dev}:{status.st_ino}"


class SqliteSession(Session):
    _connection: sqlite3.Connection | None = None

    def __init__(self, target: Target) -> None:
        self._target = target
        self._path = target.config.connection.path or ""
        self._thread = ThreadPoolExecutor(1, "sqlite-read")
        self._closing = False

    @classmethod
    async def open(cls, target: Target) -> Self:
        session = cls(target)
        try:
            await asyncio.wrap_future(session._thread.submit(session._connect))
        except BaseException as error:
            await session.close()
            if isinstance(error, OSError | sqlite3.Error | RuntimeError):
                reason = error.strerror if isinstance(error, OSError) else error
                raise UnreachableError(
                    f"its SQLite file cannot be read ({reason})", retryable=_is_busy(error)
                ) from None
            raise
        return session

    def _connect(self) -> None:
        self._identity = file_identity(self._path)
        path = Path(self._path).expanduser().resolve()
        if not path.is_file():
            raise OSError(0, "it is not a file")
        self._connection = connection = sqlite3.connect(
            f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None, check_same_thread=False
        )
        # An interrupt is lost if it comes just before a statement starts.
        connection.set_progress_handler(lambda: self._closing, _STEPS_BETWEEN_LOOKS)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.execute("PRAGMA query_only = ON")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(self._target.longest_value, 2**31 - 1))

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        assert self._connection
        self.is_clean = False
        try:
            result = await asyncio.wrap_future(self._thread.submit(work, self._connection))
        except sqlite3.Error as error:
            self.is_clean = True
            raise self._translate(error) from None
        self.is_clean = True
        return result

    def _translate(self, error: sqlite3.Error) -> WorkflowError:
        if isinstance(error, sqlite3.DataError):
            return self._target.settings.limits.exceeded("max_result_bytes", "A value in the query has more bytes")
        # The driver quotes text that it cannot decode, which may be a masked value.
        reason, text, _ = str(error).partition(" with text '")
        advice = ". Select it as CAST(… AS BLOB)" if text else ""
        return failed(reason + advice, retryable=_is_busy(error), state=getattr(error, "sqlite_errorname", None))

    async def begin(self) -> None:
        assert self._connection
        try:
            is_same_file = file_identity(self._path) == self._identity
        except OSError:
            is_same_file = False
        if not is_same_file:
            self.is_clean = False
            raise UnreachableError("its SQLite file was replaced")
        self._connection.execute("BEGIN")  # Takes no lock and reads nothing, so it needs no thread.

    async def end(self) -> None:
        assert self._connection
        self._connection.rollback()

    async def close(self) -> None:
        self._closing = True
        if self._connection:
            self._connection.interrupt()
        closed = self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    async def describe(self, names: Collection[TableName]) -> dict[TableName, Table]:
        own = [name for name in names if name.schema in (None, "main")]
        found = await self._run(lambda connection: {name: _table(connection, name.name) for name in own})
        return {name: table for name, table in found.items() if table}

    async def tables(self) -> list[Table]:
        def read(connection: sqlite3.Connection) -> list[Table]:
            names = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY 1")
            tables = []
            for (name,) in names.fetchall():
                try:
                    tables.append(_table(connection, name))
                except sqlite3.OperationalError:
                    continue  # A view of a dropped table, or a table of a module that is not loaded.
            return [table for table in tables if table]

        return await self._run(read)

    async def definition(self, table: Table) -> str:
        query = "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = ?"
        [(sql,)] = await self._run(lambda connection: connection.execute(query, [table.name]).fetchall())
        words = [lexeme.text for lexeme in lex(sql, "sqlite")]
        return "".join(words[[word.lower() for word in words].index("as") + 1 :])

    async def read(self, statement: Statement, parameters: Mapping[str, Json], rows: Rows) -> list[str]:
        def read(connection: sqlite3.Connection) -> None:
            moments = Moments(connection, statement, partial(_table, connection))
            sql, values = bind(statement, parameters, "", lambda slot, item: moments.respell(slot, _adapt(slot, item)))
            with closing(connection.execute(sql, values)) as cursor:
                width = len(cursor.description)
                rows.start([column[0] for column in cursor.description], [None] * width)
                while batch := cursor.fetchmany(rows.wanted(_BATCH_ROWS)):
                    if not _is_plain(batch):
                        rows.convert_with([_convert] * width)
                    if not rows.add(batch):
                        break

        await self._run(read)
        return []

    async def explain(self, statement: Statement, parameters: Mapping[str, Json]) -> list[str]:
        sql, values = bind(statement, parameters, "", _adapt)
        steps = await self._run(lambda connection: connection.execute(f"EXPLAIN QUERY PLAN {sql}", values).fetchall())
        return [step[-1] for step in steps]

    async def identity(self) -> tuple[set[str], str]:
        return {self._identity}, "main"


def _table(connection: sqlite3.Connection, name: str) -> Table | None:
    entry = connection.execute(
        "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE", [name]
    ).fetchall()
    # Unlike the function pragma_table_xinfo, the statement cannot be shadowed by a table.
    columns = connection.execute(f"PRAGMA main.table_xinfo({quoted(name)})").fetchall() if entry else []
    if not columns:
        return None
    return Table(
        "main",
        entry[0][0],
        tuple(Column(name, kind, bool(key), in_star=hidden != 1) for _, name, kind, _, _, key, hidden in columns),
        is_derived=entry[0][1] == "view",
    )


def _adapt(slot: Slot, value: Json) -> Json:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise bad_parameter(slot.name, "is beyond the 64 bits of a SQLite integer. Pass it as text")
    return value


def _is_plain(batch: list[Any]) -> bool:
    """Any column may hold any type, and this looks at C speed."""
    try:
        msgspec.convert([batch], _Plain)
    except msgspec.ValidationError:
        return False
    return True


def _convert(value: Any) -> Json:
    return from_bytes(value) if type(value) is bytes else from_float(value) if type(value) is float else value


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
