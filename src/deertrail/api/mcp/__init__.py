"""The MCP server. This file is its route; the rest, with the SDK, is loaded by the first request."""

import asyncio
import pkgutil
from typing import Annotated, Any

from fastapi import Query, Response

from deertrail.api.routing import Call, new_router

router = new_router("", "mcp")


@router.post(
    "/mcp",
    response_class=Response,
    responses={
        200: {
            "description": "JSON-RPC messages.",
            "content": {"text/event-stream": {"itemSchema": {"type": "object"}}},
        },
        202: {"description": "The message was a notification."},
        400: {"description": "The error object, or a JSON-RPC error.", "content": {"application/json": {}}},
        406: {"description": "Accept lacks one of the two types that MCP needs.", "content": {"application/json": {}}},
    },
)
async def exchange_mcp_message(
    call: Call,
    message: dict[str, Any],
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds that a tool call waits for its run.")] = 45,
) -> Response:
    """The Model Context Protocol over streamable HTTP, with no sessions. Published workflows are its tools."""
    call.actor.require_unconfined()
    if not hasattr(call.app.state, "mcp_exchange"):
        call.app.state.mcp_exchange = await asyncio.to_thread(pkgutil.resolve_name, f"{__name__}.exchange:Exchange")
    exchange: Response = call.app.state.mcp_exchange(call, message, wait)
    return exchange
