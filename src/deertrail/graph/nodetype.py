"""What the format needs to know of a node type: its config, its ports and its own checks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from deertrail.errors import Code
from deertrail.graph.expressions import Value
from deertrail.graph.models import Graph
from deertrail.graph.strict import Place, Strict


class Retry(Strict):
    max_attempts: PositiveInt = 3
    """How many attempts in all."""
    backoff_seconds: NonNegativeFloat = 1
    """The wait before the second attempt. It doubles each time, with jitter."""


class NodeConfig(Strict):
    """The keys that every working node takes."""

    timeout_seconds: PositiveFloat | None = None
    """How long one attempt may take."""
    retry: Retry | None = None
    """Further attempts, for errors that are marked retryable."""
    on_error: Literal["fail", "continue", "branch"] = "fail"
    """On failure: fail the run, continue with `fallback` as the data, or take the port `error`."""
    fallback: Value | None = Field(default=None)
    """The node's data when it has failed and `onError` is `continue`."""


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

    def ports(self, config: ConfigT) -> tuple[str, ...]:
        """The named ports, apart from `error`."""
        return ()

    def needs_port(self, config: ConfigT) -> bool:
        """Whether the node decides between its ports, so that an edge with no port would bypass the decision."""
        return False

    def tolerates_failed_sources(self, config: ConfigT) -> bool:
        """Whether a node that feeds only such nodes defaults to `onError: continue`."""
        return False

    def check(self, config: ConfigT, graph: Graph) -> Iterable[Problem]:
        """Checks that the config's model cannot express, and that need nothing outside the graph."""
        return ()
