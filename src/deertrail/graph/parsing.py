"""Reads a raw graph part by part, so that one mistake does not hide the others."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from deertrail.graph.issues import Issues
from deertrail.graph.layout import arrange
from deertrail.graph.models import Edge, Graph, Node
from deertrail.graph.nodetype import NodeType
from deertrail.graph.plan import FOREACH, OUTPUT, Block, Link, Plan, Step
from deertrail.graph.strict import Place, Strict, complaints

ModelT = TypeVar("ModelT", bound=Strict)


class Parser:
    def __init__(self, types: Mapping[str, NodeType[Any]], issues: Issues) -> None:
        self._types = types
        self._issues = issues
        self._steps: dict[str, Step] = {}
        self._edge_ids: set[str] = set()

    def plan(self, raw: dict[str, Any]) -> Plan:
        head: dict[str, Any] = raw | {"nodes": [], "edges": []}
        graph = self._read(Graph, head, ()) or Graph(nodes=[])
        root = self._body(raw, (), None)
        return Plan(graph, root, self._steps, [step for step in root.steps if step.type == OUTPUT])

    def _read(self, model: type[ModelT], raw: Any, place: Place, node_id: Any = None) -> ModelT | None:
        try:
            return model.model_validate(raw)
        except ValidationError as invalid:
            for inner, message in complaints(invalid):
                self._issues.add(message, (*place, *inner), node_id)
            return None

    def _list(self, raw: dict[str, Any], key: str, place: Place, owner: Step | None) -> list[tuple[Place, Any]]:
        items = raw.get(key, [] if owner and key == "edges" else None)
        if isinstance(items, list):
            return [((*place, key, index), item) for index, item in enumerate(items)]
        self._issues.add(f'"{key}" must be a list. Add it, even if it is empty.', (*place, key), owner and owner.id)
        return []

    def _body(self, raw: dict[str, Any], place: Place, owner: Step | None) -> Block:
        steps = {step.id: step for at, node in self._list(raw, "nodes", place, owner) if (step := self._step(node, at))}
        for at, edge in self._list(raw, "edges", place, owner):
            self._link(edge, at, steps)
        for step in steps.values():
            step.on_error = _error_policy(step)
        return arrange(list(steps.values()), owner, self._issues)

    def _step(self, raw: Any, place: Place) -> Step | None:
        fields = raw if isinstance(raw, dict) else {}
        id, type, config = fields.get("id"), fields.get("type"), fields.get("config", {})
        self._read(Node, raw, place, id)
        if not isinstance(id, str):
            return None
        if id in self._steps:
            self._issues.add(f'Two nodes have the id "{id}". Rename one of them.', (*place, "id"), id)
            return None
        step = self._steps[id] = Step(id, type if isinstance(type, str) else "", place, {})
        step.kind = self._types.get(step.type)
        if step.kind is None and isinstance(type, str):
            self._issues.add(
                f'Unknown node type "{type}".{self._issues.suggest(type, self._types)}', (*place, "type"), id
            )
        if step.kind and isinstance(config, dict):
            step.raw_config = config
            step.config = self._read(step.kind.config_model, config, (*place, "config"), id)
            if step.type == FOREACH and isinstance(body := config.get("body"), dict):
                step.body = self._body(body, (*place, "config", "body"), step)
        return step

    def _link(self, raw: Any, place: Place, steps: dict[str, Step]) -> None:
        edge = self._read(Edge, raw, place, raw.get("source") if isinstance(raw, dict) else None)
        if edge is None:
            return
        if edge.id in self._edge_ids:
            self._issues.add(f'Two edges have the id "{edge.id}". Rename one of them.', (*place, "id"), edge.source)
        elif edge.id:
            self._edge_ids.add(edge.id)
        for end, id, other in (("source", edge.source, edge.target), ("target", edge.target, edge.source)):
            if id not in steps:
                remedy = (
                    " An edge cannot cross the border of a foreach body: connect the foreach itself."
                    if id in self._steps
                    else self._issues.suggest(id, steps) or " Add the node or remove the edge."
                )
                self._issues.add(f'The edge\'s {end} "{id}" is not a node here.{remedy}', (*place, end), other)
                return
        link = Link(steps[edge.source], edge.source_port or None, steps[edge.target], place)
        link.source.outgoing.append(link)
        if link.is_back_edge:
            link.target.repeated_by.append(edge.source)
        else:
            link.target.incoming.append(link)


def _error_policy(step: Step) -> str:
    if step.config is None:
        return "fail"
    if "on_error" not in step.config.model_fields_set and step.outgoing:
        targets = [link.target for link in step.outgoing]
        if all(each.kind and each.config and each.kind.tolerates_failed_sources(each.config) for each in targets):
            return "continue"
    return str(step.config.on_error)
