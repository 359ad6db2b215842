"""Carries out an http node's call: the policy, the source's credentials, and any redirects."""

import asyncio
import time
from collections.abc import Mapping
from urllib.parse import urljoin

import msgspec
from cachetools import LRUCache

from deertrail.connectors import Connectors
from deertrail.connectors.http import bodies, policy, replies, urls
from deertrail.connectors.http.access import HARMLESS_HEADERS, NO_CREDENTIALS, Access, Credentials
from deertrail.connectors.http.wire import Answer, Wire
from deertrail.engine.nodes import DataSource
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.nodes.http import Audit, HttpCall, HttpReply, Payload
from deertrail.settings.http import HttpSettings

_REDIRECTS = (301, 302, 303, 307, 308)
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_INLINE_BYTES = 256 * 1024


class HttpConnector:
    def __init__(self, connectors: Connectors) -> None:
        self._settings = connectors.settings.http
        self._max_depth = connectors.settings.limits.max_json_depth
        self._wire = Wire(self._settings)
        self._accesses: LRUCache[str, Access] = LRUCache(1024)
        self.max_upload_bytes = self._settings.max_upload_bytes

    async def aclose(self) -> None:
        self._wire.close()

    def vet(self, method: str, url: str | None, source: DataSource | None) -> None:
        access = self._access(source) if source else None
        _check_method(method, access, self._settings)
        if url is not None:
            policy.check_host(_locate(url, access).host, self._settings)

    async def send(self, call: HttpCall, source: DataSource | None, audit: Audit) -> HttpReply:
        access = self._access(source) if source else None
        journey = _Journey(self._wire, self._settings, call, access, audit)
        try:
            answer = await journey.travel()
            scrubber = journey.credentials.scrubber
            if not answer.ok:
                raise replies.status_error(call.method, answer, scrubber)
            if answer.failure:
                raise answer.failure
            if len(answer.content) <= _INLINE_BYTES:
                return replies.read(answer, call.response_type, scrubber, self._max_depth)
            return await asyncio.to_thread(replies.read, answer, call.response_type, scrubber, self._max_depth)
        except WorkflowError as error:
            error.message = journey.credentials.scrubber.text(error.message)
            error.args = (error.message,)
            if journey.acted_on and not call.idempotent:
                error.message += f" The {call.method} itself was accepted, and should not be sent again."
                error.retryable, error.acted_on = False, True
            raise

    def _access(self, source: DataSource) -> Access:
        access = self._accesses.get(source.id)
        if access is None or access.revision != source.revision:
            if source.kind != "http":
                message = f'The data source "{source.name}" is a database. An http node needs one of the kind "http".'
                raise WorkflowError(Code.GRAPH_INVALID, message)
            access = self._accesses[source.id] = Access(source)
        return access


class _Journey(msgspec.Struct):
    """The requests of one attempt: for a token, the call itself, and each redirect."""

    wire: Wire
    settings: HttpSettings
    call: HttpCall
    access: Access | None
    audit: Audit
    credentials: Credentials = NO_CREDENTIALS
    acted_on: bool = False
    """Whether the server has said that it carried out the call, whatever goes wrong afterwards."""

    async def travel(self) -> Answer:
        call = self.call
        _check_method(call.method, self.access, self.settings)
        for name in _METHOD_OVERRIDES:
            if name in call.headers:
                _check_method(call.headers[name].upper()[:20], self.access, self.settings)
        target = _locate(call.url, self.access)
        answer = await self._first(target.adding(call.query) if call.query else target)
        self.acted_on = answer.status == 303 or (answer.status == 302 and call.method == "POST")
        if call.follow_redirects:
            answer = await self._follow(answer)
        self.acted_on |= answer.ok
        return answer

    async def _first(self, target: urls.Target) -> Answer:
        call, access = self.call, self.access
        if not access:
            return await self._request(call.method, target, call.body, NO_CREDENTIALS, call.headers)
        for _ in range(2):
            self.credentials = access.credentials
            if renewed := access.needs_token:
                await access.renew_token(self._request)
                self.credentials = access.credentials
            answer = await self._request(call.method, target, call.body, self.credentials, call.headers)
            # A refused token means that nothing was done. If it was an old one, a new one may be accepted.
            if not access.token_was_refused(answer, self.credentials) or renewed:
                break
        return answer

    async def _follow(self, answer: Answer) -> Answer:
        method, body, headers, credentials = self.call.method, self.call.body, self.call.headers, self.credentials
        hops = 0
        while answer.status in _REDIRECTS and (location := answer.headers.get("Location")):
            if (answer.status == 303 and method != "HEAD") or (answer.status in (301, 302) and method == "POST"):
                self.acted_on |= answer.status != 301
                method, body = "GET", None
                headers = {name: value for name, value in headers.items() if not name.startswith("content-")}
            if (hops := hops + 1) > self.settings.max_redirects:
                raise over_limit("The request has more redirects", hops - 1, "DEERTRAIL_HTTP__MAX_REDIRECTS")
            target = _redirect_target(answer.target, location).dropping(self._is_credential)
            if target.origin != answer.target.origin:
                headers = {name: value for name, value in headers.items() if name in HARMLESS_HEADERS}
            within = self.access if self.access and target.is_under(self.access.base) else None
            if not within:
                # For good: a stranger that redirects back must not get to aim the credentials.
                credentials = NO_CREDENTIALS
            _check_method(method, within, self.settings)
            answer = await self._request(method, target, body, credentials, headers)
        return answer

    def _is_credential(self, name: str, value: str) -> bool:
        return self.credentials.query.get(name) == value

    async def _request(
        self,
        method: str,
        target: urls.Target,
        body: Payload | None,
        credentials: Credentials,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        if credentials.query:
            sent_to = target.dropping(lambda name, _: name in credentials.query).adding(credentials.query.items())
        else:
            sent_to = target
        secret_fields = credentials.body if body or method not in ("GET", "HEAD") else {}
        all_headers = {**(headers or {}), **credentials.headers}
        if all_headers.get("accept-encoding", "identity") != "identity":
            del all_headers["accept-encoding"]  # One copied from a browser asks for more than can be unpacked.
        if body and body.kind == "multipart":
            all_headers.pop("content-type", None)  # Ours holds the boundary.
            content_type, content = await asyncio.to_thread(bodies.encode, body, secret_fields)
        else:
            content_type, content = bodies.encode(body, secret_fields)
        if content_type:
            all_headers.setdefault("content-type", content_type)
        private = bool(self.access and self.access.may_be_private(target))
        started, status = time.perf_counter(), None
        try:
            policy.check_host(target.host, self.settings)
            answer = await self.wire.exchange(
                method, sent_to, all_headers, content, private=private, read_timeout=self.call.timeout_seconds
            )
            status = answer.status
            return answer
        finally:
            summary = {
                "host": self.credentials.scrubber.text(target.host),
                "method": method,
                "status": status,
                "ms": round((time.perf_counter() - started) * 1000),
                "dataSourceId": self.access and self.access.id,
            }
            self.audit("http.request", summary)


def _locate(url: str, access: Access | None) -> urls.Target:
    return access.locate(url) if access else urls.parse(url)


def _check_method(method: str, access: Access | None, settings: HttpSettings) -> None:
    policy.check_method(method, settings)
    if access:
        access.check_method(method)


def _redirect_target(here: urls.Target, location: str) -> urls.Target:
    try:
        return urls.parse(urljoin(str(here), location))
    except (ValueError, WorkflowError):
        raise policy.denied(f"{here.host} redirected to something that is not a plain http or https URL.") from None
