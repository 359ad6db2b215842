"""SQLite compares timestamps as text, and files differ on whether a "T" or a space follows the date.

A parameter compared with a timestamp column is spelled as that column's values are, so its index is still used.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator

from sqlglot import exp

from deertrail.connectors.sql.layout import Table
from deertrail.connectors.sql.statement import Slot, Statement, is_named_table
from deertrail.jsontext import Json

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*")
_MOMENT_TYPE = re.compile(r"DATE|TIME", re.IGNORECASE)
_SAMPLE_ROWS = 1000


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Moments:
    def __init__(
        self, connection: sqlite3.Connection, statement: Statement, describe: Callable[[str], Table | None]
    ) -> None:
        self._connection, self._tree, self._describe = connection, statement.tree, describe
        self._marks: dict[tuple[str, str], set[str]] = {}

    def respell(self, slot: Slot, value: Json) -> Json:
        if not (slot.compared_with and isinstance(value, str) and _MOMENT.fullmatch(value)):
            return value
        if slot.compared_with not in self._marks:
            self._marks[slot.compared_with] = set(self._marks_in(*slot.compared_with))
        marks = self._marks[slot.compared_with]
        return value[:10] + min(marks) + value[11:] if marks in ({" "}, {"T"}) else value

    def _marks_in(self, qualifier: str, name: str) -> Iterator[str]:
        """What follows the date in each column that the name may mean, and "" for one that is no timestamp column."""
        renamed = (alias.this for alias in self._tree.find_all(exp.Alias) if alias.alias.lower() == name)
        if any(not isinstance(value, exp.Column) or value.name.lower() != name for value in renamed):
            yield ""
        sources = [source for source in self._tree.find_all(exp.Table) if is_named_table(source)]
        named = [source for source in sources if source.alias_or_name.lower() == qualifier]
        tables = [table for source in named if (table := self._describe(source.name))]
        for table in tables or filter(None, (self._describe(source.name) for source in sources)):
            for column in table.columns:
                if column.name.lower() == name:
                    yield from self._sample(table.name, column.name) if _MOMENT_TYPE.search(column.type) else [""]

    def _sample(self, table: str, column: str) -> list[str]:
        query = (
            f"SELECT DISTINCT mark FROM (SELECT substr({quoted(column)}, 11, 1) AS mark "  # noqa: S608 - quoted names
            f"FROM main.{quoted(table)} WHERE {quoted(column)} IS NOT NULL LIMIT {_SAMPLE_ROWS})"
        )
        return [mark for (mark,) in self._connection.execute(query) if mark in (" ", "T")]
