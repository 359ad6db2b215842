"""A canvas's nodes and edges, read without trusting it to be finished."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from deertrail.coze import kinds
from deertrail.coze.loose import dig, number_at, object_at, objects_at, text_at
from deertrail.coze.variables import Variable, read_fields
from deertrail.jsontext import Json

FAIL, FALL_BACK, BRANCH = 1, 2, 3
ERROR_PORT, DEFAULT_PORT = "branch_error", "default"
ERROR_OUTPUTS = ("errorBody", "isSuccess")


@dataclass(eq=False)
class Node:
    id: str
    type: str
    title: str
    inputs: dict[str, Json]
    declarations: list[dict[str, Json]]
    position: dict[str, Json]
    parent: "Node | None"
    body: list["Node"] = field(default_factory=list)
    is_per_item: bool = False
    """Whether this is the inside of a node in batch mode, which is read as a Batch around the plain node."""
    outgoing: list["Edge"] = field(default_factory=list)
    """Those to its parent mean the end of a pass."""
    sources: list["Node"] = field(default_factory=list)
    first_in_body: list["Node"] = field(default_factory=list)

    @cached_property
    def outputs(self) -> dict[str, Variable]:
        """Without those that report an error."""
        reserved = [each for each in self.declarations if self.on_error != FAIL or each.get("readonly")]
        hidden = {text_at(each, "name") for each in reserved}.intersection(ERROR_OUTPUTS)
        return {name: each for name, each in read_fields(self.declarations).items() if name not in hidden}

    @cached_property
    def on_error(self) -> int:
        settings = object_at(self.inputs, "settingOnError")
        if (chosen := number_at(settings, "processType")) in (FAIL, FALL_BACK, BRANCH):
            return chosen
        return FALL_BACK if settings.get("switch") is True and settings.get("dataOnErr") else FAIL

    @property
    def targets(self) -> list["Node"]:
        return [edge.target for edge in self.outgoing if edge.target is not self.parent]


@dataclass(frozen=True)
class Edge:
    port: str
    target: Node


def is_canvas(document: Json) -> bool:
    """Coze's node types are numbers, and the graph format's never are."""
    types = {text_at(node, "type") for node in objects_at(document, "nodes")}
    return any(type.isdecimal() for type in types) and not types & {"start", "output"}


def raw_nodes(holder: Json, key: str = "nodes") -> Iterator[dict[str, Json]]:
    for node in objects_at(holder, key):
        yield node
        yield from raw_nodes(node, "blocks")


class Canvas:
    def __init__(self, raw: dict[str, Json]) -> None:
        self.by_id: dict[str, Node] = {}
        self.nodes = self._read(objects_at(raw, "nodes"), None)
        self.loose_ends: dict[Node, list[str]] = {}
        """By source, the ids that its edges lead to and that are not nodes."""
        for holder in (raw, *raw_nodes(raw)):
            for edge in objects_at(holder, "edges"):
                self._link(edge)
        starts = [node for node in self.nodes if node.type == kinds.START]
        self.connected = reach(starts, lambda node: [*node.targets, *node.first_in_body])
        branches = (edge.target for node in self.connected for edge in node.outgoing if _is_choice(node, edge))
        self.skippable = reach(branches, lambda node: node.targets)

    def _read(self, listed: list[dict[str, Json]], parent: Node | None) -> list[Node]:
        nodes = []
        for raw in listed:
            id, type, inputs = text_at(raw, "id"), text_at(raw, "type"), object_at(raw, "data", "inputs")
            if type == kinds.COMMENT:
                continue
            if type == kinds.CODE and text_at(inputs, "code").startswith(kinds.KEPT_MARK):
                type = kinds.KEPT
            title = text_at(raw, "data", "nodeMeta", "title") or id
            outputs, position = objects_at(raw, "data", "outputs"), object_at(raw, "meta", "position")
            nodes.append(node := Node(id, type, title, inputs, outputs, position, parent))
            self.by_id.setdefault(id, node)
            if type in (kinds.LOOP, kinds.BATCH):
                node.body = self._read(objects_at(raw, "blocks"), node)
            elif type in (kinds.LLM, kinds.SUBWORKFLOW) and dig(inputs, "batch", "batchEnable") is True:
                inner = _unfold_batch_mode(node)
                self.by_id.setdefault(inner.id, inner)
        return nodes

    def _link(self, raw: dict[str, Json]) -> None:
        source, target = (self.by_id.get(text_at(raw, end)) for end in ("sourceNodeID", "targetNodeID"))
        if source and not target:
            self.loose_ends.setdefault(source, []).append(text_at(raw, "targetNodeID"))
        elif source and target and target.parent is source:
            source.first_in_body.append(target)
        elif source and target:
            source.outgoing.append(Edge(text_at(raw, "sourcePortID"), target))
            if target is not source.parent:
                target.sources.append(source)


def reach(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> dict[Node, None]:
    """In post-order: a node comes after those that it leads to."""
    seen: set[Node] = set()
    found: dict[Node, None] = {}
    trail: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(starts))]
    while trail:
        if (node := next(trail[-1][1], None)) is None:
            if finished := trail.pop()[0]:
                found[finished] = None
        elif node not in seen:
            seen.add(node)
            trail.append((node, iter(neighbours(node))))
    return found


def _is_choice(node: Node, edge: Edge) -> bool:
    return node.type == kinds.KEPT or (bool(edge.port) and node.type not in (kinds.LOOP, kinds.BATCH))


def _unfold_batch_mode(node: Node) -> Node:
    batch = object_at(node.inputs, "batch")
    listing = node.declarations[0] if node.declarations else {}
    fields = objects_at(listing, "schema", "schema")
    inner = Node(f"{node.id}_inner", node.type, node.title, node.inputs, fields, {}, node, is_per_item=True)
    whole_output = {"type": "ref", "content": {"source": "block-output", "blockID": inner.id, "name": ""}}
    sizes = {key: literal("integer", number_at(batch, key)) for key in ("batchSize", "concurrentSize")}
    node.type, node.inputs = kinds.BATCH, {"inputParameters": batch.get("inputLists"), **sizes}
    node.declarations = [{"name": listing.get("name", "outputList"), "input": {**listing, "value": whole_output}}]
    node.body, node.first_in_body = [inner], [inner]
    inner.outgoing.append(Edge(DEFAULT_PORT if inner.on_error == BRANCH else "", node))
    return inner


def literal(type: str, content: Json) -> dict[str, Json]:
    return {"type": type, "value": {"type": "literal", "content": content}}
