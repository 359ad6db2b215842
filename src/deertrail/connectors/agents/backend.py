"""What a back end is: a place where agents live, and a conversation with one of them."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from deertrail.connectors.agents.voice import Voice
from deertrail.engine.nodes import File, Work
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import Problem
from deertrail.jsontext import Json
from deertrail.nodes.agent import AgentInfo, AgentTask, ModelInfo, SkillInfo

Content = str | list[Json]
"""A user message: text, or Chat Completions blocks of text and images."""


@dataclass
class Attempt:
    """One attempt of a node, and what it has to report besides its answer."""

    task: AgentTask
    work: Work
    voice: Voice
    instructions: Sequence[str]
    """For the system prompt, after the agent's own."""
    metadata: dict[str, Json] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    attachments: list[File] = field(default_factory=list)
    made_files: bool = False

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class Conversation(Protocol):
    async def ask(self, content: Content) -> str:
        """The agent's whole reply, without its reasoning. A further call carries on the same conversation."""


class Backend(Protocol):
    async def agents(self, user_id: str) -> list[AgentInfo]: ...

    async def skills(self, user_id: str) -> list[SkillInfo]: ...

    async def models(self, user_id: str) -> list[ModelInfo]: ...

    async def check(self, task: AgentTask, user_id: str, *, needs_price: bool) -> None:
        """Raises a ConfigError if the task names something that is missing or broken."""

    def converse(self, attempt: Attempt) -> AbstractAsyncContextManager[Conversation]:
        """A new conversation. The files that the agent made become artifacts if the block ends without an error."""

    async def aclose(self) -> None: ...


class ConfigError(WorkflowError):
    """A node names something that is missing or broken. `place` is the key of its config that does."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(Code.AGENT_FAILED, message)
        self.place = place

    def problem(self) -> Problem:
        return Problem(self.message, self.place)


def failure(message: str, *, retryable: bool = False) -> WorkflowError:
    return WorkflowError(Code.AGENT_FAILED, message, retryable=retryable)


def cut_off() -> WorkflowError:
    return failure(
        "The model's reply was cut off by its length limit. Raise the model's max_tokens, or ask for a shorter answer."
    )


def unpriced(model: str) -> ConfigError:
    return ConfigError(
        f'The run has a cost limit, but the model "{model}" has no known price in US dollars. '
        'Give it one in DEERTRAIL_AGENTS__PRICES, or limit the run by "maxTokens" in place of "maxCostUsd".',
        "model",
    )


def has_cost_limit(work: Work) -> bool:
    return bool(work.settings.max_cost_usd or work.limits.max_cost_usd)


def skill_not_allowed(agent: str, skill: str, index: int) -> ConfigError:
    message = f'The agent "{agent}" may not use the skill "{skill}". Add it to the agent\'s "skills".'
    return ConfigError(message, "skills", index)
