"""What changed between two graphs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from deertrail.graph.hashing import body_of, canonical, objects_in, walk_nodes, without
from deertrail.graph.strict import Place, Strict, spell
from deertrail.jsontext import Json

_ABSENT: Any = object()


class FieldChange(Strict):
    path: str
    """Such as `config.url`. On a node, `foreach` is the body that holds it, and `sources` a merge's order of edges."""
    before: Any
    """Null if the field was added."""
    after: Any
    """Null if the field was removed."""


class NodeChange(Strict):
    id: str
    fields: list[FieldChange]


class NodesDiff(Strict):
    added: list[dict[str, Any]]
    """Whole nodes. The nodes of a `foreach` body are listed by themselves."""
    removed: list[dict[str, Any]]
    changed: list[NodeChange]


class EdgesDiff(Strict):
    added: list[dict[str, Any]]
    removed: list[dict[str, Any]]


class GraphDiff(Strict):
    nodes: NodesDiff
    edges: EdgesDiff
    fields: list[FieldChange]
    """Changes outside nodes and edges: the name, the schemas and the settings."""


def diff_graphs(a: dict[str, Json], b: dict[str, Json]) -> GraphDiff:
    """From `a` to `b`. Positions, key order and the ids of edges are no change."""
    old, new = _Flat(a), _Flat(b)
    changed = [
        NodeChange(id=name, fields=fields)
        for name in new.nodes
        if name in old.nodes and (fields := list(_changes(old.facts(name, new), new.facts(name, old))))
    ]
    return GraphDiff(
        nodes=NodesDiff(added=_only_in(new.nodes, old.nodes), removed=_only_in(old.nodes, new.nodes), changed=changed),
        edges=EdgesDiff(added=_only_in(new.edges, old.edges), removed=_only_in(old.edges, new.edges)),
        fields=list(_changes(without(a, "id", "nodes", "edges"), without(b, "id", "nodes", "edges"))),
    )


class _Flat:
    """A graph's nodes and edges, those of bodies included."""

    def __init__(self, graph: dict[str, Json]) -> None:
        self.nodes: dict[str, dict[str, Json]] = {}
        self._holders: dict[str, str] = {}
        edges = objects_in(graph, "edges")
        for node in walk_nodes(graph):
            name = str(node.get("id"))
            self.nodes[name] = without(node, "position")
            if body := body_of(node):
                self.nodes[name]["config"] = without(node["config"], "body")
                self._holders |= {str(inner.get("id")): name for inner in objects_in(body, "nodes")}
                edges += objects_in(body, "edges")
        self.edges = {canonical([edge.get(end) for end in ("source", "sourcePort", "target")]): edge for edge in edges}
        self._incoming: dict[str, list[bytes]] = defaultdict(list)
        for key, edge in self.edges.items():
            self._incoming[str(edge.get("target"))].append(key)

    def facts(self, id: str, other: "_Flat") -> dict[str, Json]:
        """A node's fields, and what else decides its meaning."""
        facts = {"config": {}, **self.nodes[id], "foreach": self._holders.get(id)}
        if facts.get("type") == "merge" == other.nodes[id].get("type"):
            facts["sources"] = [self.edges[key].get("source") for key in self._incoming[id] if key in other.edges]
        return facts


def _only_in(these: dict[Any, Json], those: dict[Any, Json]) -> list[Json]:
    return [value for key, value in these.items() if key not in those]


def _changes(before: Json, after: Json, place: Place = ()) -> Iterator[FieldChange]:
    if before is _ABSENT or after is _ABSENT:
        yield FieldChange(
            path=spell(place), before=None if before is _ABSENT else before, after=None if after is _ABSENT else after
        )
    elif canonical(before) == canonical(after):
        return
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from _changes(before.get(key, _ABSENT), after.get(key, _ABSENT), (*place, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after) and place != ("sources",):
        for at, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes(*pair, (*place, at))
    else:
        yield FieldChange(path=spell(place), before=before, after=after)
