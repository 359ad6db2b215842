"""Logs, metrics and spans. The hooks here are on the path of every node, so they do little and import nothing heavy."""

import logging
from collections.abc import Mapping

from deertrail.engine.records import Execution
from deertrail.errors import Code
from deertrail.jsontext import Json
from deertrail.monitoring import metrics, tracing
from deertrail.monitoring.logs import RunFacts, ids_of

_log = logging.getLogger("deertrail.runs")


def node_ended(run: RunFacts, execution: Execution) -> None:
    type, status = execution.node_type, execution.status
    millis = (execution.finished_at or 0) - execution.started_at
    metrics.NODE_SECONDS.observe((type, status), millis)
    if usage := execution.usage:
        metrics.TOKENS.add("input", by=usage.input_tokens)
        metrics.TOKENS.add("output", by=usage.output_tokens)
        metrics.COST.add(by=usage.cost_usd or 0)
    code = execution.error["code"] if execution.error and status == "failed" else None
    if code:
        metrics.NODE_ERRORS.add(type, code)
        if code == Code.TIMEOUT and type == "code":
            metrics.SANDBOX_TIMEOUTS.add()
    if _log.isEnabledFor(level := logging.INFO if code else logging.DEBUG):
        facts = {"node_type": type, "attempt": execution.attempt, "duration_ms": millis, "code": code}
        _log.log(level, "Node %s", status, extra=ids_of(run, execution) | facts)
    if tracing.exporter and status != "skipped":
        tracing.exporter.node(run, execution, code)


def run_ended(run: RunFacts, status: str, at: int, code: str | None = None) -> None:
    """Only the error's code is told, since its message may quote the run's data."""
    metrics.RUN_SECONDS.observe((status,), at - run.created_at)
    if _log.isEnabledFor(logging.INFO):
        _log.info("Run %s", status, extra=ids_of(run) | {"duration_ms": at - run.created_at, "code": code})
    if tracing.exporter:
        tracing.exporter.run(run, status, at, code)


def audited(action: str, summary: Mapping[str, Json]) -> None:
    """Each query and request is audited, with all that its metrics need."""
    if action == "http.request":
        metrics.HTTP_REQUESTS.add(str(summary.get("status") or "none"))
    elif action == "sql.query":
        metrics.SQL_QUERIES.add(str(summary.get("status")))
        metrics.SQL_ROWS.add(by=summary.get("rowCount") or 0)
