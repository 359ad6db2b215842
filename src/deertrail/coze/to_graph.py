"""Derives the standard graph from a canvas. Whatever cannot be converted becomes a `todo` on its node."""

from dataclasses import dataclass

import deertrail.coze.nodes  # noqa: F401 - registers the forms
from deertrail.coze import kinds
from deertrail.coze.canvas import BRANCH, DEFAULT_PORT, ERROR_PORT, Canvas, Node
from deertrail.coze.forms import NO_COUNTERPART, Exit, Piece, form_of, graph_edge, graph_node
from deertrail.coze.loose import dig, is_position, object_at, text_at
from deertrail.coze.reader import Conversion, Reader
from deertrail.coze.resources import Resources
from deertrail.graph.hashing import walk_nodes
from deertrail.graph.models import GraphSettings
from deertrail.jsontext import Json


@dataclass(frozen=True)
class Converted:
    graph: dict[str, Json]
    notes: list[tuple[str, str]]
    """By node id, what its author should know but need not fix."""
    owners: dict[str, str]
    """For each node of the graph, the id of the canvas's node that it came from."""


def to_graph(raw: dict[str, Json], resources: Resources) -> Converted:
    return _Converter(Canvas(raw), resources).convert()


class _Converter:
    def __init__(self, canvas: Canvas, resources: Resources) -> None:
        self._canvas, self._resources = canvas, resources
        self._conversion = Conversion(canvas, resources, self._body)
        self._placed: list[tuple[Node, dict[str, Json]]] = []
        self._owners: dict[str, str] = {}

    def convert(self) -> Converted:
        whole = Piece([], {})
        self._assemble(self._canvas.nodes, whole)
        graph = {"schemaVersion": "1.0", **whole.graph_fields, "nodes": whole.nodes, "edges": whole.edges}
        # Where nodes were added or nested, the canvas's positions would overlap, so editors lay the graph out anew.
        if len(whole.nodes) == len(self._placed) and all(is_position(node.position) for node, _ in self._placed):
            for node, converted in self._placed:
                converted["position"] = {axis: node.position[axis] for axis in "xy"}
        if settings := self._settings(graph):
            graph["settings"] = settings
        return Converted(graph, self._conversion.notes, self._owners)

    def _body(self, owner: Node) -> Piece:
        """Its first node stands for the start of a pass, and its exits are the ends of all its paths."""
        start = f"{owner.id}-pass"
        body = Piece([graph_node(start, "transform", {"values": {}})], {})
        pieces = self._assemble(owner.body, body)
        body.edges += [graph_edge(Exit(start), pieces[node].entry) for node in dict.fromkeys(owner.first_in_body)]
        taken = {Exit(edge["source"], edge.get("sourcePort")) for edge in body.edges}
        ends = [exit for piece in pieces.values() for exit in piece.exits.values() if exit not in taken]
        body.exits = {str(index): exit for index, exit in enumerate(dict.fromkeys(ends))}
        return body

    def _assemble(self, nodes: list[Node], into: Piece) -> dict[Node, Piece]:
        readers = {node: Reader(self._conversion, node) for node in nodes if self._stays(node)}
        pieces = {node: _build(at) for node, at in readers.items()}
        for node, piece in pieces.items():
            into.nodes += piece.nodes
            into.edges += piece.edges + self._edges(readers[node], piece, pieces)
            into.graph_fields |= piece.graph_fields
            own = next((each for each in piece.nodes if each["id"] == node.id), piece.nodes[-1])
            if node.title != own["id"]:
                own["name"] = node.title
            if notes := readers[node].notes:  # Coze's page has no place for them, and whoever publishes must see them.
                own["description"] = " ".join(notes)
            if todos := readers[node].todos:
                own["config"] = object_at(own, "config") | {"todo": todos}
            self._placed.append((node, own))
            for each in walk_nodes({"nodes": piece.nodes}):
                self._owners.setdefault(
                    text_at(each, "id"), node.parent.id if node.is_per_item and node.parent else node.id
                )
        return pieces

    def _stays(self, node: Node) -> bool:
        if node in self._canvas.connected or node.id in self._resources.own_nodes:
            return True
        if node.type in (kinds.START, kinds.END, kinds.KEPT) or _lacks_counterpart(node):
            return True
        if node.parent and node.parent not in self._canvas.connected:  # It stays or goes with its loop.
            return True
        self._conversion.notes.append((node.id, "No path leads here from Start, so this node is left out, as in Coze."))
        return False

    def _edges(self, at: Reader, piece: Piece, pieces: dict[Node, Piece]) -> list[dict[str, Json]]:
        node, form = at.node, form_of(at.node)
        edges: dict[tuple[Exit, str], None] = {}
        wired = set()
        for edge in node.outgoing:
            target = pieces.get(edge.target)
            routes = form.routes(piece, edge.port, edge.target.id)
            wired.update(routes)
            if not routes:
                at.todo(f'The edge to "{edge.target.title}" leaves by a port that this node does not have. Redraw it.')
            elif target:
                edges |= dict.fromkeys((route, target.entry) for route in routes)
            elif node.parent not in (edge.target, edge.target.parent):
                at.todo(f'The edge to "{edge.target.title}" crosses the border of a body. Remove it.')
        for id in self._canvas.loose_ends.get(node, ()):
            at.todo(f'An edge leads to "{id}", which is not on the canvas. Remove it.')
        if not (form.ends_path or node.is_per_item or node.id in self._resources.own_nodes - {kinds.START_ID}):
            for port in (port for port, exit in piece.exits.items() if exit not in wired):
                what = f'The port "{port}"' if port else "This node"
                at.todo(f"{what} leads nowhere. Connect it to the next node.")
        return [graph_edge(*edge) for edge in edges]

    def _settings(self, graph: dict[str, Json]) -> dict[str, Json]:
        """Coze sets no limit on loops, and its batches choose their own concurrency."""
        types = {node.type for node in self._canvas.connected}
        if not types & {kinds.LOOP, kinds.BATCH, kinds.SUBWORKFLOW}:
            return {}
        limits = self._resources.limits
        settings = {"maxSteps": limits.max_steps, "maxLoopIterations": limits.max_loop_iterations}
        lanes = [dig(node, "config", "parallelism") for node in walk_nodes(graph)]
        most = max((each if isinstance(each, int) else limits.max_parallelism for each in lanes if each), default=0)
        return settings | ({"maxParallelism": most} if most > GraphSettings().max_parallelism else {})


def _build(at: Reader) -> Piece:
    piece = form_of(at.node).build(at)
    at.check_types(at.node.declarations)
    if at.node.on_error == BRANCH and any(dig(each, "config", "onError") == "branch" for each in piece.nodes):
        if "" in piece.exits and at.node.type != kinds.KEPT:
            piece.exits[DEFAULT_PORT] = piece.exits.pop("")
        piece.exits[ERROR_PORT] = Exit(at.id, "error")
    return piece


def _lacks_counterpart(node: Node) -> bool:
    return form_of(node) is NO_COUNTERPART or any(map(_lacks_counterpart, node.body))
