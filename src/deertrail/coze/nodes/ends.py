"""Start and End."""

from deertrail.coze import kinds, templates
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Exit, Form, Piece, converts, graph_edge, graph_node, single
from deertrail.coze.loose import content_of, dig, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.terms import Term, data, path, written
from deertrail.coze.variables import Variable, object_schema
from deertrail.graph.schemas import COERCE


@converts(kinds.START)
class Start(Form):
    def build(self, at: Reader) -> Piece:
        piece = single(at.resources.start_id if at.id == kinds.START_ID else at.id, "start", {})
        piece.graph_fields["inputSchema"] = object_schema(at.node.outputs) | {COERCE: True}
        return piece

    def output(self, node: Node, name: str) -> Term:
        return path("inputs", name, shape=node.outputs.get(name, Variable()).shape)


@converts(kinds.END)
class End(Form):
    ends_path = True

    def build(self, at: Reader) -> Piece:
        inputs = at.inputs()
        values = {name: each.term for name, each in inputs.items()}
        fields = {name: each.variable for name, each in inputs.items()}
        id = at.resources.end_id if at.id == kinds.END_ID else at.id
        piece = Piece([], {})
        if text_at(at.fields, "terminatePlan") == "useAnswerContent":
            answer = templates.render(at, text_at(content_of(at.fields.get("content"))), inputs)
            values, fields = {"output": answer}, {"output": Variable("string")}
            if dig(at.fields, "streamingOutput") is True:
                speaker = f"{id}-answer"
                piece.nodes.append(
                    graph_node(speaker, "transform", {"template": written(answer), "showToRunner": True})
                )
                piece.edges.append(graph_edge(Exit(speaker), id))
                values = {"output": data(speaker, "text")}
        piece.nodes.append(graph_node(id, "output", {"values": written(values)}))
        piece.graph_fields["outputSchema"] = object_schema(fields, demanding=False)
        return piece
