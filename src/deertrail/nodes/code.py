"""The `code` node: Python that runs in a sandbox."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from deertrail.engine.nodes import File
from deertrail.graph.nodetype import Problem
from deertrail.jsontext import Json

Runtime = Literal["monty", "cpython"]


@dataclass(frozen=True)
class CodeJob:
    source: str
    """Defines `main(inputs)`, plain or async, which returns an object."""
    inputs: Mapping[str, Json]
    runtime: Runtime
    files: Sequence[File]
    """Appear, read-only, in /inputs."""
    timeout_seconds: float
    dependencies: Sequence[str] = ()
    allowed_domains: Sequence[str] = ()
    folder: Path | None = None
    """A skill's folder: read-only at /skill, and importable under `cpython`."""


@dataclass(frozen=True)
class CodeOutcome:
    value: dict[str, Json]
    files: Sequence[File]
    """What the code left in /outputs."""


@dataclass(frozen=True)
class CodeReport:
    problems: Sequence[Problem]
    """Each is placed as in a code node's config: at `source`, `runtime`, `dependencies` or `allowedDomains`."""
    versions: Mapping[str, str]
    """Of the runtime and of each dependency, by name."""


class CodeRunner(Protocol):
    async def run(self, job: CodeJob, on_print: Callable[[str], None]) -> CodeOutcome:
        """Raises a WorkflowError: CODE_FAILED, LIMIT_EXCEEDED or TIMEOUT. Cancelling the task stops the code.

        `on_print` is called on the event loop, with a bounded amount of text in all.
        """

    async def check(self, job: CodeJob) -> CodeReport:
        """What would keep the job from running. The code is not run; its inputs and files are not looked at."""
