"""The sheets of a workbook: all of them as text, and one as rows."""

import io
from datetime import date, time, timedelta

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from deertrail.connectors.extraction.reading import Reading
from deertrail.connectors.extraction.tables import Line, markdown_table, read_rows, tidy
from deertrail.errors import suggest
from deertrail.graph.expressions import as_text
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json


def read_excel(reading: Reading) -> NodeResult:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(reading.content))
    except PasswordError:
        raise reading.encrypted() from None
    has_merges = b"opendocument.spreadsheet" not in reading.content[:200]
    sheets = {name: _lines(book, name, has_merges, reading) for name in _wanted(book, reading)}
    filled = [name for name, lines in sheets.items() if lines]
    if not filled:
        raise reading.refuse("has no cell with a value in the sheets that were read. Export it again.")
    tables = [name for name in filled if sum(line.filled > 1 for line in sheets[name]) > 1] or filled
    if len(tables) > 1:
        others = ", ".join(f'"{name}"' for name in tables[1:])
        reading.warnings.append(f'The rows are those of the sheet "{tables[0]}". Set "sheet" to read {others}.')
    rows, metadata = read_rows(sheets[tables[0]], reading, empty=None)
    text = "\n\n".join(f"## {name}\n\n{_text(sheets[name])}" for name in filled)
    reading.check_result_size(len(text))
    metadata = {"format": "excel", "sheet": tables[0], "sheets": book.sheet_names, **metadata}
    return NodeResult(data={"text": text, "rows": rows}, metadata=metadata, warnings=reading.warnings)


def _wanted(book: CalamineWorkbook, reading: Reading) -> list[str]:
    sheet = reading.options.sheet
    visible = [
        each.name
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    if sheet is None:
        return visible
    if isinstance(sheet, int) and 0 < sheet <= len(visible):
        return [visible[sheet - 1]]
    # YAML reads a sheet named 2025 as a number.
    for name in book.sheet_names:
        if name.strip().casefold() == str(sheet).strip().casefold():
            return [name]
    raise reading.refuse(f'has no sheet "{str(sheet)[:100]}".{suggest(str(sheet), book.sheet_names)}')


def _lines(book: CalamineWorkbook, name: str, has_merges: bool, reading: Reading) -> list[Line]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    except CalamineError as failure:
        if "Cell limit" not in str(failure):
            raise
        raise reading.refuse(f'has a value far outside the table in the sheet "{name}". Delete it.') from None
    reading.check_result_size(sheet.height * sheet.width, "cells between its first and its last")
    top, left = sheet.start or (0, 0)
    grid = [[_value(cell) for cell in row] for row in sheet.to_python(preserve_errors=True)]
    # A cell merged down over several rows speaks for each of them.
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    return [Line(number, cells) for number, cells in enumerate(grid, top + 1) if cells.count("") < len(cells)]


def _value(cell: object) -> Json:
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float):
        if cell - cell:
            return str(cell)  # JSON has neither NaN nor infinity.
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return cell.value if isinstance(cell, CellError) else cell


def _text(lines: list[Line]) -> str:
    """Titles as paragraphs, then the rest as a table of the columns that are in use."""
    start = next((at for at, line in enumerate(lines) if line.filled > 1), len(lines))
    blocks = ["".join(map(as_text, line.cells)) for line in lines[:start]]
    columns = zip(*(line.cells for line in lines[start:]), strict=True)
    if used := [list(map(as_text, column)) for column in columns if column.count("") < len(column)]:
        blocks.append(markdown_table(list(zip(*used, strict=True))))
    return "\n\n".join(blocks)
