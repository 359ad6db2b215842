"""The `skill` node: an agent that follows skills, or a skill's own code called as a function."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field

from deertrail.engine.nodes import Catalog, Frame, Runnable, Work, WorkNode
from deertrail.errors import Code, NoAnswerError, WorkflowError
from deertrail.graph.expressions import Text, Value
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register
from deertrail.nodes.agent import AgentOptions, AgentRunner, Conversing
from deertrail.nodes.code import CodeNode, run_code


class SkillConfig(AgentOptions):
    mode: Literal["agent_skill", "callable_skill"] = "agent_skill"
    """`agent_skill` has an agent follow `skills`. `callable_skill` runs the code of `skill`, with no model."""
    agent_id: str = Field(default="assistant", min_length=1)
    """For `agent_skill`: the agent."""
    prompt_template: Text | None = None
    """For `agent_skill`: what to ask."""
    skills: list[str] = Field(default_factory=list)
    """For `agent_skill`: the skills to load."""
    skill: str | None = None
    """For `callable_skill`: a skill that has a manifest."""
    inputs: Value | None = None
    """For `callable_skill`: the object that the skill is given."""


_CALL_FIELDS = {"skill", "inputs"}
_COMMON_FIELDS = {"mode", *NodeConfig.model_fields}


@register
class SkillNode(Conversing[SkillConfig]):
    """Has an agent follow skills, or calls a skill that has a manifest."""

    type = "skill"
    title = "Skill"
    category = "agents"
    config_model = SkillConfig
    data_fields = ("answer",)

    def variant(self, config: SkillConfig) -> Runnable[SkillConfig]:
        return _CALL if config.mode == "callable_skill" else self

    def subject(self, config: SkillConfig) -> tuple[str, Text, Sequence[str]]:
        return config.agent_id, config.prompt_template or Text(""), list(dict.fromkeys(config.skills))

    def check(self, config: SkillConfig, graph: Graph) -> Iterable[Problem]:
        yield from _check_mode(config)
        yield from super().check(config, graph)

    async def verify(self, config: SkillConfig, catalog: Catalog) -> Iterable[Problem]:
        if config.mode == "callable_skill":
            return await _CALL.verify(config, catalog)
        return await super().verify(config, catalog)


class _Call(WorkNode[SkillConfig]):
    async def verify(self, config: SkillConfig, catalog: Catalog) -> Iterable[Problem]:
        if not config.skill:
            return ()
        try:
            skill = await (await catalog.use(AgentRunner)).callable_skill(catalog.user_id, config.skill)
        except WorkflowError as error:
            return [Problem(error.message, ("skill",))]
        faults = [*_CODE.check(skill.code, catalog.graph), *await _CODE.verify(skill.code, catalog, skill.folder)]
        problems = [Problem(f'In the skill "{config.skill}": {fault.message}', ("skill",)) for fault in faults]
        given = config.inputs.source if config.inputs else {}
        if isinstance(given, dict):
            known = skill.input_schema.with_defaults(dict.fromkeys(given))
            problems += [
                Problem(f'The skill "{config.skill}" needs the input "{name}". Add it.', ("inputs",))
                for name in skill.input_schema.source.get("required", ())
                if name not in known
            ]
        return problems

    def prepare(self, config: SkillConfig, frame: Frame) -> dict[str, Json]:
        inputs = config.inputs.render(frame) if config.inputs else {}
        if not isinstance(inputs, dict):
            raise WorkflowError(Code.TYPE_MISMATCH, 'A skill\'s inputs are an object. Write them as {"name": value}.')
        return {"skill": config.skill, "inputs": inputs}

    async def perform(self, config: SkillConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        name = inputs["skill"]
        skill = await (await work.use(AgentRunner)).callable_skill(work.publisher_id, name)
        given = skill.input_schema.with_defaults(inputs["inputs"])
        skill.input_schema.check(given, Code.INPUT_INVALID, f'The input of the skill "{name}"')
        files = [file for _, file in skill.input_schema.files(given)]
        try:
            async with asyncio.timeout(skill.code.timeout_seconds):
                result = await run_code(skill.code, {"inputs": given, "files": files}, work, skill.folder)
        except TimeoutError:
            message = f'The skill "{name}" took longer than the {skill.code.timeout_seconds:g} s of its manifest.'
            raise NoAnswerError(Code.TIMEOUT, message, retryable=True) from None
        skill.output_schema.check(result.data, Code.OUTPUT_INVALID, f'The output of the skill "{name}"')
        return NodeResult(result.data, metadata={"skill": name})


_CALL, _CODE = _Call(), CodeNode()


def _check_mode(config: SkillConfig) -> Iterable[Problem]:
    calls = config.mode == "callable_skill"
    for name, field in SkillConfig.model_fields.items():
        value, key = getattr(config, name), field.alias or name
        if name in (("skill",) if calls else ("skills", "prompt_template")) and not value:
            yield Problem(f'The mode "{config.mode}" needs "{key}". Add it.', (key,))
        elif name not in _COMMON_FIELDS and (name in _CALL_FIELDS) != calls and value and value != field.default:
            yield Problem(f'The mode "{config.mode}" does not use "{key}". Remove it, or change "mode".', (key,))
