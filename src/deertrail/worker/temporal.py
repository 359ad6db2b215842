"""A worker that is given its runs by Temporal. Only the choice of worker differs: lease, fence and executor do not.

Workers offer Temporal whatever the database shows as queued, so no hand-over can be lost. An offer is a Temporal
workflow with one activity, which is tried until the run has ended or waits for a person.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.metadata import version

from cachetools import TTLCache
from sqlalchemy.exc import IntegrityError
from temporalio import activity, workflow
from temporalio import worker as polling
from temporalio.client import Client
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from deertrail.settings.temporal import DEFAULT_QUEUE
from deertrail.store import claims, placement
from deertrail.store.database import DatabaseDownError
from deertrail.store.runs import HELD, Run
from deertrail.worker.host import Resources
from deertrail.worker.worker import Worker

ACTIVITY = "deertrail.stretch"
OFFERS_AT_ONCE = 32
OFFER_PAUSE_SECONDS = 0.02
RECONNECT_SECONDS = 2
LEAVING_SECONDS = 3

log = logging.getLogger(__name__)


@workflow.defn(name="deertrail.run", sandboxed=False)
class Delivery:
    @workflow.run
    async def run(self, run_id: str) -> None:
        lease = workflow.info().task_timeout  # The offer sets it so, which keeps the payload to the id.
        await workflow.execute_activity(
            ACTIVITY,
            run_id,
            start_to_close_timeout=timedelta(days=365),  # The executor keeps the run's own time limit.
            heartbeat_timeout=lease,
            retry_policy=RetryPolicy(initial_interval=lease / 60, maximum_interval=lease / 3),
        )


class TemporalWorker(Worker):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._temporal = resources.settings.temporal
        self._prefix = ""
        self._something_queued = asyncio.Event()
        self._leaving = asyncio.Event()
        self._claiming = asyncio.Lock()
        self._attending: asyncio.Task[None] | None = None
        # An offer is forgotten and made again after a while, in case Temporal has lost it.
        self._offered: TTLCache[str, bool] = TTLCache(100_000, 2 * resources.settings.lease_seconds)

    @property
    def _queues(self) -> list[str]:
        return [f"{self._prefix}.{name}" for name in sorted(self._temporal.task_queues)]

    async def start(self) -> None:
        try:
            self._prefix = await self._store.write(placement.installation_id)
        except IntegrityError:  # Another process was first.
            self._prefix = await self._store.write(placement.installation_id)
        log.info("This worker's task queues in Temporal: %s", ", ".join(self._queues))
        await super().start()
        self._attending = asyncio.create_task(self._attend())

    def wind_down(self) -> None:
        super().wind_down()
        self._leaving.set()

    async def stop(self) -> None:
        await super().stop()
        if self._attending:  # The runs are back in the database, whether or not Temporal can be told.
            await asyncio.wait([self._attending], timeout=LEAVING_SECONDS)
            self._attending.cancel()

    @contextmanager
    def reserving(self, wanted: int) -> Iterator[tuple[str, int]]:
        """A new run is not taken where it happens to arrive."""
        yield self._lease.worker_id, 0

    async def _claim(self) -> None:
        self._something_queued.set()  # The poll also brings cancels and answers, so it must not wait for Temporal.

    async def _attend(self) -> None:
        logs = LoggingConfig(TelemetryFilter("WARN", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
        runtime = Runtime(telemetry=TelemetryConfig(logging=logs), worker_heartbeat_interval=None)
        while not self._leaving.is_set():
            try:
                await self._serve(runtime)
            except Exception as fault:  # noqa: BLE001 - the SDK raises plain RuntimeErrors
                cause = fault.exceptions[0] if isinstance(fault, ExceptionGroup) else fault
                log.warning("Runs stay queued: Temporal at %s cannot be used. %s", self._temporal.address, cause)
                await asyncio.sleep(RECONNECT_SECONDS)

    async def _serve(self, runtime: Runtime) -> None:
        settings = self._temporal
        key = settings.api_key.get_secret_value() if settings.api_key else None
        client = await Client.connect(
            str(settings.address), namespace=settings.namespace, api_key=key, tls=settings.tls, runtime=runtime
        )
        pollers = [self._poller(client, queue) for queue in self._queues]
        async with asyncio.TaskGroup() as group:
            for poller in pollers:
                group.create_task(poller.run())
            offering = group.create_task(self._keep_offering(client))
            await self._leaving.wait()
            offering.cancel()
            await asyncio.gather(*(poller.shutdown() for poller in pollers))

    def _poller(self, client: Client, queue: str) -> polling.Worker:
        return polling.Worker(
            client,
            task_queue=queue,
            workflows=[Delivery],
            activities=[self._stretch],
            build_id=version("deertrail"),  # The default hashes every loaded module.
            max_cached_workflows=0,  # Nothing then waits for one particular worker, which may be dead.
            max_concurrent_activities=self._settings.worker_runs,
            graceful_shutdown_timeout=timedelta(seconds=self._settings.lease_seconds),
        )

    async def _keep_offering(self, client: Client) -> None:
        while await self._something_queued.wait():
            self._something_queued.clear()
            try:
                ready = await self._store.read(placement.ready, self._settings.limits.max_running_runs)
                for start in range(0, len(ready), OFFERS_AT_ONCE):
                    await asyncio.gather(*(self._offer(client, each) for each in ready[start : start + OFFERS_AT_ONCE]))
            except (RPCError, DatabaseDownError) as fault:
                log.warning("Runs stay queued, since they could not be offered to Temporal: %s", fault)
                await asyncio.sleep(RECONNECT_SECONDS)
            await asyncio.sleep(OFFER_PAUSE_SECONDS)

    async def _offer(self, client: Client, waiting: placement.Waiting) -> None:
        queue = self._temporal.routes.get(waiting.workflow_id, DEFAULT_QUEUE)
        # Only an answer queues a run that was at rest, so this never names an offer that is just ending.
        id = f"{waiting.run_id}.{waiting.answers}.{queue}"
        if id not in self._offered:
            await client.start_workflow(
                Delivery.run,
                waiting.run_id,
                id=id,
                task_queue=f"{self._prefix}.{queue}",
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_timeout=timedelta(seconds=max(self._settings.lease_seconds, 1)),
                rpc_timeout=timedelta(seconds=5),
            )
            self._offered[id] = True

    @activity.defn(name=ACTIVITY)
    async def _stretch(self, run_id: str) -> None:
        """If Temporal gives up on this attempt, the run goes on, since only the lease says who has it."""
        run = await self._store.find_run(run_id)
        if run and run.status == "queued":
            if not self._is_routed_here(run):
                return  # The routes have changed, and it is offered to its new queue.
            await asyncio.shield(self._take(run))
        if held := [task for stretch, _, task in self._stretches.values() if stretch.run.id == run_id]:
            while (await asyncio.wait(held, timeout=min(self._settings.lease_seconds / 4, 10)))[1]:
                activity.heartbeat()
        run = await self._store.find_run(run_id)
        if run and run.status in ("queued", *HELD):
            raise ApplicationError(f"The run is still {run.status}.", category=ApplicationErrorCategory.BENIGN)

    def _is_routed_here(self, run: Run) -> bool:
        return self._temporal.routes.get(run.workflow_id, DEFAULT_QUEUE) in self._temporal.task_queues

    async def _take(self, run: Run) -> None:
        async with self._claiming:  # One at a time, so that two suspects cannot slip in together.
            with super().reserving(1) as (worker_id, room):
                limits = self._settings.limits
                if room and (taken := await self._store.write(claims.claim_one, run, worker_id, limits)):
                    self.adopt(taken, worker_id)
