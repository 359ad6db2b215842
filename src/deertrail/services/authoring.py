"""Making, editing and publishing workflows."""

import asyncio
from typing import Any

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.credentials import refuse_literal_credentials
from deertrail.graph.diff import GraphDiff, diff_graphs
from deertrail.graph.hashing import graph_hash
from deertrail.graph.issues import Issue
from deertrail.jsontext import Json
from deertrail.services import checking
from deertrail.services.access import Actor, require_no_new_calls, require_unarchived, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply, Time, listing
from deertrail.store import audit, workflows
from deertrail.store.columns import new_id, now
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import Permission
from deertrail.store.workflows import Draft, Version, Workflow, WorkflowStatus


class WorkflowSummary(Reply):
    id: str
    name: str
    description: str
    owner_id: str
    status: WorkflowStatus
    draft_revision: int
    latest_version_id: str | None
    latest_version_number: int
    """0 until the workflow is first published."""
    created_at: Time
    updated_at: Time
    permissions: list[Permission] = []
    """The caller's."""


class WorkflowDetail(WorkflowSummary):
    graph: dict[str, Any] = {}
    """The draft."""


class VersionSummary(Reply):
    id: str
    workflow_id: str
    version_number: int | None
    """None for the snapshot that a draft run uses."""
    graph_hash: str
    published_by: str
    published_at: Time
    change_note: str | None
    runtimes: dict[str, str]


class VersionDetail(VersionSummary):
    graph: dict[str, Any]


class Validation(Reply):
    valid: bool
    issues: list[Issue]


def summary_of(workflow: Workflow, actor: Actor) -> WorkflowSummary:
    return WorkflowSummary.model_validate(workflow).model_copy(
        update={"permissions": sorted(actor.permissions_on(workflow))}
    )


def _detail(workflow: Workflow, actor: Actor, draft: Draft) -> WorkflowDetail:
    return WorkflowDetail(
        **dict(summary_of(workflow, actor)) | {"graph": draft.graph, "draft_revision": draft.revision}
    )


def _first_draft() -> dict[str, Json]:
    nodes = [{"id": "start", "type": "start"}, {"id": "output", "type": "output", "config": {"values": {}}}]
    return {"schemaVersion": "1.0", "nodes": nodes, "edges": [{"source": "start", "target": "output"}]}


def _vet_draft(graph: dict[str, Json]) -> str:
    """A draft may be half made, but may not hold a credential. Returns its hash."""
    refuse_literal_credentials(graph)
    return graph_hash(graph)


async def create(
    deps: Deps,
    actor: Actor,
    name: str,
    description: str = "",
    graph: dict[str, Json] | None = None,
    canvas: Json = None,
) -> WorkflowDetail:
    actor.require_unconfined()
    draft = Draft(1, _first_draft() if graph is None else graph, canvas)
    hash = await asyncio.to_thread(_vet_draft, draft.graph)
    workflow = Workflow(new_id("wf"), name, description, actor.id, "draft", draft.revision, None, 0, now(), now())

    def add(connection: Connection) -> None:
        workflows.add_workflow(connection, workflow, draft.graph, canvas)
        audit.record(connection, actor.id, "workflow.create", {"graphHash": hash}, workflow.id)

    await deps.store.write(add)
    return _detail(workflow, actor, draft)


async def list_all(
    deps: Deps, actor: Actor, status: WorkflowStatus | None, text: str, request: PageRequest
) -> Listing[WorkflowSummary]:
    only_id = actor.confinement.workflow_id if actor.confinement else None
    statuses = [status] if status else ["draft", "active"]
    page = await deps.store.read(workflows.list_workflows, actor.user, only_id, statuses, text, request)
    return listing(Listing[WorkflowSummary], page, lambda workflow: summary_of(workflow, actor))


async def get(deps: Deps, actor: Actor, id: str) -> WorkflowDetail:
    workflow = await workflow_for(deps, actor, id, "view")
    return _detail(workflow, actor, await deps.store.read(workflows.get_draft, id))


