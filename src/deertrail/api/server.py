"""Runs the API in this process."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from fastapi import FastAPI

from deertrail.api.app import create_app
from deertrail.errors import Code, WorkflowError
from deertrail.services.deps import Deps

SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second to look at a flag. Only the Date header needs a tick."""
        while not (await self.on_tick(0) or self.stopping.is_set()):
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Whoever runs the process decides what a signal means.


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as fault:
        message = (
            f"Cannot listen on {host}:{port}: {str(fault).partition(' (while')[0]}. Choose another --host or --port."
        )
        raise WorkflowError(Code.UNAVAILABLE, message) from None


@asynccontextmanager
async def serving(deps: Deps, listener: socket.socket, app: FastAPI | None = None) -> AsyncIterator[str]:
    """Gives the server's address. On leaving, open streams are ended, so that their readers reconnect elsewhere."""
    app = app or create_app(deps.settings)
    app.state.deps = deps
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = _Server(config)
    host, port = listener.getsockname()[:2]
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        if deps.worker:
            deps.worker.wind_down()
        deps.store.hub.close()
        server.stopping.set()
        await task
