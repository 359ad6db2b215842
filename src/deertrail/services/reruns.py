"""Retry and fork: a new run that starts with some of another's executions already on its record."""

import secrets
from collections.abc import Callable

from msgspec.structs import replace
from sqlalchemy import Connection

from deertrail.engine.records import Program
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.plan import FOREACH, SUBWORKFLOW, Plan, Step
from deertrail.jsontext import dumps
from deertrail.services import run_views
from deertrail.services.access import Actor, require_unarchived, run_for
from deertrail.services.deps import Deps
from deertrail.services.run_views import RunDetail
from deertrail.services.starting import choose_program, new_run
from deertrail.settings.limits import Limits
from deertrail.store import artifacts, inheriting, questions, runs
from deertrail.store.columns import iso, new_id
from deertrail.store.inheriting import Attempt
from deertrail.store.intake import Admitted, NewRun, admit
from deertrail.store.runs import Run

Choice = Callable[[list[Attempt]], list[Attempt]]
"""Picks from the last attempts at each of the source's paths."""

_HOLDERS = (FOREACH, SUBWORKFLOW)


async def retry(deps: Deps, actor: Actor, run_id: str) -> tuple[RunDetail, bool]:
    """Returns the retry, and whether it is new. It belongs to whoever started the source."""
    access = await run_for(deps, actor, run_id)
    access.require_steering()
    require_unarchived(access.workflow)
    source = access.run
    if source.version_number is None:
        actor.require(access.workflow, "edit")
    if source.status != "failed":
        raise WorkflowError(Code.STATE_CONFLICT, f"Only a failed run can be retried, and this one is {source.status}.")
    program = await deps.programs.get(source.version_id)
    inputs = (await run_views.unpacker(deps, source, [source.inputs])).unpack(source.inputs)
    facts = ({"startedAt": iso(source.started_at)} if source.started_at else {}) | (source.facts or {})
    lineage = {"owner_id": source.owner_id, "effect_root": source.effect_root, "retry_of": source.id, "facts": facts}
    arrival = new_run(deps, actor.id, program, inputs, "run.retry", source, dedupe_key=f"retry:{source.id}", **lineage)
    return await _begin(deps, actor, source, arrival, lambda stored: _reopen_merge_sources(stored, program))


async def fork(deps: Deps, actor: Actor, run_id: str, node_id: str, version_id: str | None, draft: bool) -> RunDetail:
    access = await run_for(deps, actor, run_id)
    actor.require(access.workflow, "view_sensitive_output", "run")
    source = access.run
    program = await choose_program(
        deps, actor, access.workflow, version_id or (None if draft else source.version_id), draft
    )
    plan = program.plan
    if node_id not in plan.steps:
        raise WorkflowError(
            Code.INPUT_INVALID, f'The graph has no node "{node_id[:100]}".{suggest(node_id, plan.steps)}'
        )
    given = (await run_views.unpacker(deps, source, [source.inputs])).unpack(source.inputs)
    inputs = plan.graph.input_schema.with_defaults(given)
    plan.graph.input_schema.check(inputs, Code.INPUT_INVALID, "The source run's input")
    same_inputs = inputs == given
    kept = (
        _unchanged_upstream((await deps.programs.get(source.version_id)).plan, plan, node_id) if same_inputs else set()
    )
    facts = {name: value for name, value in (source.facts or {}).items() if name != "startedAt"}
    arrival = new_run(
        deps, actor.id, program, inputs, "run.fork", source if same_inputs else None, fork_of=source.id, facts=facts
    )

    def choose(stored: list[Attempt]) -> list[Attempt]:
        return [each for each in stored if _name(each.path.partition("/")[0]) in kept]

    return (await _begin(deps, actor, source, arrival, choose))[0]


async def _begin(deps: Deps, actor: Actor, source: Run, arrival: NewRun, choose: Choice) -> tuple[RunDetail, bool]:
    admitted = await deps.store.write(_admit_with_record, source.id, arrival, choose, deps.settings.limits)
    deps.stir()
    return await run_views.get(deps, actor, admitted.run.id), admitted.is_new


