from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Response
from pydantic import StringConstraints

from deertrail.api import sse
from deertrail.api.routes.workflows import DraftSaved, Revision
from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.errors import WorkflowError
from deertrail.graph.strict import Strict
from deertrail.services.access import workflow_for
from deertrail.services.planning import planner, sessions
from deertrail.services.planning.sessions import PlanningSession, PlanningSessionSummary
from deertrail.services.replies import Listing

router = new_router(f"{WORKFLOWS}/{{workflow_id}}/planning-sessions", "planning")

# Some proxies pass nothing on until this much has come.
_PADDING = b":" + b" " * 4096 + b"\n\n"


class PlanningMessage(Strict):
    message: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
    """What the workflow should do, or what to change in the session's last plans."""
    session_id: str | None = None
    """The session to go on with. By default, a new one begins."""


class CandidateToApply(Strict):
    candidate_id: str
    expected_revision: Revision


@router.post(
    "/stream",
    response_class=Response,
    responses={
        200: {
            "description": "Milestones, then one `planning.completed` or `planning.failed`.",
            "content": {"text/event-stream": {"itemSchema": {"type": "object"}}},
        }
    },
)
async def stream_planning(call: Call, workflow_id: str, body: PlanningMessage) -> Response:
    """Drafts two or three graphs. Closing the stream stops the model, and nothing is stored."""
    milestones = await planner.plan(call.deps, call.actor, workflow_id, body.message, body.session_id)
    return sse.EventStream(_frames(call, workflow_id, milestones))


async def _frames(
    call: Call, workflow_id: str, milestones: AsyncGenerator[planner.Milestone | None]
) -> AsyncIterator[bytes]:
    padding = _PADDING
    async with aclosing(milestones):
        async for milestone in milestones:
            try:
                await workflow_for(call.deps, await call.identify(), workflow_id, "edit")
            except WorkflowError as refusal:
                failure = {"stage": "failed", "message": refusal.message, "error": refusal.to_json()}
                yield sse.frame("planning.failed", {"type": "planning.failed", **failure})
                return
            yield (sse.frame(milestone["type"], milestone) if milestone else sse.HEARTBEAT) + padding
            padding = b""


@router.get("")
async def list_planning_sessions(call: Call, workflow_id: str, page: Paging) -> Listing[PlanningSessionSummary]:
    """The caller's own, newest first."""
    return await sessions.list_own(call.deps, call.actor, workflow_id, page)


@router.get("/{session_id}")
async def get_planning_session(call: Call, workflow_id: str, session_id: str) -> PlanningSession:
    return await sessions.get(call.deps, call.actor, workflow_id, session_id)


@router.delete("/{session_id}", status_code=204)
async def delete_planning_session(call: Call, workflow_id: str, session_id: str) -> None:
    await sessions.delete(call.deps, call.actor, workflow_id, session_id)


@router.post("/{session_id}/apply")
async def apply_candidate(call: Call, workflow_id: str, session_id: str, body: CandidateToApply) -> DraftSaved:
    """Makes a candidate the draft. 409, with `details.currentRevision`, unless it is at `expectedRevision`."""
    revision = await sessions.apply(
        call.deps, call.actor, workflow_id, session_id, body.candidate_id, body.expected_revision
    )
    return DraftSaved(draft_revision=revision)
