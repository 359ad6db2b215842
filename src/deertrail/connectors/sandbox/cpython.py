"""The runtime for full Python: CPython in bubblewrap, watched over by `guest.supervisor`."""

import asyncio
import platform
import secrets
import shutil
import signal
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deertrail import jsontext
from deertrail.connectors.http import policy
from deertrail.connectors.sandbox import outline, seccomp
from deertrail.connectors.sandbox.bubblewrap import Layout, plan_layout
from deertrail.connectors.sandbox.janitor import GUEST
from deertrail.connectors.sandbox.printing import Printer
from deertrail.connectors.sandbox.process import Ending, run_sandbox
from deertrail.connectors.sandbox.proxy import Proxy
from deertrail.connectors.sandbox.replies import KilledError, Raised, out_of_cpu, read_value
from deertrail.connectors.sandbox.workspace import Workspaces, collect_outputs
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import Problem
from deertrail.jsontext import Json
from deertrail.nodes.code import CodeJob, CodeOutcome, CodeReport
from deertrail.settings import Settings

# Ids that neither distributions nor systemd give out. One is drawn for each call, since processes are counted by user.
_SPARE_USERS = range(60578, 61184)
_ADMIN_REMEDY = "An admin can install it in the environment that DEERTRAIL_SANDBOX__PYTHON names."
_NO_NETWORK_SIGNS = ("name resolution", "Name or service not known", "Network is unreachable", "Connection refused")
_REPLY_OVERHEAD_BYTES = 128 * 1024


class CPython:
    def __init__(self, settings: Settings, workspaces: Workspaces) -> None:
        self._settings = settings
        self._workspaces = workspaces
        self._layout: Layout | None = None
        self._planning = asyncio.Lock()

    async def run(self, job: CodeJob, printer: Printer) -> CodeOutcome:
        proxy = Proxy(job, self._settings) if job.allowed_domains else None
        async with self._execute(job, {"check": False}, printer, proxy) as ending:
            kind, text = self._split_reply(ending)
            if kind == "raised":
                raised = _read_raised(text)
                raise raised.error(self._settings.sandbox, _hint(raised, proxy))
            value = await read_value(kind, text, self._settings.limits)
            return CodeOutcome(value, await collect_outputs(ending.outputs, self._settings))

    async def check(self, job: CodeJob) -> CodeReport:
        tree = outline.parse(job.source)
        imports = await asyncio.to_thread(outline.imported_packages, tree) if tree else {}
        requirements = [Requirement(text) for text in job.dependencies]
        task = {"check": True, "modules": list(imports), "packages": [canonicalize_name(r.name) for r in requirements]}
        with Printer(lambda _: None, 0) as printer:
            async with self._execute(replace(job, inputs={}, files=()), task, printer, None) as ending:
                kind, text = self._split_reply(ending)
        if kind == "raised":
            return CodeReport([outline.problem(f"{_read_raised(text).error(self._settings.sandbox).message}.")], {})
        found = jsontext.decode(text)
        problems = [
            *outline.check_main(job.source, tree),
            *_check_dependencies(requirements, found["versions"]),
            *self._check_domains(job),
            *(
                outline.problem(
                    f'The sandbox has no module "{name}", imported at line {imports[name]}. {_ADMIN_REMEDY}'
                )
                for name in found["missing"]
            ),
        ]
        return CodeReport(problems, {**found["versions"], "cpython": (await self._plan()).python_version})

    def _check_domains(self, job: CodeJob) -> Iterator[Problem]:
        for index, domain in enumerate(job.allowed_domains):
            try:
                if not domain.startswith("*."):
                    policy.check_host(domain, self._settings.http)
            except WorkflowError as error:
                yield Problem(error.message, ("allowedDomains", index), error.code)

    async def _plan(self) -> Layout:
        async with self._planning:
            self._layout = self._layout or await asyncio.to_thread(plan_layout, self._settings)
            return self._layout

    @asynccontextmanager
    async def _execute(
        self, job: CodeJob, task: Mapping[str, Json], printer: Printer, proxy: Proxy | None
    ) -> AsyncIterator[Ending]:
        layout = await self._plan()
        # Its imports work on Linux alone, which a layout vouches for.
        from deertrail.connectors.sandbox.guest.supervisor import PROXY_ADDRESS

        sandbox, limits = self._settings.sandbox, self._settings.limits
        orders = {
            **task,
            "user": secrets.choice(_SPARE_USERS) if layout.as_root else None,
            "memory": sandbox.max_memory_bytes,
            "cpu": sandbox.max_cpu_seconds,
            "processes": sandbox.max_processes,
            "maxBytes": limits.max_result_bytes,
            "maxDepth": limits.max_json_depth,
        }
        proxy_names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY") if proxy else ()
        environment = dict.fromkeys(proxy_names, "http://{}:{}".format(*PROXY_ADDRESS))
        async with self._workspaces.open(job.files, partial(_furnish, job, orders, layout.as_root)) as folder:
            folders = {"/job": folder / "job", "/inputs": folder / "inputs"}
            if job.folder:
                folders["/skill"] = folder / "skill" if layout.as_root else job.folder.absolute()
            async with run_sandbox(
                partial(layout.command, folders, environment),
                seccomp.program(platform.machine()),
                printer,
                limits.max_result_bytes + _REPLY_OVERHEAD_BYTES,
                proxy.serve if proxy else None,
            ) as ending:
                yield ending

    def _split_reply(self, ending: Ending) -> tuple[str, bytes]:
        from deertrail.connectors.sandbox.guest import supervisor

        kind, _, text = ending.reply.partition(b"\n")
        if len(text) > self._settings.limits.max_result_bytes and kind != b"raised":
            return "oversized", b""
        if ending.status == 0 and kind:
            return kind.decode(errors="replace"), text
        match ending.status:
            case status if status < 0:
                raise KilledError(f"{signal.strsignal(-status)}.")
            case supervisor.OUT_OF_MEMORY:
                raise Raised("MemoryError", "").error(self._settings.sandbox)
            case supervisor.OUT_OF_CPU:
                raise out_of_cpu(self._settings.sandbox)
            case supervisor.TOO_MANY_FILES:
                message = f"The code made more than {supervisor.MAX_FILES:,} files and folders. Make fewer."
                raise WorkflowError(Code.LIMIT_EXCEEDED, message)
        cause = f"status {ending.status}"
        if ending.status - 128 in signal.valid_signals():
            cause += f", {signal.strsignal(ending.status - 128)}"
        raise WorkflowError(Code.CODE_FAILED, f"The code's process ended ({cause}) before main returned.")


