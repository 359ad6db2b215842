"""Stored planning sessions. Each is its user's alone: not even admins can read it."""

from typing import Any

from deertrail.errors import not_found
from deertrail.services import authoring
from deertrail.services.access import Actor, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply, Time, listing
from deertrail.store import planning
from deertrail.store.paging import PageRequest


class Candidate(Reply):
    id: str
    title: str
    strategy: str
    approval: bool
    """Whether a person approves the result."""
    rationale: str
    graph: dict[str, Any]


class PlanningUsage(Reply):
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class PlanningTurn(Reply):
    message: str
    candidates: list[Candidate]
    usage: PlanningUsage
    created_at: Time


class PlanningSessionSummary(Reply):
    id: str
    message: str
    """The one that began it."""
    created_at: Time


class PlanningSession(PlanningSessionSummary):
    turns: list[PlanningTurn]


async def list_own(deps: Deps, actor: Actor, workflow_id: str, request: PageRequest) -> Listing[PlanningSessionSummary]:
    await workflow_for(deps, actor, workflow_id, "edit")
    page = await deps.store.read(planning.list_sessions, workflow_id, actor.id, request)
    return listing(Listing[PlanningSessionSummary], page, PlanningSessionSummary.model_validate)


async def get(deps: Deps, actor: Actor, workflow_id: str, id: str) -> PlanningSession:
    await workflow_for(deps, actor, workflow_id, "edit")
    stored = await deps.store.read(planning.get_turns, workflow_id, actor.id, id)
    turns = [PlanningTurn.model_validate(turn) for turn in stored]
    return PlanningSession(id=id, message=turns[0].message, created_at=turns[0].created_at, turns=turns)


async def delete(deps: Deps, actor: Actor, workflow_id: str, id: str) -> None:
    await workflow_for(deps, actor, workflow_id, "edit")
    await deps.store.write(planning.delete_session, workflow_id, actor.id, id)


async def apply(deps: Deps, actor: Actor, workflow_id: str, id: str, candidate_id: str, revision: int) -> int:
    """Returns the draft's new revision."""
    for turn in (await get(deps, actor, workflow_id, id)).turns:
        for candidate in turn.candidates:
            if candidate.id == candidate_id:
                return await authoring.save_draft(deps, actor, workflow_id, revision, candidate.graph)
    raise not_found("candidate", candidate_id)
