"""The one way out of a `cpython` sandbox: an HTTP proxy in the worker, under the policy of http nodes."""

import asyncio
import contextlib
import socket
from dataclasses import dataclass
from http import HTTPStatus
from typing import get_args

from yarl import URL

from deertrail.connectors.http import policy
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.nodes.code import CodeJob
from deertrail.settings import Settings
from deertrail.settings.http import Method

_ALL_METHODS = get_args(get_args(Method)[0])
_MAX_CONNECTIONS = 32
_CHUNK_BYTES = 64 * 1024
_OWN_HEADERS = ("host", "connection", "proxy-connection", "proxy-authorization", "keep-alive")


@dataclass(frozen=True)
class _Request:
    method: str
    host: str
    port: int
    head: bytes
    """What to send on. A tunnel has none."""


class Proxy:
    def __init__(self, job: CodeJob, settings: Settings) -> None:
        self._job = job
        self._http = settings.http
        self._private_domains = settings.sandbox.private_domains
        self.last_failure = ""
        """Clients hide a proxy's reasons, so this is added to the error of code that fails."""

    async def serve(self, listener: socket.socket) -> None:
        """Runs until it is cancelled, or a limit is passed. `listener` can be reached only from inside the sandbox."""
        listener.setblocking(False)
        room = asyncio.Semaphore(_MAX_CONNECTIONS)
        async with asyncio.TaskGroup() as connections:
            while await room.acquire():
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                connections.create_task(self._serve(client)).add_done_callback(lambda _: room.release())

    async def _serve(self, client: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
            try:
                request = _parse(await reader.readuntil(b"\r\n\r\n"))
                self._authorize(request)
                far_reader, far_writer = await self._connect(request)
            except WorkflowError as error:
                self.last_failure = error.message
                writer.write(_refusal(error))
                writer.write_eof()
                while await reader.read(_CHUNK_BYTES):  # closing on an unread body would lose the answer
                    pass
                return
            with contextlib.closing(far_writer):
                if self._job.on_request:
                    await self._job.on_request(request.method, request.host)
                if request.head:
                    far_writer.write(request.head)
                else:
                    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                async with asyncio.TaskGroup() as relays:
                    sending = relays.create_task(self._relay(reader, far_writer, "max_upload_bytes"))
                    await self._relay(far_reader, writer, "max_response_bytes")
                    sending.cancel()

    def _authorize(self, request: _Request) -> None:
        if not policy.domain_allowed(request.host, self._job.allowed_domains):
            raise policy.denied(f'"{request.host}" is not in the node\'s allowedDomains. Add it there.')
        policy.check_host(request.host, self._http)
        if request.head:
            policy.check_method(request.method, self._http)
        elif set(self._http.allowed_methods) != set(_ALL_METHODS):
            raise policy.denied(
                "DEERTRAIL_HTTP__ALLOWED_METHODS cannot be enforced inside HTTPS from code. Use an http node."
            )

    async def _connect(self, request: _Request) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Connects to an address that has been checked, never to the name, whose answer could change."""
        private = policy.domain_allowed(request.host, self._private_domains)
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError, UnicodeError):
            async with asyncio.timeout(self._http.connect_timeout_seconds):
                found = await loop.getaddrinfo(request.host, request.port, type=socket.SOCK_STREAM)
            addresses = [str(address[0]) for *_, address in found]
            if not (allowed := [one for one in addresses if policy.address_allowed(one, private=private)]):
                raise policy.denied(
                    f'"{request.host}" is not public. An admin can add it to DEERTRAIL_SANDBOX__PRIVATE_DOMAINS.'
                )
            for address in allowed:
                with contextlib.suppress(OSError):
                    async with asyncio.timeout(self._http.connect_timeout_seconds):
                        return await asyncio.open_connection(address, request.port)
        raise WorkflowError(Code.HTTP_FAILED, f'"{request.host}" could not be reached on port {request.port}.')

    async def _relay(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, limit_name: str) -> None:
        room = limit = getattr(self._http, limit_name)
        with contextlib.suppress(OSError, RuntimeError):  # uvloop's error for a connection that has closed
            while chunk := await source.read(_CHUNK_BYTES):
                if (room := room - len(chunk)) < 0:
                    raise over_limit("A connection carries more bytes", limit, f"DEERTRAIL_HTTP__{limit_name.upper()}")
                sink.write(chunk)
                await sink.drain()
            sink.write_eof()


def _parse(head: bytes) -> _Request:
    start, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    try:
        method, target, version = start.split(" ")
        url = URL(f"https://{target}" if method == "CONNECT" else target, encoded=True)
        if not (url.raw_host and url.port) or (method != "CONNECT" and url.scheme != "http"):
            raise ValueError(target)
        if any("\n" in line or "\r" in line for line in (start, *headers)):
            raise ValueError(target)
    except ValueError:
        raise policy.denied("The sandbox's proxy takes http:// requests and HTTPS tunnels only.") from None
    host = url.raw_host[:300]
    if method == "CONNECT":
        return _Request(method, host, url.port, b"")
    kept = [line for line in headers if line.partition(":")[0].strip().lower() not in _OWN_HEADERS]
    lines = [f"{method} {url.raw_path_qs} {version}", f"Host: {url.host_port_subcomponent}", "Connection: close", *kept]
    return _Request(method, host, url.port, "\r\n".join([*lines, "", ""]).encode("latin-1"))


def _refusal(error: WorkflowError) -> bytes:
    status = HTTPStatus.FORBIDDEN if error.code == Code.HTTP_POLICY_DENIED else HTTPStatus.BAD_GATEWAY
    body = error.message.encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
    return f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body
