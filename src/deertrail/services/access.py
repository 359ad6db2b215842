"""Who is calling, and what they may reach. The rules themselves are in `store.permissions`."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from deertrail.engine.records import Program
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.hashing import walk_nodes
from deertrail.graph.plan import SUBWORKFLOW
from deertrail.jsontext import Json
from deertrail.services.deps import Deps
from deertrail.store.permissions import Permission, User, Viewer
from deertrail.store.runs import Run
from deertrail.store.workflows import Workflow, get_draft
from deertrail.worker.programs import calls


@dataclass(frozen=True)
class Confinement:
    """What an embedded page is held to: one workflow, and some of its user's permissions on it."""

    workflow_id: str
    actions: frozenset[Permission]


@dataclass(frozen=True)
class Actor:
    user: User
    confinement: Confinement | None = None
    token_id: str | None = None
    """The token behind the request, with which whatever it opens is revoked."""
    expires_at: int | None = None
    """When the request's credential runs out. No session or embed token that it opens lasts longer."""

    @property
    def id(self) -> str:
        return self.user.id

    def permissions_on(self, workflow: Workflow) -> frozenset[Permission]:
        permissions = workflow.permissions_of(self.user)
        if self.confinement is None:
            return permissions
        return permissions & self.confinement.actions if workflow.id == self.confinement.workflow_id else frozenset()

    def is_in_charge_of(self, workflow: Workflow) -> bool:
        return self.confinement is None and (self.user.admin or self.id == workflow.owner_id)

    def require_unconfined(self) -> None:
        if self.confinement:
            raise WorkflowError(Code.FORBIDDEN, "An embedded page may use only the workflow that it was opened for.")

    def require_editor(self) -> None:
        """For what editors are offered, which any user may see."""
        if self.confinement and "edit" not in self.confinement.actions:
            self.require_unconfined()

    def require_admin(self) -> None:
        self.require_unconfined()
        if not self.user.admin:
            raise WorkflowError(Code.FORBIDDEN, "Only admins may do this.")

    def require_self_or_admin(self, user_id: str) -> None:
        self.require_unconfined()
        if user_id != self.id and not self.user.admin:
            raise WorkflowError(Code.FORBIDDEN, "Only admins may do this for another user.")

    def require_in_charge_of(self, workflow: Workflow) -> None:
        self.require(workflow)
        self.require_unconfined()
        if not self.is_in_charge_of(workflow):
            raise WorkflowError(Code.FORBIDDEN, "Only the workflow's owner and admins may do this.")

    def require(self, workflow: Workflow, *needed: Permission) -> None:
        """A workflow on which the caller has no permission at all is not even admitted to exist."""
        permissions = self.permissions_on(workflow)
        if not permissions:
            raise not_found("workflow", workflow.id)
        if missing := [permission for permission in needed if permission not in permissions]:
            message = f'This needs the permission "{missing[0]}" on the workflow. Ask its owner for it.'
            raise WorkflowError(Code.FORBIDDEN, message, details={"missing": missing})


async def workflow_for(deps: Deps, actor: Actor, id: str, *needed: Permission) -> Workflow:
    workflow = await deps.store.find_workflow(id, actor.user)
    if workflow is None:
        raise not_found("workflow", id)
    actor.require(workflow, *needed)
    return workflow


async def require_no_new_calls(deps: Deps, actor: Actor, workflow_id: str, graph: dict[str, Json]) -> None:
    """An embedded page could otherwise run, and read the output of, its user's other workflows."""
    if actor.confinement is None:
        return
    actor.require_editor()
    if _called_by(graph) - _called_by((await deps.store.read(get_draft, workflow_id)).graph):
        raise WorkflowError(Code.FORBIDDEN, "An embedded page cannot add a sub-workflow. Add it in the Studio.")


async def called_from_frame(deps: Deps, actor: Actor) -> set[str]:
    """The ids of the sub-workflows that an embedded page finds in its draft, and so must be able to draw."""
    if actor.confinement is None:
        return set()
    workflow = await workflow_for(deps, actor, actor.confinement.workflow_id, "view")
    return _called_by((await deps.store.read(get_draft, workflow.id)).graph)


def _called_by(graph: dict[str, Json]) -> set[str]:
    configs = (node.get("config") for node in walk_nodes(graph) if node.get("type") == SUBWORKFLOW)
    names = (each.get(key) for each in configs if isinstance(each, dict) for key in ("versionId", "workflowId"))
    return {name for name in names if name and isinstance(name, str)}


def require_unarchived(workflow: Workflow) -> None:
    if workflow.status == "archived":
        raise WorkflowError(Code.STATE_CONFLICT, f'The workflow "{workflow.name}" is archived. Restore it first.')


@dataclass(frozen=True)
class RunAccess:
    run: Run
    workflow: Workflow
    viewer: Viewer

    def require_steering(self) -> None:
        if not self.viewer.may_steer:
            message = "Only whoever started a run (and still has run), the workflow's owner and admins may do this."
            raise WorkflowError(Code.FORBIDDEN, message)


async def run_for(deps: Deps, actor: Actor, id: str, *, as_assignee: bool = False) -> RunAccess:
    """With `as_assignee`, a caller with no permission is let through, and must then be checked against a question."""
    run = await deps.store.find_run(id)
    workflow = await deps.store.find_workflow(run.workflow_id, actor.user) if run else None
    if run is None or workflow is None:
        raise not_found("run", id)
    if not actor.permissions_on(workflow) and (actor.confinement or not as_assignee):
        raise not_found("run", id)
    return await access_to(deps, actor, run, workflow)


async def access_to(deps: Deps, actor: Actor, run: Run, workflow: Workflow) -> RunAccess:
    permissions = actor.permissions_on(workflow)
    open_children: set[str] = set()
    if "view_sensitive_output" in permissions and (called := await _calls_of(deps, run)):
        ids = {child.workflow_id for _, child in called}
        for child in await asyncio.gather(*(deps.store.find_workflow(id, actor.user) for id in ids)):
            if child and "view_sensitive_output" in actor.permissions_on(child):
                open_children.add(child.id)
    may_act = actor.confinement is None or "run" in permissions
    is_runner = run.owner_id == actor.id and bool(permissions) and may_act
    # An embedded page has its ticket's actions, and nothing for its user's being an admin or the owner.
    user = replace(actor.user, admin=False) if actor.confinement else actor.user
    viewer = Viewer(user, permissions, is_runner, actor.is_in_charge_of(workflow), open_children, may_act)
    return RunAccess(run, workflow, viewer)


async def _calls_of(deps: Deps, run: Run) -> set[tuple[Program, Program]]:
    try:
        return calls(await deps.programs.get(run.version_id))
    except WorkflowError as error:
        if error.code != Code.GRAPH_INVALID:
            raise
        return set()  # A node type has been uninstalled, and the run's record must still open.
