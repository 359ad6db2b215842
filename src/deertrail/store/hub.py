"""Wakes this process's readers after a commit, whichever process made it. The database stays the record."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

from deertrail.store.database import Database, DatabaseDownError
from deertrail.store.events import Chunk, News
from deertrail.store.runs import HELD, latest_news

RECENT_BYTES = 256 * 1024
QUICK_POLL_SECONDS = 0.04
SLOW_POLL_SECONDS = 0.5


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
    waiters.clear()


class Watch:
    """One run, shared by all its readers here. A reader that falls behind its ring goes to the database."""

    def __init__(self) -> None:
        self.last_seq = 0
        self.status = ""
        self._recent: deque[Chunk] = deque()
        self.readers = 0
        self._recent_bytes = 0
        self._waiters: list[asyncio.Future[None]] = []
        self._status_waiters: list[asyncio.Future[None]] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0

    def learn(self, news: News) -> None:
        if news.last_seq < self.last_seq or (news.last_seq, news.status) == (self.last_seq, self.status):
            return
        if news.status != self.status:
            _wake(self._status_waiters)
        self.last_seq, self.status = news.last_seq, news.status
        for chunk in news.chunks:
            self._recent.append(chunk)
            self._recent_bytes += len(chunk.body)
        while self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().body)
        _wake(self._waiters)

    def chunks_after(self, seq: int) -> list[Chunk]:
        """What the ring has, which may not reach back that far."""
        return list(takewhile(lambda chunk: chunk.last_seq > seq, reversed(self._recent)))[::-1]

    def wake(self) -> None:
        _wake(self._waiters)
        _wake(self._status_waiters)

    def changed(self, deadline: float, *, status_only: bool = False) -> Awaitable[None]:
        """Ends at the next news, and at the latest when the loop's clock reaches the deadline."""
        loop = asyncio.get_running_loop()
        # Readers wait many times a second, mostly with the same deadline, so they share one timer.
        if self._alarm is None or deadline < self._alarm_at:
            self.silence()
            self._alarm, self._alarm_at = loop.call_at(deadline + 0.001, self._ring), deadline
        (self._status_waiters if status_only else self._waiters).append(waiter := loop.create_future())
        return waiter

    def silence(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _ring(self) -> None:
        self._alarm = None
        self.wake()


class Hub:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watches: dict[str, Watch] = {}
        self._wanted = asyncio.Event()
        self._all_due = 0.0
        self.written_here: set[str] = set()
        """The runs that this process's journal reports on, which need no quick polling."""
        self.closing = False
        self.access_changes = 0

    def publish(self, news: News | None) -> None:
        if news and (watch := self._watches.get(news.run_id)):
            watch.learn(news)

    @contextmanager
    def watching(self, run_id: str) -> Iterator[Watch]:
        """Read the run after entering, and `learn` what was read: then no commit can fall between the two."""
        watch = self._watches.get(run_id) or self._watches.setdefault(run_id, Watch())
        watch.readers += 1
        self._wanted.set()
        try:
            yield watch
        finally:
            watch.readers -= 1
            if not watch.readers:
                self._watches.pop(run_id).silence()

    def stir(self) -> None:
        """Something has happened elsewhere, perhaps to a run that was at rest."""
        self._all_due = 0
        self._wanted.set()

    def close(self) -> None:
        """Asks readers to leave, so that the server can stop. They reconnect elsewhere."""
        self.closing = True
        self._wake_all()

    def access_changed(self) -> None:
        """Makes this process's open streams check their readers' rights now. Other processes' do so every 2 s."""
        self.access_changes += 1
        self._wake_all()

    def _wake_all(self) -> None:
        for watch in self._watches.values():
            watch.wake()

    async def follow_other_processes(self) -> None:
        """One query for all the watched runs, so the cost does not grow with the readers or the writers."""
        clock = asyncio.get_running_loop().time
        while True:
            await asyncio.sleep(QUICK_POLL_SECONDS)
            self._wanted.clear()
            if everything := clock() >= self._all_due:
                self._all_due = clock() + SLOW_POLL_SECONDS
            if ids := list(self._watches) if everything else self._moving_elsewhere():
                with suppress(DatabaseDownError):
                    for news in await self._database.find(latest_news, ids):
                        self.publish(news)
            if not self._moving_elsewhere():
                with suppress(TimeoutError):
                    async with asyncio.timeout(SLOW_POLL_SECONDS if self._watches else None):
                        await self._wanted.wait()

    def _moving_elsewhere(self) -> list[str]:
        moving = ("", "queued", *HELD)
        return [id for id, watch in self._watches.items() if watch.status in moving and id not in self.written_here]
