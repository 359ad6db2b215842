"""Draws a graph that was made elsewhere as a canvas. `merging` brings the edits back."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from deertrail.coze import kinds
from deertrail.coze.drawn_forms import Drawn, as_inputs, in_form
from deertrail.coze.loose import dig, is_position, object_at, text_at
from deertrail.coze.nodes.kept import as_code
from deertrail.coze.variables import declarations_of, type_in_schema
from deertrail.graph.expressions.syntax import Expression, Path
from deertrail.graph.hashing import objects_in
from deertrail.jsontext import Json

SCALE = 1.75
"""Coze's cards are this much larger than the Studio's."""

_COLUMN, _ROW = 460, 220
_ROWS = {"type": "array", "items": {"type": "object"}}
_TEXT, _INTEGER, _OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
_DATA: dict[str, dict[str, Json]] = {
    "agent": {"answer": _TEXT},
    "skill": {"answer": _TEXT},
    "http": {"status": _INTEGER, "headers": _OBJECT, "body": {}},
    "sql_read": {"rows": _ROWS, "rowCount": _INTEGER},
    "extract": {"text": _TEXT, "rows": _ROWS},
    "document": {"artifactId": _TEXT, "name": _TEXT},
    "foreach": {"results": _ROWS, "vars": _OBJECT},
    "loop": {"iterations": _INTEGER, "vars": _OBJECT},
}
_OUTPUT_NAMES = {(kinds.LLM, "answer"): "output", (kinds.HTTP, "status"): "statusCode"}


@dataclass(frozen=True)
class Drawing:
    canvas: dict[str, Json]
    start_id: str
    end_id: str
    """The graph's own ids for Start and End."""
    port_names: dict[str, dict[str, str]]
    """By node, the graph's own name for each of Coze's ports."""


def first_canvas() -> dict[str, Json]:
    """What Coze gives a new workflow: Start and End, not yet connected."""
    unset = {"type": "ref", "content": {"source": "block-output", "blockID": "", "name": ""}}
    start = Drawn(kinds.START, {}, [{"type": "string", "name": "input", "required": False}], {})
    end = _end([{"name": "output", "input": {"type": "string", "value": unset}}])
    nodes = [
        _node(kinds.START_ID, "Start", start, {"x": 0, "y": 0}),
        _node(kinds.END_ID, "End", end, {"x": 1000, "y": 0}),
    ]
    return _canvas(nodes, [])


def to_canvas(graph: dict[str, Json]) -> Drawing:
    return _Drawer(graph).draw()


