from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from deertrail.engine.nodes import Catalog, Frame, PureNode, Runnable, Work, WorkNode
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.expressions import Value
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.graph.schemas import Schema
from deertrail.graph.strict import Strict
from deertrail.jsontext import Json, dumps
from deertrail.nodes import register
from deertrail.nodes.agent import AgentTask, ask_for_json, check_agent


class Repair(Strict):
    agent_id: str
    """The agent that is asked to mend an output that does not fit `outputSchema`."""


class OutputConfig(NodeConfig):
    values: Value = Field(default_factory=lambda: Value({}))
    """The run's output."""
    repair: Repair | None = None
    """Lets an agent mend a mismatch. The original stays on record."""


def _check(values: Json, schema: Schema) -> None:
    schema.check(values, Code.OUTPUT_INVALID, "The output")


@register
class Output(PureNode[OutputConfig]):
    """Gives the run its output, checked against `outputSchema`. Exactly one output node must run."""

    type = "output"
    title = "Output"
    category = "flow"
    config_model = OutputConfig

    def check(self, config: OutputConfig, graph: Graph) -> Iterable[Problem]:
        schema, values = graph.output_schema.source, config.values.source
        if config.repair or not isinstance(values, dict):
            return
        declared = schema.get("properties", {})
        for name in schema.get("required", []):
            if name not in values:
                yield Problem(f'outputSchema requires "{name}", which this node does not give. Add it.', ("values",))
        if schema.get("additionalProperties") is False and "patternProperties" not in schema:
            for name in values.keys() - declared.keys():
                hint = suggest(name, declared) or " Remove it."
                yield Problem(f'outputSchema does not allow "{name}".{hint}', ("values", name))
        yield from _fixed_value_problems(values, schema)

    async def verify(self, config: OutputConfig, catalog: Catalog) -> Iterable[Problem]:
        problems = await check_agent(catalog, AgentTask(config.repair.agent_id)) if config.repair else []
        return [replace(problem, place=("repair", "agentId")) for problem in problems]

    def variant(self, config: OutputConfig) -> Runnable[OutputConfig]:
        return _RepairingOutput() if config.repair else self

    def compute(self, config: OutputConfig, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        values = config.values.render(frame)
        _check(values, frame.graph.output_schema)
        return {"values": values}, NodeResult(values)


def _fixed_value_problems(values: dict[str, Json], schema: dict[str, Json]) -> Iterable[Problem]:
    """Values with no expression in them can be held against their fields before any run."""
    fixed = {name: value for name, value in values.items() if "{{" not in dumps(value)}
    fields = {key: schema[key] for key in ("$schema", "$defs", "definitions", "properties", "type") if key in schema}
    try:
        _check(fixed, Schema(fields))
    except WorkflowError as mismatch:
        yield Problem(mismatch.message, ("values",))
    except ValueError:
        return  # The fields refer to other parts of the schema; the run checks them.


class _RepairingOutput(WorkNode[OutputConfig]):
    def prepare(self, config: OutputConfig, frame: Frame) -> dict[str, Json]:
        return {"values": config.values.render(frame)}

    def default_attempts(self, config: OutputConfig) -> int:
        return 3

    async def perform(self, config: OutputConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        assert config.repair
        values, schema = inputs["values"], work.frame.graph.output_schema
        try:
            _check(values, schema)
        except WorkflowError as mismatch:
            prompt = (
                "This JSON does not fit its schema. Mend its shape and types, and invent no facts.\n\n"
                f"What is wrong: {mismatch.message}\n\nJSON:\n{dumps(values)}"
            )
            mended = await ask_for_json(work, config.repair.agent_id, prompt, schema, Code.OUTPUT_INVALID)
            repair = {"agentId": config.repair.agent_id, "original": values, "error": mismatch.to_json()}
            return NodeResult(mended, metadata={"repair": repair}, warnings=["An agent repaired this output."])
        return NodeResult(values)
