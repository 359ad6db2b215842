"""A data source made ready for use: where it reaches, and the credentials that go with each request."""

import asyncio
import base64
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote_plus

from deertrail import jsontext
from deertrail.connectors.http import replies, urls
from deertrail.connectors.http.policy import denied
from deertrail.connectors.http.source import (
    BasicAuth,
    BearerAuth,
    FieldsAuth,
    HttpSourceConfig,
    HttpSourceSecrets,
    OAuthClientCredentials,
    TokenExchange,
)
from deertrail.connectors.http.wire import Answer
from deertrail.connectors.scrub import Scrubber
from deertrail.engine.nodes import DataSource
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.nodes.http import CONTROL_CHARACTER, Payload

HARMLESS_HEADERS = frozenset(("accept", "accept-encoding", "accept-language", "content-type", "range", "user-agent"))
_SMALL_ANSWER_BYTES = 64 * 1024
_ERROR_FIELDS = ("error", "error_description", "errcode", "errmsg", "code", "msg", "message")


@dataclass(frozen=True)
class Credentials:
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Mapping[str, str] = field(default_factory=dict, repr=False)
    scrubber: Scrubber = field(default_factory=lambda: Scrubber(()), repr=False)


NO_CREDENTIALS = Credentials()

Ask = Callable[[str, urls.Target, Payload | None, Credentials], Awaitable[Answer]]


class Access:
    """Built once for each revision of a source."""

    def __init__(self, source: DataSource) -> None:
        config = HttpSourceConfig.model_validate(source.config)
        secrets = HttpSourceSecrets.model_validate(source.secrets)
        self.id, self.name, self.revision = source.id, source.name, source.revision
        self.base = urls.parse(config.base_url)
        self._methods = config.allowed_methods
        self._private_host = self.base.host if config.allow_private_network else None
        self._secret_values = list(_secret_values(secrets))
        self.credentials = _fixed_credentials(secrets, Scrubber(self._secret_values))
        self._exchange, self._exchange_headers = _token_exchange(secrets)
        self._token: str | None = None
        self._good_until = 0.0
        self._renewing = asyncio.Lock()

    def may_be_private(self, target: urls.Target) -> bool:
        return target.host == self._private_host

    def locate(self, url: str) -> urls.Target:
        target = urls.resolve(url, self.base)
        if not target.is_under(self.base):
            raise denied(f'The URL is not under the baseUrl of the data source "{self.name}". Use one that is.')
        return target

    def check_method(self, method: str) -> None:
        if method not in self._methods:
            allowed = ", ".join(self._methods)
            raise denied(f'The data source "{self.name}" allows {allowed}, not {method}. See its "allowedMethods".')

    @property
    def needs_token(self) -> bool:
        return self._exchange is not None and time.monotonic() >= self._good_until

    def token_was_refused(self, answer: Answer, sent: Credentials) -> bool:
        """If so, the token is forgotten, unless another request has replaced it already."""
        if not self._exchange:
            return False
        codes = self._exchange.expired_codes
        refused = answer.status == 401 or (
            bool(codes) and str(_field(_small_json(answer), self._exchange.error_field)) in map(str, codes)
        )
        if refused and sent is self.credentials:
            self._good_until = 0
        return refused

    async def renew_token(self, ask: Ask) -> None:
        """Requests that need a token at the same moment share one exchange."""
        async with self._renewing:
            if not (self.needs_token and (exchange := self._exchange)):
                return
            asked_at = time.monotonic()
            answer = await self._ask_for_token(exchange, ask)
            granted = _small_json(answer) if answer.ok else None
            token = _field(granted, exchange.token_field)
            if not (isinstance(token, str) and token) or CONTROL_CHARACTER.search(token):
                raise self._no_token(exchange, answer)
            self._adopt(exchange, token)
            lifetime = _seconds(_field(granted, exchange.expires_field)) or exchange.lifetime_seconds
            self._good_until = asked_at + lifetime - min(60, lifetime / 10)

    async def _ask_for_token(self, exchange: TokenExchange, ask: Ask) -> Answer:
        target = urls.resolve(exchange.token_url, self.base)
        fields = exchange.parameters | exchange.secrets
        credentials = Credentials({"accept": "application/json"} | self._exchange_headers)
        try:
            if exchange.send_as == "query":
                return await ask("GET", target.adding(fields.items()), None, credentials)
            body = Payload(exchange.send_as, fields if exchange.send_as == "json" else list(fields.items()))
            return await ask("POST", target, body, credentials)
        except WorkflowError as error:
            # Not a NoAnswerError, whatever became of the exchange: the node's own request was not acted on.
            message = f'The data source "{self.name}" got no token. {error.message}'
            raise WorkflowError(error.code, message, retryable=error.retryable) from None

    def _no_token(self, exchange: TokenExchange, answer: Answer) -> WorkflowError:
        refusal = replies.status_error("request for one", answer, self.credentials.scrubber)
        reason = f'The answer has no "{exchange.token_field}".' if answer.ok else refusal.message
        # A 2xx body may hold the token under another name, so only the usual words of an error are passed on.
        body = refusal.details["body"]
        said = {key: body[key] for key in _ERROR_FIELDS if key in body} if isinstance(body, dict) else None
        return WorkflowError(
            Code.HTTP_FAILED,
            f'The data source "{self.name}" got no token. {reason} Check its "auth".',
            retryable=refusal.retryable or bool(answer.failure and answer.failure.retryable),
            details={"status": answer.status, "body": said},
            retry_after=refusal.retry_after,
        )

    def _adopt(self, exchange: TokenExchange, token: str) -> None:
        # The token before this one may still be valid, so it stays secret too.
        scrubber = Scrubber([*self._secret_values, token, self._token or ""])
        self._token = token
        if exchange.query_parameter:
            self.credentials = replace(self.credentials, query={exchange.query_parameter: token}, scrubber=scrubber)
        else:
            headers = {**self.credentials.headers, exchange.header.lower(): exchange.prefix + token}
            self.credentials = replace(self.credentials, headers=headers, scrubber=scrubber)


