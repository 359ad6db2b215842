"""The `agent` node: a model with a role and tools answers a prompt."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from pydantic import Field

from deertrail.engine.nodes import Catalog, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Text, Value
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.graph.schemas import Schema
from deertrail.jsontext import Json
from deertrail.nodes import register
from deertrail.nodes.code import CodeConfig

PLANNER = "workflow-planner"
SHARED_THREAD = "shared_run_thread"

Message = dict[str, Json]
"""`role` and `content`, as in Chat Completions."""


@dataclass(frozen=True)
class AgentInfo:
    id: str
    name: str
    description: str


@dataclass(frozen=True)
class SkillInfo:
    name: str
    description: str
    callable: bool = False
    input_schema: Json = None
    output_schema: Json = None


@dataclass(frozen=True)
class ModelInfo:
    name: str
    display_name: str
    priced: bool


@dataclass(frozen=True)
class AgentTask:
    agent_id: str
    prompt: str = ""
    system_prompt: str = ""
    model: str | None = None
    skills: Sequence[str] = ()
    wants_json: bool = False
    schema: Schema | None = None
    history: Sequence[Message] = ()
    attachments: Sequence[Json] = ()
    """Artifact objects."""
    quiet: bool = False
    """Stream no text."""
    uses_tools: bool = True
    """False takes the agent's tools away, where the back end can."""
    misfit_code: Code = Code.AGENT_FAILED
    """The error if no reply is a fitting object."""


@dataclass(frozen=True)
class AgentAnswer:
    text: str
    value: dict[str, Json] | None
    """The object, if the task wanted JSON."""
    question: str
    """The prompt with the text of its attachments."""
    metadata: dict[str, Json]
    warnings: list[str]


@dataclass(frozen=True)
class Completion:
    text: str
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class CallableSkill:
    code: CodeConfig
    folder: Path
    input_schema: Schema
    output_schema: Schema


class AgentRunner(Protocol):
    async def agents(self, user_id: str) -> list[AgentInfo]: ...

    async def skills(self, user_id: str) -> list[SkillInfo]: ...

    async def models(self, user_id: str) -> list[ModelInfo]: ...

    async def check(self, task: AgentTask, user_id: str, *, needs_price: bool) -> list[Problem]:
        """What keeps the task from being published, placed at `agentId`, `model` or `skills`."""

    async def run(self, task: AgentTask, work: Work) -> AgentAnswer: ...

    async def callable_skill(self, user_id: str, name: str) -> CallableSkill:
        """Raises a WorkflowError if the skill is unknown or has no valid manifest."""

    async def complete(
        self, user_id: str, agent_id: str, messages: Sequence[Message], on_text: Callable[[str], None]
    ) -> Completion:
        """One streamed model call outside a run, with tools and thinking off and no retry. `PLANNER` is allowed."""


class AgentOptions(NodeConfig):
    """The keys that `agent` and `skill` share."""

    system_prompt: Text | None = None
    """Added to the agent's own instructions."""
    model: str | None = None
    """A model to use in place of the agent's own."""
    response_mode: Literal["text", "json"] = "text"
    """`text` gives `{answer}`; `json` gives the object that the agent replies with."""
    response_schema: Schema | None = None
    """In JSON mode, the JSON Schema that the reply must fit."""
    thread_mode: Literal["isolated_per_node", "shared_run_thread"] = "isolated_per_node"
    """In the shared thread, the agent also sees what was said in the upstream nodes that share it."""
    attachments: Value | None = None
    """A file, or a list of files, to show to the model as text or as images."""
    show_to_runner: bool = False
    """Whether whoever starts the run may read this agent's text as it streams."""


class AgentConfig(AgentOptions):
    agent_id: str = Field(min_length=1)
    """The agent, such as `assistant`, `analyst`, `writer` or `reviewer`."""
    prompt_template: Text
    """What to ask."""


OptionsT = TypeVar("OptionsT", bound=AgentOptions)


