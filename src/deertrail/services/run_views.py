"""Reading runs: each reader gets the same shape, with what is not theirs to see withheld."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

from deertrail.engine.records import ExecutionStatus
from deertrail.jsontext import Json
from deertrail.services.access import Actor, RunAccess, run_for, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.replies import ErrorReply, Listing, Reply, Time, listing
from deertrail.store import executions, questions, runs
from deertrail.store.events import News, public_error
from deertrail.store.executions import StoredExecution
from deertrail.store.hub import Watch
from deertrail.store.paging import Page, PageRequest
from deertrail.store.permissions import ASKED, RUNNER, SENSITIVE, Viewer, audience
from deertrail.store.questions import StoredQuestion
from deertrail.store.runs import ENDED, LIVE, Run, RunStatus
from deertrail.store.values import Unpacker, whole_size

AT_REST = (*ENDED, "awaiting_input")


class UsageReply(Reply):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None unless a model with a known price was used."""


class PendingInput(Reply):
    resume_token: str | None = None
    """Only for those who may answer."""
    kind: Literal["form", "uncertain_effect"]
    node_id: str
    path: str
    actions: list[str]
    prompt: str | None = None
    form_schema: dict[str, Any] | None = None
    attachments: list[dict[str, Any]] = []
    assignees: list[str]
    expires_at: str | None


class RunSummary(Reply):
    id: str
    workflow_id: str
    workflow_name: str
    version_id: str
    version_number: int | None
    execution_mode: Literal["normal", "draft"]
    user_id: str
    status: RunStatus
    error: ErrorReply | None
    usage: UsageReply
    retry_of_run_id: str | None
    fork_of_run_id: str | None
    last_seq: int
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class RunDetail(RunSummary):
    inputs: dict[str, Any] | None
    """None, like `output`, for a reader who may not see them."""
    output: Any
    pending_inputs: list[PendingInput]
    may_steer: bool
    """Whether the caller may cancel or retry it."""


class NodeOutput(Reply):
    data: Any
    messages: list[Any] = []
    artifacts: list[Any] = []
    metadata: dict[str, Any] = {}
    warnings: list[str] = []


class NodeRun(Reply):
    id: str
    node_id: str
    node_type: str
    path: str
    status: ExecutionStatus
    attempt: int
    parent_node_run_id: str | None
    input: Any
    """None, like `output`, for a reader who may not see it."""
    output: NodeOutput | None
    error: ErrorReply | None
    usage: UsageReply | None
    started_at: Time
    finished_at: Time | None


def node_run_id(run_id: str, number: int | None) -> str | None:
    return f"{run_id}.{number}" if number else None


def _summary(run: Run, workflow_name: str, sees_error: bool) -> dict[str, Any]:
    return {
        "id": run.id,
        "workflowId": run.workflow_id,
        "workflowName": workflow_name,
        "versionId": run.version_id,
        "versionNumber": run.version_number,
        "executionMode": "normal" if run.version_number else "draft",
        "userId": run.owner_id,
        "status": run.status,
        "error": run.error and (run.error if sees_error else public_error(run.error)),
        "usage": {"inputTokens": run.input_tokens, "outputTokens": run.output_tokens, "costUsd": run.cost_usd},
        "retryOfRunId": run.retry_of,
        "forkOfRunId": run.fork_of,
        "lastSeq": run.last_seq,
        "createdAt": run.created_at,
        "startedAt": run.started_at,
        "finishedAt": run.finished_at,
    }


def pending_input(question: StoredQuestion, viewer: Viewer) -> dict[str, Json]:
    assignees = question.assignees.split()
    shown = question.body | {"assignees": assignees}
    if not viewer.sees(audience(ASKED, assignees)):  # The assignees too may come from the run's data.
        return shown | {"prompt": None, "formSchema": None, "attachments": [], "assignees": []}
    return shown | {"resumeToken": question.token if viewer.may_answer(assignees) else None}


async def unpacker(deps: Deps, run: Run, texts: Iterable[str | None]) -> Unpacker:
    values = Unpacker(run.family_id, texts)
    return await deps.store.read(values.fetch) if values.wanted else values


