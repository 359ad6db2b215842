"""What a `cpython` sandbox is made of: the parts of the host that it sees, and bubblewrap's command line."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from deertrail.connectors.sandbox import seccomp
from deertrail.errors import Code, WorkflowError
from deertrail.settings import Settings

# Programs, libraries and public data. Not /usr as a whole, since applications are often kept in /usr/src.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/usr/share/fonts", "/usr/share/ca-certificates"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache"),
    *(
        "/etc/ssl/certs",
        "/etc/ssl/cert.pem",
        "/etc/pki/tls/certs",
        "/etc/pki/tls/cert.pem",
        "/etc/pki/ca-trust/extracted",
    ),
)
_WRITABLE = ("/outputs", "/tmp", "/dev/shm")  # noqa: S108
_ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "HOME": "/tmp",  # noqa: S108
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    # Threads count as processes, and these libraries would start one for each core of the host.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "2",
}
_DESCRIBE = """
import json, os, platform, site, sys
print(json.dumps({
    "executable": sys.executable, "version": platform.python_version(), "prefixes": [sys.base_prefix, sys.prefix],
    "packages": [path for path in site.getsitepackages() if os.path.isdir(path)], "old": sys.version_info < (3, 9),
}))
"""


@dataclass(frozen=True)
class Layout:
    """The same for every call."""

    python_version: str
    options: list[str]
    python: list[str]
    as_root: bool

    def command(self, folders: Mapping[str, Path], environment: Mapping[str, str], seccomp_fd: int) -> list[str]:
        """`folders` appear read-only, by their names in the sandbox. /job holds the program to run."""
        command = [*self.options, "--seccomp", str(seccomp_fd), "--chdir", "/skill" if "/skill" in folders else "/tmp"]  # noqa: S108
        for inside, outside in folders.items():
            command += ["--ro-bind", str(outside), inside]
        for name, value in {**_ENVIRONMENT, **environment}.items():
            command += ["--setenv", name, value]
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/", *self.python, "/job/supervisor.py"]


def unavailable(cause: str) -> WorkflowError:
    return WorkflowError(Code.UNAVAILABLE, f'The runtime "cpython" is not available: {cause}')


def plan_layout(settings: Settings) -> Layout:
    sandbox = settings.sandbox
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        raise unavailable('it needs Linux on x86-64 or ARM64. Use "monty".')
    if not (bubblewrap := shutil.which(sandbox.bubblewrap)):
        raise unavailable('bubblewrap is not installed. Install the package "bubblewrap", or use "monty".')
    python = _describe(sandbox.python or Path(sys.executable).resolve())
    as_root = os.getuid() == 0
    options = [bubblewrap, "--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
    options += [f"--unshare-{space}" for space in ("ipc", "pid", "net", "uts", "cgroup-try")]
    # The kernel puts no limit on root's processes, even in a user namespace, so there the code really changes user.
    privileges = ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    options += privileges if as_root else ["--unshare-user"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    for path in _WRITABLE:
        options += ["--perms", "1777", "--size", str(sandbox.max_disk_bytes), "--tmpfs", path]
    visible = [path for path in (*map(Path, _SYSTEM), *python.parts()) if path.exists()]
    hidden = [settings.home, *([] if sandbox.python else map(Path, python.packages))]
    options += _mounts(visible, hidden)
    flags = ["-I", "-B", "-u", "-X", "utf8", *([] if sandbox.python else ["-S"])]
    return Layout(python.version, options, [python.executable, *flags], as_root)


@dataclass(frozen=True)
class _Python:
    executable: str
    version: str
    prefixes: list[str]
    packages: list[str]
    old: bool

    def parts(self) -> Iterator[Path]:
        for prefix in map(Path, self.prefixes):
            yield from (prefix / name for name in ("bin", "lib", "lib64", "pyvenv.cfg", "ssl", "share/zoneinfo"))
        link = Path(self.executable)
        while link.is_symlink():
            yield link
            link = Path(os.path.normpath(link.parent / link.readlink()))
        yield link


def _describe(python: Path) -> _Python:
    try:
        described = subprocess.run(  # noqa: S603
            [python.expanduser().absolute(), "-I", "-c", _DESCRIBE], capture_output=True, check=True, timeout=20
        )
        found = _Python(**json.loads(described.stdout))
    except (OSError, ValueError, subprocess.SubprocessError):
        raise unavailable("DEERTRAIL_SANDBOX__PYTHON does not name a Python interpreter that runs.") from None
    if found.old:
        raise unavailable(f"DEERTRAIL_SANDBOX__PYTHON is Python {found.version}. It must be 3.9 or newer.")
    return found


def _mounts(visible: list[Path], hidden: list[Path]) -> Iterator[str]:
    """Shows each visible path in its own place, and covers the hidden ones wherever that would show them."""
    roots = [path for path in dict.fromkeys(visible) if not any(parent in visible for parent in path.parents)]
    for root in roots:
        for parent in reversed(root.parents[:-1]):
            yield from ("--dir", str(parent))  # which bubblewrap would otherwise keep from other users
        yield from ("--ro-bind", str(root), str(root))
    for root in roots:
        for secret in {path.resolve() for path in hidden if path.is_dir()}:
            if secret.is_relative_to(root.resolve()):
                cover = str(root / secret.relative_to(root.resolve()))
                yield from ("--tmpfs", cover, "--remount-ro", cover)
