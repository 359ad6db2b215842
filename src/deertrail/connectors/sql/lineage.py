"""Follows every column through a query, to admit its tables and to find where guarded values go.

Whatever cannot be followed for certain is refused if a guarded column might be involved, and only then.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from deertrail.connectors.sql.errors import denied
from deertrail.connectors.sql.layout import TableName
from deertrail.connectors.sql.names import loose
from deertrail.connectors.sql.references import References
from deertrail.connectors.sql.scope import (
    UNKNOWN,
    Field,
    Scope,
    Source,
    in_doubt,
    join_on_names,
    need_positions,
    refuse_distinct,
    refuse_guarded,
    refuse_renaming,
    rename,
    stack,
)
from deertrail.connectors.sql.statement import Statement, is_named_table, misplaced, table_name
from deertrail.errors import WorkflowError

_MAX_STEPS = 300_000
_MAX_COLUMNS = 5000
_QUERIES = (exp.Select, exp.SetOperation, exp.Subquery)
_JSON_MAKERS = re.compile(r"json_?(array|object)(agg)?|json_(extract|keys|query|set|insert|replace|remove|merge_\w+)")
_AROUND_ORDINAL = (exp.Ordered, exp.Unary, exp.Collate, exp.Tuple, exp.Rollup, exp.Cube, exp.GroupingSets)
_SORTING = "sorted or grouped by"


@dataclass(eq=False)
class _Cte:
    node: exp.CTE
    scope: Scope
    visible: dict[str, "_Cte"] = field(default_factory=dict)
    fields: list[Field] | None = None
    is_open: bool = False
    is_recursive: bool = False


_Ctes = Mapping[str, _Cte]


def trace(
    statement: Statement,
    admit: Callable[[TableName], list[Field]],
    existing: Iterable[TableName],
    calls: Mapping[str, bool],
) -> list[Field]:
    """The result's columns. `admit` gives those of a table, or raises."""
    references = References(statement, calls)
    tracer = _Tracer(statement, admit, set(existing), references)
    try:
        fields = tracer.query(statement.tree, Scope(None), {})
    except RecursionError:
        raise _too_complex() from None
    if any(is_named_table(node) and id(node) not in tracer.tables_seen for node in statement.tree.find_all(exp.Table)):
        raise misplaced()
    references.refuse_what_is_left()
    return fields


def _too_complex() -> WorkflowError:
    return denied("too_complex", "The statement is too intricate to check. Split it, or put a part of it in a view.")


def _clauses(node: exp.Expr, *handled: str) -> Iterator[exp.Expr]:
    return (child for child in node.iter_expressions() if child.arg_key not in handled)


