"""Resolves the column names of one statement, and keeps count of those that it could not pin down."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from deertrail.connectors.sql.names import exact, loose
from deertrail.connectors.sql.policy import Guard
from deertrail.connectors.sql.scope import UNKNOWN, Field, Scope, Source, first_guard, refuse_guarded
from deertrail.connectors.sql.statement import Statement, function_denied, name_of

_WHOLE_ROW = "read as part of a whole row. Name the other columns"
_NAMES_NO_VALUE = (
    *(exp.Alias, exp.TableAlias, exp.Table, exp.Join, exp.Dot, exp.ColumnDef, exp.JSONColumnDef, exp.Window),
    *(exp.Unnest, exp.IndexTableHint),
)


class References:
    def __init__(self, statement: Statement, calls: Mapping[str, bool]) -> None:
        """`calls` are the names after a dot that are also functions of the database, and whether each is allowed."""
        self._statement = statement
        self._kind = statement.kind
        self._calls = calls
        self._guarded: dict[tuple[str | None, str], Guard] = {}
        self._unaccounted: set[tuple[str | None, str]] = set()
        self._visited: set[int] = set()

    def name(self, identifier: exp.Expr) -> str:
        return name_of(identifier, self._kind)

    def alias(self, identifier: exp.Expr | None) -> str | None:
        """The name of a table within the query. In MySQL, its case can matter."""
        if identifier is None:
            return None
        return identifier.name if self._kind == "mysql" else self.name(identifier)

    def note(self, fields: list[Field], alias: str | None = None) -> None:
        """Records every name by which a guarded value is known."""
        for item in fields:
            if item.guard:
                name = loose(item.name or "")
                self._guarded[None, name] = self._guarded[alias and loose(alias), name] = item.guard
                if alias and self._kind == "postgres":
                    self._guarded[None, loose(alias)] = item.guard

    def accept(self, column: exp.Expr) -> None:
        """For a name that the caller has resolved itself."""
        self._visited.add(id(column))

    def resolve(self, column: exp.Column, scope: Scope) -> Field:
        self.accept(column)
        alias, name = self.alias(column.args.get("table")), self.name(column.this)
        # With `schema.table.column`, a nearer table of that name may be passed over.
        match = scope.find(alias, name, past_nearest=bool(column.args.get("db")))
        if match.unaccounted:
            self._unaccounted.add((alias and loose(alias), loose(name)))
        if self._kind == "postgres" and not match.certain:
            self._refuse_row_use(alias, name, scope, is_known=not match.unaccounted)
        guard = first_guard(match.fields)
        if match.certain and len(match.fields) == 1:
            [found] = match.fields
            return Field(name, guard, found.is_json, in_key=found.in_key, selected_from=name, source=found.source)
        return Field(name, guard, selected_from=name)

    def _refuse_row_use(self, alias: str | None, name: str, scope: Scope, *, is_known: bool) -> None:
        """Where there is no such column, PostgreSQL reads `t` as the whole row, and `t.f` as `f(t)`."""
        if alias and is_known:
            return
        sources = [source for level in scope.chain() for source in level.sources_called(alias or name)]
        if alias:
            self.check_field(name)
        if not alias or name in self._calls:
            refuse_guarded((item for source in sources for item in source.fields), _WHOLE_ROW)
            self._unaccounted.update([] if sources else [(None, loose(alias or name))])

    def check_field(self, name: str) -> None:
        if not self._calls.get(name, True):
            raise function_denied(name)

    def star(self, column: exp.Column, scope: Scope) -> list[Field]:
        """The columns of `t.*`."""
        self.accept(column)
        alias = self.alias(column.args.get("table"))
        sources: list[Source] = []
        for level in scope.chain():
            sources += level.sources_called(alias)
            if [source.alias for source in sources] == [alias] and not level.partial and not column.args.get("db"):
                return sources[0].star
        if not sources:
            self._unaccounted.add((None, loose(alias or "")))
        return [item for source in sources for item in source.star] + [UNKNOWN]

    def refuse_what_is_left(self) -> None:
        """Refuses any mention of a guarded name that was not followed, in case the parser saw it as something else."""
        if not self._guarded:
            return
        followed = {
            node.meta.get("start")
            for node in self._statement.tree.find_all(exp.Identifier)
            if id(node.parent) in self._visited or isinstance(node.parent, _NAMES_NO_VALUE)
        }
        tokens = self._statement.tokens
        mentions = {
            (None, loose(exact(token.text, self._kind)))
            for index, token in enumerate(tokens)
            if token.start not in followed and _may_be_column(tokens, index, self._kind)
        }
        for key in self._unaccounted | mentions:
            if guard := self._guarded.get(key):
                raise guard.refusal()


def _may_be_column(tokens: list[Token], index: int, kind: str) -> bool:
    """False for text, and for the likes of `date` in `date(x)`, `x::date`, `DATE '…'` and `INTERVAL 1 YEAR`."""
    token, before = tokens[index], tokens[index - 1]
    after = tokens[index + 1].token_type if index + 1 < len(tokens) else None
    # Elsewhere, `text 'x'` is a column and its alias.
    types_literal = kind == "postgres" or (kind == "mysql" and token.text.lower() in ("date", "time", "timestamp"))
    return not (
        token.token_type.name.endswith(("STRING", "NUMBER"))
        or after in (TokenType.L_PAREN, TokenType.FARROW)
        or (after == TokenType.STRING and types_literal)
        or before.token_type in (TokenType.DCOLON, TokenType.ALIAS, TokenType.NUMBER, TokenType.STRING)
        or (before.token_type == TokenType.L_PAREN and tokens[index - 2].text.lower() in ("extract", "timestampdiff"))
    )
