"""Tickets, by which a page of another origin opens one workflow in a frame."""

from collections.abc import Iterable

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError
from deertrail.services import identity
from deertrail.services.access import Actor, Confinement, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Reply, Time
from deertrail.services.users import existing_user
from deertrail.store import audit, users
from deertrail.store.permissions import Permission, in_order

_BAD_TICKET = "The ticket is not valid: it has been used, has expired, or was made for another origin. Ask for another."


class Ticket(Reply):
    ticket: str
    """Hand it to the frame by `postMessage`, never in a URL."""
    expires_at: Time


class EmbedUser(Reply):
    id: str


class EmbedWorkflow(Reply):
    id: str
    name: str
    permissions: list[Permission]


class EmbedAccess(Reply):
    access_token: str
    expires_at: Time
    user: EmbedUser
    workflow: EmbedWorkflow


def _require_allowed(deps: Deps, origin: str) -> None:
    if origin not in deps.settings.embed.allowed_origins:
        message = f"Pages of {origin[:200]} may not embed workflows. Add it to DEERTRAIL_EMBED__ALLOWED_ORIGINS."
        raise WorkflowError(Code.FORBIDDEN, message)


async def new_ticket(
    deps: Deps, actor: Actor, workflow_id: str, origin: str, actions: Iterable[Permission], user_id: str | None = None
) -> Ticket:
    actor.require_self_or_admin(user_id or actor.id)
    holder = Actor(await existing_user(deps, user_id)) if user_id else actor
    allowed = in_order(["view", *actions])
    await workflow_for(deps, holder, workflow_id, *allowed)
    _require_allowed(deps, origin)
    expires_at = identity.ending(deps.settings.embed.ticket_seconds, actor.expires_at)
    scope = {"workflowId": workflow_id, "origin": origin, "actions": allowed, "notAfter": actor.expires_at}

    def add(connection: Connection) -> str:
        summary = {"userId": holder.id, "origin": origin, "actions": allowed}
        audit.record(connection, actor.id, "embed.ticket", summary, workflow_id)
        return users.add_token(connection, holder.id, "ticket", id=actor.token_id, scope=scope, expires_at=expires_at)[
            0
        ]

    return Ticket(ticket=await deps.store.write(add), expires_at=expires_at)


async def exchange(deps: Deps, secret: str, origin: str) -> EmbedAccess:
    ticket, user = await identity.look_up(deps, secret, ("ticket",), _BAD_TICKET)
    scope = ticket.scope
    if origin != scope["origin"]:
        raise WorkflowError(Code.UNAUTHENTICATED, _BAD_TICKET)
    _require_allowed(deps, origin)
    actor = Actor(user, Confinement(scope["workflowId"], frozenset(scope["actions"])))
    workflow = await workflow_for(deps, actor, scope["workflowId"])
    expires_at = identity.ending(deps.settings.embed.token_seconds, scope["notAfter"])

    def spend(connection: Connection) -> str:
        if not users.spend_token(connection, ticket):
            raise WorkflowError(Code.UNAUTHENTICATED, _BAD_TICKET)
        audit.record(connection, user.id, "embed.exchange", {"origin": origin}, workflow.id)
        return users.add_token(connection, user.id, "embed", id=ticket.id, scope=scope, expires_at=expires_at)[0]

    return EmbedAccess(
        access_token=await deps.store.write(spend),
        expires_at=expires_at,
        user=EmbedUser(id=user.id),
        workflow=EmbedWorkflow(
            id=workflow.id, name=workflow.name, permissions=in_order(actor.permissions_on(workflow))
        ),
    )
