"""Stands between the product and a server on loopback, so that the network can be made to fail."""

import asyncio
import threading
import time
from urllib.parse import urlsplit


class _End(asyncio.Protocol):
    def __init__(self, proxy, peer=None):
        self.proxy, self.peer, self.transport = proxy, peer, None
        self.is_server = peer is not None
        self.is_silent = False

    def connection_made(self, transport):
        self.transport = transport
        self.proxy.ends.add(self)
        if time.monotonic() < self.proxy.refusing_until and not self.is_server:
            transport.abort()
        elif self.is_server:
            self.peer.peer = self
            self.peer.transport.resume_reading()
        else:
            transport.pause_reading()
            self._dialling = asyncio.create_task(self._dial())

    async def _dial(self):
        try:
            await asyncio.get_running_loop().create_connection(lambda: _End(self.proxy, self), *self.proxy.target)
        except OSError:
            self.transport.abort()

    def data_received(self, data):
        if self.is_silent:
            return
        if self.is_server and self.proxy.replies_to_lose:
            self.proxy.replies_to_lose -= 1
            self.transport.abort()
        elif self.peer.transport.is_closing():
            self.transport.abort()
        else:
            self.peer.transport.write(data)

    def connection_lost(self, _):
        self.proxy.ends.discard(self)
        if self.peer and not self.is_silent:
            self.peer.transport.close()


class Proxy:
    def __init__(self, url):
        server = urlsplit(url)
        self.target, self.ends = (server.hostname, server.port), set()
        self.refusing_until = 0
        self.replies_to_lose = 0
        """That many replies from the server are lost, each with its connection."""
        self._loop = asyncio.new_event_loop()
        self._listener = self._loop.run_until_complete(self._loop.create_server(lambda: _End(self), "127.0.0.1", 0))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        user, at, _ = server.netloc.rpartition("@")
        self.url = server._replace(netloc=f"{user}{at}127.0.0.1:{self._listener.sockets[0].getsockname()[1]}").geturl()

    def drop(self):
        """Resets every open connection."""
        self._to_each(lambda end: end.transport.abort())

    def refuse(self, seconds):
        """Also resets each new connection for that long, as a load balancer with nothing behind it does."""
        self.refusing_until = time.monotonic() + seconds
        self.drop()

    def silence(self):
        """Every open connection stays open and carries nothing more, as when a firewall forgets it."""
        self._to_each(lambda end: setattr(end, "is_silent", True))

    def close(self):
        self._loop.call_soon_threadsafe(self._listener.close)
        self.drop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _to_each(self, act):
        async def apply():
            for end in list(self.ends):
                act(end)

        asyncio.run_coroutine_threadsafe(apply(), self._loop).result()
