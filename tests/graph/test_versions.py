"""Hashes and diffs."""

import copy

import pytest

from deertrail.graph.diff import diff_graphs
from deertrail.graph.hashing import graph_hash, walk_nodes


def graph():
    inner = {"id": "in", "type": "transform", "position": {"x": 1, "y": 1}, "config": {"values": {"position": 1}}}
    post = {"id": "post", "type": "http", "config": {"body": {"nodes": [{"id": "data", "position": 1}]}}}
    each = {"id": "each", "type": "foreach", "position": {"x": 0, "y": 0}, "config": {"body": {"nodes": [inner]}}}
    edges = [{"source": "each", "target": "m"}, {"source": "post", "target": "m"}]
    return {"id": "g", "name": "G", "nodes": [each, post, {"id": "m", "type": "merge"}], "edges": edges}


def node(graph, id):
    return next(node for node in walk_nodes(graph) if node["id"] == id)


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


def test_layout_is_no_change():
    moved = reordered(graph()) | {"id": "other"}
    node(moved, "in")["position"]["x"] = 50
    del node(moved, "each")["position"]
    before = copy.deepcopy(moved)
    assert graph_hash(moved) == graph_hash(graph())
    assert diff_graphs(graph(), moved).model_dump() == {
        "nodes": {"added": [], "removed": [], "changed": []},
        "edges": {"added": [], "removed": []},
        "fields": [],
    }
    assert moved == before


@pytest.mark.parametrize(
    ("change", "id", "path", "before", "after"),
    [
        (lambda g: node(g, "in")["config"]["values"].update(position=True), "in", "config.values.position", 1, True),
        (
            lambda g: node(g, "post")["config"]["body"]["nodes"][0].pop("position"),
            "post",
            "config.body.nodes[0].position",
            1,
            None,
        ),
        (lambda g: node(g, "m").update(config={"strategy": "all"}), "m", "config.strategy", None, "all"),
        (lambda g: g["edges"].reverse(), "m", "sources", ["each", "post"], ["post", "each"]),
        (
            lambda g: node(g, "each")["config"]["body"]["nodes"].append(g["nodes"].pop(1)),
            "post",
            "foreach",
            None,
            "each",
        ),
    ],
)
def test_a_change_of_meaning_shows_in_the_hash_and_the_diff(change, id, path, before, after):
    change(changed := graph())
    assert graph_hash(changed) != graph_hash(graph())
    expected = [{"id": id, "fields": [{"path": path, "before": before, "after": after}]}]
    assert diff_graphs(graph(), changed).model_dump()["nodes"]["changed"] == expected


def test_additions_and_removals():
    changed, added, edge = graph() | {"name": "H"}, {"id": "new", "type": "code"}, {"source": "in", "target": "new"}
    node(changed, "each")["config"]["body"] = {"nodes": [node(changed, "in"), added], "edges": [edge]}
    gone, cut = changed["nodes"].pop(1), changed["edges"].pop()
    assert diff_graphs(graph(), changed).model_dump() == {
        "nodes": {"added": [added], "removed": [gone], "changed": []},
        "edges": {"added": [edge], "removed": [cut]},
        "fields": [{"path": "name", "before": "G", "after": "H"}],
    }


@pytest.mark.parametrize(
    ("half_made", "count"),
    [({}, 0), ({"nodes": 5, "edges": "x"}, 0), ({"nodes": [1, {}, {"type": "foreach", "config": {"body": []}}]}, 2)],
)
def test_half_made_graphs(half_made, count):
    assert len(list(walk_nodes(half_made))) == count
    assert len(graph_hash(half_made)) == 64
    assert [node["id"] for node in diff_graphs(half_made, graph()).nodes.added] == ["each", "in", "post", "m"]
