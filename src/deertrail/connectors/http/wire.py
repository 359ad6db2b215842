"""One request and its answer. Nothing here sends a request again: only the engine may."""

import asyncio
import gzip
import zlib
from collections.abc import Mapping
from functools import lru_cache
from io import BytesIO

import msgspec
from multidict import CIMultiDict

from deertrail.connectors.http import policy
from deertrail.connectors.http.connection import Mishap
from deertrail.connectors.http.pool import Pool
from deertrail.connectors.http.urls import Target
from deertrail.errors import Code, NoAnswerError, WorkflowError, over_limit
from deertrail.nodes.http import CONTROL_CHARACTER
from deertrail.settings.http import HttpSettings

_ERROR_BODY_BYTES = 256 * 1024
_DEFAULT_HEADERS = {"user-agent": "deertrail", "accept": "*/*", "accept-encoding": "gzip"}
_READ_TIMEOUT_REMEDY = "To wait longer, set the node's timeoutSeconds or DEERTRAIL_HTTP__READ_TIMEOUT_SECONDS."


class Answer(msgspec.Struct):
    target: Target
    status: int
    headers: CIMultiDict[str]
    content: bytes = b""
    failure: WorkflowError | None = None
    """Why the body could not be read, although the status came."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class Wire:
    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        # A connection opened under `allowPrivateNetwork` must never serve a request that lacks it.
        self._pools = {private: Pool(settings, self._max_bytes, private=private) for private in (False, True)}

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    async def exchange(
        self,
        method: str,
        target: Target,
        headers: Mapping[str, str],
        content: bytes | None,
        *,
        private: bool,
        read_timeout: float | None,
    ) -> Answer:
        """`headers` go by lower-case name. Raises a NoAnswerError if the request may have arrived unanswered."""
        head, pool = _head(method, target, headers, content), self._pools[private]
        connection = pool.take(target.origin) or await pool.connect(target)
        try:
            response = await connection.exchange(
                head, content or b"", read_timeout or self._settings.read_timeout_seconds
            )
        except BaseException:
            connection.close()
            raise
        pool.give_back(target.origin, connection)
        if not response.status:
            raise _unanswered(target.host, response.mishap)
        answer, mishap = Answer(target, response.status, response.headers), response.mishap
        if response.content and not mishap:
            if encoding := response.headers.get("Content-Encoding"):
                limit = self._max_bytes(answer.status)
                answer.content, mishap = await asyncio.to_thread(_decompress, response.content, encoding.lower(), limit)
            else:
                answer.content = bytes(response.content)
        if mishap:
            answer.failure = self._unreadable(answer, mishap)
        return answer

    def _max_bytes(self, status: int) -> int:
        return self._settings.max_response_bytes if 200 <= status < 300 else _ERROR_BODY_BYTES

    def _unreadable(self, answer: Answer, mishap: Mishap) -> WorkflowError:
        answered = f"{answer.target.host} answered {answer.status}"
        if mishap is Mishap.TOO_LARGE:
            limit = self._max_bytes(answer.status)
            return over_limit("The response has more bytes", limit, "DEERTRAIL_HTTP__MAX_RESPONSE_BYTES")
        if mishap is Mishap.SILENT:
            return WorkflowError(Code.TIMEOUT, f"{answered}, then fell silent. {_READ_TIMEOUT_REMEDY}", retryable=True)
        message = f"{answered}, but its body was cut short or cannot be unpacked."
        return WorkflowError(Code.HTTP_FAILED, message, retryable=True)


def _head(method: str, target: Target, headers: Mapping[str, str], content: bytes | None) -> bytes:
    if CONTROL_CHARACTER.search("".join(headers.values())):
        raise policy.denied("A header holds a line break or another control character.")
    head = f"{method} {target.path}{'?' if target.query else ''}{target.query} HTTP/1.1\r\n{_host_line(target.origin)}"
    for name, value in {**_DEFAULT_HEADERS, **headers}.items():
        head += f"{name}: {value}\r\n"
    if content is not None or method not in ("GET", "HEAD"):
        head += f"Content-Length: {len(content or b'')}\r\n"
    return f"{head}\r\n".encode()


@lru_cache(maxsize=1024)
def _host_line(origin: str) -> str:
    """Servers do not know their names with a dot at the end."""
    return f"Host: {origin.partition('//')[2].replace('.:', ':').removesuffix('.')}\r\n"


def _unanswered(host: str, mishap: Mishap | None) -> NoAnswerError:
    if mishap is Mishap.SILENT:
        return NoAnswerError(Code.TIMEOUT, f"{host} did not answer in time. {_READ_TIMEOUT_REMEDY}", retryable=True)
    if mishap is Mishap.INVALID:
        return NoAnswerError(Code.HTTP_FAILED, f"The answer from {host} is not valid HTTP.", retryable=True)
    return NoAnswerError(Code.HTTP_FAILED, f"The connection to {host} was lost before it answered.", retryable=True)


def _decompress(packed: bytearray, encoding: str, max_bytes: int) -> tuple[bytes, Mishap | None]:
    try:
        if encoding in ("gzip", "x-gzip"):
            content = gzip.GzipFile(fileobj=BytesIO(packed)).read(max_bytes + 1)
        elif encoding in ("deflate", "br", "zstd", "compress"):
            stream = zlib.decompressobj()  # The others were not asked for, and fail here.
            content = stream.decompress(packed, max_bytes + 1)
            if not stream.eof and len(content) <= max_bytes:
                return b"", Mishap.LOST
        else:
            content = bytes(packed)
    except (OSError, EOFError, zlib.error):
        return b"", Mishap.INVALID
    return (content, None) if len(content) <= max_bytes else (b"", Mishap.TOO_LARGE)
