"""What the format needs to know of a node type: its config, its ports and its own checks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Value
from deertrail.graph.models import Graph
from deertrail.graph.strict import Place, Strict


class Retry(Strict):
    max_attempts: PositiveInt = 3
    """How many attempts in all."""
    backoff_seconds: NonNegativeFloat = 1
    """The wait before the second attempt. It doubles each time, with jitter."""
    on: list[Code] | Literal["any"] | None = None
    """The error codes to try again after, in place of the errors that are marked retryable."""
    within_seconds: PositiveFloat | None = None
    """One deadline for all the attempts together."""

    def covers(self, error: WorkflowError) -> bool:
        if self.on is None:
            return error.retryable
        return error.code != Code.BUDGET_EXCEEDED and (self.on == "any" or error.code in self.on)


class NodeConfig(Strict):
    """The keys that every working node takes."""

    timeout_seconds: PositiveFloat | None = None
    """How long one attempt may take."""
    retry: Retry | None = None
    """Further attempts, for errors that are marked retryable."""
    on_error: Literal["fail", "continue", "branch"] = "fail"
    """On failure: fail the run, continue with `fallback` as the data, or take the port `error`."""
    fallback: Value | None = None
    """The node's data when it has failed and `onError` is `continue`."""
    todo: list[str] = []
    """What is left to do here. Each entry is a validation issue, so the graph cannot be published until it is gone."""


@dataclass(frozen=True)
class Problem:
    """Something that keeps a node from being published. The message gives the cause, then the remedy."""

    message: str
    place: Place = ()
    """Where in the node's config."""
    code: Code = Code.GRAPH_INVALID


ConfigT = TypeVar("ConfigT", bound=NodeConfig)


class NodeType(Generic[ConfigT]):
    type: ClassVar[str]
    title: ClassVar[str]
    category: ClassVar[Literal["flow", "data", "agents", "people", "files"]]
    config_model: ClassVar[Any]
    """The config's model. With the class's docstring, it is all that `/node-types` and the Studio's form need."""
    data_fields: ClassVar[tuple[str, ...]] = ()
    """The usual keys of the node's `data`, for completion in editors."""
    fixed_ports: ClassVar[tuple[str, ...]] = ()
    ports_from: ClassVar[str | None] = None
    """The config key that names further ports, for editors."""

    def ports(self, config: ConfigT) -> tuple[str, ...]:
        """The named ports, apart from `error`."""
        return self.fixed_ports

    def needs_port(self, config: ConfigT) -> bool:
        """Whether the node decides between its ports, so that an edge with no port would bypass the decision."""
        return False

    def decisions(self, config: ConfigT) -> tuple[str, ...]:
        """The ports among which a person chooses, so that some of them may be a refusal."""
        return ()

    def reads_body(self, place: Place) -> bool:
        """Whether the expressions at this place of the config are read after a pass of the node's body."""
        return False

    def tolerates_failed_sources(self, config: ConfigT) -> bool:
        """Whether a node that feeds only such nodes defaults to `onError: continue`."""
        return False

    def check(self, config: ConfigT, graph: Graph) -> Iterable[Problem]:
        """Checks that the config's model cannot express, and that need nothing outside the graph."""
        return ()
