"""Which user a token, a session or an embed token stands for, and the browser's sign-in."""

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError
from deertrail.services.access import Actor, Confinement
from deertrail.services.deps import Deps
from deertrail.services.replies import Reply, Time
from deertrail.services.users import existing_user
from deertrail.store import audit, users
from deertrail.store.columns import now
from deertrail.store.permissions import User
from deertrail.store.users import Token, TokenKind

BAD_TOKEN = "The token is not valid: it is mistyped, has expired or was revoked. `deertrail user token NAME` makes one."  # noqa: S105
_BAD_CODE = "This sign-in link has been used or has expired. `deertrail user link NAME` makes another."


class SignInLink(Reply):
    code: str
    """Good for one sign-in, at `/#/sign-in?code=CODE`."""
    expires_at: Time

    def url(self, base: str, next: str = "/") -> str:
        return f"{base.rstrip('/')}/#/sign-in?code={self.code}&next={next}"


async def look_up(deps: Deps, secret: str, kinds: tuple[TokenKind, ...], refusal: str) -> tuple[Token, User]:
    """One shared look-up and no write, since every request comes through here."""
    token, user = await deps.store.find_token(users.hash_token(secret)) or (None, None)
    if token is None or user is None or token.kind not in kinds or (token.expires_at and token.expires_at <= now()):
        raise WorkflowError(Code.UNAUTHENTICATED, refusal)
    return token, enabled(user)


def enabled(user: User) -> User:
    if user.disabled:
        raise WorkflowError(Code.UNAUTHENTICATED, f'The user "{user.id}" is disabled. Ask an admin.')
    return user


def ending(seconds: float, at_the_latest: int | None = None) -> int:
    end = now() + round(seconds * 1000)
    return min(end, at_the_latest or end)


async def authenticate(deps: Deps, secret: str) -> Actor:
    """By an API token or an embed token."""
    token, user = await look_up(deps, secret, ("api", "embed"), BAD_TOKEN)
    if token.kind == "api":
        return Actor(user, None, token.id, token.expires_at)
    if token.scope["origin"] not in deps.settings.embed.allowed_origins:
        raise WorkflowError(
            Code.UNAUTHENTICATED, "The page that this token was made for may no longer embed workflows."
        )
    confinement = Confinement(token.scope["workflowId"], frozenset(token.scope["actions"]))
    return Actor(user, confinement, token.id, token.expires_at)


async def authenticate_session(deps: Deps, secret: str) -> Actor:
    token, user = await look_up(deps, secret, ("session",), "Your session has ended. Sign in again.")
    return Actor(user, None, token.id, token.expires_at)


async def new_sign_in_link(deps: Deps, user_id: str, by: Actor | None = None) -> SignInLink:
    """With no `by`, the request comes from the command line, which has the database anyway."""
    if by:
        by.require_self_or_admin(user_id)
    await existing_user(deps, user_id)
    expires_at = ending(deps.settings.auth.link_minutes * 60)

    def add(connection: Connection) -> str:
        audit.record(connection, by.id if by else audit.SYSTEM, "session.link", {"userId": user_id})
        return users.add_token(connection, user_id, "link", id=by.token_id if by else None, expires_at=expires_at)[0]

    return SignInLink(code=await deps.store.write(add), expires_at=expires_at)


async def sign_in_by_code(deps: Deps, code: str) -> tuple[str, Token, User]:
    """Returns the session's secret first."""
    link, user = await look_up(deps, code, ("link",), _BAD_CODE)

    def exchange(connection: Connection) -> tuple[str, Token, User]:
        if not users.spend_token(connection, link):
            raise WorkflowError(Code.UNAUTHENTICATED, _BAD_CODE)
        return _open_session(connection, deps, Actor(user, None, link.id), "link")

    return await deps.store.write(exchange)


async def sign_in_as(deps: Deps, actor: Actor) -> tuple[str, Token, User]:
    actor.require_unconfined()
    return await deps.store.write(_open_session, deps, actor, "token")


def _open_session(connection: Connection, deps: Deps, actor: Actor, way: str) -> tuple[str, Token, User]:
    expires_at = ending(deps.settings.auth.session_hours * 3600, actor.expires_at)
    audit.record(connection, actor.id, "session.start", {"by": way})
    return *users.add_token(connection, actor.id, "session", id=actor.token_id, expires_at=expires_at), actor.user


async def sign_out(deps: Deps, secret: str) -> None:
    token, _ = await deps.store.find_token(users.hash_token(secret)) or (None, None)
    if token is None or token.kind != "session":
        return

    def end(connection: Connection) -> None:
        if users.spend_token(connection, token):
            audit.record(connection, token.user_id, "session.end", {})

    await deps.store.write(end)
    deps.store.hub.access_changed()
