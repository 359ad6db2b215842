"""The kinds of node that the scheduler can run, and what each is given to work with."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from deertrail.graph.models import Graph, GraphSettings
from deertrail.graph.nodetype import ConfigT, NodeType, Problem
from deertrail.graph.results import Env, NodeResult
from deertrail.jsontext import Json
from deertrail.settings.limits import Limits

PortT = TypeVar("PortT")


@dataclass(frozen=True)
class DataSource:
    """A registered database or API. Only connectors look into `secrets`."""

    id: str
    name: str
    kind: str
    revision: int
    """Goes up with every update, so `(id, revision)` can key a pool."""
    credential_version: int
    config: dict[str, Json]
    secrets: dict[str, Json] = field(repr=False)


@dataclass(frozen=True)
class File:
    name: str
    mime_type: str
    content: bytes = field(repr=False)


class Outside(Protocol):
    """Connectors and data sources, with the rights of whoever publishes or published the graph."""

    @property
    def limits(self) -> Limits: ...

    async def use(self, port: type[PortT]) -> PortT:
        """The connector behind a port, which is a class that a node's module declares."""

    async def source(self, id: str) -> DataSource:
        """Raises a WorkflowError if the source is unknown, disabled or not the publisher's to use."""


class Catalog(Outside, Protocol):
    """What a node may consult while its graph is being validated or published."""

    @property
    def user_id(self) -> str: ...

    @property
    def graph(self) -> Graph: ...

    def record_runtime(self, name: str, version: str) -> None:
        """Keeps a runtime's version with the published version."""

    async def check_child(self, version_id: str, input_names: Iterable[str] | None) -> None:
        """Raises a WorkflowError unless that version may be called, with those inputs if they are known."""


class Frame(Env, Protocol):
    """One place in a run, as a node sees it before it starts."""

    @property
    def graph(self) -> Graph:
        """The graph that the node belongs to: in a sub-workflow, the child."""


class Work(Outside, Protocol):
    """One attempt of a node that touches the outside. It is stopped by cancelling its task."""

    @property
    def frame(self) -> Frame: ...

    @property
    def path(self) -> str: ...

    @property
    def attempt(self) -> int: ...

    @property
    def publisher_id(self) -> str:
        """Whose agents and data sources the graph may use. The run's own user is `frame.run["userId"]`."""

    @property
    def settings(self) -> GraphSettings:
        """The settings that the whole run is under."""

    @property
    def timeout_seconds(self) -> float:
        """When the engine will stop this attempt, counted from its start."""

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt, after recovery and in a retry of the run."""

    def earlier_results(self) -> Sequence[NodeResult]:
        """The upstream results that hold `messages`, earlier loop passes included, in a fixed order."""

    def say(self, text: str) -> None:
        """Streams text as `node.output.delta`, joined per 50 ms or 1 KB."""

    def progress(self, message: str, *, phase: str | None = None, percent: float | None = None) -> None: ...

    def tool_started(self, call_id: str, name: str, input: Json) -> None:
        """The engine bounds and masks `input`."""

    def tool_finished(self, call_id: str, name: str, status: str, output: Json) -> None: ...

    async def begin_effect(self) -> None:
        """Commits that the attempt is about to do what must not be repeated. Await it just before doing so."""

    def spend(self, input_tokens: int, output_tokens: int, cost_usd: float | None) -> None:
        """Counts one model call. Raises WORKFLOW_BUDGET_EXCEEDED once the run is over its budget."""

    def audit(self, action: str, summary: Mapping[str, Json]) -> None:
        """Adds an audit record: hashes, names and counts, never secrets or row data."""

    async def save_file(self, file: File) -> dict[str, Json]:
        """Stores an artifact of the run and returns its object. The engine adds it to the result's `artifacts`."""

    async def open_file(self, artifact: Json, max_bytes: int | None = None) -> File:
        """Reads an artifact object that belongs to the run. Anything else raises a WorkflowError that says why."""


class Runnable(NodeType[ConfigT]):
    """Not an ABC, since that would slow the `isinstance` that every step goes through."""

    async def verify(self, config: ConfigT, catalog: Catalog) -> Iterable[Problem]:
        """Publish checks that look outside the graph. A WorkflowError raised here is reported as a problem."""
        return ()

    def variant(self, config: ConfigT) -> "Runnable[ConfigT]":
        """What runs the node, for a type whose config chooses between ways of working."""
        return self


class PureNode(Runnable[ConfigT]):
    """Computes its result from what is upstream. It runs inline, and never waits for a commit."""

    @abstractmethod
    def compute(self, config: ConfigT, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        """Returns the input snapshot and the result. `sources` are the nodes with an active edge in, in edge order."""


class WorkNode(Runnable[ConfigT]):
    """Touches the outside. It starts only after its `node.started` is committed."""

    @abstractmethod
    def prepare(self, config: ConfigT, frame: Frame) -> dict[str, Json]:
        """Evaluates the config's expressions. The result is stored as the input snapshot, so it is plain JSON."""

    @abstractmethod
    async def perform(self, config: ConfigT, inputs: dict[str, Any], work: Work) -> NodeResult:
        """Raises a WorkflowError to fail; a NoAnswerError if a request may have been acted on all the same."""

    def idempotent(self, config: ConfigT) -> bool:
        """Whether an attempt that got no definite answer may be repeated unasked. See also `Work.begin_effect`."""
        return True

    def default_attempts(self, config: ConfigT) -> int:
        return 1

    def shows_text_to_runner(self, config: ConfigT) -> bool:
        """Whether whoever started the run may read this node's deltas."""
        return False
