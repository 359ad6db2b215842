from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import Field, PositiveInt

from deertrail.engine.nodes import Catalog
from deertrail.engine.visit import Container, Visit
from deertrail.errors import Code
from deertrail.graph.expressions import Value
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.nodes import register


class SubworkflowConfig(NodeConfig):
    version_id: str = ""
    """The published version to run."""
    workflow_id: str | None = None
    """In place of `versionId`: publishing pins that workflow's `versionNumber`, or else a snapshot of its draft."""
    version_number: PositiveInt | None = Field(default=None, lt=2**31)
    inputs: Value = Field(default_factory=lambda: Value({}))
    """Its inputs, checked against its `inputSchema`."""


@register
class Subworkflow(Container[SubworkflowConfig]):
    """Runs a published version of another workflow, inside this run. Its data is that workflow's output."""

    type = "subworkflow"
    title = "Sub-workflow"
    category = "flow"
    config_model = SubworkflowConfig

    def children(self, config: SubworkflowConfig) -> Sequence[str]:
        return [config.version_id]

    async def verify(self, config: SubworkflowConfig, catalog: Catalog) -> Iterable[Problem]:
        if not config.version_id:
            return [] if config.workflow_id else [Problem("Choose the version to run.", ("versionId",))]
        given = config.inputs.source
        await catalog.check_child(config.version_id, given if isinstance(given, dict) else None)
        return ()

    def launch(self, config: SubworkflowConfig, visit: Visit) -> None:
        caller = visit.scope.call
        child = caller.program.children[config.version_id]
        schema = child.plan.graph.input_schema
        inputs = schema.with_defaults(config.inputs.render(visit.scope))
        visit.resume({"versionId": config.version_id, "inputs": inputs})
        visit.run.host.check_call(caller.program, child)
        schema.check(inputs, Code.INPUT_INVALID, "The sub-workflow's input")
        call = replace(caller, program=child, inputs=inputs, insides=(*caller.insides, child.workflow_id))
        visit.open(child.plan.root, "", lambda scope: visit.complete(NodeResult(scope.output())), call=call)
