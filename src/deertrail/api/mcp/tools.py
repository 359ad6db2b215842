"""The tools: one for each published workflow that the caller may run, and a few for runs and files."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from mcp import types
from pydantic import Field, ValidationError

from deertrail import jsontext
from deertrail.api.mcp import files, schemas
from deertrail.api.mcp.progress import Notify, Progress
from deertrail.api.routing import Call
from deertrail.errors import Code, WorkflowError, unexpected
from deertrail.graph.strict import Strict, complaints, spell
from deertrail.jsontext import Json
from deertrail.services import catalogue, run_views, starting, steering
from deertrail.services.catalogue import SubworkflowEntry
from deertrail.services.files import list_for_run
from deertrail.services.run_views import AT_REST, RunDetail
from deertrail.services.tool_names import tool_name, workflow_id_of
from deertrail.store.paging import PageRequest

PAGE = 1000
"""Many clients read only the first page."""

INSTRUCTIONS = (
    "Each workflow is a tool, and each call of it starts a new run. If the result has no output yet, do as its "
    '"next" says, and do not call the workflow again.'
)
_STILL_GOING = "The run goes on. Call get_run with this runId to wait for it. Do not start it again."
_ASKING = (
    "Put each question to the user, and pass on their answer with answer_question. Do not answer in their place. "
    "A question with no resumeToken is for someone else: call get_run later."
)


@dataclass(frozen=True)
class Tools:
    request: Call
    wait: float
    notify: Notify | None = None

    async def listing(self, cursor: str | None) -> types.ListToolsResult:
        page = await catalogue.runnable_workflows(self.request.deps, self.request.actor, PageRequest(PAGE, cursor))
        tools = await asyncio.to_thread(lambda: [_workflow_tool(each) for each in page.items])
        return types.ListToolsResult(tools=tools if cursor else _own_tools() + tools, nextCursor=page.next_cursor)

    async def call(self, name: str, arguments: dict[str, Json]) -> types.CallToolResult:
        """A refusal is a result too, so that the model reads it and can mend its call."""
        try:
            if name in _OWN:
                return await _checked(_OWN[name], arguments).perform(self)
            deps, actor = self.request.deps, self.request.actor
            run, _ = await starting.start(deps, actor, await workflow_id_of(deps, actor, name), arguments)
            return await self.outcome(run, after=0)
        except Exception as fault:  # noqa: BLE001 - `unexpected` logs it
            return _result({"error": unexpected(fault).to_json()}, failed=True)

    async def outcome(self, run: RunDetail, after: int, seconds: float | None = None) -> types.CallToolResult:
        """Waits until the run has ended or needs a person, and tells of the events past `after` meanwhile."""
        deps, progress = self.request.deps, Progress(self.request, run.id, after, self.notify)
        seconds = self.wait if seconds is None else min(seconds, self.wait)
        try:
            if seconds and run.status not in AT_REST:
                async with progress.live():
                    await run_views.get(deps, self.request.actor, run.id, seconds)
                self.request.actor = await self.request.identify()  # The token may have been revoked by now.
                run = await run_views.get(deps, self.request.actor, run.id)
            await progress.catch_up(run.last_seq)
            made = await list_for_run(deps, self.request.actor, run.id, PageRequest(deps.settings.limits.max_artifacts))
        except WorkflowError as error:
            return _result({"runId": run.id, "error": error.to_json()}, failed=True)
        report = self.report(run, [file.model_dump() for file in made.items])
        return _result(report, failed=run.status in ("failed", "cancelled"))

    def report(self, run: RunDetail, made: list[dict[str, Json]]) -> dict[str, Json]:
        def addressed(found: list[dict[str, Json]]) -> list[dict[str, Json]]:
            return [files.with_addresses(self.request, run.id, file) for file in found]

        questions = [each.model_dump() | {"attachments": addressed(each.attachments)} for each in run.pending_inputs]
        report: dict[str, Json] = {"runId": run.id, "status": run.status}
        if run.status == "completed" and run.inputs is not None:
            report["output"] = run.output
        more = {
            "error": run.error and run.error.model_dump(mode="json"),
            "files": addressed(made),
            "questions": questions,
            "next": _ASKING if questions else None if run.finished_at else _STILL_GOING,
        }
        return report | {name: value for name, value in more.items() if value}


def _result(content: dict[str, Json], *, failed: bool = False) -> types.CallToolResult:
    """Most clients show their model the text alone."""
    text = types.TextContent(type="text", text=jsontext.dumps(content))
    return types.CallToolResult(content=[text], structuredContent=content, isError=failed)


def _workflow_tool(workflow: SubworkflowEntry) -> types.Tool:
    return types.Tool(
        name=tool_name(workflow.workflow_id, workflow.name),
        title=workflow.name,
        description=f'Runs the workflow "{workflow.name}". {workflow.description}'.strip(),
        inputSchema=schemas.of_arguments(workflow.input_schema),
        outputSchema=schemas.of_result(workflow.output_schema),
    )


class _Arguments(Strict, ABC):
    """A subclass is a tool. Models read its docstring and those of its fields."""

    read_only: ClassVar[bool] = False

    @abstractmethod
    async def perform(self, tools: Tools) -> types.CallToolResult: ...


class GetRun(_Arguments):
    """Waits for a workflow's run, and gives its status, its output and files, or the questions that it is asking."""

    read_only = True
    run_id: str
    wait: bool = True
    """False gives the status at once."""

    async def perform(self, tools: Tools) -> types.CallToolResult:
        run = await run_views.get(tools.request.deps, tools.request.actor, self.run_id)
        return await tools.outcome(run, run.last_seq, None if self.wait else 0)


