"""Draws a graph that was made elsewhere as a canvas. `merging` brings the edits back."""

import re
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from deertrail import jsontext
from deertrail.coze import kinds
from deertrail.coze.canvas import literal
from deertrail.coze.loose import dig, is_position, object_at, text_at
from deertrail.coze.nodes.kept import as_code
from deertrail.coze.resources import model_number
from deertrail.coze.terms import Expr, Term, inline, is_constant, joined
from deertrail.coze.variables import declaration_of, declarations_of, type_in_schema
from deertrail.graph.expressions.syntax import Expression, Path, Template, parse_template
from deertrail.graph.hashing import objects_in
from deertrail.jsontext import Json

SCALE = 1.75
"""Coze's cards are this much larger than the Studio's."""

_COLUMN, _ROW = 460, 220
_LITERAL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "float", dict: "object", list: "list"}
_ROWS = {"type": "array", "items": {"type": "object"}}
_TEXT, _INTEGER, _OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
_DATA: dict[str, dict[str, Json]] = {
    "agent": {"answer": _TEXT},
    "skill": {"answer": _TEXT},
    "http": {"status": _INTEGER, "headers": _OBJECT, "body": _TEXT},
    "sql_read": {"rows": _ROWS, "rowCount": _INTEGER},
    "extract": {"text": _TEXT, "rows": _ROWS},
    "document": {"artifactId": _TEXT, "name": _TEXT},
    "foreach": {"results": _ROWS, "vars": _OBJECT},
    "loop": {"iterations": _INTEGER, "vars": _OBJECT},
}


@dataclass(frozen=True)
class Drawing:
    canvas: dict[str, Json]
    start_id: str
    end_id: str
    """The graph's own ids for Start and End."""


def first_canvas() -> dict[str, Json]:
    """What Coze gives a new workflow: Start and End, not yet connected."""
    unset = {"type": "ref", "content": {"source": "block-output", "blockID": "", "name": ""}}
    start = _node(kinds.START_ID, kinds.START, "Start", {}, [{"type": "string", "name": "input", "required": False}])
    end = _end("End", {"output": {"type": "string", "value": unset}})
    return _canvas([start, end], [], {kinds.START_ID: {"x": 0, "y": 0}, kinds.END_ID: {"x": 1000, "y": 0}})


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
        self._ports: dict[str, dict[str, list[str | None]]] = {id: {} for id in self._ids}
        for edge in objects_in(graph, "edges"):
            source, target, port = (text_at(edge, key) for key in ("source", "target", "sourcePort"))
            goes_back = port == "continue" and dig(self._nodes, source, "type") == "loop"
            if source in self._nodes and target in self._nodes and not goes_back:
                self._ports[source].setdefault(target, []).append(port or None)

    def draw(self) -> Drawing:
        values = dig(self._nodes, self._end, "config", "values") or {}
        outputs = values if isinstance(values, dict) else {"output": values}
        declared = declarations_of(self._graph.get("inputSchema"))
        nodes = [
            _node(kinds.START_ID, kinds.START, self._title(self._start), {}, declared),
            _end(self._title(self._end), {name: self._input(value) for name, value in outputs.items()}),
            *(self._llm(id) or self._kept(id) for id in self._nodes if id not in (self._start, self._end)),
        ]
        edges = [
            {"sourceNodeID": self._ids[source], "targetNodeID": self._ids[target]}
            for source, targets in self._ports.items()
            for target in targets
        ]
        positions = {self._ids[id]: position for id, position in self._positions().items()}
        return Drawing(_canvas(nodes, edges, positions), self._start, self._end)

    def _first(self, type: str) -> str:
        unused = type
        while unused in self._nodes:
            unused += "_"
        return next((id for id, node in self._nodes.items() if node.get("type") == type), unused)

    def _title(self, id: str) -> str:
        return text_at(self._nodes, id, "name") or id

    def _is_llm(self, id: str) -> bool:
        config = object_at(self._nodes, id, "config")
        return (
            dig(self._nodes, id, "type") == "agent"
            and self._ids[id] == id
            and config.get("responseMode") != "json"
            and not any(any(ports) for ports in self._ports[id].values())
            and all(_template(text) for text in (config.get("promptTemplate"), config.get("systemPrompt") or ""))
        )

    def _llm(self, id: str) -> dict[str, Json] | None:
        if not self._is_llm(id):
            return None
        config, names = self._nodes[id]["config"], dict[str, str]()
        model = text_at(config, "model")
        settings = {
            "modelType": literal("integer", str(model_number(model) if model else 0)),
            "modleName": literal("string", model),
            "responseFormat": literal("integer", "0"),
            "prompt": literal("string", _with_names(config["promptTemplate"], names)),
            "systemPrompt": literal("string", _with_names(config.get("systemPrompt") or "", names)),
        }
        inputs = {name: self._input(source) for source, name in names.items()}
        fields = {"inputParameters": _listed(inputs), "llmParam": _listed(settings)}
        node = _node(id, kinds.LLM, self._title(id), fields, [{"type": "string", "name": "output"}])
        node["data"]["version"] = "3"
        return node

    def _kept(self, id: str) -> dict[str, Json]:
        node = self._nodes[id]
        ports = {self._ids[target]: each for target, each in self._ports[id].items() if each != [None]}
        fields = {"inputParameters": [], "language": 5, "code": as_code(node, ports)}
        drawn = _node(
            self._ids[id], kinds.CODE, self._title(id), fields, declarations_of({"properties": _data_of(node)})
        )
        drawn["data"]["nodeMeta"]["subTitle"] = text_at(node, "type")
        return drawn

    def _input(self, value: Json) -> dict[str, Json]:
        term = _term(value)
        if is_constant(term) and (type := _LITERAL_TYPES.get(term.__class__)) and type != "list":
            return literal(type, jsontext.dumps(term) if type == "object" else term)
        template = _template(value)
        if template and template.is_one_expression and (reference := self._reference(template.expressions[0])):
            return reference
        return literal("string", f"={{{{ {inline(term)} }}}}")

    def _reference(self, expression: Expression) -> dict[str, Json] | None:
        match expression.plain:
            case Path("inputs", (str(name),)) if "." not in name:
                source, schema = kinds.START_ID, dig(self._graph, "inputSchema", "properties", name)
            case Path("nodes", (str(source), "data", "answer")) if source in self._nodes and self._is_llm(source):
                name, schema = "output", _TEXT
            case _:
                return None
        value = {"type": "ref", "content": {"source": "block-output", "blockID": source, "name": name}}
        declared = {key: each for key, each in declaration_of(schema).items() if key in ("type", "schema")}
        is_scalar = type_in_schema(schema) in ("string", "integer", "float", "boolean")
        return declared | {"value": value} if is_scalar else None

    def _positions(self) -> dict[str, dict[str, float]]:
        given = {id: object_at(self._nodes, id, "position") for id in self._ids}
        if all(map(is_position, given.values())):
            return {id: {axis: each[axis] * SCALE for axis in "xy"} for id, each in given.items()}
        try:
            order = list(reversed(list(TopologicalSorter(self._ports).static_order())))
        except CycleError:
            order = list(self._ids)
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


