"""A run as a tree of nodes, made from its events alone.

All the passes and items of one node share a row, so the tree is as large as the graph, however long the run.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from deertrail.jsontext import Json

Event = dict[str, Json]

TAIL_CHARS = 1000
ENDINGS = ("node.completed", "node.failed", "node.skipped", "node.cancelled")

_INDEX = re.compile(r"\[\d+\]")


@dataclass
class Activity:
    """An execution that is under way."""

    path: str
    attempt: int
    asking: bool = False
    text: str = ""
    """The end of what it has said."""
    note: str = ""


@dataclass
class Row:
    id: str
    depth: int
    parent: "Row | None"
    type: str = ""
    children: list["Row"] = field(default_factory=list)
    active: dict[str, Activity] = field(default_factory=dict)
    ended: Counter[str] = field(default_factory=Counter)
    """Executions by how they ended. An attempt that is followed by another counts as `retried`."""
    milliseconds: int = 0
    error: str = ""
    port: str = ""

    @property
    def status(self) -> str:
        if self.active:
            return "asking" if all(each.asking for each in self.active.values()) else "running"
        if ended := next((name for name in ("failed", "cancelled", "completed", "skipped") if self.ended[name]), None):
            return ended
        # A loop's cycle has no execution of its own.
        below = {child.status for child in self.children}
        return next(
            (name for name in ("running", "asking", "failed", "cancelled", "completed") if name in below), "running"
        )

    def walk(self) -> Iterator["Row"]:
        for child in self.children:
            yield child
            yield from child.walk()


class RunTree:
    def __init__(self) -> None:
        self.root = Row("", -1, None)
        self._rows = {"": self.root}

    def add(self, event: Event) -> Row | None:
        """Gives the row that the event is about."""
        path, kind, data = event.get("path"), event["type"], event["data"]
        if not path or kind == "node.queued":
            return None
        row = self._row(_INDEX.sub("", path))
        if kind == "node.started":
            row.type = data.get("nodeType") or row.type
            row.active[path] = Activity(path, data["attempt"])
        elif kind in ENDINGS:
            _end(row, path, kind.removeprefix("node."), data)
        elif activity := row.active.get(path):
            _advance(activity, kind, data)
        return row

    def _row(self, key: str) -> Row:
        if key not in self._rows:
            above, _, id = key.rpartition("/")
            parent = self._row(above)
            self._rows[key] = Row(id, parent.depth + 1, parent)
            parent.children.append(self._rows[key])
        return self._rows[key]


def ports_of(data: dict[str, Json]) -> str:
    return ", ".join(filter(None, data.get("ports") or ()))


def error_of(data: dict[str, Json]) -> str:
    error = data.get("error") or {}
    return str(error.get("message") or error.get("code") or "")


def note_of(kind: str, data: dict[str, Json]) -> str:
    if kind == "node.tool.started":
        return f"calling {data['name']}"
    return str(data.get("message") or "") if kind == "node.progress" else ""


def _end(row: Row, path: str, status: str, data: dict[str, Json]) -> None:
    row.active.pop(path, None)
    row.ended["retried" if data.get("willRetry") else status] += 1
    row.milliseconds += data.get("durationMs", 0)
    if status == "failed":
        row.error = error_of(data)
    elif status == "completed":
        row.port = ports_of(data)
        row.error = row.error if row.ended["failed"] else ""


def _advance(activity: Activity, kind: str, data: dict[str, Json]) -> None:
    if kind == "node.output.delta":
        if data["attempt"] == activity.attempt:
            activity.text, activity.note = (activity.text + (data.get("delta") or ""))[-TAIL_CHARS:], ""
    elif kind in ("run.awaiting_input", "run.resumed"):
        activity.asking = kind == "run.awaiting_input"
    else:
        activity.note = note_of(kind, data)[-TAIL_CHARS:]
