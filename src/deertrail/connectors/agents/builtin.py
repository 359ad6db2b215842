"""The built-in back end: agents defined in files, on any model, with tools that run here."""

import asyncio
import pkgutil
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from deertrail.connectors.agents.backend import (
    Attempt,
    ConfigError,
    Content,
    Conversation,
    cut_off,
    failure,
    has_cost_limit,
    skill_not_allowed,
    unpriced,
)
from deertrail.connectors.agents.chat import ChatModel, Reply, ToolCall, refuses_tools
from deertrail.connectors.agents.definitions import BUILT_IN, Agent, McpServer, Skill
from deertrail.connectors.agents.library import Library
from deertrail.connectors.agents.mcp import McpServers
from deertrail.connectors.agents.prices import Tariff, Tokens, tariff
from deertrail.connectors.agents.profiles import NO_MODEL, Profile
from deertrail.connectors.agents.providers import chat_model
from deertrail.connectors.agents.toolbox import Toolbox
from deertrail.connectors.agents.voice import ThinkFilter
from deertrail.connectors.agents.wire import Wire
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json
from deertrail.nodes.agent import (
    PLANNER,
    AgentInfo,
    AgentTask,
    CallableSkill,
    Completion,
    Message,
    ModelInfo,
    SkillInfo,
)
from deertrail.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class _Model:
    profile: Profile
    client: ChatModel
    tariff: Tariff | None

    def cost(self, tokens: Tokens) -> float | None:
        return self.tariff(tokens) if self.tariff else None

    def filter(self, emit: Callable[[str], None], *, wants_json: bool = False) -> ThinkFilter:
        return ThinkFilter(emit, starts_thinking=self.profile.starts_thinking, wants_json=wants_json)


@dataclass(frozen=True)
class _Setup:
    agent: Agent
    profile: Profile | None
    loaded: list[Skill]
    """The skills that the node names."""
    others: list[Skill]
    """The skills that the agent may load by itself."""
    servers: dict[str, McpServer]

    @property
    def needs_tools(self) -> bool:
        """Whether someone chose tools for this agent, rather than its having them by default."""
        chosen = not self.agent.built_in and (self.agent.tool_groups or self.agent.skills)
        return bool(self.loaded or self.servers or chosen)


def _set_up(library: Library, task: AgentTask, *, needs_price: bool) -> _Setup:
    agent = library.agent(task.agent_id)
    profile = library.profiles.find(task.model or agent.model)
    if profile and needs_price and not tariff(profile, library.settings.agents):
        raise unpriced(profile.name)
    loaded = [library.skill(name, "skills", index) for index, name in enumerate(task.skills)]
    for index, name in enumerate(task.skills):
        if agent.skills is not None and name not in agent.skills:
            raise skill_not_allowed(agent.name, name, index)
    if not task.uses_tools:
        return _Setup(agent.model_copy(update={"tool_groups": []}), profile, [], [], {})
    others = []
    if not (loaded or agent.built_in or agent.skills == []):
        others = [skill for skill in library.skills() if agent.skills is None or skill.name in agent.skills]
    return _Setup(agent, profile, loaded, others, library.mcp_servers(agent.mcp_servers))


class BuiltIn:
    def __init__(self, settings: Settings, wire: Wire) -> None:
        self._settings, self._wire = settings, wire
        self._mcp = McpServers()

    async def _read(self, user_id: str, look: Callable[[Library], T]) -> T:
        return await asyncio.to_thread(lambda: look(Library(self._settings, user_id)))

    async def agents(self, user_id: str) -> list[AgentInfo]:
        return [agent.info for agent in await self._read(user_id, Library.agents)]

    async def defines(self, user_id: str, agent_id: str) -> bool:
        return await self._read(user_id, lambda library: library.defines(agent_id))

    async def skills(self, user_id: str) -> list[SkillInfo]:
        return await self._read(user_id, Library.skill_infos)

    async def callable_skill(self, user_id: str, name: str) -> CallableSkill:
        return await self._read(user_id, lambda library: library.callable_skill(name))

    async def models(self, user_id: str) -> list[ModelInfo]:
        def describe(profile: Profile) -> ModelInfo:
            return ModelInfo(profile.name, profile.display_name, bool(tariff(profile, self._settings.agents)))

        return await self._read(user_id, lambda library: [describe(profile) for profile in library.profiles.all()])

    async def check(self, task: AgentTask, user_id: str, *, needs_price: bool) -> None:
        await self._read(user_id, lambda library: _set_up(library, task, needs_price=needs_price))

    def _model(self, profile: Profile | None, agent: Agent, *, thinking: bool) -> _Model:
        if profile is None:
            raise ConfigError(NO_MODEL)
        client = chat_model(profile, profile.options(agent, thinking=thinking), self._wire)
        return _Model(profile, client, tariff(profile, self._settings.agents))

    @asynccontextmanager
    async def converse(self, attempt: Attempt) -> AsyncIterator[Conversation]:
        def prepare(library: Library) -> tuple[_Setup, _Model]:
            setup = _set_up(library, attempt.task, needs_price=has_cost_limit(attempt.work))
            return setup, self._model(setup.profile, setup.agent, thinking=True)

        setup, model = await self._read(attempt.work.publisher_id, prepare)
        attempt.metadata["model"] = model.profile.name
        toolbox = Toolbox(attempt, self._settings.agents, setup.loaded, setup.others)
        toolbox.add_own(None if setup.loaded and setup.agent.built_in else setup.agent.tool_groups)
        with self._mcp.sessions() as sessions:
            for name, server in setup.servers.items():
                toolbox.add(await sessions.tools(name, server))
            yield _Conversation(attempt, setup, model, toolbox, self._settings)
        await toolbox.save_files()

    async def complete(
        self, user_id: str, agent_id: str, messages: Sequence[Message], on_text: Callable[[str], None]
    ) -> Completion:
        def prepare(library: Library) -> tuple[Agent, _Model]:
            agent = BUILT_IN[PLANNER] if agent_id == PLANNER else library.agent(agent_id)
            return agent, self._model(library.profiles.find(agent.model), agent, thinking=False)

        agent, model = await self._read(user_id, prepare)
        # Many chat templates take one system message only.
        system = [agent.soul, *(message["content"] for message in messages if message["role"] == "system")]
        sent = [*_system(system), *(message for message in messages if message["role"] != "system")]
        spoken = model.filter(on_text)
        reply = Reply(spoken.feed, self._settings.limits, spoken.stop_assuming)
        await model.client.stream(sent, (), reply)
        _require_whole(reply)
        tokens = reply.counted(sent, ())
        return Completion(spoken.close(), model.profile.name, tokens.input, tokens.output, model.cost(tokens))

    async def aclose(self) -> None:
        await self._mcp.aclose()


