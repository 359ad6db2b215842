"""MySQL and MariaDB, through asyncmy."""

import asyncio
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

from asyncmy.cursors import SSCursor
from asyncmy.errors import MySQLError

from deertrail.connectors.sql.binding import bind
from deertrail.connectors.sql.errors import UnreachableError, failed, timed_out
from deertrail.connectors.sql.layout import Column, Table, TableName
from deertrail.connectors.sql.mysql_driver import adapt, connect, converter
from deertrail.connectors.sql.rows import Rows
from deertrail.connectors.sql.session import Session, Target
from deertrail.connectors.sql.statement import Statement
from deertrail.errors import WorkflowError, over_limit
from deertrail.jsontext import Json

_ERRORS: Any = (MySQLError, OSError, EOFError, BufferError, UnicodeError)
_BATCH_ROWS = 128
_TIMED_OUT = (1969, 3024)
_NOT_READABLE = (1044, 1049, 1102, 1103, 1109, 1142, 1143, 1146, 1356)
# Too many connections, shutting down, lock waits, a killed connection, and a server that is out of reach.
_PASSING = (1040, 1053, 1203, 1205, 1213, 1927, 2002, 2003, 2006, 2013, 4031)
_GROUP_CONCAT_CUT = 1260
# The lexer must read quotes as the server does, so the modes that change them are turned off.
_MODES_OF_QUOTING = {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}
_WRITING_GRANT = re.compile(r"\b(ALL|INSERT|UPDATE|DELETE|CREATE(?! TEMPORARY)|DROP|ALTER|EXECUTE|FILE|SUPER)\b")


