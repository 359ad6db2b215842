from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field, StringConstraints

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.graph.diff import GraphDiff
from deertrail.graph.strict import Strict
from deertrail.services import authoring
from deertrail.services.authoring import Validation, VersionDetail, VersionSummary, WorkflowDetail, WorkflowSummary
from deertrail.services.replies import Listing, Reply
from deertrail.store.workflows import WorkflowStatus

router = new_router(WORKFLOWS, "workflows")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Prose = Annotated[str, Field(max_length=10_000)]
Revision = Annotated[int, Field(ge=0, lt=2**31 - 1, strict=True)]


class NewWorkflow(Strict):
    name: Name
    description: Prose | None = None
    graph: dict[str, Any] | None = None
    """The first draft. By default, a start node and an output node."""


class WorkflowChanges(Strict):
    name: Name | None = None
    description: Prose | None = None
    status: Literal["archived", "active", "draft"] | None = None
    """`archived` archives the workflow, and either of the others restores it."""


class DraftChange(Strict):
    expected_revision: Revision
    graph: dict[str, Any]
    """It may be half made, but may not hold a credential."""


class DraftSaved(Reply):
    draft_revision: int


class GraphToCheck(Strict):
    graph: dict[str, Any] | None = None
    """By default, the draft."""


class Publication(Strict):
    change_note: Prose | None = None
    expected_revision: Revision | None = None
    """If given, the draft is published only if it is still at this revision."""


class Copying(Strict):
    name: Name | None = None


@router.get("")
async def list_workflows(
    call: Call,
    page: Paging,
    status: WorkflowStatus | None = None,
    q: Annotated[str, Query(max_length=200, description="Text to find in the name or description.")] = "",
) -> Listing[WorkflowSummary]:
    """Newest first. Archived workflows are listed only when asked for."""
    return await authoring.list_all(call.deps, call.actor, status, q, page)


@router.post("", status_code=201)
async def create_workflow(call: Call, body: NewWorkflow) -> WorkflowDetail:
    return await authoring.create(call.deps, call.actor, body.name, body.description or "", body.graph)


@router.get("/{workflow_id}")
async def get_workflow(call: Call, workflow_id: str) -> WorkflowDetail:
    return await authoring.get(call.deps, call.actor, workflow_id)


@router.patch("/{workflow_id}")
async def update_workflow(call: Call, workflow_id: str, body: WorkflowChanges) -> WorkflowDetail:
    archived = None if body.status is None else body.status == "archived"
    return await authoring.update(call.deps, call.actor, workflow_id, body.name, body.description, archived)


@router.delete("/{workflow_id}")
async def archive_workflow(call: Call, workflow_id: str) -> WorkflowDetail:
    """Nothing is deleted: its versions and runs can still be read, and it can be restored."""
    return await authoring.update(call.deps, call.actor, workflow_id, archived=True)


@router.put("/{workflow_id}/draft")
async def save_draft(call: Call, workflow_id: str, body: DraftChange) -> DraftSaved:
    """409, with `details.currentRevision`, if someone has saved since `expectedRevision`."""
    revision = await authoring.save_draft(call.deps, call.actor, workflow_id, body.expected_revision, body.graph)
    return DraftSaved(draft_revision=revision)


@router.post("/{workflow_id}/validate")
async def validate_workflow(call: Call, workflow_id: str, body: GraphToCheck | None = None) -> Validation:
    return await authoring.validate(call.deps, call.actor, workflow_id, body.graph if body else None)


@router.post("/{workflow_id}/publish", status_code=201)
async def publish_workflow(call: Call, workflow_id: str, body: Publication | None = None) -> VersionSummary:
    """400, with `details.issues`, if the draft is not valid."""
    body = body or Publication()
    return await authoring.publish(call.deps, call.actor, workflow_id, body.change_note, body.expected_revision)


@router.post("/{workflow_id}/copy", status_code=201)
async def copy_workflow(call: Call, workflow_id: str, body: Copying | None = None) -> WorkflowDetail:
    """The copy has the draft, but no versions, runs or grants."""
    return await authoring.copy(call.deps, call.actor, workflow_id, body.name if body else None)


@router.get("/{workflow_id}/versions")
async def list_versions(call: Call, workflow_id: str, page: Paging) -> Listing[VersionSummary]:
    return await authoring.list_versions(call.deps, call.actor, workflow_id, page)


@router.get("/{workflow_id}/versions/{version_id}")
async def get_version(call: Call, workflow_id: str, version_id: str) -> VersionDetail:
    """By its id or its number."""
    return await authoring.get_version(call.deps, call.actor, workflow_id, version_id)


@router.get("/{workflow_id}/versions/{before}/diff/{after}")
async def diff_versions(call: Call, workflow_id: str, before: str, after: str) -> GraphDiff:
    """Each side is a version's id, its number, or `draft`."""
    return await authoring.diff(call.deps, call.actor, workflow_id, before, after)
