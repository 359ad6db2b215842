"""What the engine records about a run, and is given back when the run is taken up again."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from deertrail.graph.plan import Plan
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json

ExecutionStatus = Literal["running", "awaiting_input", "completed", "failed", "skipped", "cancelled"]
OPEN_STATUSES = ("running", "awaiting_input")


class Usage(msgspec.Struct, rename="camel", gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None until a model with a known price has been used."""

    def add(self, input_tokens: int, output_tokens: int, cost_usd: float | None) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        if cost_usd is not None:
            self.cost_usd = round((self.cost_usd or 0) + cost_usd, 12)


class Execution(msgspec.Struct, gc=False):
    """One attempt of one node at one path."""

    number: int
    path: str
    node_id: str
    node_type: str
    attempt: int = 1
    parent: int | None = None
    """The number of the `foreach` or `subworkflow` execution around it."""
    insides: tuple[str, ...] = ()
    """The sub-workflows whose insides it shows."""
    status: ExecutionStatus = "running"
    result: NodeResult | None = None
    """Set once the path is settled for good: completed, skipped, or failed with the failure handled."""
    error: dict[str, Any] | None = None
    fatal: bool = False
    """It failed, and the failure went on to whatever holds the node."""
    unsure: bool = False
    """It may have done something that must not be repeated, and has had no definite answer."""
    usage: Usage | None = None
    started_at: int = 0
    finished_at: int | None = None


CURRENT_EXECUTION: ContextVar[Execution | None] = ContextVar("execution", default=None)
"""The attempt that the running task performs, for the log."""


@dataclass(frozen=True)
class Question:
    kind: Literal["form", "uncertain_effect"]
    prompt: str
    actions: tuple[str, ...]
    form_schema: Json = field(default_factory=dict)
    attachments: tuple[Json, ...] = ()
    assignees: tuple[str, ...] = ()
    timeout_seconds: float | None = None


class Answer(msgspec.Struct):
    action: str | None
    """None if the question timed out."""
    values: Json = {}


@dataclass(frozen=True, eq=False)
class Program:
    """A version's plan, with those of the versions that it calls."""

    plan: Plan
    workflow_id: str
    version_id: str
    version_number: int | None
    publisher_id: str
    children: dict[str, "Program"]


@dataclass
class RunState:
    """All that the scheduler needs to start, recover, resume, retry or fork: these differ only in `executions`."""

    program: Program
    inputs: Json
    facts: dict[str, Json]
    """The expression root `run`."""
    effect_root: str
    """The id that idempotency keys come from."""
    executions: list[Execution] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