async def show(deps: Deps, access: RunAccess) -> RunDetail:
    run, viewer = access.run, access.viewer
    shown = _summary(run, access.workflow.name, viewer.sees(run.error_audience or SENSITIVE))
    shown |= {"inputs": None, "output": None, "pendingInputs": [], "maySteer": viewer.may_steer}
    if viewer.sees(RUNNER):
        values = await unpacker(deps, run, (run.inputs, run.output))
        shown["inputs"] = deps.masker.mask(values.unpack(run.inputs), None if values.wanted else run.inputs)
        shown["output"] = values.unpack(run.output)
    if run.status in LIVE and (run.batch or run.answers):
        still_open = await deps.store.read(questions.open_questions, run.id)
        mine = (each for each in still_open if viewer.permissions or viewer.may_answer(each.assignees.split()))
        shown["pendingInputs"] = [pending_input(question, viewer) for question in mine]
    return RunDetail.model_validate(shown)


async def refreshed(deps: Deps, access: RunAccess) -> RunAccess:
    return replace(access, run=await deps.store.find_run(access.run.id) or access.run)


async def until_at_rest(deps: Deps, access: RunAccess, watch: Watch, seconds: float) -> RunAccess:
    """Waits until the run has ended or waits for a person. The watch must be older than the reading of the run."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while access.run.status not in AT_REST and clock() < deadline and not deps.store.hub.closing:
        if watch.last_seq < access.run.last_seq:
            watch.learn(News(access.run.id, access.run.last_seq, access.run.status))
        while watch.status not in AT_REST and clock() < deadline and not deps.store.hub.closing:
            await watch.changed(deadline, status_only=True)
        access = await refreshed(deps, access)
        watch.learn(News(access.run.id, access.run.last_seq, access.run.status))
    return access


async def get(deps: Deps, actor: Actor, id: str, wait: float = 0) -> RunDetail:
    if not wait:
        return await show(deps, await run_for(deps, actor, id))
    with deps.store.hub.watching(id) as watch:
        return await show(deps, await until_at_rest(deps, await run_for(deps, actor, id), watch, wait))


async def list_for(
    deps: Deps, actor: Actor, workflow_id: str, status: RunStatus | None, request: PageRequest
) -> Listing[RunSummary]:
    workflow = await workflow_for(deps, actor, workflow_id, "view")
    sensitive = "view_sensitive_output" in actor.permissions_on(workflow)
    page = await deps.store.read(runs.list_runs, workflow_id, status, request)

    def summary(run: Run) -> RunSummary:
        return RunSummary.model_validate(_summary(run, workflow.name, sensitive and run.error_audience == SENSITIVE))

    return listing(Listing[RunSummary], page, summary)


def _within_bytes(page: Page[StoredExecution], most: int) -> Page[StoredExecution]:
    """A value that is stored once is sent with every node that passed it on, so a page may have to end early."""
    sizes = (sum(whole_size(text) for text in (each.input, each.data, each.extras) if text) for each in page.items)
    count = next((index for index, total in enumerate(accumulate(sizes)) if index and total > most), None)
    return page if count is None else Page(page.items[:count], str(page.items[count - 1].number))


async def list_nodes(deps: Deps, actor: Actor, id: str, path: str | None, request: PageRequest) -> Listing[NodeRun]:
    access = await run_for(deps, actor, id)
    page = await deps.store.read(executions.list_executions, id, path, request)
    page = _within_bytes(page, deps.settings.limits.max_result_bytes)
    seen = [each for each in page.items if access.viewer.sees(each.audience)]
    values = await unpacker(deps, access.run, (text for each in seen for text in (each.input, each.data, each.extras)))

    def masked(text: str | None) -> Json:
        return deps.masker.mask(values.unpack(text), None if values.wanted else text)

    def node_run(stored: StoredExecution) -> NodeRun:
        sees = access.viewer.sees(stored.audience)
        shown = {
            "id": node_run_id(id, stored.number),
            "parentNodeRunId": node_run_id(id, stored.parent),
            "input": masked(stored.input) if sees else None,
            "output": {"data": masked(stored.data), **(masked(stored.extras) or {})} if sees and stored.data else None,
            "error": stored.error and (stored.error if sees else public_error(stored.error)),
        }
        plain = ("node_id", "node_type", "path", "status", "attempt", "usage", "started_at", "finished_at")
        return NodeRun.model_validate(shown | {name: getattr(stored, name) for name in plain})

    return await asyncio.to_thread(listing, Listing[NodeRun], page, node_run)
