"""Places a planned graph's nodes on the canvas, from left to right."""

from deertrail.graph.plan import CONTINUE
from deertrail.jsontext import Json

COLUMN_WIDTH, ROW_HEIGHT = 304, 140


def laid_out(nodes: list[dict[str, Json]], edges: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Each node must be listed after its sources, but for the edge that closes a loop."""
    forward = [edge for edge in edges if edge.get("sourcePort") != CONTINUE]
    column_of: dict[str, int] = {}
    columns: dict[int, list[str]] = {}
    for id in (node["id"] for node in nodes):
        column_of[id] = max((column_of[edge["source"]] + 1 for edge in forward if edge["target"] == id), default=0)
        columns.setdefault(column_of[id], []).append(id)
    tallest = max(map(len, columns.values()))
    positions = {
        id: {"x": column * COLUMN_WIDTH, "y": row * ROW_HEIGHT + (tallest - len(ids)) * ROW_HEIGHT // 2}
        for column, ids in columns.items()
        for row, id in enumerate(ids)
    }
    return [node | {"position": positions[node["id"]]} for node in nodes]