class _Drawer:
    def __init__(self, graph: dict[str, Json]) -> None:
        self._graph = graph
        self._nodes: dict[str, dict[str, Json]] = {}
        for node in objects_in(graph, "nodes"):
            if isinstance(node.get("id"), str):
                self._nodes.setdefault(node["id"], node)
        self._start, self._end = self._first("start"), self._first("output")
        self._ids = {id: f"{id}-node" if id in (kinds.START_ID, kinds.END_ID) else id for id in self._nodes}
        self._ids |= {self._start: kinds.START_ID, self._end: kinds.END_ID}
        self._ports: dict[str, dict[str, list[str]]] = {id: {} for id in self._ids}
        for edge in objects_in(graph, "edges"):
            source, target, port = (text_at(edge, key) for key in ("source", "target", "sourcePort"))
            goes_back = port == "continue" and dig(self._nodes, source, "type") == "loop"
            if source in self._nodes and target in self._nodes and not goes_back:
                self._ports[source].setdefault(target, []).append(port)
        self._drawn: dict[str, Drawn] = {}

    def draw(self) -> Drawing:
        order = self._in_order()
        for id in order:  # A node is drawn after those that it may read.
            self._drawn[id] = self._draw(id)
        positions = self._positions(order)
        nodes = [
            _node(self._ids[id], text_at(self._nodes, id, "name") or id, self._drawn[id], positions[id])
            for id in self._ids
        ]
        edges = [
            {"sourceNodeID": self._ids[source], "targetNodeID": self._ids[target], "sourcePortID": port}
            for source, targets in self._ports.items()
            for target, ports in targets.items()
            for port in dict.fromkeys(self._drawn[source].ports.get(each, "") for each in ports)
        ]
        names = {id: {theirs: ours for ours, theirs in each.ports.items()} for id, each in self._drawn.items()}
        return Drawing(_canvas(nodes, edges), self._start, self._end, names)

    def _first(self, type: str) -> str:
        unused = type
        while unused in self._nodes:
            unused += "_"
        return next((id for id, node in self._nodes.items() if node.get("type") == type), unused)

    def _in_order(self) -> list[str]:
        try:
            return list(TopologicalSorter(self._ports).static_order())[::-1]
        except CycleError:
            return list(self._ids)

    def _draw(self, id: str) -> Drawn:
        if id == self._start:
            return Drawn(kinds.START, {}, declarations_of(self._graph.get("inputSchema")), {})
        if id == self._end:
            values = dig(self._nodes, id, "config", "values") or {}
            return _end(as_inputs(values if isinstance(values, dict) else {"output": values}, self._refer))
        node, targets = self._nodes[id], self._ports[id]
        drawn = in_form(node, self._refer) if self._ids[id] == id else None
        if drawn and {port for ports in targets.values() for port in ports} <= (drawn.ports.keys() or {""}):
            return drawn
        ports = {self._ids[target]: [port or None for port in each] for target, each in targets.items() if each != [""]}
        fields = {"inputParameters": [], "language": 5, "code": as_code(node, ports)}
        return Drawn(kinds.KEPT, fields, declarations_of({"properties": _data_of(node)}), {})

    def _refer(self, expression: Expression) -> dict[str, Json] | None:
        match expression.plain:
            case Path("inputs", steps):
                id, schema = self._start, self._graph.get("inputSchema")
            case Path("nodes", (str(id), "data", *rest)) if id in self._drawn and id != self._start:
                steps, schema = tuple(rest), {"properties": _data_of(self._nodes.get(id, {}))}
            case _:
                return None
        for step in steps:
            schema = dig(schema, "properties", step) if isinstance(step, str) and step.isidentifier() else None
        if not steps or (type := type_in_schema(schema)) not in ("string", "integer", "float", "boolean"):
            return None
        name = ".".join(map(str, steps))
        if id != self._start and self._drawn[id].type != kinds.KEPT:
            name = _OUTPUT_NAMES.get((self._drawn[id].type, name), "")
        content = {"source": "block-output", "blockID": self._ids[id], "name": name}
        return {"type": type, "value": {"type": "ref", "content": content}} if name else None

    def _positions(self, order: list[str]) -> dict[str, dict[str, float]]:
        given = {id: object_at(self._nodes, id, "position") for id in self._ids}
        if all(map(is_position, given.values())):
            return {id: {axis: each[axis] * SCALE for axis in "xy"} for id, each in given.items()}
        columns = dict.fromkeys(order, 0) | {self._end: 1}
        for id in order:
            for target in self._ports[id]:
                columns[target] = max(columns[target], columns[id] + 1)
        rows: dict[int, int] = {}
        positions = {}
        for id in self._ids:
            rows[columns[id]] = row = rows.get(columns[id], -1) + 1
            positions[id] = {"x": float(columns[id] * _COLUMN), "y": float(row * _ROW)}
        return positions


def _data_of(node: dict[str, Json]) -> dict[str, Json]:
    """The schemas of the parts of a node's data that Coze's forms can be offered."""
    config = object_at(node, "config")
    if node.get("type") == "transform":
        return {name: {} for name in object_at(config, "values")} or {"text": _TEXT}
    if node.get("type") == "human_input":
        return {"action": _TEXT, "values": object_at(config, "formSchema") | _OBJECT}
    return object_at(config, "responseSchema", "properties") or _DATA.get(text_at(node, "type"), {})


def _end(inputs: list[dict[str, Json]]) -> Drawn:
    return Drawn(kinds.END, {"terminatePlan": "returnVariables", "inputParameters": inputs}, [], {})


def _node(id: str, title: str, drawn: Drawn, position: Json) -> dict[str, Json]:
    type = kinds.CODE if drawn.type == kinds.KEPT else drawn.type
    description = "A deertrail node, as JSON" if drawn.type == kinds.KEPT else kinds.KINDS[type].description.english
    parts: dict[str, Json] = {"nodeMeta": {"title": title, "description": description, "icon": "", "subTitle": ""}}
    parts |= {"inputs": drawn.fields} if drawn.fields else {}
    parts |= {} if type in (kinds.END, kinds.SELECTOR) else {"outputs": drawn.outputs}
    parts |= {"version": "3"} if type == kinds.LLM else {}
    return {"id": id, "type": type, "meta": {"position": position}, "data": parts}


def _canvas(nodes: list[dict[str, Json]], edges: list[Json]) -> dict[str, Json]:
    return {"nodes": nodes, "edges": edges, "versions": {"loop": "v2"}}
