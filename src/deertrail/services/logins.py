"""Turns an account at an OIDC provider or at DeerFlow into a user, who is made on first sight."""

from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from deertrail.errors import Code, WorkflowError
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.identity import enabled, look_up
from deertrail.services.users import UserChanges, check_user_id, is_group, record_changes, record_new_user
from deertrail.store import audit, users
from deertrail.store.columns import now
from deertrail.store.permissions import User

if TYPE_CHECKING:
    from deertrail.connectors.logins import Login


async def actor_for(deps: Deps, login: "Login") -> Actor:
    """Writes only at the first login, and when the service says something new about the user."""
    found = await deps.store.find_token(users.hash_token(login.account))
    if found is None:
        with suppress(IntegrityError):  # Another request got there first.
            await deps.store.write(_enrol, login, deps.settings.auth.link_existing_users)
        found = await look_up(deps, login.account, ("login",), "The user could not be made. Try again.")
    token, user = found[0], enabled(found[1])
    # Stored, because a run checks its publisher's rights long after any request.
    groups = None if login.groups is None else _group_names(login.groups)
    if login.admin not in (None, user.admin) or groups not in (None, user.groups):
        changes = UserChanges.model_construct(admin=login.admin, groups=groups)
        await deps.store.write(record_changes, user.id, changes, audit.SYSTEM)
        deps.store.hub.access_changed()
        user = await deps.store.find_user(user.id) or user
    return Actor(user, None, token.id, login.expires_at)


def _group_names(groups: list[str]) -> list[str]:
    """A space would split a list of assignees, so it becomes an underscore."""
    return sorted(filter(is_group, {"_".join(group.split()) for group in groups}))


def _enrol(connection: Connection, login: "Login", link_existing: bool) -> None:
    try:
        id = check_user_id(login.name)
    except WorkflowError as unfit:
        message = f"This account's name cannot be a user's. {unfit.message} See DEERTRAIL_AUTH__OIDC__USER_CLAIM."
        raise WorkflowError(Code.UNAUTHENTICATED, message) from None
    taken, linked = users.users_by_id(connection, [id]), users.has_login(connection, id)
    # Added before the name is judged, so that the loser of a race to enrol one account fails here, harmlessly.
    users.add_token(connection, id, "login", secret=login.account)
    if not taken:
        record_new_user(connection, User(id, False, False, False, [], now()), audit.SYSTEM)
    elif linked:
        raise WorkflowError(Code.UNAUTHENTICATED, f'The user "{id}" belongs to another account. Ask an admin.')
    elif not link_existing:
        message = (
            f'There is already a user "{id}". If that is you, an admin can set DEERTRAIL_AUTH__LINK_EXISTING_USERS.'
        )
        raise WorkflowError(Code.UNAUTHENTICATED, message)
    audit.record(connection, id, "user.link", {"userId": id, "service": login.account.partition(" ")[0]})
