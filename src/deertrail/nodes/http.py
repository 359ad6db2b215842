"""The `http` node: turns its config into a call, in which every value stays a value."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self
from urllib.parse import quote

import msgspec
from pydantic import AfterValidator, Field, model_validator

from deertrail.engine.nodes import Catalog, DataSource, File, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.graph.expressions import Text, Value, as_text
from deertrail.graph.expressions.kinds import kind_of
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.graph.strict import Place, Strict
from deertrail.jsontext import Json
from deertrail.nodes import register
from deertrail.settings.http import Method

ResponseType = Literal["auto", "json", "text", "file"]
Audit = Callable[[str, Mapping[str, Json]], None]

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OUR_HEADERS = ("connection", "content-length", "expect", "host", "te", "trailer", "transfer-encoding", "upgrade")
_IN_HOST = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
_HOST_VALUE = re.compile(r"[\w.:\[\]-]*")
_READS = ("GET", "HEAD")


class Payload(NamedTuple):
    kind: Literal["json", "form", "text", "multipart", "file"]
    value: Any
    """Any JSON; the text; the `File`; or a list of fields, each a name with its text or `File`."""


class HttpCall(msgspec.Struct):
    method: str
    url: str
    query: list[tuple[str, str]]
    headers: dict[str, str]
    """By lower-case name."""
    body: Payload | None
    response_type: ResponseType
    follow_redirects: bool
    idempotent: bool
    timeout_seconds: float | None
    """The node's own timeout, which takes the place of the read timeout."""


class HttpReply(msgspec.Struct):
    status: int
    headers: dict[str, str]
    body: Json | File
    warnings: list[str]


class HttpSender(Protocol):
    max_upload_bytes: int

    def vet(self, method: str, url: str | None, source: DataSource | None) -> None:
        """Raises a WorkflowError if the policy refuses the method, or the URL if it is known. Sends nothing."""

    async def send(self, call: HttpCall, source: DataSource | None, audit: Audit) -> HttpReply:
        """Gives a 2xx reply, free of stored secrets, or raises a WorkflowError."""


def _check_header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError('A header\'s name has only ASCII letters, digits and marks such as "-", with no space or ":".')
    if name.lower() in _OUR_HEADERS:
        raise ValueError(f'The header "{name}" is set by the connection itself. Remove it.')
    return name


HeaderName = Annotated[str, AfterValidator(_check_header_name)]


class HttpBody(Strict):
    json_: Value | None = Field(default=None, alias="json")
    """Any JSON."""
    form: Value | None = None
    """An object of fields, sent URL-encoded."""
    text: Text | None = None
    """Sent as UTF-8."""
    multipart: Value | None = None
    """An object of fields. One that holds a file is sent as that file."""
    file: Value | None = None
    """A file, whose bytes are the whole body."""

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        kinds = sum(part is not None for part in (self.json_, self.form, self.text, self.multipart, self.file))
        if kinds != 1 and self.model_fields_set != {"json_"}:
            raise ValueError('A body has exactly one of "json", "form", "text", "multipart" and "file".')
        return self

    def render(self, frame: Frame) -> dict[str, Json]:
        if self.text is not None:
            return {"text": self.text.text(frame)}
        if self.form is not None:
            return {"form": _fields(self.form.render(frame), "body.form")}
        if self.multipart is not None:
            return {"multipart": _fields(self.multipart.render(frame), "body.multipart")}
        if self.file is not None:
            return {"file": self.file.render(frame)}
        return {"json": None if self.json_ is None else self.json_.render(frame)}


