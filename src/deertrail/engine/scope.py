"""One run-through of a block: the top graph, a loop pass, a foreach item or a sub-workflow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from deertrail.engine.records import Execution, Program
from deertrail.errors import Code, WorkflowError
from deertrail.graph.models import Graph
from deertrail.graph.plan import Block, Step
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json


@dataclass(frozen=True, slots=True)
class Call:
    """What all the scopes of one graph share: the run's own graph, or one call of a sub-workflow."""

    program: Program
    inputs: Json
    run: Mapping[str, Json]
    max_bytes: int
    insides: tuple[str, ...] = ()


class Owner(Protocol):
    """The visit of the node that opened a scope."""

    scope: "Scope"
    step: Step
    execution: Execution | None
    stopped: bool


class Scope:
    """Edge states are never stored: an edge is pending until its source has a result, whose ports say the rest."""

    __slots__ = (
        "block",
        "call",
        "left",
        "on_end",
        "outer",
        "owner",
        "pass_state",
        "prefix",
        "results",
        "talk",
        "waits",
    )

    def __init__(
        self,
        block: Block,
        call: Call,
        prefix: str,
        owner: Owner | None,
        on_end: Callable[["Scope"], None],
        pass_state: Mapping[str, Json] | None = None,
    ) -> None:
        self.block = block
        self.call = call
        self.prefix = prefix
        self.owner = owner
        self.on_end = on_end
        self.pass_state = pass_state
        self.outer = owner.scope if owner and block.owner else None
        """Where names are looked up next. A sub-workflow sees nothing of its caller."""
        self.results: dict[str, NodeResult] = {}
        self.talk: dict[int, list[NodeResult]] = {}
        """By step index, the results that hold messages."""
        self.waits = block.waits.copy()
        self.left = len(block.steps)

    @property
    def inputs(self) -> Json:
        return self.call.inputs

    @property
    def run(self) -> Mapping[str, Json]:
        return self.call.run

    @property
    def graph(self) -> Graph:
        return self.call.program.plan.graph

    @property
    def timezone(self) -> str:
        return self.graph.settings.timezone

    @property
    def max_bytes(self) -> int:
        return self.call.max_bytes

    def node(self, id: str) -> NodeResult | None:
        result = self.results.get(id)
        return self.outer.node(id) if result is None and self.outer else result

    def loop(self, id: str) -> Mapping[str, Json] | None:
        if self.block.owner and self.block.owner.id == id:
            return self.pass_state
        return self.outer.loop(id) if self.outer else None

    def active_sources(self, step: Step) -> list[str] | None:
        """The sources of the step's active edges, or None if the step is to be skipped."""
        active = [
            link.source.id
            for link in step.incoming
            if (result := self.node(link.source.id)) and link.port in result.ports
        ]
        if active or not step.incoming:
            return active
        repeated = any((state := self.loop(id)) and state["index"] for id in step.repeated_by)
        return active if repeated else None

    @property
    def stopped(self) -> bool:
        return self.owner is not None and (self.owner.stopped or self.owner.scope.stopped)

    @property
    def parent_number(self) -> int | None:
        if self.owner is None:
            return None
        return self.owner.execution.number if self.owner.execution else self.owner.scope.parent_number

    def talk_before(self, step: Step) -> list[NodeResult]:
        earlier = []
        if self.outer and self.owner:
            earlier = self.outer.talk_before(self.owner.step) + self.outer.talk.get(self.owner.step.index, [])
        return earlier + [
            said for index in sorted(self.talk) if step.upstream >> index & 1 for said in self.talk[index]
        ]

    def output(self) -> Json:
        """The output of a graph whose every step has ended."""
        steps = self.call.program.plan.outputs
        ran = [step.id for step in steps if self.results[step.id].status == "completed"]
        if len(ran) == 1:
            return self.results[ran[0]].data
        if ran:
            message = f"More than one output node ran ({', '.join(ran)}). Join their branches into one output."
        else:
            message = "No output node ran: every branch that leads to one was skipped. Wire the remaining ports to one."
        raise WorkflowError(Code.OUTPUT_INVALID, message, details={"outputs": ran})
