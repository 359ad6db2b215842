"""A graph's own node that Coze has no form for. It travels as JSON in a Code node, which Coze's page leaves intact."""

import msgspec

from deertrail import jsontext
from deertrail.coze import kinds
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Exit, Form, Piece, converts, graph_edge, graph_node
from deertrail.coze.loose import dig, object_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.terms import Term, data
from deertrail.graph.hashing import without
from deertrail.jsontext import Json

_HEADING = f'{kinds.KEPT_MARK} keep this line. "ports" gives the ports of the edges to each node.\n'


def as_code(node: dict[str, Json], ports: dict[str, list[str | None]]) -> str:
    held = without(node, "position", "name") | ({"ports": ports} if ports else {})
    return _HEADING + msgspec.json.format(jsontext.dumps(held), indent=2)


def _held(node: Node) -> dict[str, Json]:
    try:
        return object_at(jsontext.parse(text_at(node.inputs, "code").partition("\n")[2]))
    except ValueError:
        return {}


@converts(kinds.KEPT)
class Kept(Form):
    ends_path = True

    def build(self, at: Reader) -> Piece:
        held = _held(at.node)
        if not isinstance(id := held.get("id"), str):
            at.todo('The text after the first line is not a JSON object with an "id". Correct it.')
            return Piece([graph_node(at.id, "transform", {"values": {}})], {"": Exit(at.id)})
        piece = Piece([without(held, "ports", "position")], {"": Exit(id)})
        for target, ports in object_at(held, "ports").items():
            for index, port in enumerate(ports if isinstance(ports, list) else [ports]):
                piece.exits[f"{index} {target}"] = Exit(id, text_at(port) or None)
        if held.get("type") == "loop" and isinstance(entry := dig(held, "config", "bodyEntry"), str):
            piece.edges.append(graph_edge(Exit(id, "continue"), entry))  # Coze cannot draw a cycle.
        return piece

    def routes(self, piece: Piece, port: str, target: str) -> list[Exit]:
        named = [exit for key, exit in piece.exits.items() if key and key.partition(" ")[2] == target]
        return named or [piece.exits[""]]

    def output(self, node: Node, name: str) -> Term:
        return data(text_at(_held(node), "id") or node.id, name)
