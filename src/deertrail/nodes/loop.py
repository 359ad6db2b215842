from pydantic import PositiveInt

from deertrail.engine.scope import Scope
from deertrail.engine.visit import Visit
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.graph.plan import CONTINUE
from deertrail.graph.results import NodeResult
from deertrail.nodes import register
from deertrail.nodes.passes import Passes, PassesConfig, Repeating

DONE, EXHAUSTED = "done", "exhausted"


class LoopConfig(PassesConfig):
    body_entry: str
    """The node that the port `continue` leads back to."""
    max_iterations: PositiveInt
    """How many passes there may be."""


@register
class Loop(Repeating[LoopConfig]):
    """Closes a cycle: it stands at the end of its body, and sends the run back for another pass."""

    type = "loop"
    title = "Loop"
    config_model = LoopConfig
    data_fields = ("iterations", "vars", "results")
    fixed_ports = (CONTINUE, DONE, EXHAUSTED)

    def needs_port(self, config: LoopConfig) -> bool:
        return True

    def launch(self, config: LoopConfig, visit: Visit) -> None:
        if visit.execution and visit.execution.result:  # It failed before its first pass, and `onError` handled that.
            visit.run.settle(visit, visit.execution.result)
        else:
            _Cycle(config, visit).begin_pass()


def _is_entered(visit: Visit) -> bool:
    """Whether any edge into the cycle is active. If none is, its first pass only skips every node."""
    assert visit.step.body
    return any(visit.scope.active_sources(step) is not None for step in (*visit.step.body.members(), visit.step))


class _Cycle:
    """`visit` stands for the whole cycle. The loop node's own execution is a further visit, inside each pass."""

    def __init__(self, config: LoopConfig, visit: Visit) -> None:
        self._config = config
        self._visit = visit
        self._passes = Passes(config, visit)
        self._index = 0
        if config.variables and _is_entered(visit):
            self._passes.set_initial_values(visit.scope)

    def begin_pass(self) -> None:
        assert self._visit.step.body
        state = {"index": self._index, "vars": self._passes.vars}
        self._visit.open(self._visit.step.body, f"[{self._index}]", self._end_pass, state)

    def _end_pass(self, scope: Scope) -> None:
        self._visit.run.enqueue(Visit(self._visit.run, scope, self._visit.step, self))

    def decide(self, visit: Visit) -> None:
        visit.resume({"index": self._index, "vars": self._passes.vars})
        self._passes.collect(visit.scope, self._index)
        port = self._port(visit) if self._passes.advance(visit.scope) else DONE
        data = {"iterations": self._index + 1, "vars": self._passes.vars}
        if port != CONTINUE and self._config.collect is not None:
            data["results"] = self._passes.results
        visit.complete(NodeResult(data, ports=(port,)))

    def _port(self, visit: Visit) -> str:
        passes, most = self._index + 1, visit.run.settings.max_loop_iterations
        if passes < self._config.max_iterations:
            if passes >= most:
                raise over_limit("The loop has more passes", most, visit.run.where_to_raise("max_loop_iterations"))
            return CONTINUE
        if any(link.port == EXHAUSTED for link in visit.step.outgoing):
            return EXHAUSTED
        raise WorkflowError(
            Code.LIMIT_EXCEEDED,
            f"The loop has used all its {passes} passes and is not done. "
            f'Raise maxIterations, or wire the port "{EXHAUSTED}" to say what happens then.',
            details={"limit": passes, "setting": "maxIterations"},
        )

    def follow(self, visit: Visit, result: NodeResult) -> None:
        last_pass, around = visit.scope, self._visit.scope
        said = [each for index in sorted(last_pass.talk) for each in last_pass.talk[index]]
        if said:
            around.talk.setdefault(visit.step.index, []).extend(said)
        if CONTINUE in result.ports:
            # On replay `decide` is not called, and the record holds the variables but not what was collected.
            self._passes.collect(last_pass, self._index)
            self._passes.vars = result.data["vars"]
            self._index += 1
            self.begin_pass()
        else:
            around.results.update(last_pass.results)
            visit.run.settle(self._visit, result)
