"""The first guard: holds a statement to a policy, against the tables as the database has them now."""

import asyncio
from dataclasses import dataclass, replace

from deertrail.connectors.sql.errors import denied, failed
from deertrail.connectors.sql.layout import Table, TableName
from deertrail.connectors.sql.lineage import trace
from deertrail.connectors.sql.names import exact, loose
from deertrail.connectors.sql.policy import Guard, Policy
from deertrail.connectors.sql.scope import UNKNOWN, Field, first_guard, need_positions, refuse_guarded
from deertrail.connectors.sql.session import Session
from deertrail.connectors.sql.statement import Statement, parse
from deertrail.errors import Code, WorkflowError

_MAX_VIEW_DEPTH = 16
_TOKENS_TO_TRACE_INLINE = 300
_ROW_IDS = {"sqlite": ("rowid", "oid", "_rowid_"), "mysql": ("_rowid",), "postgres": ()}


@dataclass(frozen=True)
class Verdict:
    fields: list[Field]
    """The result's columns, as far as they are known."""
    tables: list[Table]


async def judge(statement: Statement, policy: Policy, session: Session) -> Verdict:
    tables = await session.describe(statement.tables)
    shapes = Shapes(statement.kind, policy, session)
    admitted: dict[TableName, list[Field] | WorkflowError] = {}
    for name, table in tables.items():
        try:
            admitted[name] = policy.refusal(table) or await shapes.fields(table)
        except WorkflowError as refusal:
            if refusal.code != Code.SQL_POLICY_DENIED:
                raise
            admitted[name] = refusal
    used: dict[TableName, Table] = {}
    missing: list[TableName] = []

    def admit(name: TableName) -> list[Field]:
        fields = admitted.get(name) or policy.refusal_by_name(name)
        if isinstance(fields, WorkflowError):
            raise fields
        if fields is None:
            missing.append(name)
            return [UNKNOWN]
        used[name] = tables[name]
        return fields

    calls = {name: name in policy.functions for name in await session.functions_among(statement.fields)}
    # Stars over stars can multiply columns, so only a short statement with few of them is sure to be quick.
    if len(statement.tokens) <= _TOKENS_TO_TRACE_INLINE and sum(token.text == "*" for token in statement.tokens) <= 4:
        fields = trace(statement, admit, tables, calls)
    else:
        fields = await asyncio.to_thread(trace, statement, admit, tables, calls)
    refuse_guarded(item for item in fields if item.guard and item.guard.hidden)
    if missing:
        raise failed(f'the database has no table "{missing[0]}", or the account may not read it')
    if fields.count(UNKNOWN) > 1:
        first, last = fields.index(UNKNOWN), len(fields) - fields[::-1].index(UNKNOWN)
        need_positions(fields[first:last])
        fields = [*fields[:first], UNKNOWN, *fields[last:]]
    return Verdict(fields, [*dict.fromkeys(used.values())])


def judge_by_names(statement: Statement, policy: Policy) -> None:
    """What can be refused while the database is down."""

    def admit(name: TableName) -> list[Field]:
        if refusal := policy.refusal_by_name(name):
            raise refusal
        return [UNKNOWN]

    trace(statement, admit, (), {})


def align(fields: list[Field], names: list[str]) -> list[Field]:
    """A field for each column that the database really gave. Refuses if a masked one is not where it should be."""
    if UNKNOWN in fields and len(names) >= len(fields) - 1:
        at = fields.index(UNKNOWN)
        fields = fields[:at] + [Field(None)] * (len(names) - len(fields) + 1) + fields[at + 1 :]
    if len(fields) == len(names) and UNKNOWN not in fields:
        pairs = zip(fields, names, strict=True)
        if all(loose(item.name or "") == loose(name) for item, name in pairs if item.guard):
            return fields
    refuse_guarded(fields, "through a * whose columns are in doubt. Name the columns")
    return [Field(None)] * len(names)


class Shapes:
    """The columns of tables with their guards, which follow a column into the views and partitions that show it."""

    def __init__(self, kind: str, policy: Policy, session: Session) -> None:
        self._kind = kind
        self._policy = policy
        self._session = session
        self._inherited: dict[Table, list[Guard | None]] = {}

    async def fields(self, table: Table, depth: int = 0) -> list[Field]:
        fields = [
            Field(
                exact(column.name, self._kind),
                self._policy.guard(table, column.name),
                column.is_json,
                column.in_star,
                column.in_key,
            )
            for column in table.columns
        ]
        if not self._policy.guards_columns:
            return fields
        if table.is_derived:
            if table not in self._inherited:
                self._inherited[table] = await self._inherit(table, depth)
            pairs = zip(fields, self._inherited[table], strict=True)
            fields = [replace(item, guard=first_guard((item, Field(None, guard)))) for item, guard in pairs]
        if self._kind == "sqlite":
            # A full-text table's hidden columns search all the others.
            guard = first_guard(fields)
            fields = [item if item.in_star else replace(item, guard=guard) for item in fields]
        if guard := first_guard(item for item in fields if item.in_key):
            fields += [Field(name, guard, in_star=False) for name in _ROW_IDS[self._kind]]
        return fields

    async def _inherit(self, table: Table, depth: int) -> list[Guard | None]:
        names = [column.name for column in table.columns]
        beneath: dict[TableName, list[Field]] = {}
        definition = await self._session.definition(table) if depth < _MAX_VIEW_DEPTH else ""
        if definition is None:
            return [None] * len(names)
        try:
            statement = await asyncio.to_thread(parse, definition, self._kind, None)
            for name, inner in (await self._session.describe(statement.tables)).items():
                beneath[name] = await self.fields(inner, depth + 1)

            def admit(name: TableName) -> list[Field]:
                if name not in beneath:
                    raise failed(f'the account may not read "{name}"')
                return beneath[name]

            fields = await asyncio.to_thread(trace, statement, admit, beneath, {})
            if len(fields) != len(names) or UNKNOWN in fields:
                refuse_guarded(fields)
                return [None] * len(names)
            return [item.guard for item in fields]
        except WorkflowError as error:
            if error.retryable or error.code == Code.TIMEOUT:
                raise
            if not self._policy.lists(table):
                raise denied(
                    "allowed_tables",
                    f'The view "{table.name}" may show masked or hidden columns in a form that cannot be masked. '
                    "An admin who has checked it can name it in allowedTables.",
                ) from None
        guards = {loose(item.name or ""): item.guard for fields in beneath.values() for item in fields if item.guard}
        return [guards.get(loose(name)) or self._policy.mask_by_name(name) for name in names]