class MysqlSession(Session):
    def __init__(self, target: Target, connection: Any) -> None:
        self._target = target
        self._connection = connection
        self._is_mariadb = "mariadb" in connection.get_server_info().lower()
        self._database = target.config.connection.database or ""

    @classmethod
    async def open(cls, target: Target) -> Self:
        try:
            session = cls(target, await connect(target))
        except (*_ERRORS, ValueError, RuntimeError) as error:
            raise UnreachableError(_reason(error), retryable=_is_passing(error)) from None
        try:
            await session._set_up()
        except BaseException:
            session._connection.close()
            raise
        return session

    async def _set_up(self) -> None:
        [(modes, self._database, self._peer)] = await self._fetch(
            "SELECT @@sql_mode, DATABASE(),"
            " (SELECT host FROM information_schema.processlist WHERE id = CONNECTION_ID())"
        )
        self._usual_modes = modes.split(",")
        timeout_ms = self._target.timeout_ms
        limits = (
            f"max_statement_time = {timeout_ms / 1000}, max_recursive_iterations = {2**32 - 1}"
            if self._is_mariadb
            else f"max_execution_time = {timeout_ms}"
        )
        kept = ",".join(mode for mode in modes.split(",") if mode not in _MODES_OF_QUOTING)
        longest = self._target.settings.sql.max_field_bytes
        await self._fetch(f"SET sql_mode = '{kept}', group_concat_max_len = {longest}, {limits}")
        await self._fetch("SET SESSION TRANSACTION READ ONLY")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        self.is_clean = False
        try:
            yield
        except _ERRORS as error:
            code = _code(error)
            self.is_clean = code is not None and not _is_passing(error) and self._connection.connected
            if code in _TIMED_OUT:
                raise timed_out(self._target.timeout_ms) from None
            raise failed(_reason(error), retryable=_is_passing(error), state=code) from None
        self.is_clean = True

    async def _fetch(self, sql: str, *arguments: object) -> list[Any]:
        with self._talking():
            cursor = self._connection.cursor()
            await cursor.execute(sql, arguments or None)
            return list(await cursor.fetchall())

    async def _fetch_if_readable(self, sql: str) -> list[Any]:
        try:
            return await self._fetch(sql)
        except WorkflowError as error:
            if int(error.details.get("databaseCode", 0)) not in _NOT_READABLE:
                raise
            return []

    async def begin(self) -> None:
        await self._fetch("START TRANSACTION READ ONLY")

    async def end(self) -> None:
        await self._fetch("ROLLBACK; SET sql_select_limit = DEFAULT")

    async def close(self) -> None:
        thread_id = self._connection.thread_id()
        with suppress(Exception):
            async with asyncio.timeout(self._target.settings.sql.connect_timeout_seconds):
                if self.is_clean:
                    await self._connection.ensure_closed()
                    return
                # The server notices a closed connection only when it next writes to it.
                self._connection.close()
                async with await connect(self._target) as other:
                    # After a restart or a failover, the number is someone else's.
                    query = "SELECT 1 FROM information_schema.processlist WHERE id = %s AND host = %s"
                    if await other.cursor().execute(query, (thread_id, self._peer)):
                        await other.query(f"KILL {thread_id:d}")
        self._connection.close()

    async def describe(self, names: Collection[TableName]) -> dict[TableName, Table]:
        found = {name: await self._table(name.schema or self._database, name.name) for name in names}
        return {name: table for name, table in found.items() if table}

    async def _table(self, schema: str, name: str) -> Table | None:
        path = f"{_quote(schema)}.{_quote(name)}"
        rows = [tuple(map(_text, row)) for row in await self._fetch_if_readable(f"SHOW COLUMNS FROM {path}")]
        if not rows:
            return None
        # MariaDB's JSON is LONGTEXT with a check, of which a result says nothing.
        may_hold_json = self._is_mariadb and any(row[1] == "longtext" for row in rows)
        created = await self._fetch_if_readable(f"SHOW CREATE TABLE {path}") if may_hold_json else []
        columns = tuple(
            Column(
                column,
                type_name,
                key == "PRI",
                "INVISIBLE" not in extra,
                any(f"json_valid({_quote(column)})" in row[1] for row in created),
            )
            for column, type_name, _, key, _, extra in rows
        )
        # Only `definition` can tell a view, and it is asked only where columns are guarded.
        return Table(schema, name, columns, needs_schema=schema != self._database, is_derived=True)

    async def tables(self) -> list[Table]:
        config = self._target.config
        named = [name.rpartition(".")[0] for name in config.allowed_tables or ()]
        schemas = {name.strip("`").lower() for name in (self._database, *(config.allowed_schemas or ()), *named)}
        query = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = %s ORDER BY 2"
        tables = [
            await self._table(*map(_text, row))
            for (schema,) in await self._fetch("SHOW DATABASES")
            if _text(schema).lower() in schemas
            for row in await self._fetch(query, _text(schema))
        ]
        return [table for table in tables if table]

    async def definition(self, table: Table) -> str | None:
        query = "SELECT view_definition FROM information_schema.views WHERE table_schema = %s AND table_name = %s"
        rows = await self._fetch(query, table.schema, table.name)
        return _text(rows[0][0]) if rows else None

    async def _prepare(self, prefix: str, statement: Statement, parameters: Mapping[str, Json], limit: object) -> str:
        """Has the server parse the statement apart from its values. The driver's own way to do so cannot stream."""
        self._refuse_other_quoting(statement)
        sql, values = bind(statement, parameters, "SELECT NULL FROM DUAL WHERE FALSE", adapt)
        names = [f"@p{index}" for index in range(len(values))]
        settings = "".join(
            f"{name} = {self._connection.literal(value)}, " for name, value in zip(names, values, strict=True)
        )
        await self._fetch(f"SET {settings}sql_select_limit = {limit}")
        await self._fetch("PREPARE statement FROM %s", prefix + sql)
        return f"EXECUTE statement USING {', '.join(names)}" if names else "EXECUTE statement"

    def _refuse_other_quoting(self, statement: Statement) -> None:
        """On such a server, the author would mean something else by these quotes than this connection does."""
        for part in statement.parts:
            if isinstance(part, str) and part[0] == '"' and "ANSI_QUOTES" in self._usual_modes:
                raise failed(
                    "this server's ANSI_QUOTES mode is off here. Put names in `backticks` and text in 'quotes'"
                )
            if isinstance(part, str) and "\\" in part and "NO_BACKSLASH_ESCAPES" in self._usual_modes:
                raise failed("this server's NO_BACKSLASH_ESCAPES mode is off here. Pass text with a \\ as a parameter")

    async def read(self, statement: Statement, parameters: Mapping[str, Json], rows: Rows) -> list[str]:
        # A result can only be read to its end or killed, so the server is told where to end it.
        execute = await self._prepare("", statement, parameters, min(rows.max_rows.value + 1, 2**62))
        cursor = self._connection.cursor(SSCursor)
        with self._talking():
            await cursor.execute(execute)
            result = cursor._result
            rows.start([item.name for item in result.fields], [converter(item) for item in result.fields])
            while result.unbuffered_active and rows.add(await cursor.fetchmany(rows.wanted(_BATCH_ROWS))):
                pass
        self.is_clean = not result.unbuffered_active
        warnings = await self._fetch("SHOW WARNINGS LIMIT 20") if self.is_clean and result.warning_count else []
        if any(code == _GROUP_CONCAT_CUT for _, code, _ in warnings):
            limit = self._target.settings.sql.max_field_bytes
            raise over_limit("A GROUP_CONCAT has more bytes", limit, "DEERTRAIL_SQL__MAX_FIELD_BYTES")
        return [*dict.fromkeys(f"The database warns: {text}" for level, _, text in warnings if level != "Note")]

    async def explain(self, statement: Statement, parameters: Mapping[str, Json]) -> list[str]:
        steps = await self._fetch(await self._prepare("EXPLAIN ", statement, parameters, "DEFAULT"))
        return [" ".join(_text(cell) for cell in step if cell is not None) for step in steps]

    async def can_write(self) -> bool:
        grants = [_text(row[0]).partition(" ON ") for row in await self._fetch("SHOW GRANTS")]
        return any(on and _WRITING_GRANT.search(re.sub(r"\(.*?\)", "", rights)) for rights, on, _ in grants)

    async def identity(self) -> tuple[set[str], str]:
        [row] = await self._fetch("SELECT @@hostname, @@port, @@datadir, @@server_id")
        return {repr(row)}, self._database


def _quote(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")


def _code(error: Exception) -> int | None:
    return error.args[0] if isinstance(error, MySQLError) and error.args and isinstance(error.args[0], int) else None


def _reason(error: Exception) -> str:
    return str(error.args[-1] if _code(error) is not None else error) or "the connection was lost"


def _is_passing(error: Exception) -> bool:
    return _code(error) in (0, *_PASSING) or isinstance(error, OSError | EOFError)
