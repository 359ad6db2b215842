"""Lines from standard input, read without holding up the run."""

import asyncio
import io
import os
import threading
from concurrent.futures import Future

from deertrail.cli.words import say


class Keyboard:
    def __init__(self) -> None:
        self.is_person = os.isatty(0)
        self._reading: asyncio.Future[bytes] | None = None

    async def ask(self, prompt: str) -> str:
        """Raises EOFError at the end of the input."""
        say(prompt, end="")
        if self._reading is None or self._reading.done():  # A line typed for a question that closed is dropped.
            line: Future[bytes] = Future()
            threading.Thread(target=_read_line, args=[line], daemon=True).start()
            self._reading = asyncio.wrap_future(line)
        typed = await asyncio.shield(self._reading)
        text = typed.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
        if not (self.is_person and typed.endswith(b"\n")):
            say("" if self.is_person else text)
        if not typed:
            raise EOFError
        return text


def _read_line(line: Future[bytes]) -> None:
    """Unbuffered: a thread that waits on `sys.stdin` holds a lock that the interpreter needs in order to exit."""
    try:
        line.set_result(io.FileIO(0, closefd=False).readline())
    except OSError:
        line.set_result(b"")
