"""The log: JSON lines, or readable ones on a terminal, each with the ids of what it is about."""

import hashlib
import json
import logging
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Protocol

from deertrail.engine.records import CURRENT_EXECUTION, Execution
from deertrail.settings.operations import LogSettings

IDS = ("workflow_id", "workflow_version_id", "run_id", "node_id", "node_run_id", "user_id", "trace_id")
_FACTS = ("node_type", "attempt", "duration_ms", "code")


class RunFacts(Protocol):
    id: str
    workflow_id: str
    version_id: str
    owner_id: str
    created_at: int


_run: ContextVar[RunFacts | None] = ContextVar("run", default=None)
_request: ContextVar[tuple[str, Mapping[str, Any]] | None] = ContextVar("request", default=None)


def enter_run(run: RunFacts) -> None:
    """What this task logs from now on, and the tasks that it starts, is about the run."""
    _run.set(run)
    CURRENT_EXECUTION.set(None)


def enter_request(user_id: str, path_parameters: Mapping[str, Any]) -> None:
    _request.set((user_id, path_parameters))


def trace_id(run_id: str) -> str:
    """Made from the run's id, so that every process that touches the run agrees on it."""
    return hashlib.sha256(run_id.encode()).hexdigest()[:32]


def ids_of(run: RunFacts, execution: Execution | None = None) -> dict[str, Any]:
    node = (execution.node_id, f"{run.id}.{execution.number}") if execution else (None, None)
    return dict(zip(IDS, (run.workflow_id, run.version_id, run.id, *node, run.owner_id, trace_id(run.id)), strict=True))


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """A task that many runs share has the context of just one, so a run that the record names comes first."""
    given = {name: record.__dict__[name] for name in (*IDS, *_FACTS) if name in record.__dict__}
    fields: dict[str, Any] = dict.fromkeys(IDS)
    run, request = _run.get(), _request.get()
    if "trace_id" in given:
        return fields | given
    if run and given.get("run_id", run.id) == run.id:
        return ids_of(run, CURRENT_EXECUTION.get()) | given
    if request and "run_id" not in given:
        fields |= {"user_id": request[0], **{name: request[1].get(name) for name in ("workflow_id", "run_id")}}
    fields |= given
    return fields | {"trace_id": fields["run_id"] and trace_id(fields["run_id"])}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | _fields(record)
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = (f"{name}={value}" for name, value in _fields(record).items() if value is not None)
        line = (
            f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():<7} {record.message}  {' '.join(fields)}"
        )
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line.rstrip())


def set_up(settings: LogSettings, default_level: str) -> None:
    """Libraries are never let below `warning`, since their own lines hold URLs, prompts and query parameters."""
    # The lines name no source file, thread or process. This is the documented way to have none looked up.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    readable = settings.format == "text" or (settings.format is None and sys.stderr.isatty())
    handler.setFormatter(_Text() if readable else _JsonLines())
    level = logging.getLevelNamesMapping()[(settings.level or default_level).upper()]
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("deertrail").setLevel(level)
    logging.captureWarnings(capture=True)
