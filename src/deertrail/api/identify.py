"""Finds out who sent a request: by its bearer token, or else by a cookie."""

from typing import TYPE_CHECKING

from deertrail.api.routing import Call
from deertrail.errors import Code, WorkflowError
from deertrail.monitoring import logs
from deertrail.services import identity, logins
from deertrail.services.access import Actor
from deertrail.store.users import TOKEN_PREFIX

if TYPE_CHECKING:
    from deertrail.connectors.logins import Logins

SESSION_COOKIE = "deertrail_session"
DEERFLOW_COOKIE = "access_token"


async def identify(call: Call) -> Actor:
    actor = await _sender(call)
    logs.enter_request(actor.id, call.path_params)
    return actor


async def _sender(call: Call) -> Actor:
    scheme, _, token = call.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await by_token(call, token.strip())
    deerflow_cookie = call.deps.settings.auth.deerflow_login and call.cookies.get(DEERFLOW_COOKIE)
    if session := call.cookies.get(SESSION_COOKIE):
        require_own_page(call)
        try:
            return await identity.authenticate_session(call.deps, session)
        except WorkflowError as refusal:
            if not deerflow_cookie or refusal.code != Code.UNAUTHENTICATED:
                raise
    if deerflow_cookie:
        require_own_page(call)
        return await logins.actor_for(call.deps, await _logins(call).by_deerflow_cookie(deerflow_cookie))
    message = 'Send "Authorization: Bearer <token>". `deertrail user add NAME` makes a token.'
    raise WorkflowError(Code.UNAUTHENTICATED, message)


async def by_token(call: Call, token: str) -> Actor:
    oidc = call.deps.settings.auth.oidc
    if oidc is None or token.startswith(TOKEN_PREFIX):
        return await identity.authenticate(call.deps, token)
    if call.headers.get("origin") not in call.deps.settings.embed.allowed_origins:
        require_own_page(call)  # A signing-in proxy adds the JWT to whatever comes with its own cookie.
    return await logins.actor_for(call.deps, await _logins(call).by_jwt(oidc, token))


def _logins(call: Call) -> "Logins":
    from deertrail.connectors.logins import Logins

    if not hasattr(call.app.state, "logins"):
        call.app.state.logins = Logins(call.deps.settings)
    checker: Logins = call.app.state.logins
    return checker


def require_own_page(call: Call) -> None:
    """A browser sends cookies whichever page asks, and says which page that was. With neither header, none did."""
    site, origin = call.headers.get("sec-fetch-site"), call.headers.get("origin")
    if site:
        followed_link = call.method == "GET" and call.headers.get("sec-fetch-dest") == "document"
        own = site in ("same-origin", "none") or followed_link
    else:
        public_url = str(call.deps.settings.auth.public_url)
        own = (
            not origin or origin.partition("://")[2] == call.headers.get("host") or public_url.startswith(f"{origin}/")
        )
    if not own:
        message = (
            "A browser's login counts only on this server's own pages. Another page needs a bearer token and a place "
            "in DEERTRAIL_EMBED__ALLOWED_ORIGINS; a proxy needs DEERTRAIL_AUTH__PUBLIC_URL."
        )
        raise WorkflowError(Code.FORBIDDEN, message)
