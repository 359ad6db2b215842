"""A list of objects as CSV or as a workbook."""

import csv
import io
import re

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.columns import Column, batches, columns_of
from deertrail.graph.expressions.kinds import MismatchError
from deertrail.graph.expressions.references import suggest_key
from deertrail.nodes.document import DocumentJob
from deertrail.settings.limits import Limits

_STARTS_FORMULA = re.compile(r"[\t\r]|[\s\x00]*+[-=+@＝＋－＠]")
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
        writer.writerow(_inert([column.heading for column in columns]))
        for batch in batches(job.content, len(columns)):
            writer.writerows(zip(*(_inert(column.texts(batch, job.timezone)) for column in columns), strict=True))
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads the system's old code page.


def _inert(cells: list[str]) -> list[str]:
    starts_formula, is_harmless = _STARTS_FORMULA.match, _NEGATIVE_NUMBER_OR_DASH.fullmatch
    return [f"'{cell}" if starts_formula(cell) and not is_harmless(cell) else cell for cell in cells]
