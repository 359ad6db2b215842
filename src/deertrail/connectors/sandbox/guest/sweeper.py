"""Waits for a worker to end, however it ends, then stops the processes and removes the folders that it left.

The worker writes a process's id to standard input, and the id negated once the process needs no more watching.
"""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path


def main(prefix: Path) -> None:
    watched = set()
    for pid in map(int, sys.stdin):
        if pid > 0:
            watched.add(pid)
        else:
            watched.discard(-pid)
    for pid in watched:
        with contextlib.suppress(OSError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    for folder in prefix.parent.glob(f"{prefix.name}*"):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
