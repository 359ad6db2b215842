"""One bubblewrap process, from its start until nothing of it is left."""

import asyncio
import codecs
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deertrail.connectors.sandbox.bubblewrap import unavailable
from deertrail.connectors.sandbox.printing import Printer

_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Ending:
    status: int
    reply: bytes
    """Cut off just past its limit."""
    outputs: Path


@asynccontextmanager
async def run_sandbox(
    command: Callable[[int], list[str]],
    seccomp_program: bytes,
    printer: Printer,
    max_reply_bytes: int,
    serve_proxy: Callable[[socket.socket], Coroutine[Any, Any, None]] | None,
) -> AsyncIterator[Ending]:
    """Gives the ending once every process of the sandbox is dead. Its /outputs can be read until the block is left."""
    with ExitStack() as kept:
        process, channel, printed = _start(command, seccomp_program, kept)
        try:
            outputs, listener = await _take_over(channel, printed, kept)
            if not serve_proxy:
                listener.close()
            try:
                async with asyncio.TaskGroup() as tasks:
                    printing = tasks.create_task(_pass_on(printed, printer))
                    proxy = tasks.create_task(serve_proxy(listener)) if serve_proxy else None
                    reply = await _read(channel, max_reply_bytes)
                    channel.close()  # which tells the supervisor to exit, if it has not
                    await printing
                    if proxy:
                        proxy.cancel()
            except ExceptionGroup as failures:
                raise _first(failures) from None
            status = await asyncio.to_thread(process.wait)
        finally:
            if process.returncode is None:
                channel.close()
                process.kill()
                await asyncio.to_thread(process.wait)
        yield Ending(status, reply, outputs)


def _start(
    command: Callable[[int], list[str]], seccomp_program: bytes, kept: ExitStack
) -> tuple[subprocess.Popen[bytes], socket.socket, socket.socket]:
    # This is quick, and must happen on a thread that lasts: bubblewrap dies with the thread that started it.
    with ExitStack() as given:
        pairs = [socket.socketpair() for _ in range(3)]
        for ours, theirs in pairs:
            kept.enter_context(ours).setblocking(False)
            given.enter_context(theirs)
        (channel, stdin), (printed, stdout), (rules, their_rules) = pairs
        with closing(rules):
            rules.sendall(seccomp_program)
        arguments = command(their_rules.fileno())
        try:
            process = subprocess.Popen(  # noqa: S603
                arguments,
                stdin=stdin.fileno(),
                stdout=stdout.fileno(),
                stderr=subprocess.STDOUT,
                pass_fds=[their_rules.fileno()],
                env={},
                cwd="/",
                start_new_session=True,  # Ctrl-C is for the worker, which then stops its sandboxes in good order
            )
        except OSError as error:
            raise unavailable(f"bubblewrap could not be started: {error.strerror}.") from error
    return process, channel, printed


async def _take_over(channel: socket.socket, printed: socket.socket, kept: ExitStack) -> tuple[Path, socket.socket]:
    """Receives what `guest.supervisor` sends before any of the user's code runs."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel.fileno(), readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel.fileno())
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 2)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if not descriptors:
        said = (await _read(printed, 2000)).decode(errors="replace").strip().rpartition("\n")[2]
        raise unavailable(f"its sandbox could not be set up ({said}). bubblewrap must be allowed to make namespaces.")
    outputs, listener = descriptors
    kept.callback(os.close, outputs)
    return Path(f"/proc/self/fd/{outputs}"), kept.enter_context(socket.socket(fileno=listener))


async def _chunks(source: socket.socket) -> AsyncIterator[bytes]:
    while chunk := await asyncio.get_running_loop().sock_recv(source, _CHUNK_BYTES):
        yield chunk
        await asyncio.sleep(0)  # a socket that always has data would never let the loop go


async def _read(source: socket.socket, max_bytes: int) -> bytes:
    received = bytearray()
    async for chunk in _chunks(source):
        received += chunk
        if len(received) > max_bytes:
            break
    return bytes(received)


async def _pass_on(printed: socket.socket, printer: Printer) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    async for chunk in _chunks(printed):
        if printer.full:
            await asyncio.sleep(0.002)  # what is thrown away should not keep the worker busy
        else:
            printer.write(decoder.decode(chunk))


def _first(failure: Exception) -> Exception:
    return _first(failure.exceptions[0]) if isinstance(failure, ExceptionGroup) else failure
