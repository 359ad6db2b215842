"""What each of Coze's node types must say about itself, and the piece of graph that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from deertrail.coze import kinds
from deertrail.coze.canvas import Node
from deertrail.coze.terms import Expr, Term, data
from deertrail.coze.variables import Variable, an_object
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from deertrail.coze.reader import Reader


class Exit(NamedTuple):
    node_id: str
    port: str | None = None


@dataclass
class Piece:
    nodes: list[dict[str, Json]]
    """The first is the way in. One of them has the Coze node's own id."""
    exits: dict[str, Exit]
    """By Coze's name for the port. A node with only one way out calls it ""."""
    edges: list[dict[str, Json]] = field(default_factory=list)
    graph_fields: dict[str, Json] = field(default_factory=dict)
    """What it adds to the top of the graph, such as `inputSchema`."""

    @property
    def entry(self) -> str:
        return str(self.nodes[0]["id"])


def graph_node(id: str, type: str, config: dict[str, Json]) -> dict[str, Json]:
    return {"id": id, "type": type, "config": config}


def graph_edge(source: Exit, target: str) -> dict[str, Json]:
    return {"source": source.node_id, "target": target} | ({"sourcePort": source.port} if source.port else {})


def single(id: str, type: str, config: dict[str, Json]) -> Piece:
    return Piece([graph_node(id, type, config)], {"": Exit(id)})


class Form:
    ends_path: ClassVar[bool] = False
    """Whether the node is complete with no edge out."""

    def build(self, at: "Reader") -> Piece:
        raise NotImplementedError

    def output(self, node: Node, name: str) -> Term:
        """How other nodes read one of Coze's outputs from what the piece leaves behind."""
        return data(node.id, name)

    def routes(self, piece: Piece, port: str, target: str) -> list[Exit]:
        """The ways out that an edge from Coze's port to that node stands for. Empty if there is no such port."""
        found = piece.exits.get(port) or (piece.exits.get("") if port != "branch_error" else None)
        return [found] if found else []


def declared(holder: Expr, outputs: dict[str, Variable], name: str) -> Expr:
    """An output from an object whose types are not to be trusted."""
    variable = outputs.get(name, Variable())
    if variable.fields:  # If it is missing, it becomes an object of nulls.
        return holder.coerced(an_object({name: variable}).shape).field([name])
    return holder.field([name]).coerced(variable.shape)


class _NoCounterpart(Form):
    ends_path = True

    def build(self, at: "Reader") -> Piece:
        at.todo(kinds.no_counterpart(at.node.type, at.node.title))
        return single(at.id, "transform", {"values": {}})

    def routes(self, piece: Piece, port: str, target: str) -> list[Exit]:
        return [piece.exits[""]]


FormT = TypeVar("FormT", bound=Form)
_FORMS: dict[str, Form] = {}
NO_COUNTERPART = _NoCounterpart()


def converts(*types: str) -> Callable[[type[FormT]], type[FormT]]:
    def register(form: type[FormT]) -> type[FormT]:
        _FORMS.update(dict.fromkeys(types, form()))
        return form

    return register


def form_of(node: Node) -> Form:
    return _FORMS.get(node.type, NO_COUNTERPART)
