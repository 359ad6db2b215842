"""What every use case is given, and how a process sets it up and takes it down."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from deertrail.connectors import Connectors
from deertrail.errors import Code, WorkflowError
from deertrail.masking import Masker
from deertrail.monitoring import tracing
from deertrail.settings import Settings
from deertrail.store.grouping import Grouper
from deertrail.store.handle import open_store
from deertrail.store.intake import Admitted, NewRun, admit
from deertrail.worker.cleaner import cleaning
from deertrail.worker.host import Resources
from deertrail.worker.programs import Programs
from deertrail.worker.worker import Worker


@dataclass(frozen=True)
class Deps(Resources):
    worker: Worker | None

    def stir(self) -> None:
        """Makes this process look at the database now, and not at its next poll."""
        self.store.hub.stir()
        if self.worker:
            self.worker.stir()

    @cached_property
    def intake(self) -> Grouper[NewRun, Admitted]:
        return Grouper(self._admit)

    async def _admit(self, arrivals: list[NewRun]) -> list[Admitted | WorkflowError]:
        if self.worker is None:
            return await self.store.database.write_directly(admit, arrivals, self.settings.limits)
        with self.worker.reserving(len(arrivals)) as (worker_id, room):
            answers = await self.store.database.write_directly(admit, arrivals, self.settings.limits, worker_id, room)
            for run in (answer.run for answer in answers if isinstance(answer, Admitted) and answer.is_new):
                self.worker.adopt(run, worker_id) if run.status == "running" else self.worker.stir()
        return answers


def _new_worker(resources: Resources) -> Worker:
    if not resources.settings.temporal.address:
        return Worker(resources)
    try:
        from deertrail.worker.temporal import TemporalWorker
    except ModuleNotFoundError:
        message = 'DEERTRAIL_TEMPORAL__ADDRESS needs the extra "temporal". Install it.'
        raise WorkflowError(Code.UNAVAILABLE, message) from None
    return TemporalWorker(resources)


@asynccontextmanager
async def running(settings: Settings, *, worker: bool) -> AsyncIterator[Deps]:
    """Migrates the database if it is behind. On leaving, the worker hands its runs over."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(tracing.exporting())
        store = await stack.enter_async_context(open_store(settings))
        connectors = Connectors(settings)
        stack.push_async_callback(connectors.aclose)
        shared = (settings, store, connectors, Programs(store), Masker(settings.sensitive_fields))
        deps = Deps(*shared, _new_worker(Resources(*shared)) if worker else None)
        if deps.worker:
            from deertrail.services.firing import ticking  # It is a use case itself, and so imports this module.

            await deps.worker.start()
            stack.push_async_callback(deps.worker.stop)
            await stack.enter_async_context(cleaning(store, settings.retention))
            await stack.enter_async_context(ticking(deps))
        listening = asyncio.create_task(store.database.listen(deps.stir))
        stack.push_async_callback(asyncio.wait, [listening])
        stack.callback(listening.cancel)
        yield deps
