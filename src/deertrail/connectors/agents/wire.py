"""HTTP to the servers that the operator has named: model providers and the DeerFlow Gateway."""

import re
from collections.abc import AsyncIterator
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from deertrail import jsontext
from deertrail.connectors.agents.backend import failure
from deertrail.connectors.scrub import MASK, Scrubber
from deertrail.jsontext import Json

NETWORK_FAULTS = (aiohttp.ClientError, OSError)
CONNECT_SECONDS = 30

_MAX_COMPLAINT_BYTES = 64 * 1024
_MAX_COMPLAINT_CHARS = 500
# A gateway may quote keys of its own, which we do not know.
_LIKE_A_KEY = re.compile(r"\bsk-[\w-]{8,}|(?<=://)[^/@\s]{1,200}(?=@)")


class Wire:
    """One pool of connections, opened on first use."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # The engine limits how many nodes work at once, and how long each may take.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                json_serialize=jsontext.dumps,
            )
        return self._session

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


@lru_cache(maxsize=64)
def proxy_for(url: URL) -> str | None:
    if url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.host or ""):
        return None
    return getproxies().get(url.scheme)


def is_transient(status: int) -> bool:
    return status == 429 or status >= 500


async def events(response: aiohttp.ClientResponse, max_bytes: int) -> AsyncIterator[list[tuple[bytes, bytes]]]:
    """Server-sent events as (name, data), in batches of whatever has arrived."""
    partial, name, data = bytearray(), b"", []
    async for block in response.content.iter_any():
        if b"\n" not in block:
            partial += block
            if len(partial) > max_bytes:
                raise failure(f"The server sent a line of more than {max_bytes:,} bytes.")
            continue
        *lines, rest = (bytes(partial) + block).split(b"\n")
        partial, batch = bytearray(rest), []
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif line.startswith(b"event:"):
                name = line[6:].strip()
            elif data and not line.strip():
                batch.append((name, b"\n".join(data)))
                name, data = b"", []
        yield batch
    if partial.rstrip() == b"data: [DONE]" or data == [b"[DONE]"]:
        yield [(b"", b"[DONE]")]


async def read_up_to(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """Stops soon after `max_bytes`, so a longer result means that there was too much."""
    content = bytearray()
    async for block in response.content.iter_any():
        content += block
        if len(content) > max_bytes:
            break
    return bytes(content)


async def complaint(response: aiohttp.ClientResponse, scrubber: Scrubber) -> str:
    """What the server said about a request that it refused."""
    text = (await read_up_to(response, _MAX_COMPLAINT_BYTES)).decode(errors="replace")
    try:
        return brief(jsontext.parse(text), scrubber)
    except ValueError:
        return brief(response.reason if text.lstrip().startswith("<") or not text else text, scrubber)


def brief(error: Json, scrubber: Scrubber) -> str:
    """The sentence in an error, whichever of the usual shapes it has."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = inner
    text = scrubber.text(error if isinstance(error, str) else jsontext.dumps(error))
    text = _LIKE_A_KEY.sub(MASK, text)
    return " ".join(jsontext.clean_text(text).split())[:_MAX_COMPLAINT_CHARS].rstrip(".")
