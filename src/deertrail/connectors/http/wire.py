"""One request and its answer, on pooled connections whose addresses the policy has passed."""

import asyncio
import gzip
import socket
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import aiohttp
from aiohappyeyeballs import AddrInfoType
from multidict import CIMultiDictProxy
from yarl import URL

from deertrail.connectors.http import policy
from deertrail.connectors.http.urls import Target
from deertrail.errors import Code, NoAnswerError, WorkflowError, over_limit
from deertrail.settings.http import HttpSettings

# An OSError lets the host's other addresses be tried. Only its number survives when all of them fail.
_ADDRESS_REFUSED = 0x7FFF_0001
_ERROR_BODY_BYTES = _ONE_WRITE_BYTES = 256 * 1024
_READ_TIMEOUT_REMEDY = "To wait longer, set the node's timeoutSeconds or DEERTRAIL_HTTP__READ_TIMEOUT_SECONDS."


@dataclass(slots=True)
class Answer:
    target: Target
    status: int
    headers: CIMultiDictProxy[str]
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
        self._pools: dict[bool, aiohttp.ClientSession] = {}

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()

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
        """Raises a NoAnswerError if the request may have arrived and no status came back."""
        pool = self._pools.get(private) or self._open_pool(private)
        try:
            response = await pool.request(
                method,
                URL(str(target), encoded=True),
                headers=headers,
                # As a stream, a large body is written piece by piece, and does not hold up the event loop.
                data=BytesIO(content) if content and len(content) > _ONE_WRITE_BYTES else content,
                allow_redirects=False,
                timeout=self._timeouts(read_timeout) if read_timeout else pool.timeout,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            # aiohttp's errors quote the URL, which can hold a secret.
            raise self._explain(error, target, private) from None
        answer = Answer(target, response.status, response.headers)
        try:
            await self._read(response, answer)
        finally:
            response.release()
        return answer

    def _open_pool(self, private: bool) -> aiohttp.ClientSession:
        pool = self._pools[private] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=self._settings.keep_alive_seconds,
                socket_factory=partial(_open_socket, private),
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "deertrail", "Accept-Encoding": "gzip"},
            skip_auto_headers=["Content-Type"],
            auto_decompress=False,
            timeout=self._timeouts(self._settings.read_timeout_seconds),
            max_field_size=64 * 1024,
        )
        # aiohttp would send a PUT or a DELETE again when the connection drops. Only the engine may repeat a request.
        pool._retry_connection = False
        return pool

    def _timeouts(self, read_timeout: float) -> aiohttp.ClientTimeout:
        return aiohttp.ClientTimeout(connect=self._settings.connect_timeout_seconds, sock_read=read_timeout)

    async def _read(self, response: aiohttp.ClientResponse, answer: Answer) -> None:
        limit = self._settings.max_response_bytes if answer.ok else _ERROR_BODY_BYTES
        announced = (response.content_length or 0) if answer.ok and response.method != "HEAD" else 0
        encoding = answer.headers.get("Content-Encoding", "").lower()
        chunks, size = [], 0
        try:
            while max(size, announced) <= limit and (chunk := await response.content.readany()):
                chunks.append(chunk)
                size += len(chunk)
            content = b"".join(chunks)
            if encoding and 0 < size <= limit:
                content = await asyncio.to_thread(_decompress, content, encoding, limit + 1)
        except TimeoutError:
            message = f"{answer.target.host} answered {answer.status}, then fell silent. {_READ_TIMEOUT_REMEDY}"
            answer.failure = WorkflowError(Code.TIMEOUT, message, retryable=True)
        except (aiohttp.ClientError, OSError, EOFError, zlib.error):
            message = (
                f"{answer.target.host} answered {answer.status}, but its body was cut short or cannot be unpacked."
            )
            answer.failure = WorkflowError(Code.HTTP_FAILED, message, retryable=True)
        else:
            if max(len(content), announced) <= limit:
                answer.content = content
                return
            answer.failure = over_limit("The response has more bytes", limit, "DEERTRAIL_HTTP__MAX_RESPONSE_BYTES")
        response.close()

    def _explain(self, error: Exception, target: Target, private: bool) -> WorkflowError:
        host = target.host
        match error:
            case aiohttp.ClientConnectorCertificateError():
                reason = getattr(error.certificate_error, "verify_message", "it could not be verified")
                remedy = "To trust a private authority, name its certificates in SSL_CERT_FILE."
                return WorkflowError(Code.HTTP_FAILED, f"The certificate of {host} was refused: {reason}. {remedy}")
            case aiohttp.ClientSSLError():
                message = f"No TLS connection could be made with {host}. Check that it serves https on that port."
                return WorkflowError(Code.HTTP_FAILED, message)
            case aiohttp.ClientConnectorDNSError():
                return WorkflowError(Code.HTTP_FAILED, f"The host {host} was not found. Check it.", retryable=True)
            case aiohttp.ClientConnectorError(errno=errno) if errno == _ADDRESS_REFUSED:
                return _address_refused(host, private)
            case aiohttp.InvalidURL():
                return policy.denied(f'"{host}" is not a valid host. Write an IPv4 address as four decimal numbers.')
            case aiohttp.ClientConnectorError():
                message = f"Could not connect to {target.origin}. Check that the server is up and can be reached."
                return WorkflowError(Code.HTTP_FAILED, message, retryable=True)
            case aiohttp.ConnectionTimeoutError():
                message = (
                    f"Could not connect to {target.origin} within {self._settings.connect_timeout_seconds:g} s "
                    "(DEERTRAIL_HTTP__CONNECT_TIMEOUT_SECONDS)."
                )
                return WorkflowError(Code.TIMEOUT, message, retryable=True)
            case TimeoutError():
                message = f"{host} did not answer in time. {_READ_TIMEOUT_REMEDY}"
                return NoAnswerError(Code.TIMEOUT, message, retryable=True)
            case aiohttp.ClientResponseError():
                return NoAnswerError(Code.HTTP_FAILED, f"The answer from {host} is not valid HTTP.", retryable=True)
        return NoAnswerError(Code.HTTP_FAILED, f"The connection to {host} was lost before it answered.", retryable=True)


def _decompress(content: bytes, encoding: str, max_bytes: int) -> bytes:
    """aiohttp's own decompression takes a gzip stream that was cut short for a whole one."""
    if encoding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=BytesIO(content)).read(max_bytes)
    if encoding in ("deflate", "br", "zstd", "compress"):
        stream = zlib.decompressobj()  # The others were not asked for, and fail here.
        content = stream.decompress(content, max_bytes)
        if not stream.eof and len(content) < max_bytes:
            raise EOFError
    return content


def _open_socket(private: bool, address: AddrInfoType) -> socket.socket:
    """Checks the very address that is connected to, so a name that changes its address gains nothing."""
    family, kind, protocol, _, (ip, *_) = address
    if not policy.address_allowed(ip, private=private):
        raise OSError(_ADDRESS_REFUSED, "Refused by the HTTP policy")
    return socket.socket(family, kind, protocol)


def _address_refused(host: str, private: bool) -> WorkflowError:
    if private:
        return policy.denied(f"{host} has a link-local, multicast or cloud metadata address, which is never called.")
    return policy.denied(
        f"{host} does not have a public address. To call it, register it as a data source with "
        '"allowPrivateNetwork": true, and give the node that "dataSourceId".'
    )
