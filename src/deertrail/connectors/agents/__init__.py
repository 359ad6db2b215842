"""Agents, on the built-in back end or on a DeerFlow Gateway."""

import re
from collections.abc import Callable, Iterator, Sequence

from deertrail import jsontext
from deertrail.connectors import Connectors
from deertrail.connectors.agents.attachments import attach
from deertrail.connectors.agents.backend import Attempt, Backend, ConfigError, Content, Conversation
from deertrail.connectors.agents.builtin import BuiltIn
from deertrail.connectors.agents.gateway import Gateway
from deertrail.connectors.agents.voice import Voice
from deertrail.connectors.agents.wire import Wire
from deertrail.engine.nodes import Work
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import Problem
from deertrail.jsontext import Json
from deertrail.nodes.agent import (
    AgentAnswer,
    AgentInfo,
    AgentTask,
    CallableSkill,
    Completion,
    Message,
    ModelInfo,
    SkillInfo,
)

_FENCE = re.compile(r"```[A-Za-z]*(.*)```", re.DOTALL)


class Agents:
    """Serves `AgentRunner`. With a Gateway set, it runs every agent but those that only our own folders define."""

    def __init__(self, connectors: Connectors) -> None:
        settings = connectors.settings
        self._settings = settings.agents
        self._wire = Wire()
        self._built_in = BuiltIn(settings, self._wire)
        self._gateway = Gateway(settings, self._wire) if settings.deerflow.url else None
        self._backends: list[Backend] = [self._built_in, self._gateway] if self._gateway else [self._built_in]

    async def agents(self, user_id: str) -> list[AgentInfo]:
        return list({each.id: each for backend in self._backends for each in await backend.agents(user_id)}.values())

    async def skills(self, user_id: str) -> list[SkillInfo]:
        found = [each for backend in self._backends for each in await backend.skills(user_id)]
        # Only the files on disk tell whether a skill is callable, so their entry wins.
        return sorted({each.name: each for each in reversed(found)}.values(), key=lambda each: each.name)

    async def models(self, user_id: str) -> list[ModelInfo]:
        found = [each for backend in reversed(self._backends) for each in await backend.models(user_id)]
        return list({each.name: each for each in found}.values())

    async def check(self, task: AgentTask, user_id: str, *, needs_price: bool) -> list[Problem]:
        try:
            await (await self._backend(task, user_id)).check(task, user_id, needs_price=needs_price)
        except ConfigError as error:
            return [error.problem()]
        return []

    async def callable_skill(self, user_id: str, name: str) -> CallableSkill:
        return await self._built_in.callable_skill(user_id, name)

    async def complete(
        self, user_id: str, agent_id: str, messages: Sequence[Message], on_text: Callable[[str], None]
    ) -> Completion:
        # Never the Gateway, which cannot run an agent without tools.
        return await self._built_in.complete(user_id, agent_id, messages, on_text)

    async def run(self, task: AgentTask, work: Work) -> AgentAnswer:
        backend = await self._backend(task, work.publisher_id)
        attempt = Attempt(task, work, Voice((lambda _: None) if task.quiet else work.say), list(_instructions(task)))
        question, content = await attach(attempt, self._settings)
        async with backend.converse(attempt) as conversation:
            if task.wants_json:
                text, value = await self._ask_for_object(conversation, content, attempt)
            else:
                text, value = await conversation.ask(content), None
        if not text.strip() and not attempt.made_files:
            raise WorkflowError(Code.AGENT_FAILED, "The agent's answer is empty. Check the prompt and the model.")
        return AgentAnswer(text, value, question, attempt.metadata, attempt.warnings)

    async def aclose(self) -> None:
        for backend in self._backends:
            await backend.aclose()
        await self._wire.aclose()

    async def _backend(self, task: AgentTask, user_id: str) -> Backend:
        if self._gateway is None:
            return self._built_in
        if await self._built_in.defines(user_id, task.agent_id) and not await self._gateway.has(user_id, task.agent_id):
            return self._built_in
        return self._gateway

    async def _ask_for_object(self, conversation: Conversation, content: Content, attempt: Attempt) -> tuple[str, Json]:
        asked = 0
        while True:
            text = await conversation.ask(content)
            asked += 1
            try:
                return text, _read_object(text, attempt)
            except WorkflowError as error:
                if asked > self._settings.json_retries:
                    message = (
                        f"The agent gave no usable JSON in {asked} {'tries' if asked > 1 else 'try'}. {error.message}"
                    )
                    raise WorkflowError(attempt.task.misfit_code, message, details=error.details) from None
                attempt.work.progress("The reply did not fit, so the agent is asked again.", phase="json_retry")
                attempt.metadata["jsonRetries"] = asked
                content = f"{error.message} Reply again, with the corrected JSON object and nothing else."


def _instructions(task: AgentTask) -> Iterator[str]:
    if task.system_prompt.strip():
        yield task.system_prompt
    if task.wants_json:
        yield "Reply with one JSON object and nothing else."
        if task.schema and task.schema.source:
            yield f"It must fit this JSON Schema:\n{jsontext.dumps(task.schema.source)}"


def _read_object(text: str, attempt: Attempt) -> Json:
    text = text.strip()
    fenced = _FENCE.fullmatch(text)
    try:
        value = jsontext.parse(fenced[1] if fenced else text, attempt.work.limits.max_json_depth)
    except ValueError as error:
        raise WorkflowError(Code.AGENT_FAILED, f"The reply is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise WorkflowError(Code.AGENT_FAILED, "The reply is JSON, but not an object.")
    if attempt.task.schema:
        attempt.task.schema.check(value, Code.AGENT_FAILED, "The reply")
    return value
