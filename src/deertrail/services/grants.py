"""Giving users and groups permissions on a workflow."""

from collections.abc import Iterable

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError
from deertrail.services.access import Actor, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply
from deertrail.services.users import check_groups
from deertrail.store import audit, workflows
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import GROUP, Permission, in_order


class Grant(Reply):
    workflow_id: str
    subject: str
    """A user's id, or `group:<name>`."""
    permissions: list[Permission]


async def list_all(deps: Deps, actor: Actor, workflow_id: str, request: PageRequest) -> Listing[Grant]:
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_in_charge_of(workflow)
    subjects = sorted(subject for subject in workflow.grants if subject > (request.cursor or ""))
    shown = subjects[: request.limit]
    items = [Grant(workflow_id=workflow_id, subject=each, permissions=workflow.grants[each]) for each in shown]
    return Listing[Grant](items=items, next_cursor=shown[-1] if len(subjects) > len(shown) else None)


async def put(deps: Deps, actor: Actor, workflow_id: str, subject: str, permissions: Iterable[Permission]) -> Grant:
    """Replaces the subject's grant. With no permissions, it is revoked."""
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_in_charge_of(workflow)
    given, before = in_order(permissions), workflow.grants.get(subject, [])
    if subject.startswith(GROUP):
        check_groups([subject])
    elif not before and not await deps.store.find_user(subject):
        message = f'There is no user "{subject[:100]}". An admin can add one; a group is written "group:<name>".'
        raise WorkflowError(Code.NOT_FOUND, message)

    def change(connection: Connection) -> None:
        workflows.set_grant(connection, workflow_id, subject, given)
        summary = {"subject": subject, "permissions": given, "before": before}
        audit.record(connection, actor.id, "grant.set" if given else "grant.revoke", summary, workflow_id)

    await deps.store.write(change)
    deps.store.hub.access_changed()
    return Grant(workflow_id=workflow_id, subject=subject, permissions=given)
