"""Group commit: all the runs of a process append here, and whatever has gathered is committed together.

There is no timer: the next commit starts when the last one ends.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from sqlalchemy import Table

from deertrail.engine.records import Execution, Usage
from deertrail.store import tables
from deertrail.store.batch import Batch, Fence, Rows
from deertrail.store.columns import now
from deertrail.store.database import Database, DatabaseDownError
from deertrail.store.events import Chunk, Event, News, encode_chunks
from deertrail.store.executions import journal_row
from deertrail.store.hub import Hub
from deertrail.store.runs import Run, runs_by_id

RETRY_SECONDS = 0.2

log = logging.getLogger(__name__)


class Halt(Enum):
    CANCELLED = auto()
    """Only the ends of what had started are written from now on."""
    LOST = auto()
    """The run is another worker's, or could not be written for a whole lease. Nothing more is written."""
    REFUSED = auto()
    """The database will not take something that the run recorded. Nothing more is written."""


class Entries:
    """What one run has recorded for one commit."""

    __slots__ = ("events", "executions", "output", "progressed", "rows", "waiters")

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.executions: dict[int, list[Any]] = {}
        """By number: the execution, then its packed input, data and extras."""
        self.rows: Rows = {}
        self.output: str | None = None
        self.progressed = False
        self.waiters: list[asyncio.Future[bool]] = []

    def keep_only_started(self, highest_number: int) -> None:
        self.executions = {number: each for number, each in self.executions.items() if number <= highest_number}
        self.events = [
            event
            for event in self.events
            if 0 < (event.number or 0) <= highest_number and event.type != "run.awaiting_input"
        ]
        self.rows.pop(tables.questions, None)
        self.output = None

    def tell(self, committed: bool) -> None:
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(committed)


class RunLog:
    """One claim's writes to one run. Each is fenced by that claim's epoch."""

    def __init__(
        self, journal: "Journal", run: Run, usage: Usage, highest_number: int, on_halt: Callable[[], None]
    ) -> None:
        self.run = run
        self.started_at = run.started_at or now()
        self.halt: Halt | None = None
        self.failing_since: float | None = None
        self._journal = journal
        self._usage = usage
        self._on_halt = on_halt
        self._highest_committed = highest_number
        self._batch_number = run.batch
        self._claimed_at = time.monotonic()
        self._gathering: Entries | None = None
        self._sending: Entries | None = None
        self._batch: Batch | None = None

    @property
    def entries(self) -> Entries:
        """Where to record. Asking for it books a commit."""
        if self._gathering is None:
            self._gathering = Entries()
            if self._sending is None:
                self._journal.book(self)
        return self._gathering

    @property
    def backlog(self) -> int:
        """Roughly how much waits for a commit, counted in events. 10 KB of values count as one."""
        if (entries := self._gathering) is None:
            return 0
        packed = sum(len(text) for _, *texts in entries.executions.values() for text in texts if text)
        large = sum(len(body) for *_, body in entries.rows.get(tables.large_values, ()))
        return len(entries.events) + (packed + large) // 10_000

    def add_row(self, table: Table, row: tuple[Any, ...]) -> None:
        self.entries.rows.setdefault(table, []).append(row)

    def put(self, execution: Execution) -> list[Any]:
        return self.entries.executions.setdefault(execution.number, [execution, None, None, None])

    async def flushed(self) -> bool:
        """Waits for all that was recorded so far, and says whether it is committed."""
        entries = self._gathering or self._sending
        if entries is None or self.closed:
            return not self.closed
        waiter: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        entries.waiters.append(waiter)
        return await waiter

    @property
    def closed(self) -> bool:
        return self.halt in (Halt.LOST, Halt.REFUSED)

    def stop(self, halt: Halt) -> None:
        if self.closed or self.halt is halt:
            return
        self.halt = halt
        self._on_halt()
        for entries in (self._sending, self._gathering):
            if entries and self.closed:
                entries.tell(False)

    def cut(self) -> Batch:
        """The batch to send. One that failed is sent again as it was, since it may have been committed."""
        if self._batch:
            return self._batch
        if self._sending is None:
            self._sending, self._gathering = self._gathering, None
        entries, run, usage = self._sending, self.run, self._usage
        assert entries
        if stopping := self.halt is Halt.CANCELLED:
            entries.keep_only_started(self._highest_committed)
        rows = entries.rows | {tables.executions: [journal_row(run.id, *each) for each in entries.executions.values()]}
        fence = Fence(
            run.id,
            run.epoch,
            self._batch_number + 1,
            len(entries.events),
            stopping,
            entries.progressed,
            run.active_ms + round((time.monotonic() - self._claimed_at) * 1000),
            usage.input_tokens,
            usage.output_tokens,
            usage.cost_usd,
            self.started_at,
            entries.output,
            entries.events[-1].at if entries.output else None,
        )
        self._batch = Batch(fence, encode_chunks(entries.events), rows)
        return self._batch

    def committed(self, last_seq: int) -> News:
        entries, batch = self._sending, self._batch
        assert entries
        assert batch
        self._sending = self._batch = self.failing_since = None
        self._batch_number += 1
        self._highest_committed = max(self._highest_committed, max(entries.executions, default=0))
        if entries.output:
            self.run.status = "completed"
        entries.tell(True)
        if self._gathering:
            self._journal.book(self)
        status = "cancel_requested" if batch.fence.stopping else self.run.status
        return News(self.run.id, last_seq, status, [Chunk(last_seq - after, body) for after, body in batch.chunks])

    def fenced_off(self, run: Run | None) -> News | None:
        """Learns from the run's row why the batch was not taken."""
        if run is None or run.epoch != self.run.epoch:
            self.stop(Halt.LOST)
        elif run.batch == self._batch_number + 1:
            self.committed(run.last_seq)  # An earlier sending was committed, and its acknowledgement lost.
            return News(run.id, run.last_seq, run.status)
        elif run.status == "cancel_requested":
            self._batch = None
            self.stop(Halt.CANCELLED)
            self._journal.book(self)
        else:
            self.stop(Halt.LOST)
        return None


