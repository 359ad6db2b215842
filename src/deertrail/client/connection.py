"""Requests to one server. Every failure leaves here as a WorkflowError, and a passing one is first waited out."""

import random
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx

from deertrail import jsontext
from deertrail.client.records import LAST_EVENTS
from deertrail.errors import Code, NoAnswerError, WorkflowError
from deertrail.jsontext import Json

SILENCE_SECONDS = 45
"""A stream has a heartbeat every 15 s, and a held reply comes within HOLD_SECONDS. After this, the line is dead."""
HOLD_SECONDS = 30
PAGE = 1000

_SLOW_WORK_SECONDS = 600
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_GATEWAY_STATUSES = (502, 503, 504)


class Connection:
    def __init__(self, url: str, token: str, reconnect_seconds: float, options: dict[str, Any]) -> None:
        self.url = _address(url)
        if not (token.isascii() and token.isprintable()):
            raise WorkflowError(Code.UNAUTHENTICATED, "The token holds a character that no token has. Copy it again.")
        options.setdefault("timeout", httpx.Timeout(SILENCE_SECONDS, connect=10))
        if self.url.startswith("http:") and not options.get("follow_redirects"):
            # Loading the certificates takes longer than ten requests. This context trusts nobody, and is never used.
            options.setdefault("verify", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        self._http = httpx.Client(base_url=self.url, **options)
        if token:
            self._http.headers["Authorization"] = f"Bearer {token}"
        self._reconnect_seconds = reconnect_seconds
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, route: str, *, repeatable: bool = False, **request: Any) -> Json:
        """A request that may have arrived is sent again only if it is a GET or `repeatable`."""
        if method != "GET":  # Publishing may install a code node's dependencies.
            request["timeout"] = httpx.Timeout(_SLOW_WORK_SECONDS, connect=self._http.timeout.connect)
        outage = _Outage(self)
        while True:
            try:
                with self.reply(method, route, **request) as response:
                    return self._json(response) if response.status_code != 204 else None
            except WorkflowError as error:
                if isinstance(error, NoAnswerError) and method != "GET" and not repeatable:
                    raise NoAnswerError(
                        error.code, f"{error.message} The request may have been carried out."
                    ) from error
                outage.sit_out(error)

    def items(self, route: str, **filters: str | None) -> Iterator[dict[str, Json]]:
        query = {name: value for name, value in filters.items() if value} | {"limit": str(PAGE)}
        while True:
            page = self.call("GET", route, params=query)
            yield from page["items"]
            if not page["nextCursor"]:
                return
            query["cursor"] = page["nextCursor"]

    def events(self, route: str, after: int) -> Generator[list[dict[str, Json]]]:
        """In batches, as they arrive. A stream that breaks is opened again after the last event that was whole."""
        outage = _Outage(self)
        while True:
            try:
                with self.reply("GET", route, params={"after_seq": after}) as response:
                    if response.status_code == 204:
                        return
                    if not response.headers.get("content-type", "").startswith("text/event-stream"):
                        raise self._stranger(response)
                    for frames in _frames(response.iter_bytes()):
                        outage = _Outage(self)
                        if batch := [event for event in map(jsontext.decode, frames) if event["seq"] > after]:
                            after, is_last = batch[-1]["seq"], batch[-1]["type"] in LAST_EVENTS
                            yield batch
                            if is_last:
                                return
                # Stopping is also what a quiet stream does behind an impatient proxy, so it starts no outage.
                outage = _Outage(self)
                time.sleep(random.uniform(0.1, 0.3))  # noqa: S311
            except WorkflowError as error:
                outage.sit_out(error)

    @contextmanager
    def reply(self, method: str, route: str, **request: Any) -> Iterator[httpx.Response]:
        """One attempt. Gives a successful response whose body is yet to be read."""
        try:
            with closing(self._http.send(self._http.build_request(method, route, **request), stream=True)) as response:
                self._has_answered = True
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as fault:
            cause = str(fault).rstrip(".") or type(fault).__name__
            if isinstance(fault, _NEVER_SENT):
                message = f"{self.url} cannot be reached: {cause}. Start `deertrail serve`, or set DEERTRAIL_URL."
                raise WorkflowError(Code.UNAVAILABLE, message, retryable=True) from fault
            message = f"The connection to {self.url} broke: {cause}."
            raise NoAnswerError(Code.UNAVAILABLE, message, retryable=True) from fault

    @property
    def patience(self) -> float:
        """A server that has never answered is more likely a wrong address than a restart."""
        return self._reconnect_seconds if self._has_answered else 0

    def _json(self, response: httpx.Response) -> dict[str, Json]:
        try:
            body = jsontext.decode(response.read())
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise self._stranger(response)
        return body

    def _refusal(self, response: httpx.Response) -> WorkflowError:
        # Whoever gave up on the request, the database behind them may have committed it.
        kind = NoAnswerError if response.status_code in _GATEWAY_STATUSES else WorkflowError
        try:
            error = kind.from_json(self._json(response))
        except (WorkflowError, KeyError, ValueError):
            error = self._stranger(response, kind)
        if error.code == Code.UNAUTHENTICATED and "authorization" not in response.request.headers:
            return WorkflowError(error.code, f"No token was given: set DEERTRAIL_TOKEN. {error.message}")
        return error

    def _stranger(self, response: httpx.Response, kind: type[WorkflowError] = WorkflowError) -> WorkflowError:
        """Not the API's own reply: a proxy's, a login page, or another application's."""
        code = {401: Code.UNAUTHENTICATED, 403: Code.FORBIDDEN, 413: Code.LIMIT_EXCEEDED}.get(response.status_code)
        moved = f" to {response.headers['location'].partition('?')[0][:200]}" if response.has_redirect_location else ""
        message = (
            f"{self.url} answered {response.status_code} {response.reason_phrase}{moved}, and not as deertrail does. "
            "Check the address, and any proxy in front of it."
        )
        return kind(code or Code.UNAVAILABLE, message, retryable=kind is NoAnswerError)


class _Outage:
    """Counted from the first failure."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._began: float | None = None
        self._pause = 0.1

    def sit_out(self, error: WorkflowError) -> None:
        """Pauses before another attempt, or raises the error if there is to be none."""
        self._began = self._began or time.monotonic()
        left = self._began + self._connection.patience - time.monotonic()
        if error.code != Code.UNAVAILABLE or not error.retryable or left <= 0:
            raise error
        time.sleep(min(self._pause * random.uniform(0.5, 1), left))  # noqa: S311
        self._pause = min(self._pause * 2, 3)


def _address(url: str) -> str:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or (parsed.port or 0) > 65535:
        message = 'Write the server\'s address as "https://flows.example.com", with its scheme and with no password.'
        raise WorkflowError(Code.INPUT_INVALID, message)
    # People copy the Studio's address, or the API's.
    return str(parsed.copy_with(query=None, fragment=None)).rstrip("/").removesuffix("/api/workflows")


def _frames(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """For each chunk, the `data` lines that it completes. The server sends an event as one such line."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield [line[5:] for line in lines if line.startswith(b"data:")]
