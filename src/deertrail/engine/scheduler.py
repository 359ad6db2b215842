"""Runs one run: replays what is on record, then schedules what is missing.

Everything but a working node's attempt or a long expression is a plain call from `_advance`. So a node's end and its
followers' starts reach the journal together, and "nothing can move" is "no queue holds anything and no task is alive".
"""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from deertrail.engine.host import Host
from deertrail.engine.jobs import Job
from deertrail.engine.nodes import PureNode, Runnable, WorkNode
from deertrail.engine.records import OPEN_STATUSES, Answer, RunState
from deertrail.engine.scope import Call, Scope
from deertrail.engine.slots import Slots
from deertrail.engine.visit import ControlNode, Visit
from deertrail.errors import Code, WorkflowError, over_limit, unexpected
from deertrail.graph.caps import capped, where_to_raise
from deertrail.graph.expressions import LongWorkError, briefly
from deertrail.graph.plan import LOOP
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json

TURN_SECONDS = 0.005
"""How long one run may compute before the others get a turn."""

Action = tuple[Visit, Callable[[], None] | None]


@dataclass(frozen=True)
class Completed:
    output: Json


@dataclass(frozen=True)
class Failed:
    error: WorkflowError
    insides: tuple[str, ...] = ()


@dataclass(frozen=True)
class Idle:
    """Nothing can move: the run waits for people, or was paused."""


Outcome = Completed | Failed | Idle


