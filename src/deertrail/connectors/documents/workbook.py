"""Rows as an Excel workbook. Text is only ever written as text: never as a formula or a link."""

import re
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import chain

from deertrail.connectors.documents.typography import text_width
from deertrail.connectors.documents.workbook_package import Sheet
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import as_text
from deertrail.graph.expressions.columns import CellFormat, Column, batches
from deertrail.graph.expressions.decimals import a_number
from deertrail.graph.expressions.moments import as_datetime, read_moment
from deertrail.jsontext import Json
from deertrail.nodes.document import DocumentJob

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767

_DIGITS = 15
_KEPT_PLACES = 6
_ID_LENGTH = 11
_DAY_ZERO, _DAY = datetime.fromisoformat("1899-12-30"), timedelta(days=1)
_WIDTH_SAMPLE, _MAX_WIDTH = 1000, 60
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_DATE_CODES = {"%Y": "yyyy", "%y": "yy", "%m": "mm", "%-m": "m", "%d": "dd", "%-d": "d", "%b": "mmm", "%B": "mmmm"}
_TIME_CODES = {"%H:%M:%S": "hh:mm:ss", "%H:%M": "hh:mm"}
_DATE_PIECE = re.compile(r"%H:%M(?::%S)?|%-?.|.", re.DOTALL)


def write_workbook(job: DocumentJob, columns: list[Column]) -> bytes:
    rows = job.content
    _check_size(len(rows), MAX_ROWS, "The table has {} rows")
    _check_size(len(columns), MAX_COLUMNS, "The table has {} columns")
    sheet = Sheet(job.title, [_width(column, job) for column in columns], len(rows))
    head = [sheet.heading(_fitting(each.heading, f"The title of column {at}")) for at, each in enumerate(columns, 1)]
    writers = [_ColumnWriter(column, sheet, job) for column in columns]
    body = (zip(*(writer.cells(batch) for writer in writers), strict=True) for batch in batches(rows, len(columns)))
    return sheet.zip(chain([head], chain.from_iterable(body)))


def _width(column: Column, job: DocumentJob) -> int:
    shown = {column.heading + "  ", *column.texts(job.content[:_WIDTH_SAMPLE], job.timezone)}
    return min(max(8, *(text_width(text[:200]) + 3 for text in shown)), _MAX_WIDTH)


class _ColumnWriter:
    def __init__(self, column: Column, sheet: Sheet, job: DocumentJob) -> None:
        self._column, self._sheet, self._timezone = column, sheet, job.timezone
        self._format = wanted = column.cell_format
        self._date_code = _date_code(wanted.pattern) if wanted and wanted.kind == "date" else None
        self._has_amounts = not wanted and _are_amounts([v for v in column.values(job.content) if type(v) is str and v])
        self._row = 0

    def cells(self, rows: list[dict[str, Json]]) -> list[str]:
        write = partial(self._formatted, self._format) if self._format else self._unformatted
        cells = []
        with self._column.blamed():
            for value in self._column.values(rows):
                self._row += 1
                cells.append("" if value is None or value == "" else write(value))
        return cells

    def _unformatted(self, value: Json) -> str:
        kind = type(value)
        if kind is float:
            return self._sheet.number(repr(value), "0.00" if 1e9 <= abs(value) < 10**_DIGITS else "")
        if (kind is int or (kind is str and self._has_amounts)) and _fits(digits := str(value)):
            # Excel's general format would drop trailing zeros, and show twelve digits as 1.2E+11.
            return self._decimal(digits, "0" + _places(_own_places(digits)))
        return self._sheet.boolean(value) if kind is bool else self._text(as_text(value))

    def _formatted(self, wanted: CellFormat, value: Json) -> str:
        if self._date_code:
            moment = as_datetime(read_moment(value, self._timezone)).replace(tzinfo=None)
            if (moment.year, moment.month) >= (1900, 3):  # Excel's calendar is wrong or missing before that.
                return self._sheet.number(repr((moment - _DAY_ZERO) / _DAY), self._date_code)
        elif wanted.kind in ("number", "percent") and _fits(digits := f"{a_number(value):f}"):
            return self._decimal(digits, _number_code(wanted, digits))
        return self._text(wanted.text(value, self._timezone))

    def _decimal(self, digits: str, code: str) -> str:
        return self._sheet.number(digits if len(digits) <= _DIGITS else repr(float(digits)), code)

    def _text(self, text: str) -> str:
        if len(text) > MAX_CELL_LENGTH // 2:
            _fitting(text, f'"{self._column.key[:100]}" in row {self._row:,}')
        return self._sheet.text(text)


def _are_amounts(texts: list[str]) -> bool:
    """Whether a column's texts are decimal numbers, and not ids: 007, or long digits of one length, as phones have."""
    if all(len(text) == len(texts[0]) >= _ID_LENGTH and text.isdigit() for text in texts):
        return False
    return all(_PLAIN_DECIMAL.fullmatch(text) and ("." in text or _fits(text)) for text in texts)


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
