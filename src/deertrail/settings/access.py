import re
from typing import Annotated

from pydantic import AfterValidator, AnyHttpUrl, Field, PositiveFloat

from deertrail.settings.section import Section

_ORIGIN = re.compile(r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?")


def as_origin(text: str) -> str:
    """The origin as a browser spells it."""
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise ValueError('Write an origin as "https://app.example.com", with its scheme, and with no path or *')
    scheme, host, port = match.groups()
    return (
        f"{scheme}://{host}" if port in (None, {"http": "80", "https": "443"}[scheme]) else f"{scheme}://{host}:{port}"
    )


Origin = Annotated[str, AfterValidator(as_origin)]


class OidcSettings(Section):
    """An OpenID Connect provider, whose JWTs are accepted as bearer tokens."""

    issuer: Annotated[str, Field(pattern=r"^https?://\S+$")]
    """Exactly as in the tokens' `iss`."""
    audience: Annotated[str, Field(min_length=1)]
    """What the tokens' `aud` must hold."""
    jwks_url: AnyHttpUrl | None = None
    """Where the provider's keys are. By default, the issuer's discovery document says."""
    user_claim: str = "sub"
    """The claim that names a user who is seen for the first time."""
    groups_claim: str | None = None
    """The claim that lists a user's groups; a dot reaches into an object. By default, admins keep the groups here."""
    admin_group: str | None = None
    """The group in that claim whose members are admins, and they alone. By default, admins are named here."""


class AuthSettings(Section):
    """How people sign in."""

    public_url: AnyHttpUrl = AnyHttpUrl("http://127.0.0.1:8420")
    """The address at which browsers reach the Studio."""
    session_hours: Annotated[PositiveFloat, Field(le=24 * 366)] = 7 * 24
    """How long a browser stays signed in."""
    link_minutes: Annotated[PositiveFloat, Field(le=60 * 24 * 30)] = 60
    """How long a one-time sign-in link stays good."""
    oidc: OidcSettings | None = None
    deerflow_login: bool = False
    """Accept DeerFlow's login cookie, once the Gateway at `deerflow.url` has vouched for it."""
    deerflow_admins: bool = False
    """Of those who come with that cookie, DeerFlow's admins are admins here, and they alone."""
    link_existing_users: bool = False
    """Let a first OIDC or DeerFlow login become the user of that name who was added here, and has no other login."""


class EmbedSettings(Section):
    """Which pages may embed the Studio."""

    allowed_origins: list[Origin] = []
    """The pages that may frame `/embed` and call the API from a browser. By default, none."""
    ticket_seconds: Annotated[PositiveFloat, Field(le=600)] = 60
    """How long a ticket stays good."""
    token_seconds: Annotated[PositiveFloat, Field(le=24 * 3600)] = 15 * 60
    """How long the access token that a ticket buys stays good."""
