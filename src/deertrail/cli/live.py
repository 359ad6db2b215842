"""The tree on a terminal, redrawn in place. Everything is built as `Text`, which is never read as markup."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from deertrail.cli.tree import Event, Row, RunTree
from deertrail.cli.words import duration, harmless, one_line

FRAME_SECONDS = 0.1
SPEAKERS_PER_ROW = 3
LINES_PER_SPEAKER = 4
FINAL_LINES = 60

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
    "cancelled": ("■", "yellow"),
    "asking": ("?", "magenta"),
}
_URGENCY = {"running": 0, "asking": 0, "failed": 1}


class LiveTree:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._tree = RunTree()
        self._live: Live | None = None
        self._timer: asyncio.TimerHandle | None = None

    def add(self, event: Event) -> None:
        self._tree.add(event)

    @contextmanager
    def showing(self) -> Iterator[None]:
        self._start()
        try:
            yield
        finally:
            self._stop()
            self._console.print(self._picture(FINAL_LINES))

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _start(self) -> None:
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._live.start()
        self._console.show_cursor()  # A second Ctrl-C ends the process with no chance to bring it back.
        self._draw()

    def _stop(self) -> None:
        if self._timer and self._live:
            self._timer.cancel()
            self._live.stop()

    def _draw(self) -> None:
        assert self._live
        self._live.update(self._picture(max(self._console.height - 2, 3)), refresh=True)
        self._timer = asyncio.get_running_loop().call_later(FRAME_SECONDS, self._draw)

    def _picture(self, height: int) -> Group:
        """If not all rows fit, those at work come first, then the failed, then the latest."""
        rows = list(self._tree.root.walk())
        drawn: dict[int, list[Text]] = {}
        room = height - 1
        latest_first = rows[::-1]
        for row in sorted(latest_first, key=lambda each: (_URGENCY.get(each.status, 2), each.depth)):
            if room <= 0:
                break
            if row.parent is self._tree.root or id(row.parent) in drawn:
                drawn[id(row)] = list(islice(self._lines(row), room))
                room -= len(drawn[id(row)])
        lines = [line for row in rows for line in drawn.get(id(row), ())]
        if hidden := len(rows) - len(drawn):
            lines.insert(0, Text(f"… {hidden:,} more nodes", "dim"))
        for line in lines:
            line.truncate(self._console.width - 1, overflow="ellipsis")
        return Group(*lines)

    def _lines(self, row: Row) -> Iterator[Text]:
        status, indent = row.status, "  " * row.depth
        mark = _MARKS.get(status) or (_SPINNER[int(time.monotonic() / FRAME_SECONDS) % len(_SPINNER)], "cyan")
        name = (one_line(row.id), "dim" if status == "skipped" else "bold")
        yield Text.assemble(indent, mark, " ", name, "  ", (one_line(" · ".join(_facts(row))), "dim"))
        margin = f"{indent}  │ "
        if row.error and not row.children:
            yield Text.assemble((margin, "dim"), (one_line(row.error), "red"))
        speakers = list(islice((each for each in row.active.values() if each.text or each.note), SPEAKERS_PER_ROW))
        for speaker in speakers:
            alone = len(row.active) == 1
            label = margin if alone else f"{margin}{one_line(speaker.path)}: "
            for line in self._tail(f"{speaker.text}\n{speaker.note}", len(label), LINES_PER_SPEAKER if alone else 1):
                yield Text.assemble((label, "dim"), line)

    def _tail(self, text: str, margin: int, count: int) -> list[Text]:
        lines = Text(harmless(text)).wrap(self._console, max(self._console.width - margin - 1, 10))
        return [line for line in lines if line.plain.strip()][-count:]


def _facts(row: Row) -> Iterator[str]:
    if row.type:
        yield row.type
    total = row.ended.total() - row.ended["retried"] + len(row.active)
    if total > 1:
        asking = sum(each.asking for each in row.active.values())
        counts = {**row.ended, "running": len(row.active) - asking, "waiting for an answer": asking}
        yield from (f"{count:,} {name}" for name, count in counts.items() if count)
    elif total and row.status in ("skipped", "cancelled"):
        yield row.status
    elif total and row.status == "asking":
        yield "waiting for an answer"
    else:
        if row.ended["retried"]:
            yield f"attempt {row.ended['retried'] + 1}"
        if total and not row.active:
            yield duration(row.milliseconds)
    if row.port and not row.active:
        yield f"→ {row.port}"
