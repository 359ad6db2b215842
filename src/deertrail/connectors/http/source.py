"""What an admin writes to register an HTTP API."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, field_validator

from deertrail.connectors.http import urls
from deertrail.errors import WorkflowError
from deertrail.graph.strict import Strict
from deertrail.nodes.http import CONTROL_CHARACTER, HeaderName
from deertrail.settings.http import Method


def _check_header_value(value: str) -> str:
    if CONTROL_CHARACTER.search(value := value.strip()):
        raise ValueError("A header cannot hold a line break or another control character. Remove it.")
    return value


def _check_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError('This should start with "https://" or "http://".')
    try:
        urls.parse(url)
    except WorkflowError as error:
        raise ValueError(error.message) from None
    return url


def _check_token_url(url: str) -> str:
    return _check_url(url) if "//" in url.partition("?")[0] else url


HeaderValue = Annotated[str, AfterValidator(_check_header_value)]
TokenUrl = Annotated[str, Field(min_length=1), AfterValidator(str.strip), AfterValidator(_check_token_url)]


class BearerAuth(Strict):
    """Sends `Authorization: Bearer <token>`."""

    type: Literal["bearer"]
    token: HeaderValue = Field(min_length=1)


class BasicAuth(Strict):
    """Sends a user name and a password in `Authorization`."""

    type: Literal["basic"]
    username: str = Field(pattern="^[^:]*$")
    password: str = ""


class FieldsAuth(Strict):
    """Adds secret fields to the query, or to the JSON object or form in the body."""

    type: Literal["query", "body"]
    secrets: dict[str, str] = Field(min_length=1)


class OAuthClientCredentials(Strict):
    """Gets a bearer token by OAuth 2.0's client credentials grant."""

    type: Literal["oauth2"]
    token_url: TokenUrl
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1)
    scope: str | None = None
    parameters: dict[str, str] = Field(default_factory=dict)
    """More form fields, such as `audience`."""
    client_auth: Literal["basic", "body"] = "basic"
    """Whether the id and the secret go in `Authorization` or in the form."""


class TokenExchange(Strict):
    """Exchanges secrets for a token in an API's own way."""

    type: Literal["token"]
    token_url: TokenUrl
    send_as: Literal["json", "form", "query"] = "json"
    """`json` and `form` are posted; `query` is a GET."""
    parameters: dict[str, str] = Field(default_factory=dict)
    """Fields that are no secret, such as an app's id."""
    secrets: dict[str, str] = Field(min_length=1)
    token_field: str = "access_token"  # noqa: S105
    """Where the answer holds the token. Dots step into objects."""
    expires_field: str = "expires_in"
    """Where the answer says for how many seconds the token holds."""
    lifetime_seconds: PositiveFloat = 300
    """How long to keep a token if the answer does not say."""
    header: HeaderName = "Authorization"
    prefix: str = Field(default="Bearer ", pattern="^[ -~]*$")
    """Goes before the token in the header."""
    query_parameter: str | None = None
    """Sends the token under this name in the query, instead of in a header."""
    error_field: str = "errcode"
    """Where the API's answers hold an error code."""
    expired_codes: list[int | str] = Field(default_factory=list)
    """The codes which, like the status 401, mean that the token was refused."""


Auth = Annotated[
    BearerAuth | BasicAuth | FieldsAuth | OAuthClientCredentials | TokenExchange, Field(discriminator="type")
]


class HttpSourceSecrets(Strict):
    """The write-only part."""

    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with every request."""
    auth: Auth | None = None

    @field_validator("auth", mode="before")
    @classmethod
    def _name_the_types(cls, auth: Any) -> Any:
        # Pydantic's own message would repeat whatever was given as the type.
        types = ("bearer", "basic", "query", "body", "oauth2", "token")
        if isinstance(auth, dict) and auth.get("type") not in types:
            raise ValueError(f'"type" should be one of: {", ".join(types)}.')
        return auth


class HttpSourceConfig(Strict):
    """The part that may be shown."""

    base_url: str = Field(max_length=2000)
    """Nodes reach only what is under this URL."""
    allowed_methods: list[Method] = Field(min_length=1)
    allow_private_network: bool = False
    """Whether the host of `baseUrl` may have a loopback or private address."""

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str) -> str:
        if "?" in url or "#" in url:
            raise ValueError('A base URL has no query or fragment. Put a key for the query in "auth".')
        return _check_url(url.strip())
