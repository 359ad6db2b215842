"""Server-sent events."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import cast

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from deertrail import jsontext

HEARTBEAT = b": heartbeat\n\n"


def frame(event: str, data: object, id: int | None = None) -> bytes:
    # JSON allows these raw, but some readers take them for the end of a line.
    line = jsontext.encode(data)
    if not line.isascii():
        line = (
            line.replace(b"\xe2\x80\xa8", b"\\u2028")
            .replace(b"\xe2\x80\xa9", b"\\u2029")
            .replace(b"\xc2\x85", b"\\u0085")
        )
    return b"%sevent: %s\ndata: %s\n\n" % (b"" if id is None else b"id: %d\n" % id, event.encode(), line)


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[bytes], status_code: int = 200) -> None:
        super().__init__(frames, status_code, {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only when told of an older ASGI does Starlette listen for the reader's leaving.
        async with aclosing(cast(AsyncGenerator[bytes], self.body_iterator)):
            await super().__call__({**scope, "asgi": {"spec_version": "2.3"}}, receive, send)
