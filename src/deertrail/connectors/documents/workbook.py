"""Rows as an Excel workbook. Text is only ever written as text: never as a formula or a link."""

import io
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache

import xlsxwriter

from deertrail.connectors.documents.typography import text_width
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import as_text
from deertrail.graph.expressions.columns import CellFormat, Column
from deertrail.graph.expressions.decimals import a_number
from deertrail.graph.expressions.kinds import MismatchError
from deertrail.graph.expressions.moments import as_datetime, read_moment
from deertrail.jsontext import Json
from deertrail.nodes.document import DocumentJob

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767

_DIGITS = 15
_KEPT_PLACES = 6
_ID_LENGTH = 11
_CELLS_IN_MEMORY = 50_000
_WIDTH_SAMPLE, _MAX_WIDTH = 1000, 60
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_NOT_IN_SHEET_NAMES = re.compile("[][\x00-\x1f:*?/\\\\'\ufffe\uffff\U00010000-\U0010ffff]")
_DATE_CODES = {"%Y": "yyyy", "%y": "yy", "%m": "mm", "%-m": "m", "%d": "dd", "%-d": "d", "%b": "mmm", "%B": "mmmm"}
_TIME_CODES = {"%H:%M:%S": "hh:mm:ss", "%H:%M": "hh:mm"}
_DATE_PIECE = re.compile(r"%H:%M(?::%S)?|%-?.|.", re.DOTALL)

Cell = tuple[str | float | bool | datetime, str]
"""A value and its number format."""


def write_workbook(job: DocumentJob, columns: list[Column]) -> bytes:
    rows = job.content
    _check_size(len(rows), MAX_ROWS, "The table has {} rows")
    _check_size(len(columns), MAX_COLUMNS, "The table has {} columns")
    buffer = io.BytesIO()
    mode = "in_memory" if len(rows) * len(columns) <= _CELLS_IN_MEMORY else "constant_memory"
    with xlsxwriter.Workbook(buffer, {mode: True}) as book:
        name = _NOT_IN_SHEET_NAMES.sub("_", job.title)[:31]
        sheet = book.add_worksheet(None if name.lower() == "history" else name)  # Excel keeps that name for itself.
        heading = book.add_format({"bold": True, "bg_color": "#E4EBF3", "bottom": 1, "align": "center"})
        style = cache(lambda code: book.add_format({"num_format": code}) if code else None)
        wrapped = book.add_format({"text_wrap": True})
        writers = {float: sheet.write_number, bool: sheet.write_boolean, datetime: sheet.write_datetime}

        for at, column in enumerate(columns):
            shown = {column.heading + "  ", *column.texts(rows[:_WIDTH_SAMPLE], job.timezone)}
            sheet.set_column(at, at, min(max(8, *(text_width(text[:200]) + 3 for text in shown)), _MAX_WIDTH))
            sheet.write_string(0, at, _fitting(column.heading, f"The title of column {at + 1}"), heading)
        converters = [(column.key, _converter(column, rows, job.timezone)) for column in columns]
        for line, row in enumerate(rows, 1):
            for at, (key, convert) in enumerate(converters):
                if (given := row.get(key)) is None or given == "":
                    continue
                value, code = convert(given)
                if isinstance(value, str):
                    text = value if len(value) < 10_000 else _fitting(value, f'"{key[:100]}" in row {line:,}')
                    sheet.write_string(line, at, text, wrapped if "\n" in text else None)
                else:
                    writers[type(value)](line, at, value, style(code))
        if columns:
            sheet.freeze_panes(1, 0)
            sheet.repeat_rows(0)
            sheet.autofilter(0, 0, len(rows), len(columns) - 1)
    return buffer.getvalue()


def _converter(column: Column, rows: list[dict[str, Json]], timezone: str) -> Callable[[Json], Cell]:
    wanted = column.cell_format
    if wanted is None:
        numeric = _are_amounts([value for row in rows if isinstance(value := row.get(column.key), str) and value])
        return lambda value: _unformatted(value, numeric)
    date_code = _date_code(wanted.pattern) if wanted.kind == "date" else None

    def convert(value: Json) -> Cell:
        if date_code:
            moment = as_datetime(read_moment(value, timezone)).replace(tzinfo=None)
            if (moment.year, moment.month) >= (1900, 3):  # Excel's calendar is wrong or missing before that.
                return moment, date_code
        elif wanted.kind in ("number", "percent") and _fits(digits := f"{a_number(value):f}"):
            return float(digits), _number_code(wanted, digits)
        return wanted.text(value, timezone), ""

    def blamed(value: Json) -> Cell:
        try:
            return convert(value)
        except MismatchError as wrong:
            raise column.misfit(wrong) from None

    return blamed


def _are_amounts(texts: list[str]) -> bool:
    """Whether a column's texts are decimal numbers, and not ids: 007, or long digits of one length, as phones have."""
    if all(len(text) == len(texts[0]) >= _ID_LENGTH and text.isdigit() for text in texts):
        return False
    return all(_PLAIN_DECIMAL.fullmatch(text) and ("." in text or _fits(text)) for text in texts)


def _unformatted(value: Json, numeric: bool) -> Cell:
    if type(value) in (bool, float):
        return value, "0.00" if 1e9 <= abs(value) < 10**_DIGITS else ""
    if (isinstance(value, int) or (numeric and isinstance(value, str))) and _fits(digits := str(value)):
        # Excel's general format would drop trailing zeros, and show twelve digits as 1.2E+11.
        return float(digits), "0" + _places(_own_places(digits))
    return as_text(value), ""


def _fits(digits: str) -> bool:
    """Whether Excel's 15 digits hold the number, apart from the far end of a long fraction such as an average's."""
    if len(digits) <= _DIGITS:
        return True
    whole, _, fraction = digits.lstrip("-0").partition(".")
    return len(whole) + min(len(fraction.rstrip("0")), _KEPT_PLACES) <= _DIGITS


def _own_places(digits: str) -> int:
    whole, _, fraction = digits.lstrip("-0").partition(".")
    return min(len(fraction), _DIGITS - len(whole))


@cache
def _places(count: int) -> str:
    return f".{'0' * min(count, 30)}" if count else ""


def _number_code(format: CellFormat, digits: str) -> str:
    if format.kind == "percent":
        return f"0{_places(format.places or 0)}%"
    currency = format.currency and f'"{format.currency}"'
    places = _own_places(digits) if format.places is None else format.places
    return f"{currency}{'#,##0' if format.grouped else '0'}{_places(places)}"


def _date_code(pattern: str) -> str | None:
    """Excel's spelling of a strftime pattern, if it has one."""
    codes = _DATE_CODES | _TIME_CODES
    pieces = _DATE_PIECE.findall(pattern)
    if not pattern.isprintable() or any(piece[0] == "%" and piece not in codes for piece in pieces):
        return None
    return "".join(codes.get(piece, f"\\{piece}") for piece in pieces)


def _fitting(text: str, place: str) -> str:
    _check_size(len(text.encode("utf-16-le")) // 2, MAX_CELL_LENGTH, place + " has {} characters")
    return text


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        message = f"{what.replace('{}', f'{size:,}')}, and Excel allows {limit:,}. Write it as csv or json instead."
        raise WorkflowError(Code.LIMIT_EXCEEDED, message, details={"limit": limit})
