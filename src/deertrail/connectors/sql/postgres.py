"""PostgreSQL, through asyncpg. Nothing outlives a transaction, so a pooler may stand in between."""

import re
import ssl
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, Self

import asyncpg
from asyncpg.protocol import BUILTIN_TYPE_NAME_MAP

from deertrail import jsontext
from deertrail.connectors.sql import postgres_values
from deertrail.connectors.sql.errors import UnreachableError, failed, timed_out
from deertrail.connectors.sql.layout import Column, Table, TableName
from deertrail.connectors.sql.rows import Rows
from deertrail.connectors.sql.session import Session, Target, tls_context
from deertrail.connectors.sql.statement import Statement
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json

_BATCH_ROWS = 10_000
_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError, UnicodeError)
# Lost connections, conflicts on a replica, too many connections, and a server that is stopping or starting.
_PASSING_STATES = ("08", "40", "53300", "57P")

_TABLE = """
    n.nspname, c.relname, NOT pg_table_is_visible(c.oid),
    c.relkind IN ('v', 'm') OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid),
    (SELECT json_agg(json_build_array(
                attname, format_type(atttypid, atttypmod),
                EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND attnum = ANY (conkey))
            ) ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
"""
_DESCRIBE = f"SELECT asked, {_TABLE} JOIN unnest($1::text[]) asked ON c.oid = to_regclass(asked)"
_TABLES = f"""
    SELECT {_TABLE} WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND has_schema_privilege(n.oid, 'USAGE')
    AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 1, 2
"""
_DEFINITION = """
    SELECT coalesce(pg_get_viewdef(to_regclass($1)), (
        SELECT string_agg(format('SELECT %s FROM %s', (
            SELECT string_agg(coalesce(quote_ident(parent.attname), 'NULL'), ', ' ORDER BY own.attnum)
            FROM pg_attribute own
            LEFT JOIN pg_attribute parent ON parent.attrelid = inhparent AND parent.attname = own.attname
            WHERE own.attrelid = inhrelid AND own.attnum > 0 AND NOT own.attisdropped
        ), inhparent::regclass), ' UNION ALL ')
        FROM pg_inherits WHERE inhrelid = to_regclass($1)
    ), '')
"""
_CAN_WRITE = """
    SELECT (SELECT rolsuper OR rolcreaterole FROM pg_roles WHERE rolname = current_user)
    OR has_database_privilege(current_database(), 'CREATE')
    OR EXISTS (
        SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
        AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))
    )
    OR EXISTS (SELECT FROM pg_namespace WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE'))
"""
# A replica has the identifier of its primary. Some hosted servers withhold it.
_IDENTITY = """
    SELECT has_function_privilege('pg_control_system()', 'EXECUTE'), current_database(),
    extract(epoch FROM pg_postmaster_start_time())::text
"""


class _TextConnection(asyncpg.Connection):  # type: ignore[misc]
    """Exchanges nearly every type as text. asyncpg's public way to do so takes no arrays, ranges or records."""

    def use_text(self, oid: int, name: str) -> None:
        self.get_settings().add_python_codec(oid, name, "pg_catalog", [], "scalar", str, str, "text")

    async def _introspect_types(self, typeoids: Collection[int], timeout: object) -> tuple[list[Any], Any]:
        for oid in typeoids:
            self.use_text(oid, "other")
        return [], SimpleNamespace(name="none was prepared")


class _Meter:
    """Stands before the driver, which buffers a whole batch, and drops the connection if a batch is far too large."""

    def __init__(self, connection: Any, limit: int) -> None:
        self._protocol, self._transport = connection._protocol, connection._transport
        self._limit = limit
        self.received = 0
        self._transport.set_protocol(self)

    @property
    def has_tripped(self) -> bool:
        return self.received > self._limit

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        if self.has_tripped:
            self._transport.abort()
        else:
            self._protocol.data_received(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._protocol, name)


