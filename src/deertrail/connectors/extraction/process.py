"""Runs the PDF, Word and Excel readers in processes of their own.

A small file can send a parser off for minutes or gigabytes, and only a process can be stopped. The child starts
afresh: one from a library's pool would first run the parent's main script again.
"""

import asyncio
import os
import pickle
import pkgutil
import signal
import struct
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from deertrail.connectors.extraction.reading import Reading
from deertrail.errors import WorkflowError
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json

_LENGTH = struct.Struct("!Q")


class ReaderProcesses:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(os.cpu_count() or 2)
        self._idle: list[Process] = []

    async def read(self, kind: str, reading: Reading) -> NodeResult:
        async with self._turns:
            self._idle = [child for child in self._idle if child.returncode is None]
            child = self._idle.pop() if self._idle else await _start()
            try:
                outcome = await _ask(child, kind, reading)
            except BaseException as fault:
                await _end(child)
                if isinstance(fault, asyncio.IncompleteReadError | ConnectionError):
                    raise reading.out_of_memory() from None
                raise
            self._idle.append(child)
        if isinstance(outcome, dict):
            raise WorkflowError.from_json(outcome)
        return outcome

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _start() -> Process:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = (sys.executable, "-P", "-c", f"from {__name__} import serve; serve()")
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)


async def _ask(child: Process, kind: str, reading: Reading) -> NodeResult | dict[str, Json]:
    assert child.stdin
    assert child.stdout
    child.stdin.write(await asyncio.to_thread(pickle.dumps, (kind, reading)))
    await child.stdin.drain()
    [length] = _LENGTH.unpack(await child.stdout.readexactly(_LENGTH.size))
    reply = await child.stdout.readexactly(length)
    outcome: NodeResult | dict[str, Json] = await asyncio.to_thread(pickle.loads, reply)
    return outcome


async def _end(child: Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.communicate()  # `wait` alone would hang on a reply that is half read.


def serve() -> None:
    """Ends when the parent does, since its input then closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            reply = pickle.dumps(_read(*pickle.load(sys.stdin.buffer)))  # noqa: S301  It comes from the parent.
            replies.writelines((_LENGTH.pack(len(reply)), reply))
            replies.flush()


def _read(kind: str, reading: Reading) -> NodeResult | dict[str, Json]:
    read = pkgutil.resolve_name(f"{__package__}.{kind}:read_{kind}")
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        allowed = reading.max_memory if hard == resource.RLIM_INFINITY else min(reading.max_memory, hard)
        resource.setrlimit(resource.RLIMIT_AS, (allowed, hard))
    try:
        result: NodeResult = read(reading)
    except WorkflowError as refusal:
        return refusal.to_json()
    except MemoryError:
        return reading.out_of_memory().to_json()
    except BaseException as failure:  # noqa: BLE001  Parsers raise anything on a broken file, Rust's panics included.
        return reading.damaged(type(failure).__name__).to_json()
    return result
