"""A graph's identity, and walks over graphs as they were saved, however half-made."""

import hashlib
from collections.abc import Iterator

import msgspec

from deertrail.jsontext import Json

canonical = msgspec.json.Encoder(order="sorted").encode
"""JSON that is the same whatever the order of keys."""


def graph_hash(graph: dict[str, Json]) -> str:
    """SHA-256 of the graph without its own id, its `$schema`, its nodes' positions and the order of its keys."""
    return hashlib.sha256(canonical(_without_positions(without(graph, "id", "$schema")))).hexdigest()


def walk_nodes(graph: dict[str, Json]) -> Iterator[dict[str, Json]]:
    """Every node, each `foreach` followed by the nodes of its body."""
    for node in objects_in(graph, "nodes"):
        yield node
        yield from walk_nodes(body_of(node) or {})


def objects_in(body: dict[str, Json], key: str) -> list[dict[str, Json]]:
    """The nodes or the edges of a graph or a body."""
    listed = body.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def body_of(node: dict[str, Json]) -> dict[str, Json] | None:
    config = node.get("config")
    body = config.get("body") if node.get("type") == "foreach" and isinstance(config, dict) else None
    return body if isinstance(body, dict) else None


def without(mapping: dict[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _without_positions(body: dict[str, Json]) -> dict[str, Json]:
    if not isinstance(body.get("nodes"), list):
        return body
    return {**body, "nodes": [_unplaced(node) if isinstance(node, dict) else node for node in body["nodes"]]}


def _unplaced(node: dict[str, Json]) -> dict[str, Json]:
    unplaced = without(node, "position")
    if body := body_of(node):
        unplaced["config"] = {**node["config"], "body": _without_positions(body)}
    return unplaced
