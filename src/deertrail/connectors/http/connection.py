"""One HTTP/1.1 connection, which carries one exchange at a time. llhttp does the parsing.

A general client takes five times the CPU for a request, which was half of all that a step costs.
"""

import asyncio
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import cast

import httptools
import msgspec
from multidict import CIMultiDict

_WRITE_BYTES = 256 * 1024
_MAX_HEAD_BYTES = 256 * 1024


class Mishap(Enum):
    SILENT = auto()
    LOST = auto()
    INVALID = auto()
    TOO_LARGE = auto()


class Response(msgspec.Struct):
    status: int = 0
    """0 until the whole head has come."""
    headers: CIMultiDict[str] = msgspec.field(default_factory=CIMultiDict)
    content: bytearray = msgspec.field(default_factory=bytearray)
    mishap: Mishap | None = None


class Connection(asyncio.Protocol):
    """Closes itself unless an exchange ends cleanly, so that no byte of one answer can be taken for the next's."""

    _transport: asyncio.Transport

    def __init__(
        self, keep_alive_seconds: float, max_bytes: Callable[[int], int], on_close: Callable[["Connection"], None]
    ) -> None:
        """`max_bytes` gives the limit of a body from its status."""
        self._keep_alive_seconds = keep_alive_seconds
        self._max_bytes = max_bytes
        self._on_close = on_close
        self._loop = asyncio.get_running_loop()
        parser = httptools.HttpResponseParser(self)
        # What browsers forgive. None of it bears on where a message ends.
        parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        self._parser: httptools.HttpResponseParser | None = parser
        self._response = Response()
        self._ended: asyncio.Future[Response] | None = None
        self._is_head = False
        self._unsent: memoryview | None = None
        self._congested = False
        self._room = self._bytes_without_body = 0
        self._patience = self._deadline = self._alarm_at = 0.0
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return self._parser is not None

    @property
    def is_reusable(self) -> bool:
        return time.monotonic() < self._deadline and not self._transport.is_closing()

    def exchange(self, head: bytes, content: bytes, read_timeout: float) -> asyncio.Future[Response]:
        """Whoever gives up waiting must `close`."""
        self._response, self._is_head, self._bytes_without_body = Response(), head.startswith(b"HEAD "), 0
        ended = self._ended = self._loop.create_future()
        self._wait_for(read_timeout)
        if self._transport.is_closing():
            self.close()
        elif len(content) <= _WRITE_BYTES:
            self._transport.write(head + content)
        else:
            self._transport.write(head)
            self._unsent = memoryview(content)
            self._send_more()
        return ended

    def close(self, mishap: Mishap = Mishap.LOST) -> None:
        self._end(mishap)
        if self._alarm:
            self._alarm.cancel()
        if self._parser:
            self._parser = self._unsent = None
            self._transport.abort()
            self._on_close(self)

    def _end(self, mishap: Mishap | None) -> None:
        if ended := self._ended:
            response, self._response, self._ended = self._response, _NO_RESPONSE, None
            response.mishap = mishap
            if not ended.done():
                ended.set_result(response)

    def _send_more(self) -> None:
        """Piece by piece, so that encrypting a large body does not hold up the event loop."""
        if self._unsent and not self._congested and not self._transport.is_closing():
            piece, self._unsent = self._unsent[:_WRITE_BYTES], self._unsent[_WRITE_BYTES:] or None
            self._wait_for(self._patience)
            self._transport.write(piece)
            self._loop.call_soon(self._send_more)

    def _wait_for(self, seconds: float) -> None:
        """A timer for each request would cost more than the parsing, so one that rings too early is just set again."""
        self._patience, self._deadline = seconds, time.monotonic() + seconds
        if self._parser and (self._alarm is None or self._deadline < self._alarm_at):
            self._set_alarm(min(seconds, self._keep_alive_seconds))

    def _set_alarm(self, seconds: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm, self._alarm_at = self._loop.call_later(seconds, self._ring), time.monotonic() + seconds

    def _ring(self) -> None:
        if (left := self._deadline - time.monotonic()) > 0:
            self._set_alarm(left + 0.001)
        else:
            self.close(Mishap.SILENT)

    # What the transport calls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._loop.call_soon(self._send_more)

    def data_received(self, data: bytes) -> None:
        if not (self._ended and self._parser):
            self.close()
            return
        self._bytes_without_body += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(Mishap.INVALID)
        if self._ended and self._bytes_without_body > _MAX_HEAD_BYTES:
            self.close(Mishap.INVALID)
        self._wait_for(self._patience if self._ended else self._keep_alive_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        headers = self._response.headers
        codings = ",".join(headers.getall("Transfer-Encoding", ())).lower()
        has_length = "Content-Length" in headers or "chunked" in codings
        if self._response.status and not has_length and exc is None:
            self._end(None)
        self.close()

    # What the parser calls

    def on_message_begin(self) -> None:
        if not self._ended:
            self.close()

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._ended and not self._response.status:  # A trailer is no header.
            # The parser heeds "Content-Length : 5", so it has to be found under its name here too.
            text = value.decode(errors="surrogateescape").strip(" \t")
            self._response.headers.add(name.rstrip().decode("latin-1"), text)

    def on_headers_complete(self) -> None:
        if not (self._ended and self._parser):
            return
        response, status = self._response, self._parser.get_status_code()
        if status < 100:
            self.close(Mishap.INVALID)
            return
        if status < 200:
            response.headers.clear()
            return
        response.status, self._room = status, self._max_bytes(status)
        if self._is_head:  # The parser would wait for the body that the head describes.
            self._end(None)
            self.close()
        elif status not in (204, 304) and int(response.headers.get("Content-Length", 0)) > self._room:
            self.close(Mishap.TOO_LARGE)

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        self._room -= len(body)
        if self._room < 0:
            self.close(Mishap.TOO_LARGE)
        elif self._ended:
            self._response.content += body

    def on_message_complete(self) -> None:
        if self._response.status and self._parser:
            self._end(None)
            if self._unsent or self._transport.get_write_buffer_size() or not self._parser.should_keep_alive():
                self.close()


_NO_RESPONSE = Response()
