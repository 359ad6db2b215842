"""Finds the table in a sheet or a CSV file: its header, its rows, and what only stands around them.

Every row that is left out is named in a warning, and stays in the text.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from deertrail.connectors.extraction.reading import Reading
from deertrail.graph.expressions import as_text
from deertrail.graph.expressions.decimals import EXACT, as_decimal
from deertrail.jsontext import Json

_SAMPLE = 60
_COMBINING = re.compile("[\u0300-\u036f\u1160-\u11ff\u3099\u309a]")
_FIGURE = re.compile(r"[-+−($€£¥￥]*[0-9][-0-9.,:/T ]*[%)]?")
_YEAR = re.compile("(19|20)[0-9][0-9]")
_TOTAL = re.compile(r"(grand ?)?(totals?|sum|summe|gesamt|[合总總共]\s*[计計]|汇总)\s*[:：]?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[（].*[)\]）]|[^0-9]{1,10}")
_NO_VALUE = re.compile(r"[-–—/?.]+|n/?a|nan|null|none|nil|tbd|unknown|#.*|无|暂无", re.IGNORECASE)
_NOTE = re.compile(r"^[(（*#注]|[^0-9][:：]|[.。]$|( [^ ]+){3}")
_NUMBER_FOR_PEOPLE = re.compile(r"[-+−(]?[$€£¥￥]?[-−]?\d[\d,.．\xa0\u202f]{0,30}(?:[-)%]| ?[€元])?")
_DATE_FOR_PEOPLE = re.compile(r"\d\d?[-/. ](\d\d?|[A-Z][a-z]{2})[-/. ]\d{4}|\d{4}[/.年]\d\d?[/.月]\d\d?日?")
_SET_HEADER = 'Set "headerRow" to the row with the column names, or to 0 if there is none.'


@dataclass(slots=True)
class Line:
    """A row that is not empty."""

    number: int
    cells: list[Json]
    """An empty cell is ""."""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def columns(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if cell != ""}

    def figures(self) -> set[int]:
        """The columns with numbers or dates, which column names seldom are."""
        texts = enumerate(map(as_text, self.cells))
        return {at for at, text in texts if _FIGURE.fullmatch(text) and not _YEAR.fullmatch(text)}


def tidy(cell: str) -> str:
    """Without the spaces around it, and with accents joined to their letters, which macOS keeps apart."""
    cell = cell.strip()
    return cell if cell.isascii() or not _COMBINING.search(cell) else unicodedata.normalize("NFC", cell)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """For people and models to read, so only what would break the table is escaped."""
    width = max(map(len, rows))
    lines = [[*rows[0], *[""] * (width - len(rows[0]))], ["---"] * width, *rows[1:]]
    joined = (" | ".join([cell.replace("|", "\\|") for cell in cells]) for cells in lines)
    return "\n".join(f"| {line} |".replace("\n", "<br>") for line in joined)


def read_rows(
    lines: list[Line], reading: Reading, empty: Json, mend: Callable[[list[Line]], None] | None = None
) -> tuple[list[dict[str, Json]], dict[str, Json]]:
    """The rows as objects, and metadata about them. `mend` may rewrite the cells below the header."""
    header = _header(lines, reading)
    width = len(header.cells)
    reading.check_result_size(len(lines) * width, "cells")
    body = [line for line in lines if line.number > header.number]
    if reading.options.header_row is None:
        _leave_out(lines[: len(lines) - len(body) - 1], "above the header", reading)
    if header.filled > 1:
        _leave_out([line for line in body if line.cells == header.cells], "that repeat the header", reading)
        body = [line for line in body if line.cells != header.cells]
    body = _without_notes(body, reading)
    _even_out(body, header, reading)
    if mend:
        mend(body)
    if reading.options.header_row is None:
        body = _without_total(_without_units(body, reading), reading)

    used = [at for at in range(width) if header.cells[at] != "" or any(line.cells[at] != "" for line in body)]
    names = _names([" ".join(as_text(header.cells[at]).split()) for at in used])
    reading.check_result_size(len(body) * sum(len(name) + len('"":0,') for name in names), "bytes of rows")
    places = list(zip(names, used, strict=True))
    rows = [{name: empty if (cell := line.cells[at]) == "" else cell for name, at in places} for line in body]
    _point_out_spellings(body[:_SAMPLE], places, reading)
    return rows, {"columns": names, "headerRow": header.number, "rowCount": len(rows)}


def _header(lines: list[Line], reading: Reading) -> Line:
    number = reading.options.header_row
    if number is None:
        return _find_header(lines[:_SAMPLE], reading)
    if number == 0:
        return Line(0, [""] * max(len(line.cells) for line in lines))
    for line in lines:
        if line.number == number:
            return line
    raise reading.refuse(f"has nothing in row {number:,}. {_SET_HEADER}")


def _find_header(lines: list[Line], reading: Reading) -> Line:
    """The first row that has a name for every column that the rows further down mostly fill."""
    lower = [line.columns() for line in lines[len(lines) // 2 :]]
    wide = [columns for columns in lower if len(columns) > 1]
    lower = wide if len(wide) * 2 >= len(lower) else lower
    usual = {at for at in set().union(*lower) if sum(at in columns for columns in lower) * 2 > len(lower)}
    # The corner above a column of labels is often left empty.
    needed = usual - {min(usual)} if len(usual) > 1 else usual
    fitting = [at for at, line in enumerate(lines) if needed <= line.columns() and line.filled >= min(len(usual), 2)]
    at = fitting[0] if fitting else 0
    at += _is_title_as_wide_as_table(lines[at:])
    header, above = lines[at], lines[at - 1] if at else None

    figures = header.figures()
    if len(figures) == header.filled or (figures and _looks_like_data(header, lines[at + 1 :])):
        raise reading.refuse(f"has values in row {header.number:,}, where column names were expected. {_SET_HEADER}")
    if above and _could_be_header(above, header, lines[at + 1 :]):
        rivals = (above, header)
    elif later := _later_header(header, lines[at + 1 : at + 12]):
        rivals = (header, later)
    elif header.filled == len(usual) == 1 and _stands_apart(lines[at:]):
        rivals = (header, lines[at + 1])
    else:
        return header
    raise reading.refuse(
        f"may have its header in row {rivals[0].number:,} or in row {rivals[1].number:,}. {_SET_HEADER}"
    )


def _could_be_header(above: Line, found: Line, below: list[Line]) -> bool:
    """Whether the row above the one found may be a header that lacks a name, rather than a title."""
    adjacent = above.number == found.number - 1
    if not below:
        return adjacent
    rival = above.filled > 1 and (adjacent or above.filled * 2 > found.filled)
    return rival and not _stands_out(found, below)


def _looks_like_data(line: Line, below: list[Line]) -> bool:
    """Figures can be names, as months are, but then not of the same make as the figures below them."""

    def makes(line: Line) -> dict[int, str]:
        return {at: re.sub("^-|[0-9]+", "", as_text(line.cells[at])) for at in line.figures()}

    return any(makes(line) == makes(other) for other in below[:10])


def _stands_out(line: Line, below: list[Line]) -> bool:
    """Whether the row is all words, one of them at the head of a column of figures."""
    if line.figures() or not below:
        return False
    rows = [(other.figures(), other.columns()) for other in below[:5]]
    figures = set().union(*(figures for figures, _ in rows))
    words = set().union(*(columns - figures for figures, columns in rows))
    heads = (as_text(line.cells[at]) for at in (figures - words) & line.columns())
    return any(not (_NO_VALUE.fullmatch(head) or _YEAR.fullmatch(head)) for head in heads)


def _stands_apart(lines: list[Line]) -> bool:
    """Whether an empty row parts the first line, as it would a title, from lines that open with words."""
    if len(lines) < 3:
        return False
    first, second, third = lines[:3]
    return second.number > first.number + 1 and third.number == second.number + 1 and not second.figures()


def _is_title_as_wide_as_table(lines: list[Line]) -> bool:
    return _stands_apart(lines) and lines[1].filled >= max(lines[0].filled, 2) and _stands_out(lines[1], lines[2:])


def _later_header(first: Line, below: list[Line]) -> Line | None:
    """A block of export details, such as "Period, 2025", can be as wide as the table under it."""
    for at, (before, line) in enumerate(zip([first, *below], below, strict=False)):
        apart = line.number > before.number + 1 and line.cells != first.cells
        as_wide = line.filled > first.filled or (apart and line.filled >= max(first.filled, 2))
        if as_wide and _stands_out(line, below[at + 1 :]):
            return line
    return None


def _even_out(body: list[Line], header: Line, reading: Reading) -> None:
    width = len(header.cells)
    for line in body:
        if len(line.cells) != width:
            if any(cell != "" for cell in line.cells[width:]):
                raise reading.refuse(
                    f"has {len(line.cells):,} fields in row {line.number:,}, but {width:,} in its header (row "
                    f'{header.number:,}). Put quotes around values that hold the separator, or set "delimiter" or '
                    '"headerRow".'
                )
            line.cells = line.cells[:width] + [""] * (width - len(line.cells))


def _without_notes(body: list[Line], reading: Reading) -> list[Line]:
    """Lone cells, such as "Source: …", after an empty row under a table that has no such rows itself."""
    end = next((at for at, line in enumerate(body) if line.filled == 1), 0)
    if not end or body[end].number == body[end - 1].number + 1 or any(line.filled > 1 for line in body[end:]):
        return body
    if not all(_NOTE.search(as_text(max(line.cells, key=bool))) for line in body[end:]):
        return body
    _leave_out(body[end:], "of notes below the table", reading)
    return body[:end]


def _without_units(body: list[Line], reading: Reading) -> list[Line]:
    """A first row that holds nothing but the likes of "kg" or "(USD)", each above a column of figures."""
    if len(body) < 2:
        return body
    first = body[0]
    if all(_NO_VALUE.fullmatch(as_text(first.cells[at])) for at in first.columns()):
        return body
    figures = set.intersection(*(line.figures() for line in body[1:_SAMPLE]))
    if first.cells[0] == "" and all(
        at in figures and _UNIT.fullmatch(as_text(first.cells[at])) for at in first.columns()
    ):
        _leave_out([first], "of units below the header", reading)
        return body[1:]
    return body


def _without_total(body: list[Line], reading: Reading) -> list[Line]:
    """A last row that is labelled as a total, and really adds up a column. Counted as data, it would double sums."""
    if len(body) < 2:
        return body
    *rows, last = body
    if not _TOTAL.fullmatch(as_text(last.cells[min(last.columns())])):
        return body
    for at in last.columns():
        if (total := _amount(last.cells[at])) is not None:
            added = sum(filter(None, (_amount(line.cells[at]) for line in rows)), Decimal(0))
            if abs(EXACT.subtract(added, total)) <= abs(total) / 10_000:
                _leave_out([last], "with the total", reading)
                return rows
    reading.warnings.append(
        f"Row {last.number:,} is labelled as a total but is not the sum of a column, so it was kept."
    )
    return body


def _amount(cell: Json) -> Decimal | None:
    return as_decimal(cell[:100].strip("$€£¥￥").replace(",", "") if isinstance(cell, str) else cell)


def _point_out_spellings(body: list[Line], places: list[tuple[str, int]], reading: Reading) -> None:
    """01/02/2024 and 1,234 mean different things in different places, so they stay text, which filters refuse."""
    found: dict[str, str] = {}
    for line in body:
        for name, at in places[:200]:
            if name in found or not isinstance(cell := line.cells[at], str):
                continue
            if _DATE_FOR_PEOPLE.fullmatch(cell):
                found[name] = f"a date that is not written as 2024-01-31 (row {line.number:,})"
            elif _NUMBER_FOR_PEOPLE.fullmatch(cell) and as_decimal(cell) is None and cell.count(".") < 2:
                found[name] = f"a number that is not written as -1234.5 (row {line.number:,})"
    reading.warnings += [f'The column "{name[:100]}" has {what}, kept as text.' for name, what in found.items()]


def _leave_out(lines: list[Line], why: str, reading: Reading) -> None:
    if lines:
        numbers = ", ".join(str(line.number) for line in lines[:10]) + (" and more" if len(lines) > 10 else "")
        reading.warnings.append(f"Rows {why} were left out: {numbers}.")


def _names(titles: list[str]) -> list[str]:
    """A column with no name becomes `column_3`, and a repeated name `id_2`."""
    taken = set(titles)
    repeats: dict[str, int] = {}
    names = []
    for number, title in enumerate(titles, 1):
        name = base = title or f"column_{number}"
        if base in repeats or not title:
            while name in taken:
                repeats[base] = repeats.get(base, 1) + 1
                name = f"{base}_{repeats[base]}"
        repeats.setdefault(base, 1)
        taken.add(name)
        names.append(name)
    return names
