"""One node at one path, from the moment that it is ready until it is settled."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from deertrail.engine.host import Host
from deertrail.engine.nodes import Runnable
from deertrail.engine.records import OPEN_STATUSES, Answer, Execution, ExecutionStatus, Question, RunState
from deertrail.engine.scope import Call, Scope
from deertrail.errors import Code, WorkflowError
from deertrail.graph.models import Graph, GraphSettings
from deertrail.graph.nodetype import ConfigT, Problem
from deertrail.graph.plan import ERROR, Block, Step
from deertrail.graph.results import SKIPPED, NodeResult
from deertrail.jsontext import Json


class Run(Protocol):
    """The scheduler, as a visit sees it."""

    host: Host
    state: RunState
    settings: GraphSettings
    open: dict[str, Execution]
    questions: dict[int, tuple["Visit", Callable[[Answer], None]]]

    def where_to_raise(self, setting: str) -> str: ...

    def next_number(self) -> int: ...

    def enter(self, scope: Scope) -> None: ...

    def enqueue(self, visit: "Visit") -> None: ...

    def soon(self, visit: "Visit", action: Callable[[], None]) -> None: ...

    def settle(self, visit: "Visit", result: NodeResult) -> None: ...

    def unwind(self, visit: "Visit", error: WorkflowError) -> None: ...

    def give_up(self, holder: "Visit", error: WorkflowError) -> None: ...


class Visit:
    __slots__ = ("execution", "path", "run", "scope", "step", "stopped", "verdict")

    def __init__(self, run: Run, scope: Scope, step: Step, verdict: "Verdict | None" = None) -> None:
        self.run = run
        self.scope = scope
        self.step = step
        self.path = scope.prefix + step.id
        self.verdict = verdict
        self.execution: Execution | None = None
        """The latest attempt, which may come from the record."""
        self.stopped = False
        """The scopes that it opened are being given up."""

    def begin(self, inputs: Json, *, unsure: bool = False) -> Execution:
        execution = self._next_execution()
        execution.unsure = unsure
        self.run.host.started(execution, inputs)
        self.execution = self.run.open[self.path] = execution
        return execution

    def resume(self, inputs: Json) -> None:
        """Begins, unless the record shows that the node is under way."""
        if not self._open_execution():
            self.begin(inputs)

    def computed(self, inputs: Json, result: NodeResult) -> None:
        self.resume(inputs)
        self.complete(result)

    def complete(self, result: NodeResult) -> None:
        self.end("completed", result=result)
        self.run.settle(self, result)

    def skip(self) -> None:
        self.execution = self._next_execution()
        self.end("skipped", result=SKIPPED)
        self.run.settle(self, SKIPPED)

    def fail(self, error: WorkflowError) -> None:
        """The node has failed for good: `onError` says what follows."""
        error.node_id = error.node_id or self.step.id
        if not self._open_execution():
            self.begin(None)
        if self.step.on_error != "fail" and error.code != Code.BUDGET_EXCEEDED:
            try:
                result = self._handled(error)
                self.end("failed", result=result, error=error)
            except WorkflowError as bad_fallback:
                error = bad_fallback
                error.node_id = self.step.id
            else:
                self.run.settle(self, result)
                return
        self.end("failed", error=error, fatal=True)
        self.run.unwind(self, error)

    def end(
        self,
        status: ExecutionStatus,
        *,
        result: NodeResult | None = None,
        error: WorkflowError | None = None,
        fatal: bool = False,
        will_retry: bool = False,
    ) -> None:
        """Records the end of the latest attempt."""
        execution = self.execution
        assert execution
        before = execution.status
        execution.status, execution.result, execution.fatal = status, result, fatal
        execution.error = error.to_json() if error else None
        try:
            self.run.host.ended(execution, will_retry=will_retry)
        except WorkflowError:
            execution.status, execution.result = before, None
            raise
        self.run.open.pop(self.path, None)

    def ask(self, question: Callable[[], Question], on_answer: Callable[[Answer], None]) -> None:
        """Puts a question to a person, unless the record shows that it was put already."""
        execution = self.execution
        assert execution
        if execution.status != "awaiting_input":
            asked = question()
            execution.status = "awaiting_input"
            self.run.host.asked(execution, asked)
            self.run.open[self.path] = execution
        self.run.questions[execution.number] = self, on_answer

    def open(
        self,
        block: Block,
        suffix: str,
        on_end: Callable[[Scope], None],
        pass_state: Mapping[str, Json] | None = None,
        call: Call | None = None,
    ) -> Scope:
        """Runs a block under this node. `on_end` is called once its every step is settled."""
        scope = Scope(block, call or self.scope.call, f"{self.path}{suffix}/", self, on_end, pass_state)
        self.run.enter(scope)
        return scope

    def _open_execution(self) -> bool:
        return self.execution is not None and self.execution.status in OPEN_STATUSES

    def _next_execution(self) -> Execution:
        attempt = self.execution.attempt + 1 if self.execution else 1
        scope, step = self.scope, self.step
        return Execution(
            self.run.next_number(), self.path, step.id, step.type, attempt, scope.parent_number, scope.call.insides
        )

    def _handled(self, error: WorkflowError) -> NodeResult:
        if self.step.on_error == "branch":
            return NodeResult(status="failed", error=error.to_json(), ports=(ERROR,))
        fallback = self.step.config.fallback
        data = None if fallback is None else fallback.render(self.scope)
        return NodeResult(data, status="failed", error=error.to_json())


class Verdict(Protocol):
    """Stands in for a `loop` node at the end of each pass, where its result goes to the loop and not to a scope."""

    def decide(self, visit: Visit) -> None: ...

    def follow(self, visit: Visit, result: NodeResult) -> None: ...


class ControlNode(Runnable[ConfigT]):
    """Opens scopes or waits for a person. It takes no slot and has no attempts."""

    @abstractmethod
    def launch(self, config: ConfigT, visit: Visit) -> None:
        """Also called on replay, so it must do the same again. A WorkflowError here or in a callback fails the node."""

    def children(self, config: ConfigT) -> Sequence[str]:
        """The ids of the versions that it calls."""
        return ()


class Container(ControlNode[ConfigT]):
    def check(self, config: ConfigT, graph: Graph) -> Iterable[Problem]:
        for key, value in (("timeoutSeconds", config.timeout_seconds), ("retry", config.retry)):
            if value is not None:
                yield Problem(f"A {self.type} does no work itself. Set {key} on the nodes inside it.", (key,))
