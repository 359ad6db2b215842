"""The default runtime: Monty, an interpreter of a subset of Python, in a fresh process for each call."""

import asyncio
import builtins
import math
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import pydantic_monty as monty

from deertrail import jsontext
from deertrail.connectors.sandbox import outline
from deertrail.connectors.sandbox.janitor import GUEST, Janitor
from deertrail.connectors.sandbox.printing import Printer
from deertrail.connectors.sandbox.probes import PROBE_SETUP, USE_CPYTHON, Probe, probes_for
from deertrail.connectors.sandbox.replies import KilledError, Raised, out_of_cpu, read_value
from deertrail.connectors.sandbox.workspace import Workspaces, collect_outputs
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import Problem
from deertrail.nodes.code import CodeJob, CodeOutcome, CodeReport
from deertrail.settings import Settings

_ENTRY = (GUEST / "entry.py").read_text("utf-8")
_CALL = f"{_ENTRY}\ncall(_code, {{'__name__': '__workflow__'}}, _inputs, _max_bytes, _max_depth)"
_WRITABLE = ("outputs", "tmp")
_SIGNS_OF_THE_SUBSET = ("monty", "not yet supported", "not supported in this", "has no attribute", "not an iterator")
_MAX_RANDOM_BYTES = 65_536
_MAX_PROBLEMS = 20


class Monty:
    def __init__(self, settings: Settings, workspaces: Workspaces, janitor: Janitor, size: int) -> None:
        self._size = size
        self._settings = settings
        self._workspaces = workspaces
        self._janitor = janitor
        self._pool: monty.AsyncMonty | None = None
        self._opening = asyncio.Lock()

    async def run(self, job: CodeJob, printer: Printer) -> CodeOutcome:
        limits = self._settings.limits
        async with self._workspaces.open(job.files, _furnish) as folder:
            async with self._session() as session:
                with ExitStack() as mounts:
                    kind, text = await session.feed_run(
                        _CALL,
                        inputs={
                            "_code": job.source,
                            "_inputs": jsontext.dumps(dict(job.inputs)),
                            "_max_bytes": limits.max_result_bytes,
                            "_max_depth": limits.max_json_depth,
                        },
                        print_callback=lambda _stream, text: printer.write(text),
                        mount=[mounts.enter_context(mount) for mount in self._mounts(job, folder)],
                        cwd="/skill" if job.folder else "/tmp",  # noqa: S108
                        os=_answer_os,
                    )
            value = await read_value(kind, text.encode(), limits)
            return CodeOutcome(value, await collect_outputs(folder / "outputs", self._settings))

    async def check(self, job: CodeJob) -> CodeReport:
        async with self._session() as session:
            problems = await _check_syntax(session, job.source)
            tree = outline.parse(job.source)
            if tree or not problems:
                problems += outline.check_main(job.source, tree)
            if tree:
                probes = await asyncio.to_thread(lambda: probes_for(tree, _modules_in(job.folder)))
                await session.feed_run(PROBE_SETUP)
                problems += [
                    outline.problem(probe.complaint.format(line=probe.line))
                    for probe in probes
                    if not await _works(session, probe)
                ]
        return CodeReport(problems[:_MAX_PROBLEMS], {"monty": monty.__version__})

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.__aexit__(None, None, None)

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[monty.AsyncMontySession]:
        """Leaving it, even by cancellation, ends the process."""
        settings = self._settings.sandbox
        checkout = (self._pool or await self._open_pool()).checkout(
            limits={
                "max_memory": settings.max_memory_bytes,
                "max_feed_duration_secs": settings.max_cpu_seconds,
                "max_suspensions": settings.max_file_operations,
            },
            os_policy={"sleep_system_max": math.inf},
            assert_message_annotations=False,
        )
        try:
            async with checkout as session:
                assert session.worker_pid
                with self._janitor.watching(session.worker_pid):
                    yield session
        except monty.MontyError as error:
            raise self._explain(error) from None

    async def _open_pool(self) -> monty.AsyncMonty:
        async with self._opening:
            if not self._pool:
                try:
                    pool = monty.AsyncMonty(max_processes=self._size, max_checkouts_per_worker=1, pre_warm=2)
                    self._pool = await pool.__aenter__()
                except (OSError, RuntimeError, monty.MontyError) as error:
                    raise WorkflowError(Code.UNAVAILABLE, f"Monty could not be started: {error}") from error
            return self._pool

    def _mounts(self, job: CodeJob, folder: Path) -> list[monty.MountDir]:
        settings = self._settings.sandbox
        folders = {name: folder / name for name in ("inputs", *_WRITABLE)} | (
            {"skill": job.folder} if job.folder else {}
        )
        return [
            monty.MountDir(
                host_path=path,
                virtual_path=f"/{name}",
                mode="read-write" if name in _WRITABLE else "read-only",
                write_bytes_limit=settings.max_disk_bytes,
                memory_usage_limit=settings.max_memory_bytes,
            )
            for name, path in folders.items()
        ]

    def _explain(self, error: monty.MontyError) -> WorkflowError:
        settings = self._settings.sandbox
        if isinstance(error, monty.MontyCrashedError) and error.timed_out:
            return out_of_cpu(settings)
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return KilledError(str(error))
        message = error.display("msg")
        name = error.display("type-msg").partition(":")[0].rpartition(".")[2]
        if name == "TimeoutError" and message.startswith("feed time limit"):
            return out_of_cpu(settings)
        frames = [frame for frame in error.traceback() if frame.filename == "<string>"]
        # What the code itself gives to eval() has the same file name, but is in no function.
        lines = [frame.line for frame in frames[:1] + [frame for frame in frames if frame.function_name != "<module>"]]
        return Raised(name, message, lines[-1] if lines else None).error(settings, _hint(name, message))


