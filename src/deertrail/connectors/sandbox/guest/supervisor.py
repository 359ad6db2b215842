"""Process 1 of a bubblewrap sandbox. When it exits, the kernel ends every other process there.

Standard input is a socket to the worker: first it carries open descriptors, then the reply.
"""

from __future__ import annotations

import _socket  # `socket` takes longer to import than all the rest
import contextlib
import ctypes
import json
import os
import resource
import select
import sys
from typing import Any

OUT_OF_MEMORY, OUT_OF_CPU, TOO_MANY_FILES = 121, 122, 123
MAX_FILES = 20_000
PROXY_ADDRESS = ("127.0.0.1", 3128)
WRITABLE = ("/outputs", "/tmp", "/dev/shm")  # noqa: S108
SOURCE = "/job/main.py"

_PR_SET_DUMPABLE = 4


def main() -> None:
    job = json.loads(_read("/job/job.json"))
    channel = _socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _hand_over(channel)
    # The code may run as the same user, and must not be able to write to this process's memory.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    alive, held_by_child = os.pipe()
    if child := os.fork():
        os.close(held_by_child)
        os._exit(_supervise(child, alive, channel.fileno(), job))
    _confine(job)
    me = os.getpid()
    kind, text = _check(job) if job["check"] else _run(job)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if os.getpid() == me:  # a process that the code forked has no say
        channel.sendall(f"{kind}\n{text}".encode(errors="backslashreplace"))
    os._exit(0)


def _hand_over(channel: _socket.socket) -> None:
    """Gives the worker /outputs, to read once all here are dead, and the proxy's socket, to accept on."""
    outputs = os.open("/outputs", os.O_RDONLY)
    listener = _socket.socket()
    listener.bind(PROXY_ADDRESS)
    listener.listen(128)
    descriptors = b"".join(number.to_bytes(4, sys.byteorder) for number in (outputs, listener.fileno()))
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    listener.close()
    os.close(outputs)


def _supervise(child: int, alive: int, channel: int, job: dict[str, Any]) -> int:
    """Returns the exit status once the code has ended or has passed a limit, or the worker has gone."""
    while True:
        ready = select.select([alive, channel], [], [], 0.05)[0]
        if channel in ready:
            return 1
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
        if exceeded := _exceeded(job):
            return exceeded
        if ready:
            select.select([], [], [], 0.001)


def _exceeded(job: dict[str, Any]) -> int | None:
    """The limits that the kernel does not keep for the sandbox as a whole."""
    ticks = pages = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError):
            fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
            pages += int(fields[21]) if pid != "1" else 0
    if pages * resource.getpagesize() > job["memory"]:
        return OUT_OF_MEMORY
    if ticks / os.sysconf("SC_CLK_TCK") > job["cpu"]:
        return OUT_OF_CPU
    if sum(folder.f_files - folder.f_ffree for folder in map(os.statvfs, WRITABLE)) > MAX_FILES:
        return TOO_MANY_FILES
    return None


def _confine(job: dict[str, Any]) -> None:
    if (user := job["user"]) is not None:
        with contextlib.suppress(PermissionError):  # refused in some containers, where the groups grant nothing
            os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    for limit, value in (
        (resource.RLIMIT_DATA, job["memory"]),
        (resource.RLIMIT_NPROC, job["processes"] + (user is None)),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(limit)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(limit, (allowed, allowed))


def _run(job: dict[str, Any]) -> tuple[str, str]:
    entry: dict[str, Any] = {}
    exec(compile(_read("/job/entry.py"), "entry.py", "exec"), entry)  # noqa: S102
    # A real module, so that dataclasses, pickle and multiprocessing can find what the code defines.
    module = sys.modules["__workflow__"] = type(sys)("__workflow__")
    try:
        inputs = _read("/job/inputs.json")
        reply: tuple[str, str] = entry["call"](_compile(), vars(module), inputs, job["maxBytes"], job["maxDepth"])
    except BaseException as error:  # noqa: BLE001
        return "raised", json.dumps(_describe(error))
    return reply


def _check(job: dict[str, Any]) -> tuple[str, str]:
    from importlib import metadata, util

    try:
        _compile()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return "raised", json.dumps(_describe(error))
    versions = {}
    for name in job["packages"]:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    missing = [name for name in job["modules"] if name not in sys.modules and not util.find_spec(name)]
    return "value", json.dumps({"versions": versions, "missing": missing})


def _compile() -> Any:
    if os.path.isdir("/skill"):  # noqa: PTH112
        sys.path.insert(0, "/skill")
    return compile(_read(SOURCE), SOURCE, "exec", dont_inherit=True)


def _describe(error: BaseException) -> dict[str, Any]:
    line = None
    step = error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == SOURCE:
            line = step.tb_lineno
        step = step.tb_next
    if isinstance(error, SyntaxError) and error.filename == SOURCE:
        return {"type": type(error).__name__, "message": error.msg, "line": error.lineno}
    return {"type": type(error).__name__, "message": str(error)[:10_000], "line": line}


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:  # noqa: PTH123
        return file.read()


if __name__ == "__main__":
    main()
