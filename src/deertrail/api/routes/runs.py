import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import Field, StringConstraints

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.graph.strict import Strict
from deertrail.services import reruns, run_views, starting, steering
from deertrail.services.replies import Listing
from deertrail.services.run_views import NodeRun, RunDetail, RunSummary
from deertrail.services.steering import InboxItem
from deertrail.services.streams import RECHECK_SECONDS
from deertrail.store.paging import PageRequest
from deertrail.store.runs import RunStatus

router = new_router(WORKFLOWS, "runs")

Wait = Annotated[
    float, Query(ge=0, le=60, description="Seconds to hold the reply until the run has ended or awaits input.")
]
_EXISTING: dict[int | str, dict[str, Any]] = {200: {"model": RunDetail, "description": "The run was made before."}}


class VersionChoice(Strict):
    version_id: str | None = None
    execution_mode: Literal["normal", "draft"] = "normal"
    """`draft` runs a snapshot of the draft."""


class NewRun(VersionChoice):
    """The latest version is run by default."""

    inputs: dict[str, Any] = Field(default_factory=dict)
    idempotency_key: Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=r"\S")] | None = None
    """The same user, workflow and key give the same run."""


class Fork(VersionChoice):
    """The source run's version is run by default."""

    from_node_id: str


class Resumption(Strict):
    resume_token: str
    action: str | None = None
    """May be left out if the question has only one."""
    values: dict[str, Any] | None = None


@router.post("/{workflow_id}/runs", status_code=201, responses=_EXISTING)
async def start_run(
    call: Call, response: Response, workflow_id: str, body: NewRun | None = None, wait: Wait = 0
) -> RunDetail:
    body, confirmed = body or NewRun(), _confirming(call)
    run, is_new = await starting.start(
        call.deps,
        call.actor,
        workflow_id,
        body.inputs,
        version_id=body.version_id,
        draft=body.execution_mode == "draft",
        key=body.idempotency_key,
        wait=wait,
    )
    response.status_code = 201 if is_new else 200
    return await confirmed(run) if wait else run


@router.get("/runs/{run_id}")
async def get_run(call: Call, run_id: str, wait: Wait = 0) -> RunDetail:
    confirmed = _confirming(call)
    return await confirmed(await run_views.get(call.deps, call.actor, run_id, wait))


def _confirming(call: Call) -> Callable[[RunDetail], Awaitable[RunDetail]]:
    """For a reply that is held from now on. As with a stream, the caller may lose access meanwhile."""
    hub = call.deps.store.hub
    changes, began = hub.access_changes, time.monotonic()

    async def confirmed(run: RunDetail) -> RunDetail:
        if changes == hub.access_changes and time.monotonic() - began <= RECHECK_SECONDS:
            return run
        return await run_views.get(call.deps, await call.identify(), run.id)

    return confirmed


@router.get("/{workflow_id}/runs")
async def list_runs(call: Call, workflow_id: str, page: Paging, status: RunStatus | None = None) -> Listing[RunSummary]:
    """Newest first."""
    return await run_views.list_for(call.deps, call.actor, workflow_id, status, page)


@router.get("/runs/{run_id}/nodes")
async def list_node_runs(
    call: Call,
    run_id: str,
    path: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    cursor: str | None = None,
) -> Listing[NodeRun]:
    """Every attempt at every path, in the order in which they began. A page of large results may end early."""
    return await run_views.list_nodes(call.deps, call.actor, run_id, path, PageRequest(limit, cursor))


@router.post("/runs/{run_id}/cancel")
async def cancel_run(call: Call, run_id: str) -> RunDetail:
    """A run that has ended stays as it is."""
    return await steering.cancel(call.deps, call.actor, run_id)


@router.post("/runs/{run_id}/resume")
async def resume_run(call: Call, run_id: str, body: Resumption) -> RunDetail:
    """Answers a question. A token that has been used changes nothing; a bad answer leaves the question open."""
    return await steering.resume(call.deps, call.actor, run_id, body.resume_token, body.action, body.values or {})


@router.post("/runs/{run_id}/retry", status_code=201, responses=_EXISTING)
async def retry_run(call: Call, response: Response, run_id: str) -> RunDetail:
    """A new run that keeps every finished execution of a failed one. A run has one retry."""
    run, is_new = await reruns.retry(call.deps, call.actor, run_id)
    response.status_code = 201 if is_new else 200
    return run


@router.post("/runs/{run_id}/fork", status_code=201)
async def fork_run(call: Call, run_id: str, body: Fork) -> RunDetail:
    """A new run that keeps the unchanged results upstream of a node, and runs all else again."""
    draft = body.execution_mode == "draft"
    return await reruns.fork(call.deps, call.actor, run_id, body.from_node_id, body.version_id, draft)


@router.get("/inbox")
async def list_inbox(call: Call, page: Paging) -> Listing[InboxItem]:
    """The open questions that are the caller's to answer, newest first."""
    return await steering.inbox(call.deps, call.actor, page)
