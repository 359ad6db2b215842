"""The outside world. Each connector serves a port that a node's module declares, and is loaded on first use."""

import asyncio
import pkgutil
from typing import Any, TypeVar, cast

from deertrail.settings import Settings

PortT = TypeVar("PortT")

_HOMES = {
    "AgentRunner": "deertrail.connectors.agents:Agents",
    "CodeRunner": "deertrail.connectors.sandbox:Sandbox",
    "DocumentWriter": "deertrail.connectors.documents:Documents",
    "FileReader": "deertrail.connectors.extraction:Extraction",
    "HttpSender": "deertrail.connectors.http:HttpConnector",
    "SqlReader": "deertrail.connectors.sql:SqlConnector",
}


class Connectors:
    """A connector is built as `Connector(connectors)`, and closed by its `aclose()` if it has one."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._built: dict[str, Any] = {}

    async def use(self, port: type[PortT]) -> PortT:
        name = port.__name__
        if name not in self._built:
            # Some take seconds to import, which would stall every stream.
            connector_class = await asyncio.to_thread(pkgutil.resolve_name, _HOMES[name])
            if name not in self._built:
                self._built[name] = connector_class(self)
        return cast(PortT, self._built[name])

    async def aclose(self) -> None:
        for connector in self._built.values():
            if hasattr(connector, "aclose"):
                await connector.aclose()
