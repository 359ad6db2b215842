"""What one attempt of a working node is given: the `Work` of `engine.nodes`."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence

from deertrail.engine.nodes import DataSource, File, Frame, PortT
from deertrail.engine.records import Execution, Usage
from deertrail.engine.visit import Visit
from deertrail.errors import Code, WorkflowError
from deertrail.graph.models import GraphSettings
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json, clean_text
from deertrail.settings.limits import Limits

DELTA_SECONDS = 0.05
DELTA_BYTES = 1024


class Attempt:
    def __init__(self, visit: Visit, execution: Execution, timeout_seconds: float, *, shows_text: bool) -> None:
        self.timeout_seconds = timeout_seconds
        self._visit = visit
        self._host = visit.run.host
        self._execution = execution
        self._shows_text = shows_text
        self._unsaid: list[str] = []
        self._unsaid_bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._over = False
        self._artifacts: list[Json] = []
        self._credential_versions: dict[str, int] = {}

    @property
    def frame(self) -> Frame:
        return self._visit.scope

    @property
    def path(self) -> str:
        return self._visit.path

    @property
    def attempt(self) -> int:
        return self._execution.attempt

    @property
    def publisher_id(self) -> str:
        return self._visit.scope.call.program.publisher_id

    @property
    def settings(self) -> GraphSettings:
        return self._visit.run.settings

    @property
    def limits(self) -> Limits:
        return self._host.limits

    @property
    def idempotency_key(self) -> str:
        return hashlib.sha256(f"{self._visit.run.state.effect_root}/{self.path}".encode()).hexdigest()[:32]

    def earlier_results(self) -> Sequence[NodeResult]:
        return self._visit.scope.talk_before(self._visit.step)

    async def use(self, port: type[PortT]) -> PortT:
        return await self._host.use(port)

    async def source(self, id: str) -> DataSource:
        source = await self._host.source(id, self.publisher_id)
        self._credential_versions[id] = source.credential_version
        return source

    def say(self, text: str) -> None:
        if not text or self._over:
            return
        self._unsaid.append(text := clean_text(text))
        self._unsaid_bytes += len(text.encode())
        if self._unsaid_bytes >= DELTA_BYTES:
            self._flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(DELTA_SECONDS, self._flush)

    def progress(self, message: str, *, phase: str | None = None, percent: float | None = None) -> None:
        self._note("node.progress", {"phase": phase, "percent": percent}, {"message": clean_text(message)})

    def tool_started(self, call_id: str, name: str, input: Json) -> None:
        self._note("node.tool.started", {"toolCallId": call_id[:200], "name": name[:200]}, {"input": input})

    def tool_finished(self, call_id: str, name: str, status: str, output: Json) -> None:
        public = {"toolCallId": call_id[:200], "name": name[:200], "status": status}
        self._note("node.tool.finished", public, {"output": output})

    async def begin_effect(self) -> None:
        if not self._execution.unsure:
            self._execution.unsure = True
            self._host.changed(self._execution)
        await self._host.committed()

    def spend(self, input_tokens: int, output_tokens: int, cost_usd: float | None) -> None:
        total = self._visit.run.state.usage
        self._execution.usage = self._execution.usage or Usage()
        for usage in (self._execution.usage, total):
            usage.add(input_tokens, output_tokens, cost_usd)
        self._host.changed(self._execution)
        budgets = (
            ("max_tokens", self.settings.max_tokens, total.input_tokens + total.output_tokens),
            ("max_cost_usd", self.settings.max_cost_usd, total.cost_usd or 0),
        )
        for field, budget, spent in budgets:
            if budget is not None and spent > budget:
                setting = self._visit.run.where_to_raise(field)
                raise WorkflowError(
                    Code.BUDGET_EXCEEDED,
                    f"The run has used {spent:,}, which is over its budget of {budget:,} ({setting}).",
                    details={"setting": setting, "limit": budget, "used": spent},
                )

    def audit(self, action: str, summary: Mapping[str, Json]) -> None:
        if self._credential_versions:
            summary = {**summary, "credentialVersions": self._credential_versions}
        self._host.audit(self._execution, action, summary)

    async def save_file(self, file: File) -> dict[str, Json]:
        artifact = await self._host.save_file(self._execution, file)
        self._artifacts.append(artifact)
        return artifact

    async def open_file(self, artifact: Json, max_bytes: int | None = None) -> File:
        return await self._host.open_file(artifact, max_bytes)

    def close(self) -> None:
        """After this, nothing that a straggling thread or task reports is recorded."""
        self._flush()
        self._over = True

    def add_to(self, result: NodeResult) -> NodeResult:
        if self._artifacts:
            result.artifacts = [*result.artifacts, *(each for each in self._artifacts if each not in result.artifacts)]
        if self._credential_versions:
            result.metadata = result.metadata | {"credentialVersion": max(self._credential_versions.values())}
        return result

    def _note(self, event: str, public: dict[str, Json], private: dict[str, Json]) -> None:
        if not self._over:
            self._flush()
            self._host.noted(self._execution, event, public, private)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._unsaid:
            self._host.said(self._execution, "".join(self._unsaid), to_runner=self._shows_text)
            self._unsaid, self._unsaid_bytes = [], 0
