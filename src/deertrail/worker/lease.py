"""A worker's lease, renewed from a thread with a connection of its own, so that no long computation can starve it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from deertrail.settings import Settings
from deertrail.store import leases
from deertrail.store.columns import new_id
from deertrail.store.database import Database, DatabaseDownError
from deertrail.store.dialects import open_database

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, settings: Settings, on_change: Callable[[], None]) -> None:
        """`on_change` is called, on the caller's loop, whenever the worker has a new id."""
        self.worker_id = ""
        self._settings = settings
        self._seconds = settings.lease_seconds
        self._millis = round(self._seconds * 1000)
        self._loop = asyncio.get_running_loop()
        self._on_change = on_change
        self._good_until = 0.0
        self._calm_from = 0.0
        self._ending = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._keep()), name="heartbeat", daemon=True)

    def holds(self, worker_id: str) -> bool:
        """Whether no other worker can yet have taken over what was claimed under that id."""
        return time.monotonic() < self._good_until and worker_id == self.worker_id

    @property
    def is_calm(self) -> bool:
        """After an outage every lease has lapsed, and the other workers should get the time to renew theirs."""
        return self._calm_from < time.monotonic() < self._good_until

    def start(self) -> None:
        self._thread.start()

    async def end(self) -> None:
        self._ending.set()
        await asyncio.to_thread(self._thread.join, 5)

    async def _keep(self) -> None:
        database = open_database(self._settings)
        pause = 0.0
        while not self._ending.wait(pause):
            try:
                # A connection that has gone silent is given up while there is still time to renew on another.
                await asyncio.wait_for(self._renew(database), max(self._seconds * 0.4, 1))
            except Exception as fault:  # noqa: BLE001 - the thread must outlive any fault
                log.warning("The worker's lease could not be renewed: %r", fault)
                pause = min(self._seconds / 8, 0.5)
            else:
                pause = self._seconds / 4
                await self._free_stalled_rows(database)
        self._good_until = 0
        with suppress(DatabaseDownError):
            await database.write(leases.resign, self.worker_id)
        await database.aclose()

    async def _free_stalled_rows(self, database: Database) -> None:
        """Done here, since the worker's own loop may be waiting for those very rows."""
        try:
            await asyncio.wait_for(database.lookup(leases.end_stalled_sessions, self._millis), self._seconds / 4)
        except Exception as fault:  # noqa: BLE001
            log.warning("Stalled database sessions could not be looked for: %r", fault)

    async def _renew(self, database: Database) -> None:
        asked_at = time.monotonic()
        if not await database.write(leases.renew, self.worker_id, self._millis):
            await database.write(leases.enlist, worker_id := new_id("wrk"), self._millis)
            self.worker_id = worker_id
            self._loop.call_soon_threadsafe(self._on_change)
        if self._good_until and time.monotonic() > self._good_until:
            self._calm_from = time.monotonic() + self._seconds / 2
        # Counted from the asking, with a margin, so that it runs out here before it does in the database.
        self._good_until = asked_at + self._seconds * 0.9
