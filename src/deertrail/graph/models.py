"""The shape of a graph file. Each node type has a model of its own for `config`."""

import zoneinfo
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from deertrail.errors import suggest
from deertrail.graph.schemas import Schema
from deertrail.graph.strict import Strict


def _check_id(id: str) -> str:
    if not (0 < len(id) <= 100 and all(char == "-" or f"_{char}".isidentifier() for char in id)):
        raise ValueError('An id is 1 to 100 letters, digits, "_" and "-". Rename it.')
    return id


def _check_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, zoneinfo.available_timezones()) or ' Use a name such as "Asia/Shanghai".'
        raise ValueError(f'Unknown time zone "{name}".{hint}') from None
    return name


def _check_port(name: str) -> str:
    if name == "error" or not 0 < len(name) <= 100:
        raise ValueError('A port\'s name has 1 to 100 characters, and is not "error". Rename it.')
    return name


PortName = Annotated[str, AfterValidator(_check_port)]
NodeId = Annotated[str, AfterValidator(_check_id)]
TimeZone = Annotated[str, AfterValidator(_check_timezone)]


class Position(Strict):
    x: float
    y: float


class Node(Strict):
    id: NodeId
    type: str
    name: str | None = None
    description: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    position: Position | None = None


class Edge(Strict):
    id: str | None = None
    source: str
    target: str
    source_port: str | None = None


class GraphSettings(Strict):
    run_timeout_seconds: PositiveFloat = 1800
    """How long a run may work. Time spent queued or waiting for a person does not count."""
    node_timeout_seconds: PositiveFloat = 300
    """How long one attempt of a node may take, unless the node sets its own."""
    max_steps: PositiveInt = 10_000
    """How many node executions a run may have."""
    max_loop_iterations: PositiveInt = 1000
    """How many passes or items one loop may have."""
    max_parallelism: PositiveInt = 8
    """How many nodes may work at once."""
    max_tokens: PositiveInt | None = None
    """How many model tokens, in and out, a run may use."""
    max_cost_usd: PositiveFloat | None = None
    """How much a run may spend on models."""
    timezone: TimeZone = "UTC"
    """The zone that date filters work in."""


class Body(Strict):
    """Nodes and the edges between them: a whole graph, or the inside of a `foreach`."""

    nodes: list[Node]
    edges: list[Edge] = Field(default_factory=list)


class Graph(Body):
    editor_schema: str | None = Field(None, alias="$schema")
    """Where editors find the JSON Schema of this file. It means nothing to a run."""
    schema_version: Literal["1.0"] = "1.0"
    id: Any = None
    name: str | None = None
    description: str | None = None
    input_schema: Schema = Field(default_factory=lambda: Schema({}))
    output_schema: Schema = Field(default_factory=lambda: Schema({}))
    settings: GraphSettings = Field(default_factory=GraphSettings)