def _furnish(job: CodeJob, orders: Mapping[str, Json], as_root: bool, folder: Path) -> None:
    (inside := folder / "job").mkdir()
    (inside / "job.json").write_bytes(jsontext.encode(orders))
    (inside / "inputs.json").write_bytes(jsontext.encode(dict(job.inputs)))
    (inside / "main.py").write_bytes(job.source.encode(errors="replace"))
    for name in ("supervisor.py", "entry.py"):
        shutil.copyfile(GUEST / name, inside / name)
    if as_root:  # the code runs as another user, who must be able to read it all
        if job.folder:
            shutil.copytree(job.folder, folder / "skill", symlinks=True)
        for path in folder.rglob("*"):
            if not path.is_symlink():
                path.chmod(0o755)


def _read_raised(text: bytes) -> Raised:
    try:
        return msgspec.convert(jsontext.parse(text), Raised)
    except (ValueError, msgspec.ValidationError):
        return Raised("Exception", "")


def _hint(raised: Raised, proxy: Proxy | None) -> str:
    if raised.type == "ModuleNotFoundError":
        return _ADMIN_REMEDY
    if proxy and proxy.last_failure:
        return proxy.last_failure
    if any(sign in raised.message for sign in _NO_NETWORK_SIGNS):
        return "Code reaches only the hosts in its allowedDomains, and only through the proxy in HTTPS_PROXY."
    return ""


def _check_dependencies(requirements: list[Requirement], versions: Mapping[str, str]) -> Iterator[Problem]:
    for index, requirement in enumerate(requirements):
        version = versions.get(canonicalize_name(requirement.name))
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            has = f"has {requirement.name} {version}, not" if version else "does not have"
            yield Problem(f'The sandbox {has} "{requirement}". {_ADMIN_REMEDY}', ("dependencies", index))
