"""An agent's own tools: reading skills' files, writing files, and running Python in the sandbox.

Files stay in memory until the attempt succeeds, so these tools leave nothing behind that a retry could repeat.
"""

import asyncio
import mimetypes
from dataclasses import replace
from pathlib import Path, PurePosixPath

from deertrail import jsontext
from deertrail.connectors.agents.backend import Attempt
from deertrail.connectors.agents.definitions import Skill
from deertrail.connectors.agents.tool import BeginEffect, Tool, ToolError
from deertrail.engine.nodes import File
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json
from deertrail.nodes.code import CodeJob, CodeRunner

_CODE_SECONDS = 60
_MAX_READ_BYTES = 4 * 1024 * 1024
_MAX_LISTED = 200

_READ = "Reads a text file: /skills/NAME/…, /inputs/NAME or /outputs/NAME. Given a skill's folder, lists its files."
_WRITE = "Writes a text file to /outputs. The user receives every file there, so there is no need to repeat its text."
_RUN = (
    "Runs Python in a sandbox with no network. The code must define main(inputs), which returns a dict. "
    "Attachments and the files written so far are in /inputs; files that the code writes to /outputs go to the user. "
    'The runtime "monty" is a fast subset of Python with json, re, math and datetime; "cpython" is all of Python. '
    'With "skill", that skill\'s folder is at /skill, and under "cpython" its modules can be imported.'
)


def _parameters(*required: str, **optional: Json) -> Json:
    properties = {name: {"type": "string"} for name in required} | optional
    return {"type": "object", "properties": properties, "required": list(required)}


def _text(arguments: dict[str, Json], name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise ToolError(f'"{name}" is required, as a string.')
    return value


class Workspace:
    def __init__(self, attempt: Attempt, loaded: list[Skill], others: list[Skill]) -> None:
        self._attempt = attempt
        self._skills = {skill.name: skill for skill in (*loaded, *others)}
        self.active = list(loaded)
        """The skills that the node loaded, and those whose instructions the agent has read."""
        self.files: dict[str, File] = {}

    def tools(self) -> list[Tool]:
        run = _parameters("code", runtime={"type": "string", "enum": ["monty", "cpython"]}, skill={"type": "string"})
        return [
            Tool("read_file", _READ, _parameters("path"), self._read),
            Tool("write_file", _WRITE, _parameters("path", "content", append={"type": "boolean"}), self._write),
            Tool("run_python", _RUN, run, self._run),
        ]

    async def _read(self, arguments: dict[str, Json], _: BeginEffect) -> str:
        path = PurePosixPath(_text(arguments, "path"))
        if path.parent.name in ("inputs", "outputs") and (file := self._at_hand().get(path.name)):
            return _decode(file.content)
        skill, relative = self._place(path)
        text = await asyncio.to_thread(_read_skill, skill, relative)
        if skill not in self.active and PurePosixPath(relative).name.lower() == "skill.md":
            self.active.append(skill)
        return text

    def _place(self, path: PurePosixPath) -> tuple[Skill, str]:
        """Skills name their files as /skills/NAME/…, as DeerFlow's /mnt/skills/public/NAME/…, or by a relative path."""
        for index, part in enumerate(path.parts):
            named = (skill for skill in self._skills.values() if part in (skill.name, skill.folder.name))
            if (index == 0 or "skills" in path.parts[:index]) and (skill := next(named, None)):
                return skill, "/".join(path.parts[index + 1 :])
        if self.active and not path.is_absolute():
            return self.active[-1], str(path)
        raise ToolError(f"There is no file {path}.")

    async def _write(self, arguments: dict[str, Json], _: BeginEffect) -> str:
        name, content = PurePosixPath(_text(arguments, "path").replace("\\", "/")).name, _text(arguments, "content")
        if not name.strip(". ") or not name.isprintable() or len(name.encode()) > 200:
            raise ToolError('"path" should end in a short file name, such as report.md.')
        before = self.files[name].content if arguments.get("append") and name in self.files else b""
        mime_type = "text/markdown" if name.endswith(".md") else mimetypes.guess_type(name)[0] or "text/plain"
        self._keep(File(name, mime_type, before + content.encode()))
        return f"Wrote /outputs/{name}."

    async def _run(self, arguments: dict[str, Json], _: BeginEffect) -> str:
        work, skill = self._attempt.work, arguments.get("skill")
        runtime: Json = arguments.get("runtime") or "monty"
        if runtime not in ("monty", "cpython"):
            raise ToolError('"runtime" is "monty" or "cpython".')
        job = CodeJob(_text(arguments, "code"), {}, runtime, list(self._at_hand().values()), _CODE_SECONDS)
        if skill:
            if _text(arguments, "skill") not in self._skills:
                raise ToolError(f'There is no skill "{skill}".')
            job = replace(job, folder=self._skills[skill].folder)
        printed: list[str] = []
        try:
            outcome = await (await work.use(CodeRunner)).run(job, printed.append)
        except WorkflowError as error:
            raise ToolError("\n".join([error.message, *printed])) from None
        for file in outcome.files:
            self._keep(file)
        extras = {"printed": "".join(printed), "files": [f"/outputs/{file.name}" for file in outcome.files]}
        return jsontext.dumps({"result": outcome.value} | {key: value for key, value in extras.items() if value})

    def _at_hand(self) -> dict[str, File]:
        return {file.name: file for file in self._attempt.attachments} | self.files

    def _keep(self, file: File) -> None:
        limits = self._attempt.work.limits
        self.files[file.name] = file
        if len(self.files) > limits.max_artifacts:
            raise limits.exceeded("max_artifacts", "The agent wrote more files")
        if sum(len(each.content) for each in self.files.values()) > limits.max_artifact_bytes:
            raise limits.exceeded("max_artifact_bytes", "The agent's files have more bytes")


def _read_skill(skill: Skill, relative: str) -> str:
    if path := skill.file(relative):
        try:
            with path.open("rb") as file:
                return _decode(file.read(_MAX_READ_BYTES + 1))
        except OSError as error:
            raise ToolError(f"{relative} cannot be read: {error.strerror}.") from None
    names = sorted(str(Path(path).relative_to(skill.folder)) for path in skill.folder.rglob("*"))
    listed = "\n".join([name for name in names if skill.file(name)][:_MAX_LISTED])
    if relative and not any(name.startswith(f"{relative}/") for name in names):
        raise ToolError(f'The skill "{skill.name}" has no file {relative}. Its files are:\n{listed}')
    return listed


def _decode(content: bytes) -> str:
    if len(content) > _MAX_READ_BYTES:
        raise ToolError("The file is too large to read. Work on it with run_python.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ToolError("The file is not UTF-8 text. Work on it with run_python.") from None