def _admit_with_record(
    connection: Connection, source_id: str, arrival: NewRun, choose: Choice, limits: Limits
) -> Admitted:
    run_id = arrival.run.id
    answered = {
        question.number: question
        for question in questions.all_questions(connection, source_id)
        if question.answer and question.answer["action"]
    }
    arrival.run.answers = len(answered)
    [admitted] = admit(connection, [arrival], limits)
    if isinstance(admitted, WorkflowError):
        raise admitted
    if not admitted.is_new:
        return admitted
    if runs.lock_run(connection, source_id) is None:
        raise WorkflowError(Code.STATE_CONFLICT, "The source run has just been deleted.")
    kept = _worth_keeping(choose(inheriting.last_attempts(connection, source_id)), set(answered))
    inheriting.hand_on(connection, source_id, run_id, kept)
    unread = [answered[each.number] for each in kept if each.status == "awaiting_input"]
    questions.add_questions(
        connection, [replace(each, run_id=run_id, id=new_id("que"), token=secrets.token_urlsafe()) for each in unread]
    )
    artifacts.share_with_run(connection, source_id, run_id, {each.number for each in kept if each.settled})
    return admitted


def _worth_keeping(stored: list[Attempt], answered: set[int]) -> list[Attempt]:
    """What is settled; the loops and calls around it; answers not yet acted on; and writes that may have happened."""
    kept = []
    over: set[int | None] = set()
    for each in stored:
        if each.settled or each.parent in over:
            over.add(each.number)
            kept += [each] if each.settled else []
        elif each.node_type in _HOLDERS:
            kept.append(each.changed(status="running", fatal=False, error=None, finished_at=None))
        elif each.number in answered and each.status in ("cancelled", "awaiting_input"):
            kept.append(each.changed(status="awaiting_input", finished_at=None))
        elif each.unsure:
            kept.append(each.changed(status="failed", fatal=False))
    return kept


def _name(part_of_path: str) -> str:
    return part_of_path.partition("[")[0]


def _step_at(program: Program, path: str) -> Step:
    *outer, name = map(_name, path.split("/"))
    for step in (program.plan.steps[each] for each in outer):
        program = program.children[step.config.version_id] if step.type == SUBWORKFLOW else program
    return program.plan.steps[name]


def _reopen_merge_sources(stored: list[Attempt], program: Program) -> list[Attempt]:
    """A merge that failed would just fail again, unless the failed sources that fed nothing else get another try."""
    reopened: set[str] = set()
    for each in stored:
        if each.fatal and each.node_type == "merge":
            merge, prefix = _step_at(program, each.path), each.path.removesuffix(each.node_id)
            sources = (link.source for link in merge.incoming)
            reopened |= {prefix + step.id for step in sources if all(link.target is merge for link in step.outgoing)}
    return [
        each.changed(ports=None, data=None, extras=None) if each.path in reopened and each.status == "failed" else each
        for each in stored
    ]


def _shape(step: Step) -> str:
    """All that decides a step's result, apart from the results before it."""
    config = step.raw_config | {"body": None} if step.type == FOREACH else step.raw_config
    inside = sorted(_shape(inner) for inner in step.body.steps) if step.body else []
    links = [(link.source.id, link.port or "") for link in step.incoming]
    if step.type != "merge":  # Only a merge goes by the order of its edges.
        links.sort()
    wired = sorted({link.port or "" for link in step.outgoing} & {"exhausted", "timeout"})
    return dumps([step.id, step.type, sorted(config.items()), step.on_error, links, wired, inside])


def _unchanged_upstream(old: Plan, new: Plan, node_id: str) -> set[str]:
    """The top-level steps to keep. A node inside a loop is run again with its whole loop."""
    *_, target = new.steps[node_id].enclosing()
    if old.graph.settings.timezone != new.graph.settings.timezone:
        return set()
    shapes = {step.id: _shape(step) for step in old.root.steps}
    kept_bits, kept = 0, set()
    for step in new.root.steps:
        if target.upstream >> step.index & 1 and not step.upstream & ~kept_bits and shapes.get(step.id) == _shape(step):
            kept_bits |= 1 << step.index
            kept.add(step.id)
    return kept
