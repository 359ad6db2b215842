"""One connection to one MCP server."""

import asyncio
import contextvars
import logging
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, Any, TextIO, TypeVar, cast

import anyio
import httpx
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from deertrail import jsontext
from deertrail.connectors.agents.backend import failure
from deertrail.connectors.agents.chat import secrets_in
from deertrail.connectors.agents.definitions import McpServer, OAuth
from deertrail.connectors.agents.tool import ToolError
from deertrail.connectors.agents.wire import CONNECT_SECONDS, brief, is_transient
from deertrail.connectors.scrub import Scrubber
from deertrail.errors import Code, NoAnswerError
from deertrail.jsontext import Json

T = TypeVar("T")

_STDERR_TAIL = 4000
_MAX_PAGES = 100

# These log whole addresses and messages, which may hold keys and tool results. Failures reach the node's error.
for _name in ("mcp.client", "client", "httpx"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Listed:
    name: str
    description: str
    parameters: Json
    read_only: bool


class _LostError(Exception):
    pass


class Session:
    """The SDK's contexts must be entered and left by one task, so each session has its own."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name, self._server = name, server
        self._secrets = [*secrets_in(server.model_dump()), *server.headers.values()]
        self._scrubber = Scrubber(self._secrets)
        self._scope = anyio.CancelScope()
        self._started = asyncio.Event()
        self._client: ClientSession
        self._cause, self._transient = "it closed the connection", True
        self.task = asyncio.create_task(self._live(), context=contextvars.Context())

    def close(self) -> None:
        self._scope.cancel()

    async def ready(self) -> None:
        try:
            await self._while_alive(self._started.wait(), self._server.session_init_timeout)
        except _LostError as lost:
            raise failure(
                f'The MCP server "{self._name}" is not available: {lost}. See its entry in extensions_config.json.',
                retryable=self._transient,
            ) from None

    async def list_tools(self) -> list[Listed]:
        try:
            return await self._while_alive(self._list_tools(), self._server.session_init_timeout)
        except (_LostError, ToolError) as error:
            message = f'The MCP server "{self._name}" did not list its tools: {error}.'
            raise failure(message, retryable=isinstance(error, _LostError)) from None

    async def call(self, tool: Listed, arguments: dict[str, Json]) -> str:
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=tool.name, arguments=arguments))
        # Not `call_tool`, which lists the tools again on every new session.
        answer = self._client.send_request(types.ClientRequest(request), types.CallToolResult)
        try:
            result = await self._while_alive(answer, self._server.tool_call_timeout)
        except _LostError as lost:
            # The model is not told, since it would call the tool again.
            message = f'The tool "{tool.name}" on the MCP server "{self._name}" gave no result: {lost}.'
            if tool.read_only:
                raise failure(message, retryable=True) from None
            raise NoAnswerError(Code.AGENT_FAILED, message) from None
        text = self._scrubber.text(_text(result))
        if result.isError:
            raise ToolError(text)
        return text

    async def _list_tools(self) -> list[Listed]:
        found: list[Listed] = []
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await self._client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            for tool in page.tools:
                hinted = bool(tool.annotations and tool.annotations.readOnlyHint)
                read_only = hinted or tool.name in self._server.read_only_tools
                found.append(
                    Listed(tool.name, tool.description or "", {"properties": {}} | tool.inputSchema, read_only)
                )
            if not (cursor := page.nextCursor):
                break
        return found

    async def _while_alive(self, step: Coroutine[Any, Any, T], seconds: float | None) -> T:
        """A transport that breaks leaves its requests waiting for ever."""
        waiting = asyncio.create_task(step)
        try:
            await asyncio.wait((waiting, self.task), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not waiting.done():
                raise _LostError(self._cause if self.task.done() else f"it did not answer in {seconds:g} s")
            return waiting.result()
        except McpError as error:
            if error.error.code == types.CONNECTION_CLOSED:
                raise _LostError(self._cause) from None
            raise ToolError(brief(error.error.message, self._scrubber)) from None
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise _LostError(self._cause) from None
        except ValueError:
            raise _LostError("its answer is not in MCP's format") from None
        finally:
            waiting.cancel()

    async def _live(self) -> None:
        with tempfile.TemporaryFile() as stderr:
            try:
                async with self._connect(stderr) as streams, ClientSession(*streams[:2]) as self._client:
                    with self._scope:
                        await self._client.initialize()
                        self._started.set()
                        await anyio.sleep_forever()
            except Exception as error:  # noqa: BLE001 - reported to whoever waits for the session
                self._note_failure(error, stderr)

    def _note_failure(self, error: BaseException, stderr: IO[bytes]) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        stderr.seek(max(0, stderr.seek(0, 2) - _STDERR_TAIL))
        last_words = stderr.read().decode(errors="replace").strip().splitlines()[-1:]
        cause = str(error) or type(error).__name__
        self._transient = isinstance(error, httpx.TransportError)
        if isinstance(error, httpx.HTTPStatusError):
            cause, self._transient = (
                f"it answered {error.response.status_code}",
                is_transient(error.response.status_code),
            )
        self._cause = brief(": ".join([cause, *last_words]), self._scrubber)

    @asynccontextmanager
    async def _connect(self, stderr: IO[bytes]) -> AsyncIterator[tuple[Any, ...]]:
        server = self._server
        if server.command and (server.type in (None, "stdio") or not server.url):
            # The process gets `env` and the likes of PATH and HOME, but none of our own secrets.
            process = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
            async with stdio_client(process, cast(TextIO, stderr)) as streams:
                yield streams
            return
        assert server.url
        headers = dict(server.headers)
        if server.oauth and server.oauth.enabled:
            headers["Authorization"] = f"Bearer {await _token(server.oauth)}"
            self._scrubber = Scrubber([*self._secrets, headers["Authorization"]])
        if server.type == "sse":
            async with sse_client(server.url, headers) as streams:
                yield streams
            return
        timeout = httpx.Timeout(CONNECT_SECONDS, read=None)
        # Loading the certificates takes tens of milliseconds.
        http = await asyncio.to_thread(httpx.AsyncClient, headers=headers, timeout=timeout)
        async with http, streamable_http_client(server.url, http_client=http) as http_streams:
            yield http_streams


async def _token(oauth: OAuth) -> str:
    fields = {"grant_type", "client_id", "client_secret", "refresh_token", "scope", "audience"}
    form = oauth.extra_token_params | oauth.model_dump(include=fields, exclude_none=True)
    async with await asyncio.to_thread(httpx.AsyncClient, timeout=CONNECT_SECONDS) as http:
        granted = (await http.post(oauth.token_url, data=form)).raise_for_status().json()
    if not isinstance(granted, dict) or not granted.get(oauth.token_field):
        raise ValueError(f'its token server gave no "{oauth.token_field}"')
    return str(granted[oauth.token_field])


def _text(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        inner = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(inner, types.TextContent | types.TextResourceContents):
            parts.append(inner.text)
        elif isinstance(inner, types.ResourceLink):
            parts.append(str(inner.uri))
        else:
            parts.append(f"[{inner.mimeType or 'binary'} content, which cannot be shown]")
    if not parts and result.structuredContent is not None:
        return jsontext.dumps(jsontext.clean(result.structuredContent))
    return "\n".join(parts)
