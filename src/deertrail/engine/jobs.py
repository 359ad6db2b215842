"""Working nodes: attempts, timeouts, and what to do when nobody knows whether a write went through."""

import asyncio
import math
import random
import time
from collections.abc import Coroutine
from functools import cache, partial
from typing import Any

from deertrail.engine.nodes import WorkNode
from deertrail.engine.records import CURRENT_EXECUTION, Answer, Execution, Question
from deertrail.engine.slots import Slots
from deertrail.engine.visit import Visit
from deertrail.engine.work import Attempt
from deertrail.errors import Code, NoAnswerError, WorkflowError, unexpected
from deertrail.graph.expressions import LongWorkError, briefly
from deertrail.graph.nodetype import Retry
from deertrail.graph.results import NodeResult

MAX_BACKOFF_SECONDS = 300


@cache
def _default_retry(attempts: int) -> Retry:
    return Retry.model_construct(max_attempts=attempts)


class Job:
    def __init__(self, visit: Visit, kind: WorkNode[Any], slots: Slots, failures: int) -> None:
        self.visit = visit
        self.stopped = self.overdue = False
        self.due_at = math.inf
        self._kind = kind
        self._config = visit.step.config
        self._slots = slots
        self._failures = failures
        self._performing = False
        self._holds_slot = False
        self._retry: Retry = self._config.retry or _default_retry(kind.default_attempts(self._config))
        self._deadline: float | None = None

    @property
    def is_writing(self) -> bool:
        return self._performing and self.visit.execution is not None and self.visit.execution.unsure

    def launch(self) -> None:
        last = self.visit.execution
        if last and last.unsure:
            lost = WorkflowError(Code.UNAVAILABLE, "The worker stopped before an answer came.")
            self._ask(WorkflowError.from_json(last.error) if last.error else lost)
            return
        if last and last.status == "running":
            self.visit.end("cancelled")
        self._queue()

    def start(self) -> None:
        """Takes a slot. The start is recorded at once, so that it shares a commit with what led to it."""
        try:
            inputs = briefly(self._kind.prepare, self._config, self.visit.scope)
        except LongWorkError:
            self._spawn(self._prepare_apart())
        else:
            self._spawn(self._attempt(self._begin(inputs), inputs))
        self._slots.free -= 1
        self._holds_slot = True

    def _begin(self, inputs: dict[str, Any]) -> Execution:
        return self.visit.begin(inputs, unsure=not self._kind.idempotent(self._config))

    async def _prepare_apart(self) -> None:
        try:
            inputs = await self._slots.apart(partial(self._kind.prepare, self._config, self.visit.scope))
            execution = self._begin(inputs)
        except Exception as fault:  # noqa: BLE001 - a fault in one node must end that node, not the worker
            self._release()
            self.visit.fail(unexpected(fault))
            self._slots.advance()
        else:
            await self._attempt(execution, inputs)

    def _queue(self) -> None:
        if self._slots.free > 0 and not self._slots.waiting:
            self.start()
        else:
            self.visit.run.host.queued(self.visit.step.id, self.visit.path)
            self._slots.waiting.append(self)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._slots.busy[self] = asyncio.create_task(work)
        task.add_done_callback(self._after)

    def _after(self, _: asyncio.Task[None]) -> None:
        """A task that was cancelled, perhaps before its first step, has not cleaned up after itself."""
        self._release()
        execution = self.visit.execution
        if execution and execution.status == "running":
            execution.unsure = execution.unsure and self._performing
            self.visit.end("cancelled")
        self._slots.advance()

    def _release(self) -> None:
        self._slots.busy.pop(self).remove_done_callback(self._after)
        self._slots.free += self._holds_slot
        self._holds_slot = False

    async def _attempt(self, execution: Execution, inputs: dict[str, Any]) -> None:
        await self.visit.run.host.committed()
        seconds = self._config.timeout_seconds or self.visit.run.settings.node_timeout_seconds
        if self._retry.within_seconds:
            self._deadline = self._deadline or time.monotonic() + self._retry.within_seconds
            seconds = min(seconds, round(self._deadline - time.monotonic(), 3))
        work = Attempt(self.visit, execution, seconds, shows_text=self._kind.shows_text_to_runner(self._config))
        self._performing = True
        CURRENT_EXECUTION.set(execution)
        try:
            outcome = await self._perform(inputs, work)
        finally:
            work.close()
            CURRENT_EXECUTION.set(None)
        self._performing = False
        self._release()
        try:
            if isinstance(outcome, NodeResult):
                self._succeeded(execution, work.add_to(outcome))
            else:
                self._failed(execution, outcome)
        finally:
            self._slots.advance()

    async def _perform(self, inputs: dict[str, Any], work: Attempt) -> NodeResult | WorkflowError:
        self.due_at, self.overdue = time.monotonic() + work.timeout_seconds, False
        self._slots.check_at(self.due_at)
        try:
            return await self._kind.perform(self._config, inputs, work)
        except WorkflowError as error:
            return error
        except asyncio.CancelledError:
            if not self.overdue or self._slots.busy[self].uncancel():
                raise
        except Exception as fault:  # noqa: BLE001 - a fault in one node must end that node, not the worker
            if not self.overdue:
                return unexpected(fault, NoAnswerError)
        finally:
            self.due_at = math.inf
        message = f"The node took longer than {work.timeout_seconds:g} s. Raise its timeoutSeconds if it needs more."
        return NoAnswerError(Code.TIMEOUT, message, retryable=True)

    def _succeeded(self, execution: Execution, result: NodeResult) -> None:
        wrote, execution.unsure = execution.unsure, False
        try:
            self.visit.complete(result)
        except Exception as fault:  # noqa: BLE001 - such as a result that is too large to keep
            execution.unsure = wrote  # The write did happen, so a retry of the run must ask first.
            self.visit.fail(unexpected(fault))

    def _failed(self, execution: Execution, error: WorkflowError) -> None:
        error.node_id = self.visit.step.id
        unanswered = isinstance(error, NoAnswerError)
        if not self._kind.idempotent(self._config) and not (unanswered or error.acted_on):
            execution.unsure = False
        self._failures += 1
        pause = self._pause_before_retry(error)
        uncertain = execution.unsure and (unanswered or self._retry.covers(error))
        if self.visit.scope.stopped or (uncertain and self.stopped):
            self.visit.end("failed", error=error)
        elif uncertain:
            self._ask(error)
        elif pause is not None:
            self.visit.end("failed", error=error, will_retry=True)
            if not self.stopped:
                self._spawn(self._back_off(pause))
        else:
            self.visit.fail(error)

    def _pause_before_retry(self, error: WorkflowError) -> float | None:
        """None if there is to be no further attempt."""
        retry = self._retry
        if not retry.covers(error) or self._failures >= min(
            retry.max_attempts, self.visit.run.host.limits.max_attempts
        ):
            return None
        backoff = retry.backoff_seconds * 2.0 ** (self._failures - 1) * random.uniform(1, 1.25)  # noqa: S311
        pause = max(min(backoff, MAX_BACKOFF_SECONDS), error.retry_after or 0)
        past_deadline = self._deadline is not None and time.monotonic() + pause + 0.002 >= self._deadline
        return None if past_deadline or pause >= self.visit.run.settings.run_timeout_seconds else pause

    async def _back_off(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self._release()
        self.visit.run.soon(self.visit, self._queue)
        self._slots.advance()

    def _ask(self, error: WorkflowError) -> None:
        execution = self.visit.execution
        assert execution
        error.node_id = self.visit.step.id
        execution.error = error.to_json()
        prompt = (
            f'"{self.visit.path}" began something that must not happen twice, and got no definite answer '
            f"({error.code}). Check the other system, then choose: retry does it again, skip takes it as done "
            "with the values that you give as its data, and fail fails the node."
        )

        def follow(answer: Answer) -> None:
            if answer.action == "fail":
                self.visit.fail(error)
                return
            execution.unsure, self._deadline = False, None
            if answer.action == "skip":
                self.visit.complete(NodeResult(answer.values, metadata={"resolvedBy": "person"}))
            else:
                self.visit.end("failed", error=error, will_retry=True)
                self._queue()

        self.visit.ask(lambda: Question("uncertain_effect", prompt, ("retry", "skip", "fail")), follow)
