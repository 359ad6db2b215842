"""Starting runs."""

import hashlib
from typing import Any

from deertrail import jsontext
from deertrail.engine.records import Program
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.hashing import canonical
from deertrail.jsontext import Json
from deertrail.monitoring import metrics
from deertrail.services import checking, run_views
from deertrail.services.access import Actor, access_to, require_unarchived, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.files import admit_files
from deertrail.services.run_views import RunDetail
from deertrail.store import audit
from deertrail.store.columns import new_id, now
from deertrail.store.events import preview, run_event
from deertrail.store.intake import NewRun
from deertrail.store.runs import Run, run_by_dedupe_key
from deertrail.store.values import Packer
from deertrail.store.workflows import Workflow
from deertrail.worker.recorder import PREVIEW_BYTES


async def start(
    deps: Deps,
    actor: Actor,
    workflow_id: str,
    inputs: dict[str, Json],
    *,
    version_id: str | None = None,
    draft: bool = False,
    key: str | None = None,
    facts: dict[str, Json] | None = None,
    wait: float = 0,
) -> tuple[RunDetail, bool]:
    """Returns the run, and whether it is new. `facts` are further fields of the expression root `run`."""
    workflow = await workflow_for(deps, actor, workflow_id, "run")
    request_hash = key and hashlib.sha256(canonical(inputs)).hexdigest()
    dedupe_key = key and hashlib.sha256(jsontext.encode([actor.id, workflow_id, key])).hexdigest()
    try:
        program = await choose_program(deps, actor, workflow, version_id, draft)
        schema = program.plan.graph.input_schema
        inputs = schema.with_defaults(inputs)
        schema.check(inputs, Code.INPUT_INVALID, "The input")
        files = await admit_files(deps, actor, schema, inputs)
    except WorkflowError:
        # The workflow may have changed since the key was first used. A refusal would say that no run was made.
        if not (dedupe_key and (earlier := await deps.store.read(run_by_dedupe_key, dedupe_key))):
            raise
        return await _repeated(deps, actor, earlier, request_hash, wait), False
    arrival = new_run(
        deps, actor.id, program, inputs, "run.create", facts=facts, request_hash=request_hash, dedupe_key=dedupe_key
    )
    arrival.artifact_ids = files
    with deps.store.hub.watching(arrival.run.id) as watch:
        admitted = await deps.intake.submit(arrival)
        if admitted.is_new:
            access = await access_to(deps, actor, admitted.run, workflow)
            return await run_views.show(deps, await run_views.until_at_rest(deps, access, watch, wait)), True
    return await _repeated(deps, actor, admitted.run, request_hash, wait), False


async def _repeated(deps: Deps, actor: Actor, earlier: Run, request_hash: str | None, wait: float) -> RunDetail:
    if earlier.request_hash != request_hash:
        message = "This idempotencyKey was used with other inputs. Use a new key for a new run."
        raise WorkflowError(Code.STATE_CONFLICT, message, details={"runId": earlier.id})
    metrics.DUPLICATES.add("idempotency_key")
    return await run_views.get(deps, actor, earlier.id, wait)


async def choose_program(deps: Deps, actor: Actor, workflow: Workflow, version_id: str | None, draft: bool) -> Program:
    require_unarchived(workflow)
    if draft:
        if version_id:
            raise WorkflowError(Code.INPUT_INVALID, 'Give either a versionId or the executionMode "draft", not both.')
        return await deps.programs.get(await checking.snapshot(deps, actor, workflow))
    if not (id := version_id or workflow.latest_version_id):
        message = 'The workflow has not been published. Publish it, or run it with the executionMode "draft".'
        raise WorkflowError(Code.STATE_CONFLICT, message)
    program = await deps.programs.get(id)
    if program.workflow_id != workflow.id or (program.version_number is None and program.publisher_id != actor.id):
        raise not_found("version", id)
    if id != workflow.latest_version_id:
        actor.require(workflow, "publish" if program.version_number else "edit")
    return program


def new_run(
    deps: Deps, actor_id: str, program: Program, inputs: Json, action: str, source: Run | None = None, **fields: Any
) -> NewRun:
    """With a `source`, the run has that run's inputs, and shares its stored values."""
    id = new_id("run")
    large_values: list[tuple[Any, ...]] = []
    packed = (
        source.inputs if source else Packer(id, deps.settings.limits, large_values.append).pack(inputs, "The input")[0]
    )
    given: dict[str, Any] = {
        "owner_id": actor_id,
        "family_id": source.family_id if source else id,
        "effect_root": id,
    } | fields
    run = Run(
        id,
        program.workflow_id,
        program.version_id,
        program.version_number,
        status="queued",
        inputs=packed,
        created_at=now(),
        **given,
    )
    public = {
        "userId": run.owner_id,
        "versionNumber": run.version_number,
        "retryOfRunId": run.retry_of,
        "forkOfRunId": run.fork_of,
    }
    shown = preview("inputs", inputs, PREVIEW_BYTES, f"/api/workflows/runs/{id}")
    shown["inputs"] = deps.masker.mask(shown["inputs"])
    events = [run_event("run.created", public, shown), run_event("run.queued", {})]
    summary = {"versionId": run.version_id, "sourceRunId": run.retry_of or run.fork_of}
    return NewRun(run, events, audit.entry(actor_id, action, summary, run.workflow_id, id), large_values)
