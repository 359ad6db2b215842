"""Answers one message: a single model call, and a milestone for each thing as it happens."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError
from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError, unexpected
from deertrail.graph.credentials import credential_in_text, refuse_literal_credentials
from deertrail.graph.issues import invalid_graph
from deertrail.graph.models import GraphSettings
from deertrail.jsontext import Json
from deertrail.nodes.agent import PLANNER, AgentInfo, AgentRunner, Completion
from deertrail.services import checking
from deertrail.services.access import Actor, require_unarchived, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.planning.assembly import assemble, different_plans
from deertrail.services.planning.choice import Choice, Plan, conversation, read_choice
from deertrail.services.planning.sessions import Candidate, PlanningUsage
from deertrail.store import audit, planning, workflows
from deertrail.store.columns import new_id, now
from deertrail.store.planning import Turn

HEARTBEAT_SECONDS = 5

Milestone = dict[str, Json]


async def plan(
    deps: Deps, actor: Actor, workflow_id: str, message: str, session_id: str | None
) -> AsyncGenerator[Milestone | None]:
    """Refuses a request at once, or gives its milestones, with None after each silence. Closing them stops the work."""
    require_unarchived(await workflow_for(deps, actor, workflow_id, "edit"))
    if kind := credential_in_text(message):
        refusal = f"The message holds {kind}, which would be stored and sent to the model. Take it out."
        raise WorkflowError(Code.INPUT_INVALID, refusal)
    earlier = [] if session_id is None else await deps.store.read(planning.get_turns, workflow_id, actor.id, session_id)
    return _Planning(deps, actor, workflow_id, message, earlier).milestones()


@dataclass
class _Planning:
    deps: Deps
    actor: Actor
    workflow_id: str
    message: str
    earlier: list[Turn]
    _reached: asyncio.Queue[Milestone] = field(default_factory=asyncio.Queue)
    _model_has_spoken: bool = False

    async def milestones(self) -> AsyncGenerator[Milestone | None]:
        self._reach("accepted", "The request has been received.")
        work = asyncio.create_task(self._work())
        try:
            while not (work.done() and self._reached.empty()):
                try:
                    milestone = await asyncio.wait_for(self._reached.get(), HEARTBEAT_SECONDS)
                except TimeoutError:
                    milestone = None
                yield milestone
        finally:
            work.cancel()

    def _reach(self, stage: str, message: str, **facts: Json) -> None:
        self._reached.put_nowait({"type": f"planning.{stage}", "stage": stage, "message": message, **facts})

    async def _work(self) -> None:
        try:
            turn = await self._answer()
            await self.deps.store.write(_keep, turn)
        except Exception as fault:  # noqa: BLE001 - the stream has begun, so this is the only way to tell
            error = unexpected(fault)
            self._reach("failed", error.message, error=error.to_json())
        else:
            ready = f"{len(turn.candidates)} plans are ready."
            self._reach("completed", ready, sessionId=turn.session_id, candidates=turn.candidates, usage=turn.usage)

    async def _answer(self) -> Turn:
        runner = await self.deps.connectors.use(AgentRunner)
        agents = await runner.agents(self.actor.id)
        self._reach("catalog", f"You may use {len(agents)} agents.", agentCount=len(agents))

        completion = await self._ask(runner, agents)
        choice = await asyncio.to_thread(read_choice, completion.text, agents)
        plans = different_plans(choice)
        chosen = list(dict.fromkeys(role.agent_id for plan in plans for role in plan.roles))
        self._reach("roles", f"The roles go to: {', '.join(chosen)}.", agentIds=chosen)

        kept = await self._draft_settings()
        candidates = [_candidate(choice, plan, kept) for plan in plans]
        self._reach("assembly", f"{len(candidates)} graphs have been built.")

        for candidate in candidates:
            refuse_literal_credentials(candidate.graph)
            if issues := (await checking.check(self.deps, self.actor, candidate.graph, (self.workflow_id,))).issues:
                raise invalid_graph(issues)
        self._reach("validation", "Each graph can be published.")

        return Turn(
            self.earlier[0].session_id if self.earlier else new_id("ps"),
            len(self.earlier),
            self.workflow_id,
            self.actor.id,
            self.message,
            choice.model_copy(update={"plans": plans}).model_dump(),
            [candidate.model_dump() for candidate in candidates],
            PlanningUsage.model_validate(completion).model_dump(),
            now(),
        )

    async def _ask(self, runner: AgentRunner, agents: Sequence[AgentInfo]) -> Completion:
        messages, settings = conversation(agents, self.earlier, self.message), self.deps.settings.agents
        try:
            async with asyncio.timeout(settings.planner_seconds):
                return await runner.complete(self.actor.id, PLANNER, messages, self._hear)
        except TimeoutError:
            raise settings.exceeded("planner_seconds", "The planner's model took more seconds") from None

    def _hear(self, text: str) -> None:
        if not self._model_has_spoken:
            self._model_has_spoken = True
            self._reach("planning", "The planner is writing its plans.")

    async def _draft_settings(self) -> dict[str, Json]:
        """A candidate takes the draft's place, and must not drop its budget or time zone."""
        settings = (await self.deps.store.read(workflows.get_draft, self.workflow_id)).graph.get("settings")
        try:
            GraphSettings.model_validate(settings)
        except ValidationError:
            return {}
        return {"settings": settings}


def _candidate(choice: Choice, plan: Plan, kept: dict[str, Json]) -> Candidate:
    return Candidate(id=new_id("pc"), graph=assemble(choice, plan) | kept, **plan.model_dump(exclude={"roles"}))


def _keep(connection: Connection, turn: Turn) -> None:
    planning.add_turn(connection, turn)
    audit.record(
        connection, turn.user_id, "workflow.plan", {"sessionId": turn.session_id, **turn.usage}, turn.workflow_id
    )
