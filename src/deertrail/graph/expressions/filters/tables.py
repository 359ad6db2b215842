"""The `table` filter."""

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.columns import Column, columns_of, read_columns
from deertrail.graph.expressions.decimals import as_decimal
from deertrail.graph.expressions.escaping import Format, Markup, escape
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import check_size, elements_of, needs
from deertrail.graph.expressions.references import suggest_key
from deertrail.graph.results import Env
from deertrail.jsontext import Json


@define("table(columns)", "A list of objects as a table. Columns are optional: [{key, title, format}].", read_columns)
def table(env: Env, value: Json, columns: list[Column] | None = None, *, format: Format) -> str:
    for row in elements_of(value):
        if not isinstance(row, dict):
            raise needs("an object in every element", row)
    columns = columns or columns_of(value)
    if not columns:
        return ""
    check_size(len(value) * len(columns) * len(" | "), env)
    for column in columns:
        if value and not any(column.key in row for row in value):
            message = f'No row has the table\'s column "{column.key[:100]}".{suggest_key(column.key, value[0])}'
            raise WorkflowError(Code.REFERENCE_MISSING, message)
    notation: Format = "html" if format == "html" else "markdown"
    lines = [[escape(column.heading, notation) for column in columns]]
    size, timezone = 0, env.timezone
    for row in value:
        lines.append([escape(column.text(row.get(column.key), timezone), notation) for column in columns])
        check_size(size := size + sum(map(len, lines[-1])), env)
    text = _html(lines) if notation == "html" else _markdown(lines, [_is_numeric(each, value) for each in columns])
    check_size(len(text), env)
    return text if format == "text" else Markup(text)


def _is_numeric(column: Column, rows: list[dict[str, Json]]) -> bool:
    if column.cell_format:
        return column.cell_format.kind in ("number", "percent")
    cells = [cell for row in rows[:100] if (cell := row.get(column.key)) is not None]
    return bool(cells) and all(as_decimal(cell) is not None for cell in cells)


def _markdown(lines: list[list[str]], numeric: list[bool]) -> str:
    rule = ["---:" if right else "---" for right in numeric]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], rule, *lines[1:]))


def _html(lines: list[list[str]]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return f"<tr><{tag}>{f'</{tag}><{tag}>'.join(cells)}</{tag}></tr>"

    body = "".join(f"{row('td', cells)}\n" for cells in lines[1:])
    return f"<table>\n<thead>\n{row('th', lines[0])}\n</thead>\n<tbody>\n{body}</tbody>\n</table>"
