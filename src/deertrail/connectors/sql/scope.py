"""The columns that each part of a query can see, and which of them are guarded."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from deertrail.connectors.sql.names import loose
from deertrail.connectors.sql.policy import Guard

_KEPT_NAME = re.compile(r"(?!(?i:true|false)$)\w([\w -]{0,58}\w)?")


@dataclass(frozen=True)
class Field:
    """A column of a table, a subquery or a result."""

    name: str | None
    guard: Guard | None = None
    is_json: bool = False
    in_star: bool = True
    in_key: bool = False
    selected_from: str | None = None
    """The column that an alias renames."""
    source: "Source | None" = field(default=None, compare=False)


UNKNOWN = Field(None, selected_from="*")
"""Any number of columns that only the database knows, such as those of a table function."""


@dataclass(eq=False)
class Source:
    """One item of a FROM clause."""

    alias: str | None
    fields: list[Field]
    may_be_hidden: bool = False
    by_name: dict[str, list[Field]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.fields = [item if item is UNKNOWN else replace(item, source=self) for item in self.fields]
        for item in self.fields:
            if item.name is not None:
                self.by_name.setdefault(loose(item.name), []).append(item)

    @property
    def star(self) -> list[Field]:
        return [item for item in self.fields if item.in_star]


@dataclass
class Match:
    """What a name may refer to."""

    fields: list[Field] = field(default_factory=list)
    certain: bool = False
    """Whether the database is sure to look no further than these."""
    unaccounted: bool = True
    """Whether it may be some column that is not among these."""


@dataclass
class Scope:
    outer: "Scope | None"
    sources: list[Source] = field(default_factory=list)
    aliases: list[Field] = field(default_factory=list)
    """The guarded columns of the select list, whose names some databases let other clauses use."""
    partial: bool = False
    """Whether the database may see only some of the sources from here, as in an ON clause."""
    floating: bool = False
    """Whether the database may read the names here against another scope: SQLite reads a CTE where it is used."""

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def sources_called(self, alias: str | None) -> list[Source]:
        if alias is None:
            return self.sources
        return [source for source in self.sources if source.alias and loose(source.alias) == loose(alias)]

    def find(self, alias: str | None, name: str, *, past_nearest: bool = False) -> Match:
        """Databases differ on what a name means, so this gathers every column that it might."""
        match, key, floating = Match(), loose(name), False
        for scope in self.chain():
            floating |= scope.floating
            if alias is None:
                match.fields += [item for item in scope.aliases if item.name and loose(item.name) == key]
            for source in scope.sources_called(alias):
                found = source.by_name.get(key, [])
                match.fields += found
                if alias in (None, source.alias) and any(item.name == name for item in found):
                    match.unaccounted = False
                    match.certain |= not (scope.partial or floating or past_nearest or source.may_be_hidden)
            if match.certain:
                return match
        match.unaccounted |= floating
        return match


def first_guard(fields: Iterable[Field]) -> Guard | None:
    """The strictest guard among the fields."""
    return max((item.guard for item in fields if item.guard), key=lambda guard: guard.hidden, default=None)


def refuse_guarded(fields: Iterable[Field], use: str = "") -> None:
    if guard := first_guard(fields):
        raise guard.refusal(use)


def need_positions(fields: list[Field], *others: list[Field]) -> None:
    """Refuses to count columns where some are unknown and some are guarded."""
    together = [item for group in (fields, *others) for item in group]
    if UNKNOWN in together:
        refuse_guarded(together, "beside a * whose columns are not known in advance. Name the columns")


def in_doubt(fields: list[Field]) -> list[Field]:
    """Columns whose order or number is not certain."""
    return [UNKNOWN, *fields, UNKNOWN]


def stack(upper: list[Field], lower: list[Field]) -> list[Field]:
    """The columns of a UNION: guarded where either side is."""
    need_positions(upper, lower)
    if len(upper) != len(lower) or UNKNOWN in upper or UNKNOWN in lower:
        refuse_guarded(upper + lower, "in a UNION whose sides have different numbers of columns")
        return upper
    return [
        replace(top, guard=first_guard((top, bottom)), is_json=top.is_json and bottom.is_json)
        for top, bottom in zip(upper, lower, strict=True)
    ]


def rename(fields: list[Field], names: list[str]) -> list[Field]:
    """The columns of `t(a, b)`."""
    if not names:
        return fields
    if UNKNOWN in fields:
        need_positions(fields)
        return [*map(Field, names), UNKNOWN]
    starred = [item for item in fields if item.in_star]
    return [replace(item, name=name) for item, name in zip(starred, names, strict=False)] + starred[len(names) :]


def refuse_renaming(fields: list[Field]) -> None:
    """A database may give a subquery's oddly named column a name of its own, by which it could not be followed."""
    aliased = [
        item for item in fields if item.guard and not item.guard.column.lower().endswith(f".{item.name}".lower())
    ]
    refuse_guarded(
        (item for item in aliased if not _KEPT_NAME.fullmatch(item.name or "")),
        "given an alias with punctuation in a subquery. Use letters, digits and underscores",
    )


def refuse_distinct(fields: list[Field]) -> None:
    """DISTINCT compares values, but rows that carry their table's whole key are told apart by that alone."""
    keys = {(item.source, item.selected_from or item.name) for item in fields if item.in_key and not item.guard}
    for item in fields:
        key = {(item.source, part.name) for part in item.source.fields if part.in_key} if item.source else set()
        if item.guard and not (key and key <= keys):
            raise item.guard.refusal("compared by DISTINCT, unless its table's primary key is selected too")


def join_on_names(
    left: list[Field], right: list[Field], using: list[str] | None, kind: str, *, is_right_join: bool
) -> list[Field]:
    """The columns of `*` after USING, or after a NATURAL join if `using` is None."""
    is_natural = using is None
    if using is None:
        for one, other in ((left, right), (right, left)):
            if any(item.name is None for item in one):
                refuse_guarded(other, "in a NATURAL join with unnamed columns")
        shared = {loose(item.name or "") for item in left} & {loose(item.name or "") for item in right}
        using = [item.name for item in left if item.name and any(item.name == other.name for other in right)]
    else:
        shared = set(map(loose, using))
    compared = [item for item in left + right if loose(item.name or "") in shared and item.name]
    refuse_guarded(compared, "joined on")
    names = sorted(item.name or "" for item in compared)
    if names != sorted(using * 2) or (is_natural and any(item.name is None for item in left + right)):
        return in_doubt(left + right)
    if kind == "sqlite":
        return left + [item for item in right if item.name not in using]
    if kind == "mysql" and is_right_join:
        left, right = right, left
    merged = [item for item in left if item.name in using]
    if kind == "postgres":
        merged.sort(key=lambda item: using.index(item.name or ""))
    return merged + [item for item in left + right if item.name not in using]
