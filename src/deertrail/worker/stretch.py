"""One stretch of a run: from a claim until the run ends, parks or is handed over."""

import asyncio
import copy
import logging
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from deertrail import monitoring
from deertrail.engine.records import Program, RunState, Usage
from deertrail.engine.scheduler import Completed, Failed, Outcome, Scheduler
from deertrail.errors import Code, WorkflowError, unexpected
from deertrail.monitoring import logs, metrics
from deertrail.store import transitions
from deertrail.store.artifacts import Artifact, made_by_run
from deertrail.store.columns import iso, now
from deertrail.store.database import DatabaseDownError
from deertrail.store.events import News
from deertrail.store.executions import StoredExecution, all_executions
from deertrail.store.journal import RETRY_SECONDS, Halt, Journal, RunLog
from deertrail.store.leases import Holding
from deertrail.store.paging import PageRequest
from deertrail.store.questions import unread_answers
from deertrail.store.runs import Run
from deertrail.store.values import Unpacker
from deertrail.worker.host import Resources, RunHost
from deertrail.worker.programs import calls

log = logging.getLogger(__name__)


def _load(connection: Connection, run: Run) -> tuple[list[StoredExecution], Unpacker, list[Artifact]]:
    stored = all_executions(connection, run.id)
    packed = [run.inputs, *(text for each in stored for text in (each.data, each.extras))]
    artifacts = made_by_run(connection, run.id, PageRequest(1_000_000)).items
    return stored, Unpacker(run.family_id, packed).fetch(connection), artifacts


class Stretch:
    def __init__(self, run: Run, resources: Resources, journal: Journal, lease_holds: Callable[[], bool]) -> None:
        self.run = copy.copy(run)
        self._resources = resources
        self._store = resources.store
        self._journal = journal
        self._lease_holds = lease_holds
        self._answers_known = run.answers
        self._answers_read = 0
        self._early_halt: Halt | None = None
        self._handing_over = False
        self._log: RunLog | None = None
        self._scheduler: Scheduler | None = None

    def notice(self, holding: Holding) -> None:
        """Takes what the worker's poll found in the run's row."""
        if holding.status == "cancel_requested":
            self.stop(Halt.CANCELLED)
        elif holding.answers > self._answers_known:
            self._answers_known = holding.answers
            self._interrupt()

    def stop(self, halt: Halt) -> None:
        self._early_halt = halt
        if self._log:
            self._log.stop(halt)

    def hand_over(self) -> None:
        self._handing_over = True
        if self._scheduler:
            self._scheduler.pause()

    async def execute(self) -> None:
        """If the database is out of reach it just returns: the worker's poll later finds the run stray."""
        logs.enter_run(self.run)
        try:
            try:
                await self._execute()
            except DatabaseDownError:
                raise
            except Exception as fault:  # noqa: BLE001 - a fault in one run must end that run, not the worker
                await self._move(transitions.finish, unexpected(fault))
        except DatabaseDownError as down:
            log.warning("Giving a run up: %s", down, extra={"run_id": self.run.id})
        finally:
            self._scheduler = self._log = None  # They refer back here, and their values may be large.

    async def _execute(self) -> None:
        scheduler, host, run_log = await self._set_up()
        seconds = scheduler.settings.run_timeout_seconds
        timer = asyncio.get_running_loop().call_later(seconds - self.run.active_ms / 1000, scheduler.time_out)
        try:
            while not run_log.halt:
                await self._read_answers(scheduler)
                outcome = None if run_log.halt else await scheduler.run()
                if outcome and await self._conclude(outcome, host, run_log, scheduler.state.usage):
                    return
        finally:
            timer.cancel()
            await scheduler.abort()
        await run_log.flushed()
        metrics.DUPLICATES.add("lease", by=run_log.halt is Halt.LOST)
        if run_log.halt is not Halt.LOST:
            refusal = "The database refused one of the run's records. The server's log has the details."
            await self._move(transitions.finish, WorkflowError(Code.INTERNAL, refusal))

    async def _set_up(self) -> tuple[Scheduler, RunHost, RunLog]:
        run = self.run
        program = await self._resources.programs.get(run.version_id)
        stored: list[StoredExecution] = []
        artifacts: list[Artifact] = []
        values = Unpacker(run.family_id, [run.inputs])
        if run.batch or run.family_id != run.id or values.wanted:
            stored, values, artifacts = await self._store.read(_load, run)
        refused = await self._refused_calls(program) if program.children else set()
        executions = [each.restored(values) for each in stored]
        usage = Usage(run.input_tokens, run.output_tokens, run.cost_usd)
        run_log = RunLog(self._journal, run, usage, stored[-1].number if stored else 0, self._interrupt)
        host = RunHost(self._resources, run_log, self._lease_holds, artifacts, refused)
        for hash, (value, size) in values.large.items():
            host.packer.remember(value, hash, size)
        if run.started_at is None:
            host.run_started(executions)
        facts = {"id": run.id, "workflowId": run.workflow_id, "userId": run.owner_id}
        facts |= {"startedAt": iso(run_log.started_at), "scheduledAt": None, **(run.facts or {})}  # type: ignore[dict-item]
        state = RunState(program, values.unpack(run.inputs), facts, run.effect_root, executions, usage)
        self._scheduler, self._log = Scheduler(state, host), run_log
        if self._early_halt:
            run_log.stop(self._early_halt)
        if self._handing_over:
            self._scheduler.pause()
        return self._scheduler, host, run_log

    async def _refused_calls(self, program: Program) -> set[tuple[Program, Program]]:
        wanted = list(calls(program))
        allowed = await asyncio.gather(*(self._may_call(*call) for call in wanted))
        return {call for call, may in zip(wanted, allowed, strict=True) if not may}

    async def _may_call(self, caller: Program, child: Program) -> bool:
        publisher = await self._store.find_user(caller.publisher_id)
        workflow = await self._store.find_workflow(child.workflow_id, publisher) if publisher else None
        return bool(publisher and workflow and "run" in workflow.permissions_of(publisher))

    def _interrupt(self) -> None:
        if self._scheduler:
            self._scheduler.interrupt()

    async def _read_answers(self, scheduler: Scheduler) -> None:
        while self._answers_read < self._answers_known and self._log and not self._log.halt:
            known = self._answers_known
            try:
                scheduler.answer(await self._store.read(unread_answers, self.run.id))
                self._answers_read = known
            except DatabaseDownError:
                await asyncio.sleep(RETRY_SECONDS)

    async def _conclude(self, outcome: Outcome, host: RunHost, run_log: RunLog, usage: Usage) -> bool:
        """Says whether the stretch is over."""
        if isinstance(outcome, Completed):
            host.run_completed(outcome.output, host.artifacts, usage)
        await run_log.flushed()
        if self.run.status == "completed":
            monitoring.run_ended(self.run, "completed", now())
        if self.run.status == "completed" or run_log.halt:
            return self.run.status == "completed"
        if isinstance(outcome, Failed):
            await self._move(transitions.finish, outcome.error, outcome.insides)
        elif self._handing_over:
            await self._move(transitions.release)
        elif (news := await self._move(transitions.park, self._answers_read)) and news.status == "running":
            fresh = await self._store.find_run(self.run.id)
            self._answers_known = fresh.answers if fresh else self._answers_known
            return False
        return True

    async def _move(self, transition: Callable[..., News | None], *arguments: Any) -> News | None:
        news = await self._store.write(transition, self.run.id, self.run.epoch, *arguments)
        self._store.hub.publish(news)
        return news
