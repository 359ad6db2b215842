"""Plain text, and tables that are saved as text."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from deertrail.connectors.extraction.reading import Reading
from deertrail.connectors.extraction.tables import Line, read_rows, tidy
from deertrail.graph.results import NodeResult
from deertrail.jsontext import clean_text

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?\n', re.IGNORECASE)
_FENCED = re.compile(r"\s*```\w*\n(.*\n)```\s*", re.DOTALL)
_COMMA_NUMBER = re.compile(r"[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[. \xa0\u202f][0-9]{3})+)(?:,[0-9]+)?")
_ENGLISH_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_POINT_NUMBER = re.compile(r"[-+]?[0-9,]+\.[0-9]{1,2}")
_TO_POINT = str.maketrans(",", ".", ". \xa0\u202f")

csv.field_size_limit(2**31 - 1)  # The size of the result is the limit.


def read_text(reading: Reading) -> NodeResult:
    return NodeResult(data={"text": _decode(reading)}, metadata={"format": "text"})


def read_delimited(reading: Reading) -> NodeResult:
    text = body = _decode(reading)
    if fenced := _FENCED.fullmatch(body):
        body = "\n" * body.count("\n", 0, fenced.start(1)) + fenced[1]
    declared = _SEPARATOR_LINE.match(body)
    if declared:
        body = body[declared.end() - 1 :]
    delimiter = reading.options.delimiter or (declared[1] if declared else _find_delimiter(body))
    lines = _split(body, delimiter, reading)
    if not lines:
        raise reading.refuse("is empty: it has no header and no rows. Export it again.")

    def mend_numbers(lines: list[Line]) -> None:
        if reading.options.decimal_mark == "," or (delimiter == ";" and not reading.options.decimal_mark):
            _use_decimal_points(lines, reading)

    rows, metadata = read_rows(lines, reading, empty="", mend=mend_numbers)
    metadata = {"format": "csv", "delimiter": delimiter, **metadata}
    return NodeResult(data={"text": text, "rows": rows}, metadata=metadata, warnings=reading.warnings)


def _decode(reading: Reading) -> str:
    content = reading.content
    reading.check_result_size(len(content))
    encoding = "UTF-8" if content.startswith(codecs.BOM_UTF8) else reading.options.encoding or "UTF-8"
    remedy = (
        'Save it as UTF-8, or set the node\'s "encoding": gb18030 for Chinese Windows, cp1252 for Western European, '
        'utf-16 for Excel\'s "Unicode Text".'
    )
    try:
        text = content.decode(encoding)
    except UnicodeError as wrong:
        line = content.count(b"\n", 0, getattr(wrong, "start", 0)) + 1
        raise reading.refuse(f"is not {encoding} text (see line {line:,}). {remedy}") from None
    if text.count("\0") > max(len(text) // 5, 1):
        raise reading.refuse(f"is not {encoding} text: it is full of NUL bytes, like UTF-16 or a binary file. {remedy}")
    return clean_text(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _find_delimiter(text: str) -> str:
    """The one that splits the most lines into the same number of fields. `csv.Sniffer` is misled by titles."""

    def score(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            for cells in islice(
                csv.reader(io.StringIO(text[:200_000]), delimiter=delimiter, skipinitialspace=True), 100
            ):
                widths[len(cells)] += bool(cells)
        count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
        # A separator in a few values of a single column does not make it two.
        return (count, width) if count >= min(2, widths.total()) and count * 4 >= widths.total() else (0, 0)

    scores = {delimiter: score(delimiter) for delimiter in "\t;,|"}
    return max(scores, key=scores.__getitem__) if max(scores.values())[0] else ","


def _split(text: str, delimiter: str, reading: Reading) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines: list[Line] = []
    number = 1
    try:
        for fields in reader:
            if any(cells := list(map(tidy, fields))):
                lines.append(Line(number, cells))
            number = reader.line_num + 1
    except csv.Error:
        raise reading.refuse(
            f"has a quotation mark out of place in row {number:,}. A quoted field ends with a quotation mark just "
            'before the separator, and one inside it is doubled, as in "a ""b"" c".'
        ) from None
    return lines


def _use_decimal_points(lines: list[Line], reading: Reading) -> None:
    """Spreadsheets separate fields with semicolons where the comma is the decimal mark."""
    columns: list[list[str]] = [[] for _ in lines[0].cells] if lines else []
    for line in lines:
        for column, cell in zip(columns, line.cells, strict=True):
            column.append(cell)
    # A column may hold a few words, such as "n/a", among its numbers.
    numbers = {at: list(filter(_COMMA_NUMBER.fullmatch, column)) for at, column in enumerate(columns)}
    numeric = [at for at, column in enumerate(columns) if len(numbers[at]) * 2 > len(column) - column.count("")]
    with_comma = [number for at in numeric for number in numbers[at] if "," in number]
    if not reading.options.decimal_mark:
        if not with_comma:
            return
        with_point = any(_POINT_NUMBER.fullmatch(cell) for column in columns for cell in column)
        if with_point or all(map(_ENGLISH_THOUSANDS.fullmatch, with_comma)):
            raise reading.refuse(
                'has numbers with a comma that may or may not mark decimals. Set "decimalMark" to "," or ".".'
            )
        reading.warnings.append('Decimal commas were read as points. Set "decimalMark" to "." to keep them.')
    for line in lines:
        for at in numeric:
            if _COMMA_NUMBER.fullmatch(cell := line.cells[at]) and ("," in cell or _is_one_grouping(cell)):
                line.cells[at] = cell.translate(_TO_POINT)


def _is_one_grouping(number: str) -> bool:
    """1.234 and 1.234.567 are amounts, where 192.168.100.200 or 138 000 000 000 more likely are not."""
    return len(number.lstrip("+-")) <= len("999.999.999")
