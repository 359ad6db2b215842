"""Users, and the hashes of their tokens."""

import hashlib
import secrets
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, select

from deertrail.jsontext import Json
from deertrail.store.columns import new_id, now
from deertrail.store.permissions import User
from deertrail.store.tables import tokens, users


class Token(msgspec.Struct, frozen=True):
    hash: str
    id: str
    user_id: str
    kind: str
    name: str | None
    scope: Json
    created_at: int
    expires_at: int | None


def hash_token(secret: str) -> str:
    """Tokens are long and random, so a quick hash is as good as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def add_user(connection: Connection, user: User) -> None:
    connection.execute(users.insert(), msgspec.structs.asdict(user))


def add_token(connection: Connection, user_id: str, kind: str, **fields: Any) -> tuple[str, Token]:
    """Returns the secret, which is not kept."""
    secret = f"dt_{secrets.token_urlsafe(32)}"
    defaults = {"name": None, "scope": None, "expires_at": None}
    token = Token(hash_token(secret), new_id("tok"), user_id, kind, created_at=now(), **defaults | fields)
    connection.execute(tokens.insert(), msgspec.structs.asdict(token))
    return secret, token


_BY_ID = select(users).where(users.c.id.in_(bindparam("keys", expanding=True)))
_BY_HASH = (
    select(tokens, users)
    .join_from(tokens, users, users.c.id == tokens.c.user_id)
    .where(tokens.c.hash.in_(bindparam("keys", expanding=True)))
)


def users_by_id(connection: Connection, ids: list[str]) -> dict[str, User]:
    return {row[0]: User(*row) for row in connection.execute(_BY_ID, {"keys": ids})}


def tokens_by_hash(connection: Connection, hashes: list[str]) -> dict[str, tuple[Token, User]]:
    split = len(tokens.columns)
    return {row[0]: (Token(*row[:split]), User(*row[split:])) for row in connection.execute(_BY_HASH, {"keys": hashes})}