class HttpConfig(NodeConfig):
    method: Method = "GET"
    data_source_id: str | None = None
    """The API to call, with its credentials."""
    url: Text
    """Relative to the data source's `baseUrl`, or else a whole URL. Values set into it are percent-encoded."""
    query: Value | None = None
    """An object of parameters to add to the URL. A null is left out, and a list repeats the name."""
    headers: Value | None = None
    """An object of headers. Credentials belong in a data source."""
    credential_ref: str | None = None
    """The id of a data source whose credentials go with a whole URL under its `baseUrl`."""
    body: HttpBody | None = None
    response_type: ResponseType = "auto"
    """How to read the response. `auto` goes by its Content-Type."""
    idempotent: bool | None = None
    """Whether the request is safe to repeat. By default, only GET and HEAD are; others then get an Idempotency-Key."""
    follow_redirects: bool = False
    """Whether to follow redirects. Each is checked anew, and credentials stay behind."""

    @property
    def source_id(self) -> str | None:
        return self.data_source_id or self.credential_ref


@register
class HttpNode(WorkNode[HttpConfig]):
    """Calls an HTTP API."""

    type = "http"
    title = "HTTP request"
    category = "data"
    config_model = HttpConfig
    data_fields = ("status", "headers", "body")

    def idempotent(self, config: HttpConfig) -> bool:
        return config.method in _READS if config.idempotent is None else config.idempotent

    def default_attempts(self, config: HttpConfig) -> int:
        return 3 if self.idempotent(config) else 1

    def check(self, config: HttpConfig, graph: Graph) -> Iterator[Problem]:
        if config.credential_ref and config.credential_ref != config.source_id:
            yield Problem('A node has one data source. Remove "credentialRef" or "dataSourceId".', ("credentialRef",))
        if not (config.source_id or config.url.is_one_expression or _IN_HOST.match(config.url.source.lstrip())):
            yield Problem(
                'With no "dataSourceId", the URL starts with "https://" or "http://", or is one expression alone: '
                "a value that is set into other text is percent-encoded.",
                ("url",),
            )
        objects: dict[Place, Value | None] = {("query",): config.query, ("headers",): config.headers}
        if config.body:
            objects |= {("body", "form"): config.body.form, ("body", "multipart"): config.body.multipart}
        for place, value in objects.items():
            if value and not (isinstance(value.source, dict) or (isinstance(value.source, str) and value.references())):
                yield Problem("This should be an object of names and values, or one expression that gives one.", place)
        if config.headers and isinstance(config.headers.source, dict):
            for name in config.headers.source:
                try:
                    _check_header_name(name)
                except ValueError as wrong:
                    yield Problem(str(wrong), ("headers", name))

    async def verify(self, config: HttpConfig, catalog: Catalog) -> Iterable[Problem]:
        source = await catalog.source(config.source_id) if config.source_id else None
        sender = await catalog.use(HttpSender)
        sender.vet(config.method, config.url.source.strip() if config.url.is_constant else None, source)
        return ()

    def prepare(self, config: HttpConfig, frame: Frame) -> dict[str, Json]:
        inputs: dict[str, Json] = {"method": config.method, "url": _url(config.url, frame)}
        if config.query:
            inputs["query"] = _fields(config.query.render(frame), "query")
        if config.headers:
            inputs["headers"] = _headers(_fields(config.headers.render(frame), "headers"))
        if config.body:
            inputs["body"] = config.body.render(frame)
        return inputs

    async def perform(self, config: HttpConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        source = await work.source(config.source_id) if config.source_id else None
        sender = await work.use(HttpSender)
        headers = {name.lower(): value for name, value in inputs.get("headers", {}).items()}
        if config.idempotent and config.method not in _READS:
            headers.setdefault("idempotency-key", work.idempotency_key)
        call = HttpCall(
            method=config.method,
            url=inputs["url"],
            query=_text_pairs(inputs["query"]) if "query" in inputs else [],
            headers=headers,
            body=await _payload(inputs["body"], work, sender.max_upload_bytes) if "body" in inputs else None,
            response_type=config.response_type,
            follow_redirects=config.follow_redirects,
            idempotent=self.idempotent(config),
            timeout_seconds=config.timeout_seconds,
        )
        reply = await sender.send(call, source, work.audit)
        try:
            body = await work.save_file(reply.body) if isinstance(reply.body, File) else reply.body
        except WorkflowError as error:
            error.acted_on = True
            raise
        return NodeResult({"status": reply.status, "headers": reply.headers, "body": body}, warnings=reply.warnings)


def _url(template: Text, frame: Frame) -> str:
    if template.is_constant or template.is_one_expression:
        if not isinstance(whole := template.render(frame), str):
            raise WorkflowError(Code.TYPE_MISMATCH, f'"url" is one expression, so it needs text, not {kind_of(whole)}.')
        return whole.strip()
    url, value_positions = "", []
    for is_value, piece in template.pieces(frame):
        if not is_value:
            url += piece if url else piece.lstrip()
        elif not _IN_HOST.fullmatch(url):
            value_positions.append(len(url))
            url += quote(as_text(piece), safe="")
        elif _HOST_VALUE.fullmatch(host := as_text(piece)):
            url += host
        else:
            raise WorkflowError(
                Code.HTTP_POLICY_DENIED,
                "A value set into the URL's host may hold only a name and a port. "
                'Put a "/" before a value of the path, or make the whole URL one expression.',
            )
    url = url.rstrip()
    _refuse_dot_segments(url, value_positions)
    return url


def _refuse_dot_segments(url: str, value_positions: list[int]) -> None:
    """No encoding keeps a server from reading "." and ".." as steps."""
    path = url.partition("?")[0].partition("#")[0]
    for at in value_positions:
        if at <= len(path) and path[path.rfind("/", 0, at) + 1 :].partition("/")[0] in (".", ".."):
            message = 'A value makes a step of the URL\'s path "." or "..", which would lead to another place.'
            raise WorkflowError(Code.HTTP_POLICY_DENIED, message)


def _fields(value: Json, place: str) -> dict[str, Json]:
    if value is not None and not isinstance(value, dict):
        raise WorkflowError(Code.TYPE_MISMATCH, f'"{place}" needs an object of names and values, not {kind_of(value)}.')
    return value or {}


def _headers(fields: dict[str, Json]) -> dict[str, str]:
    headers = {name: as_text(value).strip(" \t") for name, value in fields.items() if value is not None}
    for name, text in headers.items():
        try:
            _check_header_name(name)
        except ValueError as wrong:
            raise WorkflowError(Code.HTTP_POLICY_DENIED, str(wrong)) from None
        if CONTROL_CHARACTER.search(text):
            message = f'The header "{name}" holds a line break or another control character. Send that in the body.'
            raise WorkflowError(Code.HTTP_POLICY_DENIED, message)
    return headers


def _pairs(fields: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    for name, value in fields.items():
        yield from ((name, item) for item in (value if isinstance(value, list) else [value]) if item is not None)


def _text_pairs(fields: dict[str, Json]) -> list[tuple[str, str]]:
    return [(name, as_text(value)) for name, value in _pairs(fields)]


async def _payload(body: dict[str, Json], work: Work, max_upload_bytes: int) -> Payload:
    if "json" in body:
        return Payload("json", body["json"])
    if "text" in body:
        return Payload("text", body["text"])
    if "form" in body:
        return Payload("form", _text_pairs(body["form"]))
    if "file" in body:
        return Payload("file", await _open(body["file"], work, 0, max_upload_bytes))
    parts: list[tuple[str, str | File]] = []
    size = 0
    for name, value in _pairs(body["multipart"]):
        if isinstance(value, dict) and "artifactId" in value:
            parts.append((name, file := await _open(value, work, size, max_upload_bytes)))
            size += len(file.content)
        else:
            parts.append((name, as_text(value)))
    return Payload("multipart", parts)


async def _open(artifact: Json, work: Work, bytes_so_far: int, max_bytes: int) -> File:
    try:
        return await work.open_file(artifact, max_bytes - bytes_so_far)
    except WorkflowError as error:
        if error.code is not Code.LIMIT_EXCEEDED:
            raise
        raise over_limit("The files to send have more bytes", max_bytes, "DEERTRAIL_HTTP__MAX_UPLOAD_BYTES") from None
