from collections.abc import Iterable
from typing import Any

from pydantic import Field

from deertrail.engine.scope import Scope
from deertrail.engine.visit import Visit
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.graph.expressions import Value
from deertrail.graph.expressions.kinds import kind_of
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import Problem
from deertrail.graph.results import NodeResult
from deertrail.graph.strict import Strict
from deertrail.nodes import register
from deertrail.nodes.passes import Passes, PassesConfig, Repeating

_COUNT_WANTED = "parallelism must be a whole number, 1 or more."


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


class RawBody(Strict):
    """The nodes and edges are checked with those of the graph."""

    nodes: Any = Field(default_factory=list)
    edges: Any = Field(default_factory=list)


class ForEachConfig(PassesConfig):
    items: Value
    """The list to go through. In the body, each is `loops.<id>.item`."""
    body: RawBody = Field(json_schema_extra={"x-body": True})
    """The nodes and edges that run for each item."""
    parallelism: Value | None = None
    """How many items run at once: by default the run's `maxParallelism`, or 1 with `variables` or `while`."""

    @property
    def in_sequence(self) -> bool:
        return bool(self.variables) or self.while_ is not None


@register
class ForEach(Repeating[ForEachConfig]):
    """Runs its body for each item of a list, and collects the results in order."""

    type = "foreach"
    title = "For each"
    config_model = ForEachConfig
    data_fields = ("results", "vars")

    def check(self, config: ForEachConfig, graph: Graph) -> Iterable[Problem]:
        yield from super().check(config, graph)
        lanes = config.parallelism
        if lanes is not None and lanes.is_constant and not _is_count(lanes.source):
            yield Problem(_COUNT_WANTED, ("parallelism",))
        elif config.in_sequence and lanes is not None and lanes.source != 1:
            message = "With variables or while, each item depends on the one before. Remove parallelism."
            yield Problem(message, ("parallelism",))

    def launch(self, config: ForEachConfig, visit: Visit) -> None:
        _Items(config, visit).fill_lanes()


class _Items:
    def __init__(self, config: ForEachConfig, visit: Visit) -> None:
        settings = visit.run.settings
        self._visit = visit
        self._items = config.items.render(visit.scope)
        visit.resume({"items": self._items})
        if not isinstance(self._items, list):
            raise WorkflowError(Code.TYPE_MISMATCH, f"items must be a list, and it is {kind_of(self._items)}.")
        if len(self._items) > settings.max_loop_iterations:
            what = f"The list has {len(self._items):,} items, more"
            raise over_limit(what, settings.max_loop_iterations, visit.run.where_to_raise("max_loop_iterations"))
        self._passes = Passes(config, visit)
        self._passes.set_initial_values(visit.scope)
        lanes = settings.max_parallelism if config.parallelism is None else config.parallelism.render(visit.scope)
        if not _is_count(lanes):
            raise WorkflowError(Code.TYPE_MISMATCH, _COUNT_WANTED)
        self._lanes = 1 if config.in_sequence else min(lanes, visit.run.host.limits.max_parallelism)
        self._started = self._ended = 0
        self._wanted = len(self._items)

    def fill_lanes(self) -> None:
        assert self._visit.step.body
        while self._started < min(self._wanted, self._ended + self._lanes):
            index = self._started
            self._started += 1
            state = {"index": index, "vars": self._passes.vars, "item": self._items[index]}
            self._visit.open(self._visit.step.body, f"[{index}]", self._end_item, state)
        if self._ended == self._wanted:
            self._visit.complete(NodeResult({"results": self._passes.results, "vars": self._passes.vars}))

    def _end_item(self, scope: Scope) -> None:
        assert scope.pass_state
        self._ended += 1
        try:
            self._passes.collect(scope, scope.pass_state["index"])
            if not self._passes.advance(scope):
                self._wanted = self._ended
        except WorkflowError as error:
            error.node_id = self._visit.step.id
            self._visit.run.give_up(self._visit, error)
        else:
            self.fill_lanes()
