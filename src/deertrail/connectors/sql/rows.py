"""Gathers a result as JSON, a batch at a time, against the row, field and byte limits."""

import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from deertrail import jsontext
from deertrail.connectors.scrub import MASK, Scrubber
from deertrail.connectors.sql.scope import Field
from deertrail.errors import WorkflowError, over_limit
from deertrail.jsontext import Json

Convert = Callable[[Any], Json]
"""Makes JSON of a value that is not null."""

_FIRST_BATCH = 16
_ENVELOPE_BYTES = 512
_BATCH_BYTES = 256 * 1024


@dataclass(frozen=True)
class Limit:
    value: int
    setting: str
    is_for_whole_result: bool = False

    def exceeded(self, what: str) -> WorkflowError:
        return over_limit(what, self.value, self.setting)


class Rows:
    def __init__(
        self,
        align: Callable[[list[str]], list[Field]],
        scrubber: Scrubber,
        *,
        max_rows: Limit,
        max_bytes: Limit,
        max_field_bytes: Limit,
        truncate: bool,
    ) -> None:
        self.columns: list[str] = []
        self.items: list[dict[str, Json]] = []
        self.cut_by: Limit | None = None
        self.max_rows = max_rows
        self._align = align
        self._scrubber = scrubber
        self._max_bytes = max_bytes
        self._max_field_bytes = max_field_bytes
        self._truncate = truncate
        self._batch = _FIRST_BATCH

    def start(self, names: list[str], converters: Sequence[Convert | None]) -> None:
        self._fields = self._align(names)
        self.columns = _unique([self._scrubber.text(name) for name in names])
        self._name_bytes = len(jsontext.encode(self.columns)) - 1
        # The whole result must fit, and not its rows alone, or one that was cut to size would still be refused.
        self._bytes = self._name_bytes + _ENVELOPE_BYTES if self._max_bytes.is_for_whole_result else 1
        self.convert_with(converters)

    def convert_with(self, converters: Sequence[Convert | None]) -> None:
        chosen = [from_json if item.is_json else own for item, own in zip(self._fields, converters, strict=True)]
        shape = "".join(
            "m" if item.guard else "c" if own else "v" for item, own in zip(self._fields, chosen, strict=True)
        )
        self._is_verbatim = set(shape) == {"v"} and not self._scrubber
        self._build = _builder(shape)(self.columns, chosen)

    def wanted(self, most: int) -> int:
        """How many rows to fetch next: few while they are wide, and enough to see the end of a result that fits."""
        return min(most, self._batch, self.max_rows.value - len(self.items) + 2)

    def add(self, batch: Sequence[Any]) -> bool:
        """Returns whether there is room for more."""
        room = self.max_rows.value - len(self.items)
        if len(batch) > room:
            self._overflow(self.max_rows, "The query gave more rows")
            batch = batch[:room]
        if not batch:
            return not self.cut_by
        items = self._build(batch)
        if self._is_verbatim and type(batch[0]) is tuple:
            # The names weigh the same in every row, so only the values need encoding.
            size = len(jsontext.encode(batch)) - 1 + len(batch) * self._name_bytes
        else:
            encoded = jsontext.encode(items)
            if self._scrubber and self._scrubber.bytes(encoded) != encoded:
                items = self._scrubber.json(items)
            size = len(encoded) - 1
        if size > self._max_field_bytes.value or self._bytes + size > self._max_bytes.value:
            self._add_singly(items)
        else:
            self.items += items
            self._bytes += size
        self._batch = max(1, min(self._batch * 8, _BATCH_BYTES * len(items) // size))
        return not self.cut_by

    def _add_singly(self, items: list[dict[str, Json]]) -> None:
        for item in items:
            size = len(jsontext.encode(item)) + 1
            for name, value in item.items() if size > self._max_field_bytes.value else ():
                if (
                    len(value.encode() if isinstance(value, str) else jsontext.encode(value))
                    > self._max_field_bytes.value
                ):
                    raise self._max_field_bytes.exceeded(f'A value in the column "{name}" has more bytes')
            self._bytes += size
            if self._bytes > self._max_bytes.value:
                self._overflow(self._max_bytes, "The query's rows have more bytes")
                return
            self.items.append(item)

    def _overflow(self, limit: Limit, what: str) -> None:
        if not self._truncate:
            error = limit.exceeded(what)
            raise WorkflowError(
                error.code, f'{error.message} Narrow the query, or set onOverflow to "truncate".', details=error.details
            )
        self.cut_by = limit


def from_bytes(value: bytes) -> str:
    return base64.b64encode(value).decode()


def from_float(value: float) -> float | str:
    """JSON has no number for these three."""
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def from_json(text: str | bytes) -> Json:
    try:
        return jsontext.parse(text)
    except ValueError:
        # Too deep, or with a number beyond a float's range: the text loses nothing.
        return text if isinstance(text, str) else from_bytes(text)


def _unique(names: list[str]) -> list[str]:
    """`id, id` as `id, id_2`, without taking a name that another column has."""
    taken, seen, unique = set(names), dict[str, int](), []
    for name in names:
        candidate = name
        while name in seen and candidate in taken:
            seen[name] += 1
            candidate = f"{name}_{seen[name]}"
        seen.setdefault(name, 1)
        taken.add(candidate)
        unique.append(candidate)
    return unique


@lru_cache(256)
def _builder(shape: str) -> Callable[..., Callable[[Sequence[Any]], list[dict[str, Json]]]]:
    """Compiles the loop that makes objects of rows, which is three times as fast as `dict(zip(…))`.

    Each letter of `shape` is a column: a plain value, one to convert, or a masked one. The code holds only numbers.
    """
    forms = {"v": "v{0}", "c": "None if v{0} is None else c{0}(v{0})", "m": "MASK"}
    pairs = ", ".join(f"k{index}: {forms[letter].format(index)}" for index, letter in enumerate(shape))
    keys, converters, values = ("".join(f"{prefix}{index}, " for index in range(len(shape))) for prefix in "kcv")
    build = f"lambda {keys}{converters}: lambda batch: [{{{pairs}}} for ({values}) in batch]"
    bind = eval(build, {"MASK": MASK})  # noqa: S307
    return lambda names, chosen: bind(*names, *chosen)
