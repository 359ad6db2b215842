from typing import Annotated

from pydantic import Field

from deertrail.api.routes.auth import NO_STORE, Secret, UserId
from deertrail.api.routing import Call, OpenRoute, new_router
from deertrail.graph.strict import Strict
from deertrail.services import embedding
from deertrail.services.embedding import EmbedAccess, Ticket
from deertrail.settings.access import Origin
from deertrail.store.permissions import Permission

router = new_router("/api/workflow-embed", "embed")
open_router = new_router("/api/workflow-embed", "embed", OpenRoute)


class NewTicket(Strict):
    workflow_id: str
    origin: Origin
    """That of the page around the frame."""
    actions: Annotated[list[Permission], Field(max_length=20)] = ["view"]
    """What the frame may do, all of which the user must be allowed. `view` is always among them."""
    user_id: UserId | None = None
    """By default, the caller. Only admins may name another."""


class TicketExchange(Strict):
    ticket: Secret
    origin: Origin
    """That of the page around the frame, as the frame saw it."""


@router.post("/tickets", status_code=201, dependencies=NO_STORE)
async def create_ticket(call: Call, body: NewTicket) -> Ticket:
    return await embedding.new_ticket(call.deps, call.actor, body.workflow_id, body.origin, body.actions, body.user_id)


@open_router.post("/tickets/exchange", dependencies=NO_STORE)
async def exchange_ticket(call: Call, body: TicketExchange) -> EmbedAccess:
    """Spends the ticket on a short-lived bearer token, which opens that one workflow."""
    return await embedding.exchange(call.deps, body.ticket, body.origin)
