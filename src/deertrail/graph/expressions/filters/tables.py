"""The `table` filter."""

from collections.abc import Iterator, Sequence
from itertools import chain

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.columns import Column, batches, columns_of, read_columns
from deertrail.graph.expressions.decimals import as_decimal
from deertrail.graph.expressions.escaping import Format, Markup, Notation, escape_all
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import check_size, elements_of, needs
from deertrail.graph.expressions.meter import expect_work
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
    expect_work(len(value) * len(columns) // 4)
    check_size(len(value) * len(columns) * len(" | "), env)
    for column in columns:
        if value and not any(column.key in row for row in value):
            message = f'No row has the table\'s column "{column.key[:100]}".{suggest_key(column.key, value[0])}'
            raise WorkflowError(Code.REFERENCE_MISSING, message)
    notation: Notation = "html" if format == "html" else "markdown"
    head = escape_all([column.heading for column in columns], notation)
    body = _body(value, columns, notation, env)
    text = _html(head, body) if notation == "html" else _markdown(head, body, [_is_numeric(c, value) for c in columns])
    check_size(len(text), env)
    return text if format == "text" else Markup(text)


def _body(rows: list[dict[str, Json]], columns: list[Column], notation: Notation, env: Env) -> Iterator[Sequence[str]]:
    size = 0
    for batch in batches(rows, len(columns)):
        cells = []
        for column in columns:
            cells.append(escape_all(column.texts(batch, env.timezone), notation))
            check_size(size := size + sum(map(len, cells[-1])), env)
        yield from zip(*cells, strict=True)


def _is_numeric(column: Column, rows: list[dict[str, Json]]) -> bool:
    if column.cell_format:
        return column.cell_format.kind in ("number", "percent")
    cells = [cell for row in rows[:100] if (cell := row.get(column.key)) is not None]
    return bool(cells) and all(as_decimal(cell) is not None for cell in cells)


def _markdown(head: list[str], body: Iterator[Sequence[str]], numeric: list[bool]) -> str:
    rule = ["---:" if right else "---" for right in numeric]
    return "\n".join([f"| {' | '.join(cells)} |" for cells in chain([head, rule], body)])


def _html(head: list[str], body: Iterator[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr><{tag}>{f'</{tag}><{tag}>'.join(cells)}</{tag}></tr>"

    lines = "".join(f"{row('td', cells)}\n" for cells in body)
    return f"<table>\n<thead>\n{row('th', head)}\n</thead>\n<tbody>\n{lines}</tbody>\n</table>"