class PostgresSession(Session):
    def __init__(self, target: Target, connection: Any) -> None:
        self._target = target
        self._connection = connection
        self._meter = _Meter(connection, 2 * target.longest_value)

    @classmethod
    async def open(cls, target: Target) -> Self:
        address = target.config.connection
        try:
            connection = await asyncpg.connect(
                host=(address.host or "").strip("[]"),
                port=target.config.port,
                database=address.database,
                user=address.user,
                password=target.password,
                ssl=tls_context(verify=True) if address.ssl_mode == "verify-full" else address.ssl_mode,
                timeout=target.settings.sql.connect_timeout_seconds,
                statement_cache_size=0,
                connection_class=_TextConnection,
                server_settings={"application_name": "deertrail"},
            )
        except (*_ERRORS, ValueError) as error:
            raise UnreachableError(error, retryable=_is_passing(error)) from None
        kept = {BUILTIN_TYPE_NAME_MAP[name] for name in postgres_values.LEFT_TO_DRIVER}
        # Aliases come last, and the type's own name must win.
        for name, oid in reversed(BUILTIN_TYPE_NAME_MAP.items()):
            if oid not in kept:
                connection.use_text(oid, name)
        return cls(target, connection)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        self.is_clean = False
        self._meter.received = 0
        try:
            yield
        except WorkflowError:
            self.is_clean = True
            raise
        except _ERRORS as error:
            self.is_clean = isinstance(error, asyncpg.PostgresError) and not self._connection.is_closed()
            raise self._translate(error) from None
        self.is_clean = True

    def _translate(self, error: Exception) -> WorkflowError:
        if self._meter.has_tripped:
            return self._target.settings.limits.exceeded("max_result_bytes", "The query's rows have more bytes")
        if isinstance(error, asyncpg.QueryCanceledError) and "user request" not in str(error):
            return timed_out(self._target.timeout_ms)
        reason = ". ".join(filter(None, [getattr(error, "message", None) or str(error), getattr(error, "hint", None)]))
        is_passing = _is_passing(error) or self._connection.is_closed()
        return failed(reason or "the connection was lost", retryable=is_passing, state=getattr(error, "sqlstate", None))

    async def _fetch(self, sql: str, *arguments: object) -> list[Any]:
        with self._talking():
            return list(await self._connection.fetch(sql, *arguments))

    async def begin(self) -> None:
        schemas = [name.strip('"') for name in self._target.config.allowed_schemas or ()]
        path = "".join(f"{_quote(name)}, {_quote(name.lower())}, " for name in schemas).replace("'", "''")
        with self._talking():
            await self._connection.execute(
                f"BEGIN READ ONLY; SET LOCAL statement_timeout = {self._target.timeout_ms};"
                f"SET LOCAL idle_in_transaction_session_timeout = {self._target.timeout_ms + 5000};"
                "SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = ISO;"
                "SET LOCAL extra_float_digits = 3;"
                + (f"SELECT set_config('search_path', '{path}' || 'public', true)" if path else "")
            )

    async def end(self) -> None:
        with self._talking():
            await self._connection.execute("ROLLBACK")

    async def close(self) -> None:
        # A cancelled call has already sent the server a request to cancel, and `close` waits for its outcome.
        with suppress(Exception):
            await self._connection.close(timeout=self._target.settings.sql.connect_timeout_seconds)
        self._connection.terminate()

    async def describe(self, names: Collection[TableName]) -> dict[TableName, Table]:
        asked = {".".join(map(_quote, filter(None, name))): name for name in names}
        found = await self._fetch(_DESCRIBE, postgres_values.array(list(asked))) if asked else []
        return {asked[name]: _table(*rest) for name, *rest in found}

    async def tables(self) -> list[Table]:
        return [_table(*row) for row in await self._fetch(_TABLES)]

    async def definition(self, table: Table) -> str:
        [(sql,)] = await self._fetch(_DEFINITION, f"{_quote(table.schema)}.{_quote(table.name)}")
        return str(sql)

    async def functions_among(self, names: Collection[str]) -> list[str]:
        query = """
            SELECT DISTINCT proname FROM pg_proc
            WHERE proname = ANY ($1::name[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1
        """
        return [name for (name,) in await self._fetch(query, postgres_values.array(list(names)))] if names else []

    async def read(self, statement: Statement, parameters: Mapping[str, Json], rows: Rows) -> list[str]:
        with self._talking():
            prepared, arguments = await self._prepare("", statement, parameters)
            columns = prepared.get_attributes()
            rows.start(
                [item.name for item in columns], [postgres_values.CONVERTERS.get(item.type.name) for item in columns]
            )
            cursor = await prepared.cursor(*arguments)
            while True:
                wanted = rows.wanted(_BATCH_ROWS)
                self._meter.received = 0
                batch = await cursor.fetch(wanted)
                if not rows.add(batch) or len(batch) < wanted:
                    return []

    async def explain(self, statement: Statement, parameters: Mapping[str, Json]) -> list[str]:
        with self._talking():
            prepared, arguments = await self._prepare("EXPLAIN (ANALYZE FALSE) ", statement, parameters)
            return [line for (line,) in await prepared.fetch(*arguments)]

    async def _prepare(
        self, prefix: str, statement: Statement, parameters: Mapping[str, Json]
    ) -> tuple[Any, list[object]]:
        """Binds again where the server finds a parameter less obliging than the literal that it stands for."""
        shared, as_text = False, set[int]()
        if statement.parameters:
            await self._connection.execute("SAVEPOINT binding")
        while True:
            bound = postgres_values.bind(statement, parameters, shared=shared, as_text=as_text)
            try:
                prepared = await self._connection.prepare(prefix + bound.sql, name="")
                break
            except (asyncpg.GroupingError, asyncpg.InvalidColumnReferenceError):
                # `GROUP BY f($2)` does not cover `SELECT f($1)`.
                if shared or not bound.arguments:
                    raise
                shared, as_text = True, set()
            except (asyncpg.IndeterminateDatatypeError, asyncpg.AmbiguousParameterError) as error:
                untyped = {int(number) for number in re.findall(r"\$(\d+)", error.message)}
                if untyped <= as_text:
                    raise
                as_text |= untyped
            await self._connection.execute("ROLLBACK TO binding")
        typed = zip(bound.arguments, prepared.get_parameters(), strict=True)
        return prepared, [postgres_values.encode(slot, value, kind.name) for (slot, value), kind in typed]

    async def can_write(self) -> bool:
        return bool((await self._fetch(_CAN_WRITE))[0][0])

    async def identity(self) -> tuple[set[str], str]:
        [(has_identifier, database, started)] = await self._fetch(_IDENTITY)
        identifiers = (
            await self._fetch("SELECT system_identifier::text FROM pg_control_system()") if has_identifier else []
        )
        return {started, *(identifier for (identifier,) in identifiers)}, database


def _quote(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _table(schema: str, name: str, needs_schema: bool, is_derived: bool, columns: str | None) -> Table:
    return Table(
        schema, name, tuple(Column(*item) for item in jsontext.decode(columns or "[]")), needs_schema, is_derived
    )


def _is_passing(error: Exception) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return str(error.sqlstate).startswith(_PASSING_STATES)
    return isinstance(error, OSError) and not isinstance(error, ssl.SSLCertVerificationError)