def _hint(name: str, message: str) -> str:
    """Tells a gap in Monty from a fault in the code, as far as the message allows."""
    if "exceptions can only be called" in message:
        return f"Make an exception from one text, as in ValueError(str(cause)). {USE_CPYTHON}"
    lacking = (
        name in ("ModuleNotFoundError", "ImportError", "NotImplementedError")
        or (name == "NameError" and any(hasattr(builtins, word) for word in message.split("'")[1:2]))
        or (any(sign in message.lower() for sign in _SIGNS_OF_THE_SUBSET) and "'NoneType'" not in message)
    )
    return f"Monty runs a subset of Python. {USE_CPYTHON}" if lacking else ""


async def _check_syntax(session: monty.AsyncMontySession, source: str) -> list[Problem]:
    """Monty compiles the whole text first, so a statement in front of it keeps any of it from running."""
    guarded = source.replace("from __future__ import", "from future import")
    try:
        await session.feed_run(f"raise StopIteration\n{guarded}")
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        if isinstance(error.exception(), StopIteration):
            return []
        place = "".join(f" at line {frame.line - 1}" for frame in error.traceback()[-1:])
        message = error.display("msg")[:300]
        if isinstance(error, monty.MontySyntaxError):
            return [outline.problem(f"SyntaxError{place}: {message}.")]
        what = message.removeprefix("The monty syntax parser does not yet support ")
        return [outline.problem(f"Monty cannot run {what}{place}. {USE_CPYTHON}")]
    return []


async def _works(session: monty.AsyncMontySession, probe: Probe) -> bool:
    inputs = {"snippet": probe.snippet, "strict": probe.strict}
    try:
        return bool(
            await session.feed_run("works(snippet, strict)", inputs=inputs, print_callback=monty.CollectString())
        )
    except monty.MontyRuntimeError:  # some errors cannot be caught inside
        return not probe.strict


def _furnish(folder: Path) -> None:
    for name in _WRITABLE:
        (folder / name).mkdir()


def _modules_in(folder: Path | None) -> set[str]:
    return {path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir()} if folder else set()


def _answer_os(*, name: str, args: tuple[Any, ...], **_: Any) -> Any:
    """An empty environment, and random bytes. Whatever else is outside the mounts is refused by Monty."""
    match name, args:
        case "os.environ", _:
            return {}
        case "os.getenv", (_, default):
            return default
        case "os.urandom", (int(size),) if 0 <= size <= _MAX_RANDOM_BYTES:
            return os.urandom(size)
    return monty.NOT_HANDLED
