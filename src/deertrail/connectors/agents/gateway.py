"""The DeerFlow back end: a Gateway's lead agent, run as the run's user."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from cachetools import TTLCache

from deertrail.connectors.agents.backend import (
    Attempt,
    ConfigError,
    Conversation,
    has_cost_limit,
    skill_not_allowed,
    unpriced,
)
from deertrail.connectors.agents.definitions import BUILT_IN, LEAD_AGENT
from deertrail.connectors.agents.gateway_api import GatewayApi, not_a_gateway
from deertrail.connectors.agents.gateway_thread import Target, Thread
from deertrail.connectors.agents.library import Library
from deertrail.connectors.agents.prices import Tariff, tariff
from deertrail.connectors.agents.profiles import Profile
from deertrail.connectors.agents.wire import Wire
from deertrail.errors import WorkflowError, suggest
from deertrail.jsontext import Json
from deertrail.nodes.agent import PLANNER, AgentInfo, AgentTask, ModelInfo, SkillInfo
from deertrail.settings import Settings

_CATALOGUE_SECONDS = 10
_PAGE = 500
_ROLES = {name: agent for name, agent in BUILT_IN.items() if name != PLANNER}


@dataclass(frozen=True)
class _Catalogue:
    agents: dict[str, AgentInfo]
    skills: dict[str, SkillInfo]
    models: dict[str, Profile]
    details: dict[str, Json]
    """Each custom agent's `model` and `skills`, if the Gateway's `agents_api` is on."""


class Gateway:
    def __init__(self, settings: Settings, wire: Wire) -> None:
        self._settings, self._wire = settings, wire
        self._catalogues: TTLCache[str, _Catalogue] = TTLCache(1024, _CATALOGUE_SECONDS)
        self._closing: set[asyncio.Task[None]] = set()

    async def agents(self, user_id: str) -> list[AgentInfo]:
        return list((await self._fetch(user_id)).agents.values())

    async def has(self, user_id: str, agent_id: str) -> bool:
        return agent_id.lower() in (await self._catalogue(user_id)).agents

    async def skills(self, user_id: str) -> list[SkillInfo]:
        return list((await self._fetch(user_id)).skills.values())

    async def models(self, user_id: str) -> list[ModelInfo]:
        return [
            ModelInfo(model.name, model.display_name, bool(await asyncio.to_thread(self._tariff, user_id, model)))
            for model in (await self._fetch(user_id)).models.values()
        ]

    async def check(self, task: AgentTask, user_id: str, *, needs_price: bool) -> None:
        await self._target(task, user_id, needs_price=needs_price)

    @asynccontextmanager
    async def converse(self, attempt: Attempt) -> AsyncIterator[Conversation]:
        work = attempt.work
        target = await self._target(attempt.task, work.publisher_id, needs_price=has_cost_limit(work))
        thread = Thread(self._api(work.frame.run["userId"]), attempt, target, self._settings.deerflow)
        try:
            await thread.create()
            yield thread
            await thread.save_files()
        finally:
            # Its own task, because this one may have been cancelled.
            self._closing.add(closing := asyncio.create_task(thread.close()))
            closing.add_done_callback(self._closing.discard)

    async def aclose(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing, timeout=5)

    def _api(self, user_id: str) -> GatewayApi:
        return GatewayApi(self._settings.deerflow, self._wire, user_id)

    async def _target(self, task: AgentTask, user_id: str, *, needs_price: bool) -> Target:
        if catalogue := self._catalogues.get(user_id):
            with suppress(ConfigError):  # What is missing may have been added a moment ago.
                return await asyncio.to_thread(self._resolve, task, user_id, catalogue, needs_price)
        return await asyncio.to_thread(self._resolve, task, user_id, await self._fetch(user_id), needs_price)

    def _resolve(self, task: AgentTask, user_id: str, catalogue: _Catalogue, needs_price: bool) -> Target:
        name = task.agent_id.lower()
        if name not in catalogue.agents and name not in _ROLES:
            hint = suggest(name, [*catalogue.agents, *_ROLES])
            raise ConfigError(f'There is no agent "{task.agent_id[:100]}".{hint}', "agentId")
        assistant, role = (
            (catalogue.agents[name].id, "") if name in catalogue.agents else (LEAD_AGENT, _ROLES[name].soul)
        )
        details = catalogue.details.get(name) or self._details_on_disk(user_id, assistant)
        _check_skills(task, catalogue, details)
        if task.model and task.model not in catalogue.models:
            hint = suggest(task.model, catalogue.models)
            raise ConfigError(f'The Gateway has no model "{task.model[:100]}".{hint}', "model")
        model = catalogue.models.get(task.model or "")
        if not model and details is not None:
            model = catalogue.models.get(details.get("model")) or next(iter(catalogue.models.values()), None)
        price = self._tariff(user_id, model) if model else None
        if needs_price and model is None:
            raise ConfigError(
                f'The run has a cost limit, but the Gateway does not say which model "{name}" uses. Set "model".',
                "model",
            )
        if needs_price and model and not price:
            raise unpriced(model.name)
        return Target(assistant, role, model.name if model else None, price)

    def _details_on_disk(self, user_id: str, assistant: str) -> Json:
        if assistant == LEAD_AGENT:
            return {}
        with suppress(ConfigError):
            if self._settings.deerflow.root and (library := Library(self._settings, user_id)).defines(assistant):
                return library.agent(assistant).model_dump()
        return None

    def _tariff(self, user_id: str, model: Profile) -> Tariff | None:
        """The Gateway does not tell a model's `pricing`; its config.yaml does."""
        on_disk = (each for each in Library(self._settings, user_id).profiles.all() if each.name == model.name)
        return tariff(next(on_disk, model), self._settings.agents)

    async def _catalogue(self, user_id: str) -> _Catalogue:
        return self._catalogues.get(user_id) or await self._fetch(user_id)

    async def _fetch(self, user_id: str) -> _Catalogue:
        api = self._api(user_id)
        try:
            agents, skills, models, details = await asyncio.gather(
                _assistants(api), api.json("GET", "skills"), api.json("GET", "models"), _details(api)
            )
            catalogue = self._catalogues[user_id] = _Catalogue(
                {agent.id.lower(): agent for agent in agents},
                {
                    skill["name"]: SkillInfo(skill["name"], skill.get("description") or "")
                    for skill in skills["skills"]
                    if skill.get("enabled", True)
                },
                {model["name"]: Profile(model, {}) for model in models["models"]},
                details,
            )
        except (LookupError, TypeError, AttributeError):
            raise not_a_gateway() from None
        return catalogue


async def _assistants(api: GatewayApi) -> list[AgentInfo]:
    found: list[AgentInfo] = []
    while True:
        page = await api.json("POST", "assistants/search", {"limit": _PAGE, "offset": len(found)})
        found += [AgentInfo(each["assistant_id"], each["name"], each.get("description") or "") for each in page]
        if len(page) < _PAGE:
            return found


async def _details(api: GatewayApi) -> dict[str, Json]:
    try:
        return {agent["name"].lower(): agent for agent in (await api.json("GET", "agents"))["agents"]}
    except WorkflowError as error:
        if error.details.get("status") in (403, 404):
            return {}
        raise


def _check_skills(task: AgentTask, catalogue: _Catalogue, details: Json) -> None:
    allowed = (details or {}).get("skills")
    for index, skill in enumerate(task.skills):
        if skill not in catalogue.skills:
            hint = suggest(skill, catalogue.skills)
            raise ConfigError(f'The Gateway has no enabled skill "{skill[:100]}".{hint}', "skills", index)
        if allowed is not None and skill not in allowed:
            raise skill_not_allowed(task.agent_id, skill, index)