def _template(value: Json) -> Template | None:
    try:
        return parse_template(value) if isinstance(value, str) else None
    except ValueError:
        return None


def _term(value: Json) -> Term:
    if isinstance(value, dict):
        return {key: _term(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_term, value))
    if not (template := _template(value)):
        return value
    values = [Expr(each.source[2:-2].strip(), settled=True) for each in template.expressions]
    if template.is_one_expression:
        return values[0]
    return joined(*(part for pair in zip(template.wording, [*values, ""], strict=True) for part in pair))


def _with_names(text: str, names: dict[str, str]) -> str:
    """The template in Coze's dialect. `names` gathers an input's name for each expression."""
    template = parse_template(text)
    for expression in template.expressions:
        steps = expression.head.steps if isinstance(expression.head, Path) else ()
        name = next((step for step in reversed(steps) if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", str(step))), "value")
        names.setdefault(expression.source, f"{name}_{len(names) + 1}" if name in names.values() else str(name))
    placeholders = [f"{{{{{names[each.source]}}}}}" for each in template.expressions]
    return "".join(part for pair in zip(template.wording, [*placeholders, ""], strict=True) for part in pair)


def _data_of(node: dict[str, Json]) -> dict[str, Json]:
    """The schemas of the parts of a node's data that Coze's forms can be offered."""
    config = object_at(node, "config")
    if node.get("type") == "transform":
        return dict.fromkeys(object_at(config, "values") or ["text"], _TEXT)
    if node.get("type") == "human_input":
        return {"action": _TEXT, "values": object_at(config, "formSchema") | _OBJECT}
    return object_at(config, "responseSchema", "properties") or _DATA.get(text_at(node, "type"), {})


def _listed(inputs: dict[str, Json]) -> list[dict[str, Json]]:
    return [{"name": name, "input": input} for name, input in inputs.items()]


def _end(title: str, inputs: dict[str, Json]) -> dict[str, Json]:
    fields = {"terminatePlan": "returnVariables", "inputParameters": _listed(inputs)}
    return _node(kinds.END_ID, kinds.END, title, fields, [])


def _node(id: str, type: str, title: str, fields: dict[str, Json], outputs: list[Json]) -> dict[str, Json]:
    about = {"title": title, "description": kinds.KINDS[type].description.english, "icon": "", "subTitle": ""}
    parts = (
        {"nodeMeta": about}
        | ({"inputs": fields} if fields else {})
        | ({} if type == kinds.END else {"outputs": outputs})
    )
    return {"id": id, "type": type, "data": parts}


def _canvas(nodes: list[dict[str, Json]], edges: list[Json], positions: dict[str, Json]) -> dict[str, Json]:
    placed = [node | {"meta": {"position": positions[node["id"]]}} for node in nodes]
    return {"nodes": placed, "edges": edges, "versions": {"loop": "v2"}}