class Journal:
    def __init__(self, database: Database, hub: Hub, patience_seconds: float) -> None:
        self._database = database
        self._hub = hub
        self._patience = patience_seconds
        self._booked: list[RunLog] = []
        self._task: asyncio.Task[None] | None = None

    def book(self, run_log: RunLog) -> None:
        self._booked.append(run_log)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._commit_while_booked())

    async def _commit_while_booked(self) -> None:
        while self._booked:
            await asyncio.sleep(0)  # Whoever was woken with us may have a last word to add.
            booked, self._booked = self._booked, []
            healthy = [run_log for run_log in booked if run_log.failing_since is None]
            troubled = [run_log for run_log in booked if run_log.failing_since is not None]
            for group in (healthy, *([run_log] for run_log in troubled)):
                await self._commit([run_log for run_log in group if not run_log.closed])

    async def _commit(self, group: list[RunLog]) -> None:
        if not group:
            return
        try:
            last_seqs = await self._database.append([run_log.cut() for run_log in group])
        except Exception as fault:  # noqa: BLE001 - one run's bad row must not fail another's
            self._failed(group, fault)
            return
        refused = []
        for run_log in group:
            if (last_seq := last_seqs.get(run_log.run.id)) is None:
                refused.append(run_log)
            else:
                self._hub.publish(run_log.committed(last_seq))
        if refused:
            try:
                rows = await self._database.lookup(runs_by_id, [run_log.run.id for run_log in refused])
            except Exception as fault:  # noqa: BLE001
                self._failed(refused, fault)
                return
            for run_log in refused:
                self._hub.publish(run_log.fenced_off(rows.get(run_log.run.id)))

    def _failed(self, group: list[RunLog], fault: Exception) -> None:
        """Each is sent again, alone."""
        for run_log in group:
            first_time = run_log.failing_since is None
            run_log.failing_since = run_log.failing_since or time.monotonic()
            if first_time:
                self.book(run_log)
            elif not isinstance(fault, DatabaseDownError):
                log.error("The database refused a run's records", exc_info=fault, extra={"run_id": run_log.run.id})
                run_log.stop(Halt.REFUSED)
            elif time.monotonic() - run_log.failing_since > self._patience:
                log.warning("Giving a run up: %s", fault, extra={"run_id": run_log.run.id})
                run_log.stop(Halt.LOST)
            else:
                asyncio.get_running_loop().call_later(RETRY_SECONDS, self.book, run_log)
