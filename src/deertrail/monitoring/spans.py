"""Each span is made whole when its run or node ends, with ids that come from the run's.

So nothing is held meanwhile, and a run that waits for days or changes workers is still one trace.
"""

import hashlib
import os
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

from deertrail.engine.records import Execution
from deertrail.monitoring.logs import RunFacts, ids_of, trace_id

QUEUE_SPANS = 32_768


class _GivenIds(IdGenerator):
    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


def _span_id(run_id: str, number: int | None) -> int:
    return int.from_bytes(hashlib.sha256(f"{run_id}.{number or 0}".encode()).digest()[:8])


class Spans:
    def __init__(self) -> None:
        self._ids = _GivenIds()
        # By the trace's id alone, since a node ends before its run and cannot follow what was decided for that.
        sampler = TraceIdRatioBased(float(os.environ.get("OTEL_TRACES_SAMPLER_ARG") or 1))
        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "deertrail"})
        self._provider = TracerProvider(sampler, resource, shutdown_on_exit=False, id_generator=self._ids)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=QUEUE_SPANS))
        self._tracer = self._provider.get_tracer("deertrail")

    def run(self, run: RunFacts, status: str, at: int, code: str | None) -> None:
        self._ids.trace_id, self._ids.span_id = int(trace_id(run.id), 16), _span_id(run.id, None)
        self._send("run", Context(), ids_of(run) | {"status": status}, run.created_at, at, code)

    def node(self, run: RunFacts, execution: Execution, code: str | None) -> None:
        self._ids.span_id = _span_id(run.id, execution.number)
        parent = trace.SpanContext(int(trace_id(run.id), 16), _span_id(run.id, execution.parent), is_remote=False)
        facts = ids_of(run, execution) | {"node_type": execution.node_type, "path": execution.path}
        facts |= {"attempt": execution.attempt, "status": execution.status}
        if usage := execution.usage:
            facts |= {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        around = trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())
        self._send(f"node {execution.node_id}", around, facts, execution.started_at, execution.finished_at or 0, code)

    def _send(self, name: str, around: Context, facts: dict[str, Any], start: int, end: int, code: str | None) -> None:
        known = {f"deertrail.{key}": value for key, value in facts.items() if value is not None and key != "trace_id"}
        span = self._tracer.start_span(name, around, attributes=known, start_time=start * 1_000_000)
        if code:
            span.set_status(trace.StatusCode.ERROR, code)
        span.end(end * 1_000_000)

    def close(self) -> None:
        self._provider.shutdown()
