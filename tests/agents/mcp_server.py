"""A real MCP server. `python mcp_server.py LEDGER [sse|streamable-http PORT]`; its writes go to the file LEDGER."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations

LEDGER = Path(sys.argv[1])
READ_ONLY = ToolAnnotations(readOnlyHint=True)
server = FastMCP("shop", port=int(sys.argv[3]) if sys.argv[3:] else 0, log_level="ERROR")


def record(line):
    with LEDGER.open("a") as ledger:
        print(line, file=ledger)


@server.tool(annotations=READ_ONLY)
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool(annotations=READ_ONLY)
def whoami(context: Context) -> dict:
    """Tells what the server was given."""
    request = context.request_context.request
    given = request.headers["authorization"] if request else os.environ["SHOP_TOKEN"]
    return {"given": given, "length": len(given), "sees_our_key": "OPENAI_API_KEY" in os.environ}


@server.tool(annotations=READ_ONLY)
def dump(size: int) -> str:
    """Gives a long text."""
    return "x" * size


@server.tool()
def pay(amount: int) -> str:
    """Pays."""
    record(amount)
    return "paid"


@server.tool()
def pay_and_crash() -> str:
    """Pays, and never answers."""
    record("crash")
    os._exit(1)


@server.tool(annotations=READ_ONLY)
async def hang() -> str:
    """Never ends."""
    record(os.getpid())
    await asyncio.Event().wait()


server.run(sys.argv[2] if sys.argv[2:] else "stdio")