def _system(parts: Sequence[str]) -> list[Message]:
    text = "\n\n".join(filter(None, parts))
    return [{"role": "system", "content": text}] if text else []


def _skill_instructions(setup: _Setup) -> Iterator[str]:
    for skill in setup.loaded:
        yield f'Follow the skill "{skill.name}". Its files are under /skills/{skill.name}/.\n\n{skill.text.body}'
    if setup.others:
        listed = "\n".join(f"- {skill.name}: {skill.text.description.strip()}" for skill in setup.others)
        yield f"If one of these skills fits the task, read /skills/NAME/SKILL.md and follow it:\n{listed}"


def _require_whole(reply: Reply) -> None:
    if reply.finish == "length":
        raise cut_off()
    if reply.finish in ("content_filter", "sensitive"):
        raise failure("The provider's content filter stopped the reply. Change the prompt or the model.")
    if reply.finish in ("error", "abort", "network_error", "insufficient_system_resource"):
        raise failure(f'The provider broke off the reply, with the reason "{reply.finish}".', retryable=True)


class _Conversation:
    def __init__(self, attempt: Attempt, setup: _Setup, model: _Model, toolbox: Toolbox, settings: Settings) -> None:
        self._attempt, self._model, self._toolbox, self._settings = attempt, model, toolbox, settings
        system = _system([setup.agent.soul, *_skill_instructions(setup), *attempt.instructions])
        self._messages: list[Any] = [*system, *attempt.task.history]
        self._answer = ""
        self._rounds = 0
        self._may_drop_tools, self._offers_tools = not setup.needs_tools, True

    async def ask(self, content: Content) -> str:
        if isinstance(content, list) and self._model.profile.get("supports_vision") is False:
            raise failure(f'The model "{self._model.profile.name}" does not take images. Choose one that does.')
        self._messages.append({"role": "user", "content": content})
        self._rounds = 0
        if calls := await self.call_model():
            # LangGraph takes a second and 50 MB to load, which an agent that uses no tool never pays.
            run_tool_loop = await asyncio.to_thread(pkgutil.resolve_name, f"{__package__}.kernel:run_tool_loop")
            await run_tool_loop(self, calls, self._settings.agents.max_tool_rounds)
        return self._answer

    async def call_model(self) -> list[ToolCall]:
        attempt, tools = self._attempt, self._toolbox.offered() if self._offers_tools else []
        may_drop_tools, self._may_drop_tools = self._may_drop_tools, False
        attempt.voice.next_message()
        spoken = self._model.filter(attempt.voice.say, wants_json=attempt.task.wants_json)
        reply = Reply(spoken.feed, attempt.work.limits, spoken.stop_assuming)
        try:
            await self._model.client.stream(self._messages, tools, reply)
        except asyncio.CancelledError:
            with suppress(WorkflowError):
                self._spend(reply, tools)
            raise
        except WorkflowError as error:
            self._spend(reply, tools)
            if not (tools and may_drop_tools and not reply.accepted and refuses_tools(error)):
                raise
            self._offers_tools = False
            attempt.warn("The model's server takes no tools, so the agent answered without them.")
            return await self.call_model()
        self._spend(reply, tools)
        _require_whole(reply)
        self._answer = spoken.close()
        if spoken.spoke_reasoning:
            attempt.warn('The model streamed reasoning with no opening tag. Set "starts_thinking: true" in its entry.')
        if reply.tokens is None:
            attempt.warn("The model's server reported no usage, so the tokens are an estimate.")
        self._messages.append(reply.message)
        return reply.calls

    async def call_tools(self, calls: Sequence[ToolCall]) -> None:
        self._rounds += 1
        if self._rounds > self._settings.agents.max_tool_rounds:
            raise self._settings.agents.exceeded("max_tool_rounds", "The agent wants more rounds of tool calls")
        for call, result in zip(calls, await self._toolbox.run(calls), strict=True):
            self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def _spend(self, reply: Reply, tools: Sequence[Json]) -> None:
        tokens = reply.counted(self._messages, tools)
        self._attempt.work.spend(tokens.input, tokens.output, self._model.cost(tokens))
