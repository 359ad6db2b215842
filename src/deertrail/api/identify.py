"""Finds out who sent a request."""

from deertrail.api.routing import Call
from deertrail.errors import Code, WorkflowError
from deertrail.services import identity
from deertrail.services.access import Actor


async def identify(call: Call) -> Actor:
    scheme, _, token = call.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        message = 'Send "Authorization: Bearer <token>". `deertrail user add NAME` makes a token.'
        raise WorkflowError(Code.UNAUTHENTICATED, message)
    return await identity.authenticate(call.deps, token.strip())
