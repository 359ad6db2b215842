"""Cleans up after a worker that is killed. A busy Monty process does not notice that its worker has gone."""

import contextlib
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

GUEST = Path(__file__).with_name("guest")


class Janitor:
    def __init__(self) -> None:
        self._prefix = Path(tempfile.gettempdir(), f"deertrail-{secrets.token_hex(8)}-")
        self._sweeper = self._start()

    def new_folder(self) -> Path:
        """The name for a folder that will not outlast the worker."""
        return Path(f"{self._prefix}{secrets.token_hex(8)}")

    @contextlib.contextmanager
    def watching(self, pid: int) -> Iterator[None]:
        if self._sweeper.poll() is not None:
            self._sweeper = self._start()
        self._tell(pid)
        try:
            yield
        finally:
            self._tell(-pid)

    def close(self) -> None:
        self._sweeper.communicate()

    def _tell(self, number: int) -> None:
        assert self._sweeper.stdin
        with contextlib.suppress(BrokenPipeError, ValueError):  # it has been ended, or closed
            self._sweeper.stdin.write(b"%d\n" % number)

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(  # noqa: S603
            [sys.executable, "-I", "-S", GUEST / "sweeper.py", self._prefix],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
