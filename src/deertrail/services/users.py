"""Users, their groups and their API tokens."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.strict import Strict
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply, Time, listing
from deertrail.store import audit, users
from deertrail.store.columns import now
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import User

DAY_MS = 24 * 3600 * 1000

_USER_ID = re.compile(r"[\w-][\w.@+|-]{0,99}")
_GROUP = re.compile(r"[\w/-][\w.@+|:/-]{0,149}")


def check_user_id(id: str) -> str:
    if not _USER_ID.fullmatch(id):
        message = "A user's name is 1 to 100 letters, digits and . _ @ + | -, with no spaces."
        raise WorkflowError(Code.INPUT_INVALID, message)
    return id


def is_group(name: str) -> bool:
    return bool(_GROUP.fullmatch(name))


def check_groups(names: Iterable[str]) -> list[str]:
    groups = sorted({name.removeprefix("group:") for name in names})
    if not all(map(is_group, groups)):
        message = "A group's name is 1 to 150 letters, digits and . _ @ + | : / -, with no spaces."
        raise WorkflowError(Code.INPUT_INVALID, message)
    return groups


class UserChanges(Strict):
    """What is left out stays as it is."""

    admin: StrictBool | None = None
    manages_data_sources: StrictBool | None = None
    disabled: StrictBool | None = None
    """A disabled user's tokens are refused, and the user's sessions end."""
    groups: Annotated[list[str], Field(max_length=500), AfterValidator(check_groups)] | None = None


class UserReply(Reply):
    id: str
    admin: bool
    manages_data_sources: bool
    disabled: bool
    groups: list[str]
    created_at: Time


class TokenReply(Reply):
    id: str
    name: str | None
    user_id: str
    created_at: Time
    expires_at: Time | None


class NewTokenReply(TokenReply):
    token: str = ""
    """Shown only this once."""


def _name_of(by: Actor | None) -> str:
    """With no actor, the request comes from the command line, which has the database anyway."""
    return by.id if by else audit.SYSTEM


async def existing_user(deps: Deps, id: str) -> User:
    if user := await deps.store.find_user(id):
        return user
    raise not_found("user", id)


def record_new_user(connection: Connection, user: User, by: str) -> None:
    users.add_user(connection, user)
    rights = {"admin": user.admin, "managesDataSources": user.manages_data_sources, "groups": user.groups}
    audit.record(connection, by, "user.create", {"userId": user.id, **rights})


def record_changes(connection: Connection, id: str, changes: UserChanges, by: str) -> None:
    if columns := changes.model_dump(exclude_none=True, by_alias=False):
        users.change_user(connection, id, **columns)
        audit.record(connection, by, "user.update", {"userId": id, **changes.model_dump(exclude_none=True)})
    if changes.disabled:
        users.end_sessions(connection, id)


async def create(deps: Deps, id: str, rights: UserChanges, by: Actor | None = None) -> UserReply:
    if by:
        by.require_admin()
    flags = (bool(rights.admin), bool(rights.manages_data_sources), bool(rights.disabled))
    user = User(check_user_id(id), *flags, rights.groups or [], now())
    try:
        await deps.store.write(record_new_user, user, _name_of(by))
    except IntegrityError:
        raise WorkflowError(Code.STATE_CONFLICT, f'There is already a user "{id}".') from None
    return UserReply.model_validate(user)


async def update(deps: Deps, id: str, changes: UserChanges, by: Actor | None = None) -> UserReply:
    if by:
        by.require_admin()
        if by.id == id and (changes.disabled or changes.admin is False):
            raise WorkflowError(Code.STATE_CONFLICT, "You would lock yourself out. Ask another admin to do this.")
    await existing_user(deps, id)
    await deps.store.write(record_changes, id, changes, _name_of(by))
    deps.store.hub.access_changed()
    return UserReply.model_validate(await existing_user(deps, id))


async def list_all(deps: Deps, actor: Actor, request: PageRequest) -> Listing[UserReply]:
    actor.require_admin()
    return listing(Listing[UserReply], await deps.store.read(users.list_users, request), UserReply.model_validate)


async def new_token(
    deps: Deps, user_id: str, name: str | None = None, days: float | None = None, by: Actor | None = None
) -> NewTokenReply:
    if by:
        by.require_self_or_admin(user_id)
    await existing_user(deps, user_id)
    expires_at = None if days is None else now() + round(days * DAY_MS)

    def add(connection: Connection) -> NewTokenReply:
        secret, token = users.add_token(connection, user_id, "api", name=name, expires_at=expires_at)
        audit.record(connection, _name_of(by), "token.create", {"tokenId": token.id, "userId": user_id})
        return NewTokenReply.model_validate(token).model_copy(update={"token": secret})

    return await deps.store.write(add)


async def list_tokens(deps: Deps, actor: Actor, user_id: str, request: PageRequest) -> Listing[TokenReply]:
    actor.require_self_or_admin(user_id)
    page = await deps.store.read(users.list_api_tokens, user_id, request)
    return listing(Listing[TokenReply], page, TokenReply.model_validate)


async def revoke_token(deps: Deps, actor: Actor, id: str) -> None:
    actor.require_unconfined()
    token = await deps.store.read(users.get_api_token, id)
    if token is None or not (token.user_id == actor.id or actor.user.admin):
        raise not_found("token", id)

    def revoke(connection: Connection) -> None:
        users.revoke_token(connection, id)
        audit.record(connection, actor.id, "token.revoke", {"tokenId": id, "userId": token.user_id})

    await deps.store.write(revoke)
    deps.store.hub.access_changed()
