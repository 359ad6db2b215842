"""Runs users' Python, in Monty or in CPython under bubblewrap. There is no way to run it outside a sandbox."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256

from cachetools import TTLCache

from deertrail.connectors import Connectors
from deertrail.connectors.sandbox.cpython import CPython
from deertrail.connectors.sandbox.janitor import Janitor
from deertrail.connectors.sandbox.monty import Monty
from deertrail.connectors.sandbox.printing import Printer
from deertrail.connectors.sandbox.replies import KilledError
from deertrail.connectors.sandbox.workspace import Workspaces
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import Problem
from deertrail.nodes.code import CodeJob, CodeOutcome, CodeReport

_CHECK_SECONDS = 30
# Checks have slots of their own, so that busy code cannot hold up publishing.
_MAX_CHECKS = 4
# An editor validates after each change, and a check starts a sandbox. An uninstalled package is noticed after this.
_REMEMBERED_SECONDS, _REMEMBERED_CHECKS = 60, 2000


class Sandbox:
    def __init__(self, connectors: Connectors) -> None:
        settings = connectors.settings
        self._settings = settings.sandbox
        self._slots = asyncio.Semaphore(settings.sandbox.max_running)
        self._check_slots = asyncio.Semaphore(_MAX_CHECKS)
        self._passed: TTLCache[bytes, CodeReport] = TTLCache(_REMEMBERED_CHECKS, _REMEMBERED_SECONDS)
        self._janitor = Janitor()
        self._workspaces = Workspaces(self._janitor)
        self._monty = Monty(settings, self._workspaces, self._janitor, settings.sandbox.max_running + _MAX_CHECKS)
        self._cpython = CPython(settings, self._workspaces)

    async def run(self, job: CodeJob, on_print: Callable[[str], None]) -> CodeOutcome:
        job = self._admit(job)
        self.check_file_size(sum(len(file.content) for file in job.files))
        try:
            async with asyncio.timeout(job.timeout_seconds), self._slots:
                with Printer(on_print, self._settings.max_printed_characters) as printer:
                    return await self._run(job, printer)
        except TimeoutError:
            message = f"The code did not finish in {job.timeout_seconds:g} s. Raise timeoutSeconds, or do less in it."
            raise WorkflowError(Code.TIMEOUT, message, retryable=True) from None

    async def check(self, job: CodeJob) -> CodeReport:
        if job.folder:  # Its files may have changed.
            return await self._check(job)
        key = sha256(ascii((job.runtime, job.source, job.dependencies, job.allowed_domains)).encode()).digest()
        if not (report := self._passed.get(key)):
            report = await self._check(job)
            if not report.problems:
                self._passed[key] = report
        return report

    async def _check(self, job: CodeJob) -> CodeReport:
        try:
            async with self._check_slots, asyncio.timeout(_CHECK_SECONDS):
                return await self._runtime(job).check(self._admit(job))
        except WorkflowError as error:
            place = "runtime" if error.code == Code.UNAVAILABLE else "source"
            return CodeReport([Problem(error.message, (place,))], {})
        except TimeoutError:
            return CodeReport([Problem(f"The code could not be checked in {_CHECK_SECONDS} s. Try again.")], {})

    def check_file_size(self, total_bytes: int) -> None:
        if total_bytes > self._settings.max_disk_bytes:
            raise self._settings.exceeded("max_disk_bytes", "The files for /inputs have more bytes")

    async def aclose(self) -> None:
        await self._monty.aclose()
        await asyncio.to_thread(self._workspaces.close)
        await asyncio.to_thread(self._janitor.close)

    async def _run(self, job: CodeJob, printer: Printer) -> CodeOutcome:
        try:
            return await self._runtime(job).run(job, printer)
        except KilledError:
            # The signal that asks a worker to stop reaches its sandboxes too, and must not fail their runs.
            if job.allowed_domains:
                raise
            return await self._runtime(job).run(job, printer)

    def _runtime(self, job: CodeJob) -> Monty | CPython:
        return self._monty if job.runtime == "monty" else self._cpython

    def _admit(self, job: CodeJob) -> CodeJob:
        if len(job.source) > self._settings.max_source_characters:
            raise self._settings.exceeded("max_source_characters", "The code has more characters")
        # Python reads past a byte-order mark in a file, but not in a string.
        return replace(job, source=job.source.removeprefix("\ufeff"))
