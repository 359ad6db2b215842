"""A table's columns, as the `table` filter and the `document` node take them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Literal, TypeVar

from pydantic import ValidationError, field_validator

from deertrail.graph.expressions.decimals import a_number, format_number, format_percent
from deertrail.graph.expressions.escaping import as_text
from deertrail.graph.expressions.kinds import MismatchError, a_list
from deertrail.graph.expressions.moments import date_pattern, format_moment, read_moment
from deertrail.graph.strict import Strict, complaints, spell
from deertrail.jsontext import Json

_NAMED = re.compile(r"(?:format_)?(number|percent|date|text)(?::(.+)|\((.*)\))?")
_SPREADSHEET = re.compile(r"([$¥￥€£]?)(#,##)?0(?:\.(0{1,30}))?(%?)")
_CHOICES = '"text", "number:2", "percent:1", "date:%Y-%m-%d", "#,##0.00" or "0.0%"'
_BATCH_CELLS, _LEAST_BATCH_ROWS = 10_000, 20

T = TypeVar("T")


@dataclass(frozen=True)
class CellFormat:
    kind: Literal["text", "number", "percent", "date"]
    places: int | None = None
    """Decimal places; None keeps a number's own."""
    grouped: bool = True
    """Whether thousands are separated by commas."""
    currency: str = ""
    """A sign that goes before a number."""
    pattern: str = "%Y-%m-%d"
    """For dates, in strftime's notation."""

    def text(self, value: Json, timezone: str) -> str:
        """Raises MismatchError if the value is not of this kind."""
        if self.kind == "text" or value is None or value == "":
            return as_text(value)
        if self.kind == "date":
            return format_moment(read_moment(value, timezone), self.pattern, timezone)
        if self.kind == "percent":
            return format_percent(a_number(value), self.places or 0)
        digits = format_number(a_number(value), self.places, self.grouped)
        return f"-{self.currency}{digits[1:]}" if digits[0] == "-" else self.currency + digits


def parse_format(format: str) -> CellFormat:
    if match := _SPREADSHEET.fullmatch(format):
        return CellFormat("percent" if match[4] else "number", len(match[3] or ""), bool(match[2]), match[1])
    named = _NAMED.fullmatch(format)
    kind, detail = (named[1], named[2] or (named[3] or "").strip("\"' ")) if named else ("date", format)
    if kind == "text" and not detail:
        return CellFormat("text")
    if kind == "number" and re.fullmatch("[0-9]{0,2}", detail):
        return CellFormat("number", int(detail) if detail else None)
    if kind == "percent" and re.fullmatch("[0-9]{0,2}", detail):
        return CellFormat("percent", int(detail or 0))
    if kind == "date":
        try:
            return CellFormat("date", pattern=date_pattern(detail or "%Y-%m-%d"))
        except MismatchError as wrong:
            if named:
                raise ValueError(f"A date format {wrong}.") from None
    raise ValueError(f'Unknown format "{format[:100]}". Use one like {_CHOICES}.')


class Column(Strict):
    key: str
    """The field of each row that the column shows."""
    title: str | None = None
    """The heading. The default is the key."""
    format: str | None = None
    """How cells are shown: `text`, `number:2`, `percent:1`, `date:%Y-%m-%d`, or as in `#,##0.00` and `0.0%`."""

    @field_validator("format")
    @classmethod
    def _check_format(cls, format: str | None) -> str | None:
        if format is not None:
            parse_format(format)
        return format

    @property
    def heading(self) -> str:
        return self.key if self.title is None else self.title

    @cached_property
    def cell_format(self) -> CellFormat | None:
        return None if self.format is None else parse_format(self.format)

    def texts(self, rows: list[dict[str, Json]], timezone: str = "UTC") -> list[str]:
        """Its cells as a reader sees them, not yet escaped. Raises MismatchError, a ValueError, if one does not fit."""
        values = map(dict.get, rows, repeat(self.key))
        if self.cell_format is None:
            return list(map(as_text, values))
        try:
            return list(map(self.cell_format.text, values, repeat(timezone)))
        except MismatchError as wrong:
            raise self.misfit(wrong) from None

    def misfit(self, wrong: MismatchError) -> MismatchError:
        return MismatchError(f'cannot format the column "{self.key}", which {wrong}')


def read_columns(value: Json) -> list[Column]:
    """Columns from JSON, where a bare text is a key. Raises MismatchError."""
    columns = []
    for at, column in enumerate(a_list(value)):
        try:
            columns.append(Column.model_validate({"key": column} if isinstance(column, str) else column))
        except ValidationError as invalid:
            found = " ".join(f"{spell(('columns', at, *place))}: {text}" for place, text in complaints(invalid))
            raise MismatchError(f"needs columns like [{{key, title, format}}]. {found}") from None
    return columns


def columns_of(rows: Iterable[dict[str, Json]]) -> list[Column]:
    """A column for every key, in the order of first appearance."""
    return [Column(key=key) for key in dict.fromkeys(chain.from_iterable(rows))]


def batches(rows: list[T], width: int) -> Iterator[list[T]]:
    """Going through a column of many cells at once is quicker than cell by cell, and a batch bounds the memory."""
    size = max(_BATCH_CELLS // max(width, 1), _LEAST_BATCH_ROWS)
    return (rows[at : at + size] for at in range(0, len(rows), size))
