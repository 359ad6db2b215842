from typing import Annotated, Self

from fastapi import Depends, Query, Response
from pydantic import Field, StringConstraints, model_validator

from deertrail.api.identify import SESSION_COOKIE, by_token, require_own_page
from deertrail.api.routing import Call, OpenRoute, Paging, new_router
from deertrail.graph.strict import Strict
from deertrail.services import identity, users
from deertrail.services.identity import SignInLink
from deertrail.services.replies import Listing
from deertrail.services.users import NewTokenReply, TokenReply, UserChanges, UserReply
from deertrail.store.columns import now

router = new_router("/api/auth", "auth")
open_router = new_router("/api/auth", "auth", OpenRoute)


async def _forbid_caching(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


NO_STORE = [Depends(_forbid_caching)]
Secret = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
UserId = Annotated[str, Field(max_length=100)]


class SignIn(Strict):
    """Give one of the two."""

    code: Secret | None = None
    """From a one-time link."""
    token: Secret | None = None
    """An API token, or a JWT of the OIDC provider."""

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.code is None) == (self.token is None):
            raise ValueError("Give either code or token")
        return self


class NewUser(UserChanges):
    """By default, a user has no rights and no groups."""

    id: UserId


class NewToken(Strict):
    name: Annotated[str, Field(max_length=200)] | None = None
    user_id: UserId | None = None
    """By default, the caller. Only admins may name another."""
    expires_in_days: Annotated[float, Field(gt=0, le=36_500, strict=True)] | None = None
    """By default, it is good until it is revoked."""


@open_router.post("/session", dependencies=NO_STORE)
async def sign_in(call: Call, body: SignIn, response: Response) -> UserReply:
    """Sets the session's cookie, which scripts cannot read and which other sites' pages cannot use."""
    require_own_page(call)
    if body.code:
        secret, session, user = await identity.sign_in_by_code(call.deps, body.code)
    else:
        secret, session, user = await identity.sign_in_as(call.deps, await by_token(call, body.token or ""))
    seconds = max(((session.expires_at or 0) - now()) // 1000, 1)
    # A proxy may hide the scheme from the server, but not from the browser.
    secure = call.headers.get("origin", call.url.scheme).startswith("https")
    response.set_cookie(SESSION_COOKIE, secret, seconds, secure=secure, httponly=True, samesite="lax")
    return UserReply.model_validate(user)


@open_router.delete("/session", status_code=204)
async def sign_out(call: Call, response: Response) -> None:
    require_own_page(call)
    await identity.sign_out(call.deps, call.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE, httponly=True)


@router.get("/me", dependencies=NO_STORE)
async def get_me(call: Call) -> UserReply:
    call.actor.require_unconfined()
    return UserReply.model_validate(call.actor.user)


@router.get("/users")
async def list_users(call: Call, page: Paging) -> Listing[UserReply]:
    return await users.list_all(call.deps, call.actor, page)


@router.post("/users", status_code=201)
async def create_user(call: Call, body: NewUser) -> UserReply:
    return await users.create(call.deps, body.id, body, call.actor)


@router.patch("/users/{user_id}")
async def update_user(call: Call, user_id: str, body: UserChanges) -> UserReply:
    """Users are disabled and never deleted, so that the audit trail keeps its meaning."""
    return await users.update(call.deps, user_id, body, call.actor)


@router.post("/users/{user_id}/sign-in-links", status_code=201, dependencies=NO_STORE)
async def create_sign_in_link(call: Call, user_id: str) -> SignInLink:
    return await identity.new_sign_in_link(call.deps, user_id, call.actor)


@router.get("/tokens")
async def list_tokens(
    call: Call, page: Paging, user_id: Annotated[str, Query(alias="userId", max_length=100)] = ""
) -> Listing[TokenReply]:
    """The caller's API tokens or, for admins, any user's."""
    return await users.list_tokens(call.deps, call.actor, user_id or call.actor.id, page)


@router.post("/tokens", status_code=201, dependencies=NO_STORE)
async def create_token(call: Call, body: NewToken) -> NewTokenReply:
    return await users.new_token(call.deps, body.user_id or call.actor.id, body.name, body.expires_in_days, call.actor)


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(call: Call, token_id: str) -> None:
    """The sessions, links and embedded pages that were opened with it end too."""
    await users.revoke_token(call.deps, call.actor, token_id)
