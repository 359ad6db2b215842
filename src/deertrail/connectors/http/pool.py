"""Opens connections, only to addresses that the policy has passed, and keeps them for the next request."""

import asyncio
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from ipaddress import ip_address
from typing import Any

import aiohappyeyeballs
from cachetools import TTLCache
from yarl import URL

from deertrail.connectors.http import policy
from deertrail.connectors.http.connection import Connection
from deertrail.connectors.http.urls import Target
from deertrail.errors import Code, WorkflowError
from deertrail.settings.http import HttpSettings

_ADDRESS_SECONDS = 10


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def _is_address(host: str) -> bool:
    """Refuses the old notations for IPv4, by which the system would take 10.0.0.010 for 10.0.0.8."""
    if ":" not in host and not host.replace(".", "").isdigit():
        return False
    try:
        ip_address(host)
    except ValueError:
        raise policy.denied(f'"{host}" is not a valid host. Write an IPv4 address as four decimal numbers.') from None
    return True


class Pool:
    def __init__(self, settings: HttpSettings, max_bytes: Callable[[int], int], *, private: bool) -> None:
        self._settings = settings
        self._max_bytes = max_bytes
        self._private = private
        self._idle: defaultdict[str, dict[Connection, None]] = defaultdict(dict)
        self._lookups: TTLCache[str, asyncio.Task[Any]] = TTLCache(1024, _ADDRESS_SECONDS)

    def take(self, origin: str) -> Connection | None:
        while idle := self._idle.get(origin):
            connection = next(reversed(idle))
            self._forget(origin, connection)
            if connection.is_reusable:
                return connection
            connection.close()
        return None

    def give_back(self, origin: str, connection: Connection) -> None:
        if connection.is_open:
            self._idle[origin][connection] = None

    def close(self) -> None:
        for connection in [each for idle in self._idle.values() for each in idle]:
            connection.close()

    async def connect(self, target: Target) -> Connection:
        """Nothing has been sent if this fails."""
        host, seconds = target.host, self._settings.connect_timeout_seconds
        is_secure = target.origin.startswith("https:")
        try:
            # Loading the authorities is slow. Only that may wait for a thread, since long work can hold them all.
            if is_secure and not _tls.cache_info().currsize:
                await asyncio.to_thread(_tls)
            async with asyncio.timeout(seconds):
                return await self._connect(target, _tls() if is_secure else None)
        except ssl.SSLCertVerificationError as refusal:
            remedy = "To trust a private authority, name its certificates in SSL_CERT_FILE."
            message = f"The certificate of {host} was refused: {refusal.verify_message}. {remedy}"
            raise WorkflowError(Code.HTTP_FAILED, message) from None
        except ssl.SSLError:
            message = f"No TLS connection could be made with {host}. Check that it serves https on that port."
            raise WorkflowError(Code.HTTP_FAILED, message) from None
        except socket.gaierror:
            message = f"The host {host} was not found. Check it."
            raise WorkflowError(Code.HTTP_FAILED, message, retryable=True) from None
        except TimeoutError:
            setting = "DEERTRAIL_HTTP__CONNECT_TIMEOUT_SECONDS"
            message = f"Could not connect to {target.origin} within {seconds:g} s ({setting})."
            raise WorkflowError(Code.TIMEOUT, message, retryable=True) from None
        except OSError:
            message = f"Could not connect to {target.origin}. Check that the server is up and can be reached."
            raise WorkflowError(Code.HTTP_FAILED, message, retryable=True) from None

    async def _connect(self, target: Target, tls: ssl.SSLContext | None) -> Connection:
        # These very addresses are connected to, so a name that changes its address gains nothing.
        found = await self._addresses(target)
        allowed = [each for each in found if policy.address_allowed(each[4][0], private=self._private)]
        if not allowed:
            raise self._refusal(target.host)
        forget = partial(self._forget, target.origin)
        _, connection = await asyncio.get_running_loop().create_connection(
            partial(Connection, self._settings.keep_alive_seconds, self._max_bytes, forget),
            sock=await aiohappyeyeballs.start_connection(allowed, happy_eyeballs_delay=0.25),
            ssl=tls,
            server_hostname=target.host.rstrip(".") if tls else None,
        )
        return connection

    async def _addresses(self, target: Target) -> list[aiohappyeyeballs.AddrInfoType]:
        """The connections of a fan-out share one look-up."""
        host, port = target.host, URL(target.origin).port
        if _is_address(host):
            return [*socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)]
        lookup = self._lookups.get(target.origin)
        if lookup is None or (lookup.done() and (lookup.cancelled() or lookup.exception())):
            resolve = asyncio.get_running_loop().getaddrinfo
            lookup = asyncio.ensure_future(resolve(host, port, type=socket.SOCK_STREAM))
            lookup.add_done_callback(lambda done: done.cancelled() or done.exception())  # Its callers may have gone.
            self._lookups[target.origin] = lookup
        return await asyncio.shield(lookup)  # type: ignore[no-any-return]

    def _forget(self, origin: str, connection: Connection) -> None:
        if idle := self._idle.get(origin):
            idle.pop(connection, None)
            if not idle:
                del self._idle[origin]

    def _refusal(self, host: str) -> WorkflowError:
        if self._private:
            return policy.denied(
                f"{host} has a link-local, multicast or cloud metadata address, which is never called."
            )
        return policy.denied(
            f"{host} does not have a public address. To call it, register it as a data source with "
            '"allowPrivateNetwork": true, and give the node that "dataSourceId".'
        )
