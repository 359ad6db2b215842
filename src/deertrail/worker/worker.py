"""Takes runs while it has room, and does the chores that any worker may: timeouts, and the runs of lost workers."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from deertrail.monitoring import metrics
from deertrail.store import claims, leases, questions, transitions
from deertrail.store.columns import now
from deertrail.store.database import DatabaseDownError
from deertrail.store.journal import Halt, Journal
from deertrail.store.leases import Holding
from deertrail.store.runs import Run
from deertrail.worker.host import Resources
from deertrail.worker.lease import Lease
from deertrail.worker.stretch import Stretch

POLL_SECONDS = 0.25
CLAIM_AT_ONCE = 64
"""Leaves some of a burst to the other workers."""
STRAY_SECONDS = 1

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, resources: Resources, only: set[str] | None = None) -> None:
        self.only = only
        """If given, the ids of the only runs that it claims."""
        self._resources = resources
        self._settings = resources.settings
        self._store = resources.store
        self._journal = Journal(self._store.database, self._store.hub, self._settings.lease_seconds)
        self._lease = Lease(self._settings, self._enlisted)
        self._stretches: dict[tuple[str, int], tuple[Stretch, str, asyncio.Task[None]]] = {}
        self._reserved = 0
        self._backlog = False
        self._stray_since: dict[tuple[str, int], float] = {}
        self._stirred = asyncio.Event()
        self._ready = asyncio.Event()
        self._stopping = False
        self._polling: asyncio.Task[None] | None = None

    @property
    def running(self) -> int:
        return len(self._stretches)

    @property
    def is_ready(self) -> bool:
        return not self._stopping and self._lease.holds(self._lease.worker_id)

    async def start(self) -> None:
        self._lease.start()
        await self._ready.wait()
        self._polling = asyncio.create_task(self._poll())

    def wind_down(self) -> None:
        """Claims no more, and hands each run over as soon as its writes in flight have finished."""
        self._stopping = True
        for stretch, _, _ in self._stretches.values():
            stretch.hand_over()

    async def stop(self) -> None:
        self.wind_down()
        while self._stretches or self._reserved:
            await asyncio.wait(
                [task for _, _, task in self._stretches.values()] or [asyncio.create_task(asyncio.sleep(0.01))]
            )
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])
        await self._lease.end()

    def stir(self) -> None:
        self._stirred.set()

    @contextmanager
    def reserving(self, wanted: int) -> Iterator[tuple[str, int]]:
        """Gives the worker's id, and how many runs may be claimed under it and then passed to `adopt`."""
        free = self._settings.worker_runs - len(self._stretches) - self._reserved
        room = max(min(wanted, free), 0) if self.is_ready else 0
        self._reserved += room
        try:
            yield self._lease.worker_id, room
        finally:
            self._reserved -= room

    def adopt(self, run: Run, worker_id: str) -> None:
        metrics.CLAIMS.add()
        stretch = Stretch(run, self._resources, self._journal, partial(self._lease.holds, worker_id))
        if self._stopping:
            stretch.hand_over()
        if worker_id != self._lease.worker_id:
            stretch.stop(Halt.LOST)
        self._store.hub.written_here.add(run.id)
        self._stretches[run.id, run.epoch] = stretch, worker_id, asyncio.create_task(self._execute(stretch))

    async def _execute(self, stretch: Stretch) -> None:
        try:
            await stretch.execute()
        finally:
            del self._stretches[stretch.run.id, stretch.run.epoch]
            self._store.hub.written_here.discard(stretch.run.id)
            if self._backlog:
                self.stir()

    def _enlisted(self) -> None:
        for stretch, worker_id, _ in self._stretches.values():
            if worker_id != self._lease.worker_id:
                stretch.stop(Halt.LOST)
        self._ready.set()

    async def _poll(self) -> None:
        while True:
            self._stirred.clear()
            try:
                await self._look_around()
            except DatabaseDownError:
                await asyncio.sleep(POLL_SECONDS)
            except Exception:
                log.exception("The worker's poll failed")
                await asyncio.sleep(1)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._stirred.wait()

    async def _look_around(self) -> None:
        store, worker_id = self._store, self._lease.worker_id
        survey = await store.database.find(leases.survey, worker_id, now())
        lost = self._strays(survey.holdings)
        if survey.lapsed_workers and self._lease.is_calm:
            await store.write(leases.strike_off_lapsed, worker_id)
            lost += await store.read(leases.orphans)
        for holding in lost:
            metrics.LEASES_EXPIRED.add()
            log.warning("Recovering a run that lost its worker", extra={"run_id": holding.run_id})
            most = self._settings.limits.max_recoveries
            store.hub.publish(await store.write(transitions.release, holding.run_id, holding.epoch, most))
        if survey.overdue_questions:
            for question in await store.read(questions.overdue, now()):
                store.hub.publish(await store.write(transitions.time_out, question))
        self._backlog = survey.queued
        if survey.queued:
            await self._claim()
        if lost or survey.overdue_questions:
            self.stir()

    def _strays(self, holdings: list[Holding]) -> list[Holding]:
        """Passes on what the rows say, and finds runs that are this worker's on record but not in fact.

        That follows a claim whose acknowledgement was lost, or an outage that made the worker give a run up.
        """
        since, self._stray_since = self._stray_since, {}
        strays = []
        for holding in holdings:
            if held := self._stretches.get(key := (holding.run_id, holding.epoch)):
                held[0].notice(holding)
            elif time.monotonic() - self._stray_since.setdefault(key, since.get(key, time.monotonic())) > STRAY_SECONDS:
                strays.append(holding)
        return strays

    async def _claim(self) -> None:
        with self.reserving(CLAIM_AT_ONCE) as (worker_id, room):
            if not room:
                return
            if self.only is None:
                claimed = await self._store.write(claims.claim, worker_id, room, self._settings.limits)
            else:
                claimed = await self._claim_own(self.only, worker_id, room)
            for run in claimed:
                self.adopt(run, worker_id)
            if len(claimed) == room:
                self.stir()

    async def _claim_own(self, ids: set[str], worker_id: str, room: int) -> list[Run]:
        found = await asyncio.gather(*map(self._store.find_run, sorted(ids)))
        queued = [run for run in found if run and run.status == "queued"][:room]
        return [run for seen in queued if (run := await self._store.write(claims.claim_one, seen, worker_id, None))]