class Conversing(WorkNode[OptionsT]):
    """A node that puts one prompt to an agent."""

    @abstractmethod
    def subject(self, config: OptionsT) -> tuple[str, Text, Sequence[str]]:
        """The agent, the prompt and the skills to load."""

    def check(self, config: OptionsT, graph: Graph) -> Iterable[Problem]:
        if config.response_schema and config.response_schema.source and "response_mode" not in config.model_fields_set:
            yield Problem('"responseSchema" is used only in JSON mode. Add "responseMode": "json".', ("responseMode",))

    async def verify(self, config: OptionsT, catalog: Catalog) -> Iterable[Problem]:
        agent_id, _, skills = self.subject(config)
        return await check_agent(catalog, AgentTask(agent_id, model=config.model, skills=skills))

    def prepare(self, config: OptionsT, frame: Frame) -> dict[str, Json]:
        agent_id, prompt, _ = self.subject(config)
        inputs: dict[str, Json] = {"agentId": agent_id, "prompt": prompt.text(frame)}
        if config.system_prompt is not None:
            inputs["systemPrompt"] = config.system_prompt.text(frame)
        if config.attachments is not None:
            inputs["attachments"] = config.attachments.listed(frame)
        if not (inputs["prompt"].strip() or inputs.get("attachments")):
            raise WorkflowError(Code.AGENT_FAILED, 'The prompt is empty. Check the values in "promptTemplate".')
        return inputs

    async def perform(self, config: OptionsT, inputs: dict[str, Any], work: Work) -> NodeResult:
        agent_id, _, skills = self.subject(config)
        shared = config.thread_mode == SHARED_THREAD
        task = AgentTask(
            agent_id,
            inputs["prompt"],
            system_prompt=inputs.get("systemPrompt", ""),
            model=config.model,
            skills=skills,
            wants_json=config.response_mode == "json",
            schema=config.response_schema,
            history=_shared_thread(work) if shared else (),
            attachments=inputs.get("attachments", ()),
        )
        answer = await (await work.use(AgentRunner)).run(task, work)
        return NodeResult(
            data=answer.value if task.wants_json else {"answer": answer.text},
            messages=[
                {"role": "user", "content": answer.question if shared else task.prompt},
                {"role": "assistant", "content": answer.text},
            ],
            metadata={"agentId": agent_id, "threadMode": config.thread_mode, **answer.metadata},
            warnings=answer.warnings,
        )

    def default_attempts(self, config: OptionsT) -> int:
        return 3

    def shows_text_to_runner(self, config: OptionsT) -> bool:
        return config.show_to_runner


@register
class AgentNode(Conversing[AgentConfig]):
    """Asks an agent, and streams its answer as text or checks it as JSON."""

    type = "agent"
    title = "Agent"
    category = "agents"
    config_model = AgentConfig
    data_fields = ("answer",)

    def subject(self, config: AgentConfig) -> tuple[str, Text, Sequence[str]]:
        return config.agent_id, config.prompt_template, ()


async def check_agent(catalog: Catalog, task: AgentTask) -> list[Problem]:
    """The publish checks of any node that asks an agent."""
    limited = bool(catalog.graph.settings.max_cost_usd or catalog.limits.max_cost_usd)
    return await (await catalog.use(AgentRunner)).check(task, catalog.user_id, needs_price=limited)


async def ask_for_json(work: Work, agent_id: str, prompt: str, schema: Schema, misfit_code: Code) -> Json:
    """An object that fits the schema. The agent has no tools, and its text is not streamed."""
    task = AgentTask(
        agent_id, prompt, wants_json=True, schema=schema, quiet=True, uses_tools=False, misfit_code=misfit_code
    )
    return (await (await work.use(AgentRunner)).run(task, work)).value


def _shared_thread(work: Work) -> list[Message]:
    shared = (result for result in work.earlier_results() if result.metadata.get("threadMode") == SHARED_THREAD)
    return [message for result in shared for message in result.messages]