class Scheduler:
    def __init__(self, state: RunState, host: Host) -> None:
        self.state = state
        self.host = host
        self.settings = capped(state.program.plan.graph.settings, host.limits)
        self._recorded = {execution.path: execution for execution in state.executions}
        self._failures = Counter(each.path for each in state.executions if each.status == "failed")
        self._number = max((execution.number for execution in state.executions), default=0)
        self.open = {path: each for path, each in self._recorded.items() if each.status in OPEN_STATUSES}
        self.questions: dict[int, tuple[Visit, Callable[[Answer], None]]] = {}
        self._answers: dict[int, Answer] = {}
        # Replay goes first, so that nothing new starts on behalf of a run that the record shows to have failed.
        self._replay: deque[Action] = deque()
        self._fresh: deque[Action] = deque()
        self._slots = Slots(self.settings.max_parallelism, self._advance)
        self._chores: dict[asyncio.Task[None], Visit | None] = {}
        """With the node, if the chore is to compute one."""
        self._steps = 0
        self._paused = False
        self._breathing = False
        self._outcome: Completed | Failed | None = None
        self._stirred = asyncio.Event()
        call = Call(state.program, state.inputs, state.facts, host.limits.max_result_bytes)
        self.enter(Scope(state.program.plan.root, call, "", None, self._finish))

    async def run(self) -> Outcome | None:
        """Goes on until the run has ended or nothing can move. Returns None sooner if it is interrupted."""
        self._advance()
        if not self._at_rest:
            await self._stirred.wait()
        self._stirred.clear()
        return (self._outcome or Idle()) if self._at_rest else None

    def interrupt(self) -> None:
        self._stirred.set()

    def answer(self, answers: dict[int, Answer]) -> None:
        """Takes answers by execution number. Those that were acted on before are ignored."""
        self._answers = answers

    def fail(self, error: WorkflowError, insides: tuple[str, ...] = ()) -> None:
        """Fails the run, whatever any `onError` says. Writes in flight finish first."""
        if not isinstance(self._outcome, Failed):
            self._outcome = Failed(error, insides)
            self.pause()

    def time_out(self) -> None:
        seconds, setting = self.settings.run_timeout_seconds, self.where_to_raise("run_timeout_seconds")
        message = f"The run worked for longer than {seconds:g} s. Raise {setting} if it needs more."
        self.fail(WorkflowError(Code.TIMEOUT, message, details={"limit": seconds, "setting": setting}))

    def pause(self) -> None:
        """Starts nothing more, and stops all work but the writes in flight."""
        self._paused = True
        self._stop(lambda _: True)
        if self._at_rest:
            self._stirred.set()

    async def abort(self) -> None:
        """Stops everything, writes included, and returns when it has stopped."""
        self._paused = True
        tasks = [*self._slots.stop(lambda _: True, spare_writes=False), *self._chores]
        for chore in self._chores:
            chore.cancel()
        if tasks:
            await asyncio.wait(tasks)
        self._slots.close()
        # These refer back here, and would keep the run's values until the next garbage collection.
        for held in (self._replay, self._fresh, self.questions):
            held.clear()

    def where_to_raise(self, setting: str) -> str:
        return where_to_raise(setting, self.settings, self.host.limits)

    def next_number(self) -> int:
        self._number += 1
        return self._number

    def enter(self, scope: Scope) -> None:
        for step, waits in zip(scope.block.steps, scope.waits, strict=True):
            if not waits:
                self.enqueue(Visit(self, scope, step))
        if not scope.left:
            self._end(scope)

    def enqueue(self, visit: Visit) -> None:
        last = visit.execution = self._recorded.pop(visit.path, None) if self._recorded else None
        replays = last is not None and (
            last.result is not None or last.fatal or isinstance(visit.step.kind, ControlNode)
        )
        (self._replay if replays or _opens_cycle(visit) else self._fresh).append((visit, None))

    def soon(self, visit: Visit, action: Callable[[], None]) -> None:
        self._fresh.append((visit, action))

    def settle(self, visit: Visit, result: NodeResult) -> None:
        scope, step = visit.scope, visit.step
        if visit.verdict:
            self._replay.append((cast(Visit, scope.owner), partial(visit.verdict.follow, visit, result)))
            return
        scope.results[step.id] = result
        if result.messages:
            scope.talk[step.index] = [result]
        for follower in step.followers:
            scope.waits[follower.index] -= 1
            if not scope.waits[follower.index]:
                self.enqueue(Visit(self, scope, follower))
        scope.left -= 1
        if not scope.left:
            self._end(scope)

    def unwind(self, visit: Visit, error: WorkflowError) -> None:
        """Takes a failure to the `foreach` or `subworkflow` around the node, or else to the run."""
        insides = visit.execution.insides if visit.execution else ()
        holder = cast(Visit | None, visit.scope.owner)
        while holder and holder.step.type == LOOP:
            holder = cast(Visit | None, holder.scope.owner)
        if holder is None:
            self.fail(error, insides)
        elif not holder.stopped:
            assert holder.execution
            holder.execution.insides = insides
            self.give_up(holder, error)

    def give_up(self, holder: Visit, error: WorkflowError) -> None:
        """Fails a `foreach` or `subworkflow`, once the writes in flight inside it have finished."""
        # Everything that the failure is bound to reach stops now, not only once the writes in here have finished.
        widest: Visit | None = holder
        while widest and (
            widest.step.type == LOOP or widest.step.on_error == "fail" or error.code == Code.BUDGET_EXCEEDED
        ):
            widest.stopped = True
            widest = cast(Visit | None, widest.scope.owner)
        if widest:
            widest.stopped = True
        else:
            assert holder.execution
            self.fail(error, holder.execution.insides)
        stopping = self._stop(lambda visit: visit.scope.stopped)
        self._chore(self._fail_holders(holder, widest, error, stopping))

    def _stop(self, affected: Callable[[Visit], bool]) -> list[asyncio.Task[None]]:
        """Spares the writes in flight. Returns the jobs that have yet to end."""
        for chore, visit in self._chores.items():
            if visit and affected(visit):
                chore.cancel()
        return self._slots.stop(affected, spare_writes=True)

    async def _fail_holders(
        self, holder: Visit | None, catcher: Visit | None, error: WorkflowError, stopping: list[asyncio.Task[None]]
    ) -> None:
        if stopping:
            await asyncio.wait(stopping)
        insides = holder.execution.insides if holder and holder.execution else ()
        while holder and (holder.path in self.open or holder.step.type == LOOP):
            if holder.execution:
                self._close_under(holder.path)
                holder.execution.insides = insides
                if holder is catcher:
                    if not holder.scope.stopped:
                        holder.fail(error)
                    return
                holder.end("failed", error=error, fatal=True)
            holder = cast(Visit | None, holder.scope.owner)

    def _close_under(self, path: str) -> None:
        for inner in [inner for inner in self.open if inner.startswith((f"{path}/", f"{path}["))]:
            execution = self.open.pop(inner)
            self.questions.pop(execution.number, None)
            execution.status = "cancelled"
            self.host.ended(execution)

    def _end(self, scope: Scope) -> None:
        if scope.owner:
            self._replay.append((cast(Visit, scope.owner), partial(self._end_inner, scope)))
        else:
            scope.on_end(scope)

    def _end_inner(self, scope: Scope) -> None:
        if not scope.stopped:
            scope.on_end(scope)

    def _finish(self, scope: Scope) -> None:
        try:
            self._outcome = self._outcome or Completed(scope.output())
        except WorkflowError as error:
            self.fail(error)

    @property
    def _at_rest(self) -> bool:
        return not self._slots.busy and not self._chores

    def _chore(self, work: Coroutine[Any, Any, None], computes: Visit | None = None) -> None:
        task = asyncio.create_task(work)
        self._chores[task] = computes
        task.add_done_callback(self._chore_ended)

    def _chore_ended(self, task: asyncio.Task[None]) -> None:
        del self._chores[task]
        if not task.cancelled() and (fault := task.exception()):
            self.fail(unexpected(fault))
        self._advance()

    async def _breathe(self) -> None:
        await self.host.breathe()
        self._breathing = False

    def _advance(self) -> None:
        clock = asyncio.get_running_loop().time
        turn_ends = clock() + TURN_SECONDS
        while not (self._paused or self._breathing) and (action := self._next_action()):
            visit, act = action
            if not visit.scope.stopped:
                try:
                    act() if act else self._arrive(visit)
                except Exception as fault:  # noqa: BLE001 - a fault in one node must end that node, not the worker
                    visit.fail(unexpected(fault))
            if clock() > turn_ends:
                self._breathing = True
                self._chore(self._breathe())
        if self._at_rest:
            self._stirred.set()

    def _next_action(self) -> Action | None:
        if self._replay:
            return self._replay.popleft()
        if self._slots.waiting and self._slots.free > 0:
            job = self._slots.waiting.popleft()
            return job.visit, job.start
        if self._fresh:
            return self._fresh.popleft()
        if self._answers:
            number, answer = self._answers.popitem()
            while number not in self.questions and self._answers:
                number, answer = self._answers.popitem()
            if number in self.questions:
                visit, on_answer = self.questions.pop(number)
                return visit, partial(on_answer, answer)
        return None

    def _arrive(self, visit: Visit) -> None:
        step, last = visit.step, visit.execution
        kind = cast(Runnable[Any], step.kind).variant(step.config)
        if _opens_cycle(visit):
            cast(ControlNode[Any], kind).launch(step.config, visit)
        elif (sources := visit.scope.active_sources(step)) is None:
            self.settle(visit, last.result) if last and last.result else visit.skip()
        elif not self._count_step(visit):
            return
        elif last and last.result:
            self.settle(visit, last.result)
        elif last and last.fatal and last.error:
            self.unwind(visit, WorkflowError.from_json(last.error))
        elif visit.verdict:
            visit.verdict.decide(visit)
        elif isinstance(kind, PureNode):
            self._compute(visit, kind, sources)
        elif isinstance(kind, WorkNode):
            Job(visit, kind, self._slots, self._failures.get(visit.path, 0)).launch()
        else:
            cast(ControlNode[Any], kind).launch(step.config, visit)

    def _compute(self, visit: Visit, kind: PureNode[Any], sources: list[str]) -> None:
        try:
            computed = briefly(kind.compute, visit.step.config, visit.scope, sources)
        except LongWorkError:
            compute = partial(kind.compute, visit.step.config, visit.scope, sources)
            self._chore(self._compute_apart(visit, compute), visit)
        else:
            visit.computed(*computed)

    async def _compute_apart(self, visit: Visit, compute: Callable[[], tuple[Json, NodeResult]]) -> None:
        """Nothing is recorded meanwhile, so after a pause or a crash it is simply computed again."""
        try:
            self.soon(visit, partial(visit.computed, *await self._slots.apart(compute)))
        except Exception as fault:  # noqa: BLE001 - a fault in one node must end that node, not the worker
            self.soon(visit, partial(visit.fail, unexpected(fault)))

    def _count_step(self, visit: Visit) -> bool:
        self._steps += 1
        if self._steps <= self.settings.max_steps:
            return True
        error = over_limit("The run has more steps", self.settings.max_steps, self.where_to_raise("max_steps"))
        error.node_id = visit.step.id
        self.fail(error)
        return False


def _opens_cycle(visit: Visit) -> bool:
    return visit.step.type == LOOP and visit.verdict is None