@dataclass
class _Tracer:
    statement: Statement
    admit: Callable[[TableName], list[Field]]
    existing: set[TableName]
    references: References
    open_ctes: list[_Cte] = field(default_factory=list)
    tables_seen: set[int] = field(default_factory=set)
    steps: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise _too_complex()

    # Queries

    def query(self, node: exp.Expr, outer: Scope, ctes: _Ctes, recursion: _Cte | None = None) -> list[Field]:
        ctes = self.define(node.args.get("with_"), outer, ctes)
        if isinstance(node, exp.Select):
            return self.select(node, outer, ctes)
        if isinstance(node, exp.SetOperation):
            fields = self.union(node, outer, ctes, recursion)
        elif isinstance(node, exp.Subquery):
            fields = self.query(node.this, outer, ctes, recursion)
        else:
            self.use([node] if isinstance(node, exp.Table) else node.iter_expressions(), outer, ctes)
            is_counted = isinstance(node, exp.Values) and not node.find(exp.Star) and self.statement.kind != "mysql"
            return [Field(None) for _ in node.expressions[0].expressions] if is_counted else [UNKNOWN]
        # What follows a bracketed query may still reach the tables inside it.
        scope = Scope(outer, aliases=[item for item in fields if item.guard], floating=True)
        if order := node.args.get("order"):
            self.sort_result(order.expressions, fields, scope, ctes)
        self.use(_clauses(node, "with_", "this", "expression", "order", "alias", "joins"), scope, ctes)
        return fields

    def union(self, node: exp.SetOperation, outer: Scope, ctes: _Ctes, recursion: _Cte | None) -> list[Field]:
        operations = [node]
        while isinstance(left := operations[-1].this, exp.SetOperation) and not any(
            _clauses(left, "this", "expression")
        ):
            operations.append(left)
        fields = self.query(operations[-1].this, outer, ctes)
        for operation in reversed(operations):
            if recursion and recursion.fields is None:
                recursion.fields = self.renamed(fields, recursion.node.args["alias"])
            fields = stack(fields, self.query(operation.expression, outer, ctes))
            if operation.args.get("distinct") or not isinstance(operation, exp.Union):
                refuse_guarded(fields, "compared, which UNION, INTERSECT and EXCEPT do. UNION ALL is allowed")
        return fields

    def select(self, node: exp.Select, outer: Scope, ctes: _Ctes) -> list[Field]:
        scope = Scope(outer)
        conditions: list[exp.Expr] = []
        source = node.args.get("from_")
        star = self.item(source.this, scope, ctes, conditions) if source else []
        star = self.joined(star, node.args.get("joins") or [], scope, ctes, conditions)
        fields: list[Field] = []
        computed: list[exp.Expr] = []
        for item in node.expressions:
            selected = star if isinstance(item, exp.Star) else self.selected(item, scope, ctes, computed)
            self.spend(len(selected))
            fields += selected
            if len(fields) > _MAX_COLUMNS:
                raise _too_complex()
            scope.aliases += [column for column in selected if column.guard]
        self.references.note(scope.aliases)
        self.use(conditions, replace(scope, partial=True), ctes)
        self.use(computed, scope, ctes)
        self.arrange(node, fields, scope, ctes)
        for clause in _clauses(node, "with_", "from_", "joins", "expressions", "order", "group", "distinct"):
            # MySQL's HAVING passes over the columns that are not selected, to those of an outer query.
            is_partial = isinstance(clause, exp.Having) and self.statement.kind == "mysql"
            self.use([clause], replace(scope, partial=is_partial), ctes)
        return [column if column is UNKNOWN else replace(column, in_key=False, source=None) for column in fields]

    def selected(self, item: exp.Expr, scope: Scope, ctes: _Ctes, computed: list[exp.Expr]) -> list[Field]:
        name = self.references.name(item.args["alias"]) if item.args.get("alias") else None
        value = item.this if isinstance(item, exp.Alias) else item
        while isinstance(value, exp.Paren):
            value = value.this
        if isinstance(value, exp.Column) and not value.is_star:
            column = self.references.resolve(value, scope)
            return [replace(column, name=column.name if name is None else name)]
        if isinstance(item, exp.Column):
            return self.references.star(item, scope)
        if isinstance(value, _QUERIES):
            inner = self.query(value, scope, ctes)
            if name is None or len(inner) != 1:
                refuse_guarded(inner, "taken from a subquery that has no name. Give it one with AS")
            return [Field(name, inner[0].guard, inner[0].is_json) if inner else Field(name)]
        computed.append(value)
        if isinstance(value, exp.Column | exp.Dot) and value.is_star:
            return [UNKNOWN]
        maker = value.name.lower() if isinstance(value, exp.Anonymous) else value.key
        return [Field(name, is_json=self.statement.kind == "mysql" and bool(_JSON_MAKERS.fullmatch(maker)))]

    # Sorting and grouping, where a number or a name may stand for a column of the result

    def arrange(self, node: exp.Select, fields: list[Field], scope: Scope, ctes: _Ctes) -> None:
        order, group, distinct = (node.args.get(key) for key in ("order", "group", "distinct"))
        self.sort(order.expressions if order else [], fields, scope, ctes)
        if group:
            if group.args.get("all") and not group.expressions:
                refuse_guarded(fields, _SORTING)
            self.sort(group.iter_expressions(), fields, scope, ctes, tables_first=True)
        if distinct and distinct.args.get("on"):
            self.sort([distinct.args["on"]], fields, scope, ctes)
        elif distinct:
            refuse_distinct(fields)

    def sort(
        self, keys: Iterable[exp.Expr], fields: list[Field], scope: Scope, ctes: _Ctes, *, tables_first: bool = False
    ) -> None:
        for key in keys:
            value = key.this if isinstance(key, exp.Ordered) else key
            name = self.references.name(value.this) if isinstance(value, exp.Column) and not value.table else None
            if name is not None and any(item.name == name for item in fields):
                self.references.accept(value)
                rivals = [item for source in scope.sources for item in source.fields] if tables_first else []
                known_as = loose(name)
                refuse_guarded((item for item in fields + rivals if loose(item.name or "") == known_as), _SORTING)
            else:
                self.refuse_ordinals(key, fields)
                self.use([key], scope, ctes, _SORTING)

    def sort_result(self, keys: list[exp.Expr], fields: list[Field], scope: Scope, ctes: _Ctes) -> None:
        """SQLite matches the keys of a UNION against the expressions of each side."""
        if any(item.guard for item in fields):
            safe = {item.name for item in fields} - {item.selected_from for item in fields if item.guard}
            for key in keys:
                is_name = isinstance(key.this, exp.Column) and not key.this.table
                if not key.this.is_number and not (is_name and self.references.name(key.this.this) in safe):
                    refuse_guarded(fields, "in a result that is sorted by anything but its other columns")
        self.sort(keys, fields, scope, ctes)

    def refuse_ordinals(self, key: exp.Expr, fields: list[Field]) -> None:
        for node in key.walk(prune=lambda node: not isinstance(node, _AROUND_ORDINAL)):
            if isinstance(node, exp.HexString):
                refuse_guarded(fields, _SORTING)
            elif isinstance(node, exp.Literal) and not node.is_string and node.name.isdigit():
                position = int(node.name.lstrip("0")[:9] or 0)
                if UNKNOWN in fields[:position]:
                    need_positions(fields[fields.index(UNKNOWN) :])
                refuse_guarded(fields[position - 1 : position], _SORTING)

    def use(self, nodes: Iterable[exp.Expr], scope: Scope, ctes: _Ctes, how: str = "") -> None:
        """Refuses any guarded column in these expressions."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            self.spend(1)
            if isinstance(node, _QUERIES):
                fields = self.query(node, scope, ctes)
                refuse_guarded([] if isinstance(node.parent, exp.Exists) else fields, how)
            elif isinstance(node, exp.Column) and node.is_star:
                fields = self.references.star(node, scope)
                is_counted = isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == "count"
                refuse_guarded([] if is_counted else fields, "read as part of a whole row. Name the other columns")
            elif isinstance(node, exp.Column):
                refuse_guarded([self.references.resolve(node, scope)], how)
            else:
                if is_named_table(node):
                    refuse_guarded(self.table(node, ctes), how)
                elif isinstance(node, exp.Dot):
                    self.references.check_field(self.references.name(node.expression))
                pending += node.iter_expressions()

    # FROM

    def joined(
        self, star: list[Field], joins: list[exp.Join], scope: Scope, ctes: _Ctes, conditions: list[exp.Expr]
    ) -> list[Field]:
        """Adds the tables to the scope, and their ON clauses to `conditions`. Returns the columns of `*`."""
        kind = self.statement.kind
        settled: list[Field] = []
        for join in joins:
            right = self.item(join.this, scope, ctes, conditions)
            conditions += _clauses(join, "this", "using")
            using = [self.references.name(name) for name in join.args.get("using") or ()]
            if using or join.method == "NATURAL":
                star = join_on_names(star, right, using or None, kind, is_right_join=join.side == "RIGHT")
                if join.this.args.get("joins"):
                    star = in_doubt(star)  # Databases differ on which tables `a JOIN b JOIN c USING (x)` pairs.
            elif join.meta.get("comma") and kind != "sqlite":
                settled, star = settled + star, right
            else:
                star = star + right
            self.spend(len(star))
        return settled + star

    def item(self, node: exp.Expr, scope: Scope, ctes: _Ctes, conditions: list[exp.Expr]) -> list[Field]:
        """One table, subquery or function, with the joins that the parser has hung on it."""
        earlier = len(scope.sources)
        star = self.contents(node, scope, ctes, conditions)
        alias = node.args.get("alias") or (node.this.args.get("alias") if isinstance(node, exp.Lateral) else None)
        if alias or len(scope.sources) == earlier:
            # An alias on a bracketed join hides the tables inside it, though not in SQLite.
            for inner in scope.sources[earlier:]:
                inner.may_be_hidden = True
            name = alias.this if alias else node.this if is_named_table(node) else None
            source = Source(self.references.alias(name), self.renamed(star, alias))
            if not is_named_table(node):
                refuse_renaming(source.fields)
            self.spend(len(star))
            self.references.note(source.fields, source.alias)
            scope.sources.append(source)
            star = source.star
        return self.joined(star, node.args.get("joins") or [], scope, ctes, conditions)

    def contents(self, node: exp.Expr, scope: Scope, ctes: _Ctes, conditions: list[exp.Expr]) -> list[Field]:
        assert scope.outer
        if is_named_table(node):
            conditions += _clauses(node, "this", "db", "catalog", "alias", "joins")
            return self.table(node, ctes)
        if isinstance(node, exp.Subquery) and _is_join(node.this):
            star = self.item(node.this, scope, ctes, conditions)
            # SQLite's order for the columns of a bracketed USING depends on its version.
            is_merged = any(join.args.get("using") or join.method for join in node.this.args.get("joins") or ())
            return in_doubt(star) if is_merged and self.statement.kind == "sqlite" else star
        if isinstance(node, exp.Subquery | exp.Values):
            return self.query(node, scope.outer, ctes)
        if isinstance(node, exp.Lateral) and isinstance(node.this, _QUERIES):
            return self.query(node.this, replace(scope, sources=[*scope.sources], partial=True), ctes)
        conditions += _clauses(node, "alias", "joins")
        return [UNKNOWN]

    def renamed(self, fields: list[Field], alias: exp.Expr | None) -> list[Field]:
        columns = alias.args.get("columns") or [] if alias else []
        names = [self.references.name(item.this if isinstance(item, exp.ColumnDef) else item) for item in columns]
        return rename(fields, names)

    def table(self, node: exp.Expr, ctes: _Ctes) -> list[Field]:
        kind = self.statement.kind
        name = table_name(node, kind)
        self.tables_seen.add(id(node))
        if kind == "mysql" and name.name.lower() == "dual" and not name.schema and not node.this.quoted:
            return []
        cte = None if name.schema else ctes.get(self.references.name(node.this))
        if kind == "mysql" and name in self.existing and not name.schema:
            self.refuse_doubt(name.name, node, cte)
        if not cte:
            return self.admit(name)
        # SEARCH and CYCLE add columns.
        has_more = cte.node.parent is not None and cte.node.parent.args.get("search")
        return [*self.evaluate(cte), UNKNOWN] if has_more else self.evaluate(cte)

    def refuse_doubt(self, name: str, node: exp.Expr, cte: _Cte | None) -> None:
        """MySQL and MariaDB disagree on which CTEs are in sight, which matters where a table has the same name."""
        definitions = self.statement.ctes
        namesakes = [item for item in definitions if loose(item.alias) == loose(name)]
        if not namesakes:
            return
        is_plain = all(item.parent is self.statement.tree.args.get("with_") for item in definitions)
        home = node.find_ancestor(exp.CTE)
        is_earlier = cte is None or home is None or (cte.node.index or 0) <= (home.index or 0)
        if not (is_plain and is_earlier and (cte is None or [item.alias for item in namesakes] == [name])):
            raise denied("syntax", f'"{name}" may mean the table or the CTE of that name. Rename the CTE.')

    # WITH

    def define(self, clause: exp.With | None, outer: Scope, ctes: _Ctes) -> _Ctes:
        if not clause:
            return ctes
        is_sqlite = self.statement.kind == "sqlite"
        own = [_Cte(node, Scope(outer, floating=is_sqlite)) for node in clause.expressions]
        visible = dict(ctes)
        for cte in own:
            self.spend(len(visible))
            cte.visible = visible if is_sqlite or clause.args.get("recursive") else dict(visible)
            visible[self.references.name(cte.node.args["alias"].this)] = cte
        for cte in own:
            self.evaluate(cte)
        self.use(_clauses(clause, "expressions"), Scope(outer, floating=True), visible)
        return visible

    def evaluate(self, cte: _Cte) -> list[Field]:
        if cte.is_open:
            cte.is_recursive = True
            is_direct = all(
                inner.node.find_ancestor(exp.CTE) is cte.node
                for inner in self.open_ctes[self.open_ctes.index(cte) + 1 :]
            )
            if cte.fields is None or not is_direct:
                raise denied("syntax", f'The CTE "{cte.node.alias}" may refer to itself only directly, after a UNION.')
        elif cte.fields is None:
            cte.is_open = True
            self.open_ctes.append(cte)
            # Each pass of a recursion may carry a guarded value into one more column.
            while True:
                fields = self.query(cte.node.this, cte.scope, cte.visible, cte)
                fields = self.renamed(fields, cte.node.args["alias"])
                is_settled = _strictness(cte.fields or []) == _strictness(fields)
                cte.fields = fields
                if is_settled or not cte.is_recursive:
                    break
            self.open_ctes.pop()
            cte.is_open = False
            refuse_renaming(cte.fields)
        return cte.fields


def _strictness(fields: list[Field]) -> list[bool | None]:
    return [item.guard.hidden if item.guard else None for item in fields]


def _is_join(node: exp.Expr) -> bool:
    """Whether brackets in a FROM clause hold tables, and not a query."""
    while isinstance(node, exp.Subquery) and not node.args.get("alias") and not node.args.get("joins"):
        node = node.this
    return not isinstance(node, exp.Select | exp.SetOperation)