async def update(
    deps: Deps,
    actor: Actor,
    id: str,
    name: str | None = None,
    description: str | None = None,
    archived: bool | None = None,
) -> WorkflowDetail:
    """Archiving takes a workflow out of use, so it needs `publish` too. Runs under way go on."""
    workflow = await workflow_for(deps, actor, id, "edit")
    changes = {key: value for key, value in (("name", name), ("description", description)) if value is not None}
    action = "workflow.update"
    if archived is not None:
        actor.require(workflow, "publish")
        changes["status"] = "archived" if archived else "active" if workflow.latest_version_id else "draft"
        action = "workflow.archive" if archived else "workflow.restore"

    def change(connection: Connection) -> None:
        workflows.change_workflow(connection, id, **changes)
        audit.record(connection, actor.id, action, {"fields": list(changes)}, id)

    await deps.store.write(change)
    return await get(deps, actor, id)


async def save_draft(
    deps: Deps, actor: Actor, id: str, revision: int, graph: dict[str, Json], canvas: Json = None
) -> int:
    """Returns the new revision."""
    require_unarchived(await workflow_for(deps, actor, id, "edit"))
    await require_no_new_calls(deps, actor, id, graph)
    hash = await asyncio.to_thread(_vet_draft, graph)

    def save(connection: Connection) -> int:
        saved = workflows.save_draft_if_at(connection, id, revision, graph, canvas)
        audit.record(connection, actor.id, "workflow.save", {"draftRevision": saved, "graphHash": hash}, id)
        return saved

    return await deps.store.write(save)


async def copy(deps: Deps, actor: Actor, id: str, name: str | None = None) -> WorkflowDetail:
    workflow = await workflow_for(deps, actor, id, "view")
    draft = await deps.store.read(workflows.get_draft, id)
    return await create(deps, actor, name or f"{workflow.name} (copy)", workflow.description, draft.graph, draft.canvas)


async def validate(deps: Deps, actor: Actor, id: str, graph: dict[str, Json] | None = None) -> Validation:
    await workflow_for(deps, actor, id, "view")
    if graph is None:
        graph = (await deps.store.read(workflows.get_draft, id)).graph
    else:
        await require_no_new_calls(deps, actor, id, graph)
    issues = (await checking.check_unsaved(deps, actor, graph, (id,))).issues
    return Validation(valid=not issues, issues=issues)


async def publish(
    deps: Deps, actor: Actor, id: str, note: str | None = None, revision: int | None = None
) -> VersionSummary:
    require_unarchived(await workflow_for(deps, actor, id, "publish"))
    draft = await deps.store.read(workflows.get_draft, id)
    if revision not in (None, draft.revision):
        message = f"The draft is at revision {draft.revision}, not {revision}. Look at it again before you publish."
        raise WorkflowError(Code.DRAFT_CONFLICT, message, details={"currentRevision": draft.revision})
    version = (await checking.check(deps, actor, draft.graph, (id,))).as_version(new_id("wv"), id, actor, note)

    def add(connection: Connection) -> None:
        workflows.add_version(connection, version)
        summary = {"versionId": version.id, "versionNumber": version.version_number, "graphHash": version.graph_hash}
        audit.record(connection, actor.id, "workflow.publish", summary, id)

    await deps.store.write(add)
    return VersionSummary.model_validate(version)


async def list_versions(deps: Deps, actor: Actor, id: str, request: PageRequest) -> Listing[VersionSummary]:
    await workflow_for(deps, actor, id, "view")
    page = await deps.store.read(workflows.list_versions, id, request)
    return listing(Listing[VersionSummary], page, VersionSummary.model_validate)


async def get_version(deps: Deps, actor: Actor, id: str, which: str) -> VersionDetail:
    """`which` is a version's id or its number."""
    await workflow_for(deps, actor, id, "view")
    version: Version | None
    if which.isascii() and which.isdigit() and len(which) < 10:
        version = await deps.store.read(workflows.get_numbered_version, id, int(which))
    else:
        version = await deps.store.read(workflows.get_version, which)
    if version is None or version.workflow_id != id:
        raise not_found("version", which)
    return VersionDetail.model_validate(version)


async def diff(deps: Deps, actor: Actor, id: str, before: str, after: str) -> GraphDiff:
    """Either side may also be `draft`."""
    old, new = [
        (await (get(deps, actor, id) if which == "draft" else get_version(deps, actor, id, which))).graph
        for which in (before, after)
    ]
    return await asyncio.to_thread(diff_graphs, old, new)
