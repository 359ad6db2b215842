"""A list of objects as CSV or as a workbook."""

import csv
import io
import re

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.columns import Column, columns_of
from deertrail.graph.expressions.kinds import MismatchError
from deertrail.graph.expressions.references import suggest_key
from deertrail.nodes.document import DocumentJob
from deertrail.settings.limits import Limits

_STARTS_FORMULA = re.compile(r"[\t\r]|[\s\x00]*[-=+@＝＋－＠]")
_NEGATIVE_NUMBER_OR_DASH = re.compile(r"-+|-[$¥￥€£]?[0-9,]*\.?[0-9]+([eE][-+]?[0-9]+)?%?")


def write_rows(job: DocumentJob, limits: Limits) -> bytes:
    rows = job.content
    for column in job.columns:
        if rows and not any(column.key in row for row in rows):
            message = f'No row has the column "{column.key[:100]}".{suggest_key(column.key, rows[0])}'
            raise WorkflowError(Code.REFERENCE_MISSING, message)
    columns = job.columns or columns_of(rows)
    if len(rows) * len(columns) > limits.max_result_bytes:
        raise limits.exceeded("max_result_bytes", "The table has more cells")
    try:
        if job.format == "csv":
            return _write_csv(job, columns)
        from deertrail.connectors.documents.workbook import write_workbook

        return write_workbook(job, columns)
    except MismatchError as wrong:
        raise WorkflowError(Code.TYPE_MISMATCH, f"The document {wrong}. Change the value or the format.") from None


def _write_csv(job: DocumentJob, columns: list[Column]) -> bytes:
    text = io.StringIO()
    if columns:
        writer = csv.writer(text)
        writer.writerow([_inert(column.heading) for column in columns])
        writer.writerows(
            [_inert(column.text(row.get(column.key), job.timezone)) for column in columns] for row in job.content
        )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads the system's old code page.


def _inert(cell: str) -> str:
    return f"'{cell}" if _STARTS_FORMULA.match(cell) and not _NEGATIVE_NUMBER_OR_DASH.fullmatch(cell) else cell
