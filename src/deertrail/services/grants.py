"""Giving users and groups permissions on a workflow."""

from collections.abc import Iterable

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError
from deertrail.services.access import Actor, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply
from deertrail.services.users import UserChanges, check_groups, record_changes
from deertrail.store import audit, users, workflows
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import GROUP, Permission, in_order

_MANAGE: Permission = "manage_data_source"


class Grant(Reply):
    workflow_id: str
    subject: str
    """A user's id, or `group:<name>`."""
    permissions: list[Permission]


async def list_all(deps: Deps, actor: Actor, workflow_id: str, request: PageRequest) -> Listing[Grant]:
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_in_charge_of(workflow)
    page = await deps.store.read(workflows.list_grants, workflow_id, request)
    items = [Grant(workflow_id=workflow_id, subject=subject, permissions=given) for subject, given in page.items]
    return Listing[Grant](items=items, next_cursor=page.next_cursor)


async def put(deps: Deps, actor: Actor, workflow_id: str, subject: str, permissions: Iterable[Permission]) -> Grant:
    """Replaces the subject's grant. With no permissions, it is revoked."""
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_in_charge_of(workflow)
    given, before = in_order(permissions), await deps.store.read(workflows.get_grant, workflow_id, subject)
    if subject.startswith(GROUP):
        check_groups([subject])
    elif not before and not await deps.store.find_user(subject):
        message = f'There is no user "{subject[:100]}". An admin can add one; a group is written "group:<name>".'
        raise WorkflowError(Code.NOT_FOUND, message)
    manages = _MANAGE in given
    if manages and _MANAGE not in before:
        _check_giving_of_sources(actor, subject)

    def change(connection: Connection) -> None:
        workflows.set_grant(connection, workflow_id, subject, given)
        if manages != (_MANAGE in before):
            still = users.is_granted_anywhere(connection, subject, _MANAGE)
            record_changes(connection, subject, UserChanges.model_construct(manages_data_sources=still), actor.id)
        summary = {"subject": subject, "permissions": given, "before": before}
        audit.record(connection, actor.id, "grant.set" if given else "grant.revoke", summary, workflow_id)

    await deps.store.write(change)
    deps.store.hub.access_changed()
    return Grant(workflow_id=workflow_id, subject=subject, permissions=given)


def _check_giving_of_sources(actor: Actor, subject: str) -> None:
    """Data sources belong to no workflow, so this one permission is kept on the user, and is the admins' to give."""
    if not actor.user.admin:
        raise WorkflowError(Code.FORBIDDEN, f'Only admins may give "{_MANAGE}". Leave it out.')
    if subject.startswith(GROUP):
        raise WorkflowError(Code.INPUT_INVALID, f'"{_MANAGE}" is given to users, not to groups. Leave it out.')
