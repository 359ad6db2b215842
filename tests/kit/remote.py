"""A scripted remote API on loopback."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    json: object
    dropped: bool = False
    """The sender hung up before it had its answer."""


class Remote:
    """Echoes `{"got": <JSON body>}`, unless `script[path](received)`, plain or async, gives a status or a response."""

    def __init__(self):
        self.received, self.script, self._gates = [], {}, []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        body = await request.read()
        sent = json.loads(body) if body and "json" in request.content_type else None
        received = Received(request.method, request.path, request.headers, sent)
        self.received.append(received)
        reply = self.script.get(request.path, lambda _: None)(received)
        try:
            reply = await reply if inspect.isawaitable(reply) else reply
        except asyncio.CancelledError:
            received.dropped = True
            raise
        return reply if isinstance(reply, web.StreamResponse) else web.json_response({"got": sent}, status=reply or 200)

    def at(self, path):
        return [each for each in self.received if each.path == path]

    def gate(self, path, then=lambda received: None):
        """Requests to the path wait until the returned event is set."""
        self._gates.append(opened := threading.Event())

        async def wait(received):
            while not opened.is_set():  # noqa: ASYNC110 - the event is set on another thread
                await asyncio.sleep(0.005)
            return then(received)

        self.script[path] = wait
        return opened

    def reset(self):
        for gate in self._gates:
            gate.set()
        self.received, self.script, self._gates = [], {}, []

    def close(self):
        self.reset()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
