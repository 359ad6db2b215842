"""The jobs of one run: which may go, which wait, and which have had their time."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Protocol, TypeVar

from deertrail.engine.visit import Visit

T = TypeVar("T")

# They hold the GIL, so more threads would gain nothing. On the shared ones they would keep requests waiting.
_LONG_EXPRESSIONS = ThreadPoolExecutor(2, "expressions")


class Occupant(Protocol):
    visit: Visit
    stopped: bool
    due_at: float
    """When its attempt's time is up, by the monotonic clock; infinite outside an attempt."""
    overdue: bool

    @property
    def is_writing(self) -> bool: ...

    def start(self) -> None: ...


class Slots:
    """Only an attempt holds a slot: waiting out a backoff or for a person does not."""

    def __init__(self, count: int, advance: Callable[[], None]) -> None:
        self.free = count
        self.waiting: deque[Occupant] = deque()
        self.busy: dict[Occupant, asyncio.Task[None]] = {}
        self.advance = advance
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    def stop(self, affected: Callable[[Visit], bool], *, spare_writes: bool) -> list[asyncio.Task[None]]:
        """Stops jobs, and returns the tasks that have yet to end."""
        self.waiting = deque(job for job in self.waiting if not affected(job.visit))
        stopping = {job: task for job, task in self.busy.items() if affected(job.visit)}
        for job, task in stopping.items():
            job.stopped = True
            if not (spare_writes and job.is_writing):
                task.cancel()
        return list(stopping.values())

    async def apart(self, evaluate: Callable[[], T]) -> T:
        """Evaluates long expressions on a thread. A run has one at a time there, so that other runs get their turn."""
        async with self._turn_apart:
            return await asyncio.get_running_loop().run_in_executor(_LONG_EXPRESSIONS, evaluate)

    @cached_property
    def _turn_apart(self) -> asyncio.Lock:
        return asyncio.Lock()

    def close(self) -> None:
        """Both refer back to the run, and would keep its values."""
        self.advance = lambda: None
        self._silence()

    def check_at(self, moment: float) -> None:
        """A run's attempts share one timer, which few of them need to move."""
        if moment < self._alarm_at:
            self._silence()
            self._alarm = asyncio.get_running_loop().call_later(moment - time.monotonic(), self._cancel_overdue)
            self._alarm_at = moment

    def _silence(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm, self._alarm_at = None, math.inf

    def _cancel_overdue(self) -> None:
        self._silence()
        now = time.monotonic()
        for job, task in self.busy.items():
            if job.due_at <= now:
                job.due_at, job.overdue = math.inf, True
                task.cancel()
        self.check_at(min((job.due_at for job in self.busy), default=math.inf))
