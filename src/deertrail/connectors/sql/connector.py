"""Serves `sql_read` nodes and the data-source routes."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from cachetools import LRUCache

from deertrail.connectors import Connectors
from deertrail.connectors.scrub import Scrubber
from deertrail.connectors.sql import drivers
from deertrail.connectors.sql.errors import UnreachableError
from deertrail.connectors.sql.guard import Shapes, align, judge, judge_by_names
from deertrail.connectors.sql.layout import Table
from deertrail.connectors.sql.own_store import OWN_DATABASE, OwnStore
from deertrail.connectors.sql.policy import Policy
from deertrail.connectors.sql.pool import Pool
from deertrail.connectors.sql.rows import Limit, Rows
from deertrail.connectors.sql.session import Session, Target
from deertrail.connectors.sql.source import SqlSourceConfig
from deertrail.connectors.sql.statement import Statement, parse
from deertrail.engine.nodes import DataSource
from deertrail.errors import Code, WorkflowError, over_limit, suggest
from deertrail.jsontext import Json
from deertrail.nodes.sql_read import Outline, QueryResult

_CACHED_TOKENS = 100_000


@dataclass
class _Database:
    """One revision of a data source."""

    revision: int
    target: Target
    pool: Pool
    policy: Policy
    scrubber: Scrubber = field(init=False)

    def __post_init__(self) -> None:
        self.scrubber = Scrubber([self.target.password or ""])

    @contextmanager
    def scrubbing(self) -> Iterator[None]:
        try:
            yield
        except WorkflowError as error:
            error.message = self.scrubber.text(error.message)
            error.args = (error.message,)
            raise error from None


class SqlConnector:
    def __init__(self, connectors: Connectors) -> None:
        self._settings = connectors.settings
        self._own_store = OwnStore(self._settings)
        self._databases: dict[str, _Database] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._statements = LRUCache[tuple[str, frozenset[str], str], Statement](
            _CACHED_TOKENS, getsizeof=lambda statement: min(len(statement.tokens), _CACHED_TOKENS)
        )

    async def outline(self, source: DataSource, statement: str) -> Outline:
        parsed = await self._parse(self._database(source), statement)
        return Outline(parsed.parameters, parsed.sql_hash)

    async def check(self, source: DataSource, statement: str) -> None:
        database = self._database(source)
        parsed = await self._parse(database, statement)
        try:
            with database.scrubbing():
                async with database.pool.transaction() as session:
                    await judge(parsed, database.policy, session)
        except WorkflowError as error:
            if not (isinstance(error, UnreachableError) or error.retryable or error.code == Code.TIMEOUT):
                raise
            await asyncio.to_thread(judge_by_names, parsed, database.policy)

    async def read(
        self,
        source: DataSource,
        statement: str,
        parameters: Mapping[str, Json],
        *,
        max_rows: int | None = None,
        truncate: bool = False,
    ) -> QueryResult:
        database = self._database(source)
        parsed = await self._parse(database, statement)
        for name in parsed.parameters:
            if name not in parameters:
                raise WorkflowError(Code.INPUT_INVALID, f'The statement uses :{name}. Add "{name}" to parameters.')
        with database.scrubbing():
            async with database.pool.transaction() as session:
                verdict = await judge(parsed, database.policy, session)
                rows = Rows(
                    partial(align, verdict.fields),
                    database.scrubber,
                    max_rows=self._row_limit(database.target.config, max_rows),
                    max_bytes=self._byte_limit(database.target.config),
                    max_field_bytes=Limit(self._settings.sql.max_field_bytes, "DEERTRAIL_SQL__MAX_FIELD_BYTES"),
                    truncate=truncate,
                )
                warnings = [database.scrubber.text(text) for text in await session.read(parsed, parameters, rows)]
        if rows.cut_by:
            warnings.append(f"Only the first {len(rows.items):,} rows were kept, because of {rows.cut_by.setting}.")
        return QueryResult(rows.columns, rows.items, bool(rows.cut_by), warnings)

    async def validate_query(self, source: DataSource, statement: str, parameters: Mapping[str, Json] | None) -> Json:
        database = self._database(source)
        parsed = await self._parse(database, statement)
        with database.scrubbing():
            async with database.pool.transaction() as session:
                verdict = await judge(parsed, database.policy, session)
                for name in parameters or ():
                    if name not in parsed.parameters:
                        message = f'The statement has no parameter "{name}".{suggest(name, parsed.parameters)}'
                        raise WorkflowError(Code.INPUT_INVALID, message)
                plan = await session.explain(parsed, {**dict.fromkeys(parsed.parameters), **(parameters or {})})
        tables = [{"schema": table.schema, "name": table.name} for table in verdict.tables]
        return database.scrubber.json({"valid": True, "parameters": parsed.parameters, "tables": tables, "plan": plan})

    async def introspect(self, source: DataSource) -> Json:
        database = self._for_catalogue(source)
        with database.scrubbing():
            async with database.pool.transaction() as session:
                shapes = Shapes(source.kind, database.policy, session)
                tables = [
                    {"schema": table.schema, "name": table.name, "columns": columns}
                    for table in await session.tables()
                    if not database.policy.refusal(table) and (columns := await _columns(table, shapes))
                ]
        return {"tables": tables}

    async def vet(self, source: DataSource) -> list[str]:
        database = self._for_catalogue(source)
        try:
            with database.scrubbing():
                async with database.pool.transaction() as session:
                    can_write, tables = await session.can_write(), await session.tables()
        except WorkflowError as error:
            if error.details.get("rule") == OWN_DATABASE or (source.kind == "sqlite" and not error.retryable):
                raise WorkflowError(Code.INPUT_INVALID, error.message, details=error.details) from None
            return [error.message]
        warnings = await asyncio.to_thread(database.policy.unmatched, tables)
        if can_write:
            warnings.insert(0, "This account can write to the database. Register one that can only read.")
        return warnings

    async def forget(self, source_id: str) -> None:
        if database := self._databases.pop(source_id, None):
            database.pool.retire()

    async def aclose(self) -> None:
        for source_id in list(self._databases):
            await self.forget(source_id)
        await asyncio.gather(*self._closing)

    def _database(self, source: DataSource) -> _Database:
        known = self._databases.get(source.id)
        if known and known.revision == source.revision:
            return known
        database = self._build(source)
        if known and known.revision > source.revision:
            database.pool.retire()
            return database
        if known:
            known.pool.retire()
        self._databases[source.id] = database
        return database

    def _for_catalogue(self, source: DataSource) -> _Database:
        """Keeps no connection, as the source may yet be refused; and its queries' timeout may be too short for this."""
        timeout_ms = max(source.config.get("statementTimeoutMs") or 0, self._settings.sql.statement_timeout_ms)
        database = self._build(replace(source, config={**source.config, "statementTimeoutMs": timeout_ms}))
        database.pool.retire()
        return database

    def _build(self, source: DataSource) -> _Database:
        if source.kind == "http":
            raise WorkflowError(Code.INPUT_INVALID, f'The data source "{source.name}" is an HTTP API, not a database.')
        config = SqlSourceConfig.model_validate({**source.config, "kind": source.kind})
        target = Target(config, source.secrets.get("password") or "", self._settings)
        pool = Pool(target, partial(self._connect, target), self._closing)
        return _Database(source.revision, target, pool, Policy(config))

    async def _connect(self, target: Target) -> Session:
        """Checked for every connection, because links and host names change after a source is registered."""
        await self._own_store.refuse_by_address(target.config)
        session = await drivers.connect(target)
        try:
            await self._own_store.refuse_by_identity(target.config, session)
        except BaseException:
            await session.close()
            raise
        return session

    async def _parse(self, database: _Database, sql: str) -> Statement:
        key = (database.target.config.kind, database.policy.functions, sql)
        if not (statement := self._statements.get(key)):
            if len(sql) > (limit := self._settings.sql.max_statement_chars):
                raise over_limit("The statement has more characters", limit, "DEERTRAIL_SQL__MAX_STATEMENT_CHARS")
            statement = self._statements[key] = await asyncio.to_thread(parse, sql, key[0], key[1])
        return statement

    def _row_limit(self, config: SqlSourceConfig, asked: int | None) -> Limit:
        if config.max_rows:
            limit = Limit(config.max_rows, "the data source's maxRows")
        else:
            limit = Limit(self._settings.sql.max_rows, "DEERTRAIL_SQL__MAX_ROWS, or the data source's maxRows")
        return Limit(asked, "the node's maxRows") if asked and asked <= limit.value else limit

    def _byte_limit(self, config: SqlSourceConfig) -> Limit:
        system = self._settings.limits.max_result_bytes
        if config.max_bytes and config.max_bytes < system:
            return Limit(config.max_bytes, "the data source's maxBytes")
        return Limit(system, "DEERTRAIL_LIMITS__MAX_RESULT_BYTES", is_for_whole_result=True)


async def _columns(table: Table, shapes: Shapes) -> list[Json]:
    """None for a view that the policy refuses."""
    try:
        fields = await shapes.fields(table)
    except WorkflowError as error:
        if error.code != Code.SQL_POLICY_DENIED:
            raise
        return []
    return [
        {"name": column.name, "type": column.type, "masked": bool(item.guard)}
        for column, item in zip(table.columns, fields, strict=False)
        if not (item.guard and item.guard.hidden)
    ]
