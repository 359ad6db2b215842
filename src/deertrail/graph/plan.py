"""A graph compiled for running: blocks of steps, in which each loop has become one step that holds a block."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeType
from deertrail.graph.strict import Place

START, OUTPUT, LOOP, FOREACH, SUBWORKFLOW = "start", "output", "loop", "foreach", "subworkflow"
CONTINUE, ERROR = "continue", "error"


@dataclass(slots=True, eq=False, repr=False)
class Link:
    source: "Step"
    port: str | None
    target: "Step"
    place: Place

    @property
    def is_back_edge(self) -> bool:
        return self.port == CONTINUE and self.source.type == LOOP


@dataclass(slots=True, eq=False, repr=False)
class Step:
    id: str
    type: str
    place: Place
    raw_config: dict[str, Any]
    kind: NodeType[Any] | None = None
    config: Any = None
    """None, like `kind`, only in a graph that has issues."""
    on_error: str = "fail"
    incoming: list[Link] = field(default_factory=list)
    """In edge order, back edges left out."""
    outgoing: list[Link] = field(default_factory=list)
    repeated_by: list[str] = field(default_factory=list)
    """The loops whose `continue` edge leads here."""
    depth: int = 0
    """No edge, but for a back edge, leads to a step with a lower one."""
    block: "Block" = field(default_factory=lambda: Block(None))
    index: int = 0
    """Its position in the block, which is in dependency order."""
    followers: list["Step"] = field(default_factory=list)
    """The steps of the same block that wait for it."""
    upstream: int = 0
    """A bit for each step of the same block that is sure to have ended before this one starts."""
    body: "Block | None" = None

    def enclosing(self) -> Iterator["Step"]:
        """The step itself, then each loop around it, outwards."""
        step: Step | None = self
        while step:
            yield step
            step = step.block.owner


@dataclass(slots=True, eq=False, repr=False)
class Block:
    owner: Step | None
    steps: list[Step] = field(default_factory=list)
    waits: list[int] = field(default_factory=list)
    """For each step, how many others it waits for."""

    def members(self) -> Iterator[Step]:
        """The steps whose results can be read after the block: those in cycles too, but not those in a `foreach`."""
        for step in self.steps:
            yield step
            if step.body and step.type == LOOP:
                yield from step.body.members()


@dataclass(slots=True, eq=False, repr=False)
class Plan:
    graph: Graph
    """Everything but the nodes and edges."""
    root: Block
    steps: dict[str, Step]
    outputs: list[Step]

    def discard(self) -> None:
        """Unties its steps, so that they are freed now. Left to the collector, a few large plans stop the process."""
        for step in self.steps.values():
            for tie in (step.incoming, step.outgoing, step.followers, step.block.steps):
                tie.clear()
            step.body = step.config = None
