"""Applies what was edited on a canvas to the graph that the canvas was drawn from.

Both the drawing and the saved canvas are converted. Only where the two differ is the graph changed, so it keeps
whatever Coze's forms cannot show, and Coze's page may write the same canvas in its own way.
"""

from typing import Any

from deertrail.coze.loose import dig, object_at, text_at
from deertrail.coze.to_canvas import SCALE
from deertrail.graph.hashing import canonical, objects_in, without
from deertrail.graph.subschemas import listed
from deertrail.jsontext import Json

_ABSENT: Any = object()
_NOT_MERGED = ("nodes", "edges", "outputSchema")


def merged(original: dict[str, Json], drawn: dict[str, Json], saved: dict[str, Json]) -> dict[str, Json]:
    if canonical(drawn) == canonical(saved):
        return original
    before, after = ({_ends(edge): edge for edge in graph["edges"]} for graph in (drawn, saved))
    added = [edge for ends, edge in after.items() if ends not in before]
    nodes = _nodes(original, drawn, saved, {edge[end] for edge in added for end in ("source", "target")})
    gone = {node["id"] for node in drawn["nodes"]} - {node["id"] for node in saved["nodes"]}
    kept = [
        edge
        for edge in objects_in(original, "edges")
        if ((ends := _ends(edge)) in after or ends not in before) and gone.isdisjoint(ends[:2])
    ]
    top: dict[str, Json] = _three_way(original, without(drawn, *_NOT_MERGED), without(saved, *_NOT_MERGED))
    # A half-made graph that lacks one of the lists gains it only once there is something to put in it.
    return top | {
        key: each for key, each in (("nodes", nodes), ("edges", kept + added)) if each or objects_in(original, key)
    }


def _ends(edge: dict[str, Json]) -> tuple[str, str, str]:
    return text_at(edge, "source"), text_at(edge, "target"), text_at(edge, "sourcePort")


def _nodes(
    original: dict[str, Json], drawn: dict[str, Json], saved: dict[str, Json], newly_wired: set[str]
) -> list[dict[str, Json]]:
    before = {node["id"]: node for node in drawn["nodes"]}
    waiting = {node["id"]: node for node in reversed(saved["nodes"])}
    is_rearranged = any(node.get("position") != dig(before, node["id"], "position") for node in saved["nodes"])
    nodes, matched = [], set()

    def take(own: dict[str, Json], edited: dict[str, Json]) -> None:
        matched.add(id(edited))
        node = _three_way(
            own, *(_comparable(each, before.get(edited["id"])) for each in (before.get(own.get("id")), edited))
        )
        if is_rearranged:
            position = {axis: round(place / SCALE, 2) for axis, place in edited.get("position", {}).items()}
            node = without(node, "position") | ({"position": position} if position else {})
        nodes.append(node)

    for own in objects_in(original, "nodes"):
        if not isinstance(own.get("id"), str):
            nodes.append(own)
        elif own["id"] in waiting and own["id"] in before:
            take(own, waiting.pop(own["id"]))
        elif own["id"] not in before or any(node.get("id") == own["id"] for node in nodes):
            nodes.append(own)
    for node in saved["nodes"]:
        # A canvas always has Start and End, which a half-made graph gains only once they are used.
        is_untouched = without(node, "position") == without(before.get(node["id"], {}), "position")
        if id(node) not in matched and not (is_untouched and node["id"] in waiting and node["id"] not in newly_wired):
            take({}, node)
    return nodes


def _comparable(node: dict[str, Json] | None, drawn: dict[str, Json] | None) -> dict[str, Json]:
    """Without the complaints that the drawing itself drew."""
    node = without(node or {}, "position")
    if "todo" not in (config := object_at(node, "config")):
        return node
    fresh = [each for each in listed(config["todo"]) if each not in listed(dig(drawn, "config", "todo"))]
    return node | {"config": without(config, "todo") | ({"todo": fresh} if fresh else {})}


def _three_way(own: Json, before: Json, after: Json) -> Json:
    if not all(isinstance(each, dict) for each in (own, before, after)):
        return after
    result = dict(own)
    for key in {**before, **after}:
        if key not in after:
            result.pop(key, None)
        elif key not in before or canonical(before[key]) != canonical(after[key]):
            merge = _branches if key == "branches" else _three_way
            result[key] = merge(own.get(key, _ABSENT), before.get(key, _ABSENT), after[key])
    return result


def _branches(own: Json, before: Json, after: Json) -> Json:
    """A branch that was not edited keeps its own condition, without Coze's quirks."""
    if not all(isinstance(each, list) for each in (own, before, after)) or len(own) != len(before):
        return after
    return [own[at] if before[at : at + 1] == [branch] else branch for at, branch in enumerate(after)]
