"""The `code` node: Python that runs in a sandbox."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from pydantic import AfterValidator, Field

from deertrail.engine.nodes import Catalog, File, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Value
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register
from deertrail.settings.http import DomainPattern

Runtime = Literal["monty", "cpython"]

_NOT_AN_OBJECT = 'The inputs of a code node are an object. Write them as {"name": value}.'
# The engine's own timeout comes first, since it knows whether the attempt has had an effect.
_AFTER_THE_ENGINE = 5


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
    """A skill's folder: read-only at /skill, and importable."""
    on_request: Callable[[str, str], Awaitable[None]] | None = None
    """Awaited with the method and the host before anything is sent there. For HTTPS the method is CONNECT."""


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

    def check_file_size(self, total_bytes: int) -> None:
        """Raises LIMIT_EXCEEDED if /inputs cannot hold that much, so that a caller can stop loading files."""


def _check_requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
    if not requirement or requirement.url or requirement.marker:
        raise ValueError('Write a dependency as a package\'s name and perhaps its version, such as "pandas>=2".')
    return text


class CodeConfig(NodeConfig):
    source: str = Field(json_schema_extra={"x-language": "python"})
    """Python that defines `main(inputs)`, plain or async, and returns an object from it."""
    inputs: Value | None = None
    """The object that `main` is given."""
    runtime: Runtime = "monty"
    """`monty` runs a subset of Python, anywhere. `cpython` runs all of it, and needs bubblewrap."""
    files: Value | None = None
    """What appears in /inputs: a file, a list of files, or an object of files by the names to give them."""
    dependencies: list[Annotated[str, AfterValidator(_check_requirement)]] = Field(default_factory=list)
    """For `cpython`: packages that the sandbox's environment must have, such as `pandas>=2`."""
    allowed_domains: list[DomainPattern] = Field(default_factory=list)
    """For `cpython`: the hosts that the code may call, such as `api.example.com` or `*.example.com`."""
    idempotent: bool = False
    """Whether code that has called its `allowedDomains` may be run again unasked after a crash or a timeout."""


@register
class CodeNode(WorkNode[CodeConfig]):
    """Runs Python in a sandbox. Its data is what `main` returns, and files written to /outputs become artifacts."""

    type = "code"
    title = "Code"
    category = "data"
    config_model = CodeConfig

    def check(self, config: CodeConfig, graph: Graph) -> Iterator[Problem]:
        if config.runtime == "monty":
            for key, given in (("dependencies", config.dependencies), ("allowedDomains", config.allowed_domains)):
                if given:
                    yield Problem(f'Monty takes no {key}. Set "runtime" to "cpython", or remove them.', (key,))
        if config.inputs and config.inputs.is_constant and not isinstance(config.inputs.source, dict):
            yield Problem(_NOT_AN_OBJECT, ("inputs",))

    async def verify(self, config: CodeConfig, catalog: Catalog, folder: Path | None = None) -> Iterable[Problem]:
        report = await (await catalog.use(CodeRunner)).check(replace(_job(config), folder=folder))
        for name, version in report.versions.items():
            catalog.record_runtime(name, version)
        return report.problems

    def prepare(self, config: CodeConfig, frame: Frame) -> dict[str, Json]:
        inputs = config.inputs.render(frame) if config.inputs else {}
        if not isinstance(inputs, dict):
            raise WorkflowError(Code.TYPE_MISMATCH, _NOT_AN_OBJECT)
        return {"inputs": inputs, **({"files": config.files.render(frame)} if config.files else {})}

    async def perform(self, config: CodeConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        return await run_code(config, inputs, work)


async def run_code(config: CodeConfig, inputs: dict[str, Any], work: Work, folder: Path | None = None) -> NodeResult:
    """`inputs` is what `CodeNode.prepare` returns."""
    runner = await work.use(CodeRunner)
    job = replace(
        _job(config),
        inputs=inputs["inputs"],
        files=await _open_files(inputs.get("files"), work, runner),
        timeout_seconds=work.timeout_seconds + _AFTER_THE_ENGINE,
        folder=folder,
        on_request=_request_recorder(config, work),
    )
    outcome = await runner.run(job, lambda text: work.progress(text.removesuffix("\n")))
    for file in outcome.files:
        await work.save_file(file)
    return NodeResult(data=outcome.value)


def _job(config: CodeConfig) -> CodeJob:
    return CodeJob(config.source, {}, config.runtime, (), 0, config.dependencies, config.allowed_domains)


async def _open_files(given: Json, work: Work, runner: CodeRunner) -> list[File]:
    files, size = [], 0
    for name, artifact in _named_artifacts(given):
        stated = artifact.get("size") if isinstance(artifact, dict) else None
        runner.check_file_size(size + (stated if isinstance(stated, int) else 0))
        file = await work.open_file(artifact)
        size += len(file.content)
        files.append(replace(file, name=name) if name else file)
    return files


def _named_artifacts(given: Json, name: str | None = None) -> Iterator[tuple[str | None, Json]]:
    if isinstance(given, list):
        for item in given:
            yield from _named_artifacts(item, name)
    elif isinstance(given, dict) and "artifactId" not in given and name is None:
        for key, item in given.items():
            yield from _named_artifacts(item, key)
    elif given is not None:
        yield name, given


def _request_recorder(config: CodeConfig, work: Work) -> Callable[[str, str], Awaitable[None]]:
    seen: set[tuple[str, str]] = set()

    async def record(method: str, host: str) -> None:
        if (method, host) in seen:
            return
        if method not in ("GET", "HEAD") and not config.idempotent:
            await work.begin_effect()
        seen.add((method, host))
        work.audit("code.request", {"method": method, "host": host})

    return record
