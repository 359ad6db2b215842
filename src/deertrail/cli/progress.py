"""Ways to show a run's events: a live tree on a terminal, plain lines elsewhere, or nothing."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from deertrail.cli.tree import ENDINGS, Event, Row, RunTree, error_of, note_of, ports_of
from deertrail.cli.words import duration, one_line, say

IN_FULL = 20
"""So many of a node's passes or items get lines of their own. After that there is a count now and then."""
COUNT_EVERY = 1000
LONGEST_LINE = 2000
HELD_LINES = 1000


class Progress(Protocol):
    def add(self, event: Event) -> None: ...

    def showing(self) -> AbstractContextManager[None]: ...

    def paused(self) -> AbstractContextManager[None]:
        """Leaves the terminal to a question. Events still come."""


def choose_progress(quiet: bool = False) -> Progress:
    if quiet:
        return Silence()
    if sys.stderr.isatty():
        from rich.console import Console

        from deertrail.cli.live import LiveTree

        if not (console := Console(stderr=True)).is_dumb_terminal:
            return LiveTree(console)
    return PlainLines()


class Silence:
    def add(self, event: Event) -> None:
        pass

    def showing(self) -> AbstractContextManager[None]:
        return nullcontext()

    paused = showing


class PlainLines:
    def __init__(self) -> None:
        self._tree = RunTree()
        self._unfinished: dict[str, str] = {}
        """By path, streamed text that has not reached the end of a line."""
        self._held: deque[str] | None = None

    def add(self, event: Event) -> None:
        if (row := self._tree.add(event)) is None:
            return
        kind, path, data = event["type"], event["path"], event["data"]
        if kind in ENDINGS:
            if rest := self._unfinished.pop(path, ""):
                self._write(f"{path} | {rest}")
            self._ended(row, path, kind.removeprefix("node."), event)
        elif row.ended.total() >= IN_FULL and path not in self._unfinished:
            return
        elif kind == "node.output.delta":
            *lines, rest = (self._unfinished.get(path, "") + (data.get("delta") or "")).split("\n")
            if len(rest) > LONGEST_LINE:
                lines, rest = [*lines, rest], ""
            self._unfinished[path] = rest
            for line in lines:
                self._write(f"{path} | {line}")
        elif note := note_of(kind, data):
            for line in note.split("\n"):
                self._write(f"{path} | {line}")

    @contextmanager
    def showing(self) -> Iterator[None]:
        yield
        for row in self._tree.root.walk():
            if max(row.ended.values(), default=0) > IN_FULL:
                self._write(f"{row.id}: {', '.join(f'{count:,} {name}' for name, count in row.ended.items())} in all")

    @contextmanager
    def paused(self) -> Iterator[None]:
        held = self._held = deque(maxlen=HELD_LINES)
        try:
            yield
        finally:
            self._held = None
            for line in held:
                say(line)

    def _ended(self, row: Row, path: str, status: str, event: Event) -> None:
        data = event["data"]
        count = row.ended["retried" if data.get("willRetry") else status]
        if count > IN_FULL:
            if count % COUNT_EVERY == 0:
                self._write(f"{row.id}: {count:,} {status} so far")
        elif status == "completed":
            ports = ports_of(data)
            self._write(f"{path}: completed in {duration(data['durationMs'])}{ports and f' -> {one_line(ports)}'}")
        elif status == "failed":
            self._write(
                f"{path}: failed{', will try again' if data.get('willRetry') else ''}: {one_line(error_of(data))}"
            )
        else:
            self._write(f"{path}: {status}")

    def _write(self, line: str) -> None:
        say(line) if self._held is None else self._held.append(line)
