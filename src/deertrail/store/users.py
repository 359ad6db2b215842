"""Users, and the hashes of their tokens."""

import hashlib
import secrets
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, bindparam, select

from deertrail.jsontext import Json
from deertrail.store.columns import new_id, now
from deertrail.store.direct import Executor
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.permissions import Permission, User
from deertrail.store.tables import grants, tokens, users

TOKEN_PREFIX = "dt_"  # noqa: S105

TokenKind = Literal["api", "session", "link", "ticket", "embed", "login"]
"""A `login` is no secret: it ties an account at another service to its user here."""


class Token(msgspec.Struct, frozen=True):
    hash: str
    id: str
    """Shared with the sessions, tickets and embed tokens that were made with it, which are revoked with it."""
    user_id: str
    kind: TokenKind
    name: str | None
    scope: Json
    created_at: int
    expires_at: int | None


def hash_token(secret: str) -> str:
    """Tokens are long and random, so a quick hash is as good as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def add_user(connection: Connection, user: User) -> None:
    connection.execute(users.insert(), msgspec.structs.asdict(user))


def change_user(connection: Connection, id: str, **changes: Any) -> None:
    connection.execute(users.update().where(users.c.id == id).values(**changes))


def is_granted_anywhere(connection: Connection, id: str, permission: Permission) -> bool:
    granted = connection.scalars(select(grants.c.permissions).where(grants.c.subject == id)).all()
    return any(permission in permissions for permissions in granted)


def list_users(connection: Connection, request: PageRequest) -> Page[User]:
    page = fetch_page(connection, select(users), users.c.id, request, newest_first=False)
    return Page([User(*row) for row in page.items], page.next_cursor)


def add_token(
    connection: Connection,
    user_id: str,
    kind: TokenKind,
    *,
    id: str | None = None,
    name: str | None = None,
    scope: Json = None,
    expires_at: int | None = None,
    secret: str | None = None,
) -> tuple[str, Token]:
    """Returns the secret, which is not kept."""
    secret = secret or f"{TOKEN_PREFIX}{secrets.token_urlsafe(32)}"
    token = Token(hash_token(secret), id or new_id("tok"), user_id, kind, name, scope, now(), expires_at)
    connection.execute(tokens.insert(), msgspec.structs.asdict(token))
    return secret, token


def spend_token(connection: Connection, token: Token) -> bool:
    """Deletes it. Of all who try at once, one is told True."""
    return bool(connection.execute(tokens.delete().where(tokens.c.hash == token.hash)).rowcount)


def list_api_tokens(connection: Connection, user_id: str, request: PageRequest) -> Page[Token]:
    query = select(tokens).where(tokens.c.user_id == user_id, tokens.c.kind == "api")
    page = fetch_page(connection, query, tokens.c.id, request)
    return Page([Token(*row) for row in page.items], page.next_cursor)


def get_api_token(connection: Connection, id: str) -> Token | None:
    row = connection.execute(select(tokens).where(tokens.c.id == id, tokens.c.kind == "api")).first()
    return Token(*row) if row else None


def revoke_token(connection: Connection, id: str) -> None:
    connection.execute(tokens.delete().where(tokens.c.id == id))


def end_sessions(connection: Connection, user_id: str) -> None:
    short_lived = tokens.c.kind.in_(("session", "link", "ticket", "embed"))
    connection.execute(tokens.delete().where(tokens.c.user_id == user_id, short_lived))


def has_login(connection: Connection, user_id: str) -> bool:
    return bool(connection.scalar(select(tokens.c.id).where(tokens.c.user_id == user_id, tokens.c.kind == "login")))


_BY_ID = select(users).where(users.c.id.in_(bindparam("keys", expanding=True)))
_BY_HASH = (
    select(tokens, users)
    .join_from(tokens, users, users.c.id == tokens.c.user_id)
    .where(tokens.c.hash.in_(bindparam("keys", expanding=True)))
)


def users_by_id(connection: Executor, ids: list[str]) -> dict[str, User]:
    return {row[0]: User(*row) for row in connection.execute(_BY_ID, {"keys": ids})}


def tokens_by_hash(connection: Executor, hashes: list[str]) -> dict[str, tuple[Token, User]]:
    split = len(tokens.columns)
    return {row[0]: (Token(*row[:split]), User(*row[split:])) for row in connection.execute(_BY_HASH, {"keys": hashes})}
