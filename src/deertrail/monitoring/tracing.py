"""An OpenTelemetry span for each run and each node attempt, if an exporter is set."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from deertrail.errors import Code, WorkflowError

if TYPE_CHECKING:
    from deertrail.monitoring.spans import Spans

exporter: "Spans | None" = None


@asynccontextmanager
async def exporting() -> AsyncIterator[None]:
    """Goes by OpenTelemetry's own variables. On leaving, what has gathered is sent."""
    global exporter  # noqa: PLW0603 - a process has one, as it has one log
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if exporter or not endpoint or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        yield
        return
    try:
        from deertrail.monitoring.spans import Spans
    except ImportError:
        message = 'An OTLP endpoint is set, which needs the extra "otel". Install it, or set OTEL_TRACES_EXPORTER=none.'
        raise WorkflowError(Code.UNAVAILABLE, message) from None
    exporter = spans = Spans()
    try:
        yield
    finally:
        exporter = None
        await asyncio.to_thread(spans.close)
