"""Tools on MCP servers. Each attempt has its own sessions, so a server's state never passes between runs or users."""

import asyncio
import hashlib
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from cachetools import TTLCache

from deertrail.connectors.agents.definitions import McpServer
from deertrail.connectors.agents.tool import BeginEffect, Tool
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from deertrail.connectors.agents.mcp_session import Listed, Session

_LISTING_SECONDS = 60
_MAX_NAME = 64


class McpServers:
    """Remembers what each server offers, so that an attempt starts a server only when it calls one of its tools."""

    def __init__(self) -> None:
        self.listings: TTLCache[str, list[Listed]] = TTLCache(256, _LISTING_SECONDS)
        self.listing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.open: set[Session] = set()

    @contextmanager
    def sessions(self) -> Iterator["Sessions"]:
        sessions = Sessions(self)
        try:
            yield sessions
        finally:
            sessions.close()

    async def aclose(self) -> None:
        for session in self.open:
            session.close()
        await asyncio.gather(*(session.task for session in self.open))


class Sessions:
    def __init__(self, servers: McpServers) -> None:
        self._servers = servers
        self._open: dict[str, Session] = {}

    async def tools(self, name: str, server: McpServer) -> list[Tool]:
        key, listings = server.model_dump_json(), self._servers.listings
        if (listed := listings.get(key)) is None:
            async with self._servers.listing[name]:
                if (listed := listings.get(key)) is None:
                    listed = listings[key] = await (await self._session(name, server)).list_tools()
        return [
            Tool(
                _model_name(f"{name}_{tool.name}" if server.tool_name_prefix else tool.name),
                tool.description,
                tool.parameters,
                partial(self._call, name, server, tool),
                concurrent=tool.read_only,
            )
            for tool in listed
        ]

    def close(self) -> None:
        """The servers stop in the background: a slow one does not hold up the run."""
        for session in self._open.values():
            session.close()

    async def _call(
        self, name: str, server: McpServer, tool: "Listed", arguments: dict[str, Json], begin_effect: BeginEffect
    ) -> str:
        session = await self._session(name, server)
        if not tool.read_only:
            await begin_effect()
        return await session.call(tool, arguments)

    async def _session(self, name: str, server: McpServer) -> "Session":
        session_class = await asyncio.to_thread(pkgutil.resolve_name, f"{__package__}.mcp_session:Session")
        if name not in self._open:
            session = self._open[name] = session_class(name, server)
            self._servers.open.add(session)
            session.task.add_done_callback(lambda _: self._servers.open.discard(session))
        await self._open[name].ready()
        return self._open[name]


def _model_name(name: str) -> str:
    """Models take only letters, digits, "_" and "-" in a tool's name, and 64 of them."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if name.isascii() and len(name) <= _MAX_NAME:
        return plain
    return f"{plain[: _MAX_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
