"""Users and their API tokens."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.store import audit, users
from deertrail.store.columns import now
from deertrail.store.permissions import User

_USER_ID = re.compile(r"\w[\w.@+-]{0,99}")


async def authenticate(deps: Deps, secret: str) -> Actor:
    token, user = await deps.store.find_token(users.hash_token(secret)) or (None, None)
    if token is None or user is None or user.disabled or token.kind != "api" or (token.expires_at or now()) < now():
        raise WorkflowError(Code.UNAUTHENTICATED, "The token is not valid. `deertrail user add NAME` makes one.")
    return Actor(user)


async def add_user(
    deps: Deps, id: str, *, admin: bool = False, groups: Sequence[str] = (), by: str = audit.SYSTEM
) -> str:
    """Returns the new user's first API token."""
    if not _USER_ID.fullmatch(id):
        raise WorkflowError(
            Code.INPUT_INVALID, "A user's name is 1 to 100 letters, digits and . _ @ + -, with no spaces."
        )

    def add(connection: Connection) -> str:
        if users.users_by_id(connection, [id]):
            raise WorkflowError(Code.STATE_CONFLICT, f'There is already a user "{id}".')
        users.add_user(connection, User(id, admin, False, False, list(groups), now()))
        audit.record(connection, by, "user.create", {"userId": id, "admin": admin})
        return users.add_token(connection, id, "api")[0]

    return await deps.store.write(add)