class AnswerQuestion(_Arguments):
    """Passes on the user's answer to a question that a run is asking, then waits for the run as get_run does."""

    run_id: str
    resume_token: str
    """The question's."""
    action: str = ""
    """One of the question's actions. It may be left out if there is only one."""
    values: dict[str, Any] = Field(default_factory=dict)
    """They must fit the question's formSchema."""

    async def perform(self, tools: Tools) -> types.CallToolResult:
        deps, actor = tools.request.deps, tools.request.actor
        run = await steering.resume(deps, actor, self.run_id, self.resume_token, self.action or None, self.values)
        if run.inputs is None:  # An assignee, whose part is done.
            return _result({"runId": run.id, "status": run.status})
        return await tools.outcome(run, run.last_seq)


class CancelRun(_Arguments):
    """Stops a workflow's run. One that has ended stays as it is."""

    run_id: str

    async def perform(self, tools: Tools) -> types.CallToolResult:
        run = await steering.cancel(tools.request.deps, tools.request.actor, self.run_id)
        return _result({"runId": run.id, "status": run.status})


class ReadRunFile(_Arguments):
    """Gives the text of a run's PDF, Word, Excel, CSV or text file, or shows its image."""

    read_only = True
    run_id: str
    artifact_id: str

    async def perform(self, tools: Tools) -> types.CallToolResult:
        return types.CallToolResult(content=await files.for_a_model(tools.request, self.run_id, self.artifact_id))


class UploadFile(_Arguments):
    """Stores a file, and gives the object to pass wherever a workflow or a question takes a file."""

    name: str
    """With its extension, such as sales.csv."""
    text: str | None = None
    """The content of a text file."""
    base64: str | None = None
    """The content of any other file."""

    async def perform(self, tools: Tools) -> types.CallToolResult:
        return _result(await files.upload(tools.request, self.name, self.text, self.base64))


_OWN: dict[str, type[_Arguments]] = {
    "get_run": GetRun,
    "answer_question": AnswerQuestion,
    "cancel_run": CancelRun,
    "read_run_file": ReadRunFile,
    "upload_file": UploadFile,
}


@cache
def _own_tools() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=inspect.getdoc(kind),
            inputSchema={word: part for word, part in kind.model_json_schema().items() if word != "description"},
            annotations=types.ToolAnnotations(readOnlyHint=kind.read_only),
        )
        for name, kind in _OWN.items()
    ]


def _checked(kind: type[_Arguments], arguments: dict[str, Json]) -> _Arguments:
    """Models often send null for what they mean to leave out."""
    try:
        return kind.model_validate({name: value for name, value in arguments.items() if value is not None})
    except ValidationError as invalid:
        said = " ".join(f"{spell(place)}: {complaint}" for place, complaint in complaints(invalid))
        raise WorkflowError(Code.INPUT_INVALID, f"The arguments are not valid. {said[:2000]}") from None
