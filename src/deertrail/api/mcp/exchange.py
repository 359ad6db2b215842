"""Hands one HTTP request to the SDK. Each has a server of its own, so nothing passes between callers."""

import asyncio
import logging
import sys
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Response
from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from deertrail import jsontext
from deertrail.api.mcp import files
from deertrail.api.mcp.progress import Notify
from deertrail.api.mcp.tools import INSTRUCTIONS, Tools
from deertrail.api.routing import Call
from deertrail.errors import Code, unexpected
from deertrail.jsontext import Json

_RESOURCE_NOT_FOUND = -32002

# The SDK quotes a malformed message to the root logger, arguments and all. Its sender is told in any case.
# The lines are known by their words, since our records name no source file.
_QUOTING = (
    "Failed to validate request:",
    "Failed to validate notification:",
    "Message that failed validation:",
    "Response ID ",
)
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith(_QUOTING))


class Exchange(Response):
    def __init__(self, call: Call, message: dict[str, Json], wait: float) -> None:
        super().__init__()
        self._call, self._message, self._wait = call, message, wait
        self._server: Server[Any] = Server("deertrail", call.app.version, INSTRUCTIONS)
        self._server.request_handlers |= {
            types.ListToolsRequest: _handler(self._list_tools),
            types.CallToolRequest: _handler(self._call_tool),
            types.ListResourcesRequest: _handler(files.list_resources),
            types.ListResourceTemplatesRequest: _handler(files.list_templates),
            types.ReadResourceRequest: _handler(lambda params: files.read_resource(call, str(params.uri))),
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The route has read the body, under the same limits as any other.
        unread: list[Message] = [{"type": "http.request", "body": jsontext.encode(self._message)}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        manager = StreamableHTTPSessionManager(self._server, stateless=True, max_request_body_size=sys.maxsize)
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)

    async def _list_tools(self, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return await Tools(self._call, self._wait).listing(params.cursor if params else None)

    async def _call_tool(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await Tools(self._call, self._wait, self._notifier()).call(params.name, params.arguments or {})

    def _notifier(self) -> Notify | None:
        context = self._server.request_context
        if context.meta is None or (token := context.meta.progressToken) is None:
            return None
        return lambda progress, message: context.session.send_progress_notification(
            token, progress, message=message, related_request_id=str(context.request_id)
        )


def _handler(
    answer: Callable[[Any], Coroutine[Any, Any, Any]],
) -> Callable[[Any], Coroutine[Any, Any, types.ServerResult]]:
    async def handle(request: Any) -> types.ServerResult:
        # When the client leaves, anyio cancels every await from then on. Our code expects once, and then cleans up.
        work = asyncio.create_task(answer(request.params))
        try:
            return types.ServerResult(await asyncio.shield(work))
        except Exception as fault:  # noqa: BLE001 - the SDK would send the fault's own text
            error = unexpected(fault)
            codes = {Code.NOT_FOUND: _RESOURCE_NOT_FOUND, Code.INTERNAL: types.INTERNAL_ERROR}
            code = codes.get(error.code, types.INTERNAL_ERROR if error.retryable else types.INVALID_PARAMS)
            raise McpError(types.ErrorData(code=code, message=error.message, data=error.to_json())) from None
        finally:
            work.cancel()

    return handle
