"""Asks an OpenID Connect provider, or a DeerFlow Gateway, who a credential belongs to."""

import asyncio
import hashlib
import logging
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx
import jwt
from cachetools import TTLCache

from deertrail.errors import Code, WorkflowError
from deertrail.settings import Settings
from deertrail.settings.access import OidcSettings

TIMEOUT_SECONDS = 5
KEYS_KEPT_SECONDS = 300
KEYS_PAUSE_SECONDS = 5
"""The least time between two fetches of the keys, however many tokens name an unknown one."""
CLOCK_SKEW_SECONDS = 30
DEERFLOW_KEPT_SECONDS = 5

# Never HS256 or "none", with which a public key, or nothing at all, could sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_log = logging.getLogger("deertrail.auth")


@dataclass(frozen=True)
class Login:
    """An account at another service."""

    account: str
    """Names the service and the account for good, whatever the account is renamed to."""
    name: str
    groups: list[str] | None = None
    admin: bool | None = None
    """Like `groups`, None where the service has no say."""
    expires_at: int | None = None


def _refusal(message: str) -> WorkflowError:
    return WorkflowError(Code.UNAUTHENTICATED, message)


def _out_of_reach(service: str, fault: Exception) -> WorkflowError:
    _log.warning("%s cannot be asked about logins: %r", service, fault)
    message = f"{service} did not answer as expected, so the login cannot be checked. Try again."
    return WorkflowError(Code.UNAVAILABLE, message, retryable=True)


class Logins:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._keys_fetched = self._keys_tried = -float("inf")
        self._keys_failure: WorkflowError | None = None
        self._fetching = asyncio.Lock()
        self._asked: TTLCache[bytes, asyncio.Task[Login]] = TTLCache(10_000, DEERFLOW_KEPT_SECONDS)

    @cached_property
    def _trust(self) -> Any:
        return httpx.create_ssl_context()

    async def _get(self, url: str, cookie: str | None = None) -> httpx.Response:
        """A client for each request, so that no cookie is remembered. A cookie goes through no proxy."""
        client = httpx.AsyncClient(verify=self._trust, trust_env=cookie is None)
        async with asyncio.timeout(TIMEOUT_SECONDS), client:
            return await client.get(url, headers={"Cookie": cookie} if cookie else None)

    async def by_jwt(self, oidc: OidcSettings, token: str) -> Login:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError("It must be signed with a public-key algorithm, such as RS256")
            claims = jwt.decode(
                token,
                (await self._key(oidc, header.get("kid"))).key,
                [header["alg"]],
                {"require": ["exp", "iss", "aud", "sub"]},
                audience=oidc.audience,
                issuer=oidc.issuer,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as invalid:
            raise _refusal(f"The JWT is not valid: {str(invalid)[:200].rstrip('.')}.") from None
        name = _claim(claims, oidc.user_claim)
        if not isinstance(name, str):
            raise _refusal(f'The JWT has no "{oidc.user_claim}", which DEERTRAIL_AUTH__OIDC__USER_CLAIM names.')
        if oidc.user_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise _refusal("The provider has not verified this email address. Verify it there first.")
        listed = _claim(claims, oidc.groups_claim or "groups")
        groups = [each for each in (listed if isinstance(listed, list) else [listed]) if isinstance(each, str)]
        return Login(
            f"oidc {oidc.issuer} {claims['sub']}",
            name,
            groups if oidc.groups_claim else None,
            oidc.admin_group in groups if oidc.admin_group else None,
            min(int(claims["exp"]) + CLOCK_SKEW_SECONDS, 2**37) * 1000,
        )

    async def _key(self, oidc: OidcSettings, id: str | None) -> jwt.PyJWK:
        def known() -> jwt.PyJWK | None:
            return next((key for key in self._keys if key.key_id == id or (id is None and len(self._keys) == 1)), None)

        stale = time.monotonic() > self._keys_fetched + KEYS_KEPT_SECONDS
        if not known() or (stale and not self._fetching.locked()):
            async with self._fetching:
                if time.monotonic() > self._keys_tried + KEYS_PAUSE_SECONDS:
                    await self._fetch_keys(oidc)
        if key := known():
            return key
        if self._keys_failure:
            raise WorkflowError.from_json(self._keys_failure.to_json())
        raise jwt.InvalidKeyError("The provider does not list the key that signed it")

    async def _fetch_keys(self, oidc: OidcSettings) -> None:
        """While the provider is out of reach, the keys that it gave last stay good."""
        try:
            url = oidc.jwks_url
            if url is None:
                discovery = await self._get(f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
                url = discovery.raise_for_status().json()["jwks_uri"]
            listed = jwt.PyJWKSet.from_dict((await self._get(str(url))).raise_for_status().json())
            self._keys = [key for key in listed.keys if key.public_key_use in ("sig", None)]
            self._keys_fetched, self._keys_failure = time.monotonic(), None
        except (
            httpx.HTTPError,
            TimeoutError,
            jwt.PyJWTError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
        ) as fault:
            self._keys_failure = _out_of_reach("The identity provider", fault)
        self._keys_tried = time.monotonic()

    async def by_deerflow_cookie(self, cookie: str) -> Login:
        """The Gateway is asked, since the cookie's signature alone would miss a changed password."""
        if not (cookie.isascii() and cookie.replace(".", "").replace("-", "").replace("_", "").isalnum()):
            raise _refusal("DeerFlow's login cookie is malformed. Sign in to DeerFlow again.")
        key = hashlib.sha256(cookie.encode()).digest()
        asking = self._asked.get(key) or self._asked.setdefault(key, asyncio.create_task(self._ask_gateway(cookie)))
        try:
            return await asyncio.shield(asking)
        except WorkflowError:
            self._asked.pop(key, None)
            raise

    async def _ask_gateway(self, cookie: str) -> Login:
        url = f"{str(self._settings.deerflow.url).rstrip('/')}/api/v1/auth/me"
        try:
            reply = await self._get(url, f"access_token={cookie}")
            if reply.status_code in (401, 403):
                raise _refusal("DeerFlow does not accept this login. Sign in to DeerFlow again.")
            me = reply.raise_for_status().json()
            id, admin = str(me["id"]), me["system_role"] == "admin"
        except (httpx.HTTPError, TimeoutError, ValueError, KeyError, TypeError) as fault:
            raise _out_of_reach("DeerFlow", fault) from None
        if id == "default":
            raise _refusal("DeerFlow's login is switched off, so it would vouch for anyone. Sign in with a token.")
        return Login(f"deerflow {id}", id, admin=admin if self._settings.auth.deerflow_admins else None)


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    head, _, rest = name.partition(".")
    if name in claims or not isinstance(claims.get(head), dict):
        return claims.get(name)
    return _claim(claims[head], rest)