def _fixed_credentials(secrets: HttpSourceSecrets, scrubber: Scrubber) -> Credentials:
    headers = {name.lower(): value for name, value in secrets.headers.items()}
    match secrets.auth:
        case BearerAuth(token=token):
            headers["authorization"] = f"Bearer {token}"
        case BasicAuth(username=username, password=password):
            headers["authorization"] = _basic(username, password)
        case FieldsAuth(type="query", secrets=fields):
            return Credentials(headers, query=fields, scrubber=scrubber)
        case FieldsAuth(secrets=fields):
            return Credentials(headers, body=fields, scrubber=scrubber)
    return Credentials(headers, scrubber=scrubber)


def _token_exchange(secrets: HttpSourceSecrets) -> tuple[TokenExchange | None, dict[str, str]]:
    """The exchange, with the headers of its request. OAuth's is one case of it."""
    auth = secrets.auth
    if not isinstance(auth, OAuthClientCredentials):
        return auth if isinstance(auth, TokenExchange) else None, {}
    form = {"grant_type": "client_credentials"} | ({"scope": auth.scope} if auth.scope else {}) | auth.parameters
    in_form = auth.client_auth == "body"
    exchange = TokenExchange.model_construct(
        type="token",
        token_url=auth.token_url,
        send_as="form",
        parameters=form,
        secrets={"client_id": auth.client_id, "client_secret": auth.client_secret} if in_form else {},
    )
    return exchange, {} if in_form else {"authorization": _client_basic(auth)}


def _secret_values(secrets: HttpSourceSecrets) -> Iterator[str]:
    for name, value in secrets.headers.items():
        if name.lower() not in HARMLESS_HEADERS:
            yield value
        if name.lower() == "cookie":
            yield from (cookie.partition("=")[2].strip('" ') for cookie in value.split(";"))
    match secrets.auth:
        case BearerAuth(token=token):
            yield token
        case BasicAuth(username=username, password=password):
            yield _basic(username, password)
        case OAuthClientCredentials() as client:
            yield from (client.client_secret, _client_basic(client))
        case FieldsAuth(secrets=fields) | TokenExchange(secrets=fields):
            yield from fields.values()


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _client_basic(client: OAuthClientCredentials) -> str:
    return _basic(quote_plus(client.client_id), quote_plus(client.client_secret))


def _small_json(answer: Answer) -> Json:
    try:
        return jsontext.parse(answer.content) if len(answer.content) <= _SMALL_ANSWER_BYTES else None
    except ValueError:
        return None


def _field(value: Json, path: str) -> Json:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _seconds(value: Json) -> float | None:
    try:
        return seconds if 0 < (seconds := float(value)) < float("inf") else None
    except (TypeError, ValueError, OverflowError):
        return None
