"""Cancelling runs, and answering their questions."""

import asyncio
from typing import Any

from sqlalchemy import Connection

from deertrail.engine.records import Answer
from deertrail.errors import Code, WorkflowError, not_found, suggest
from deertrail.graph.schemas import Schema
from deertrail.jsontext import Json
from deertrail.services import run_views
from deertrail.services.access import Actor, RunAccess, run_for
from deertrail.services.deps import Deps
from deertrail.services.files import admit_files
from deertrail.services.replies import Listing, Time
from deertrail.services.run_views import PendingInput, RunDetail
from deertrail.store import artifacts, questions, runs, transitions
from deertrail.store.columns import now
from deertrail.store.events import News
from deertrail.store.paging import PageRequest
from deertrail.store.questions import StoredQuestion


class InboxItem(PendingInput):
    run_id: str
    workflow_id: str
    workflow_name: str
    user_id: str
    """Who started the run."""
    created_at: Time


async def cancel(deps: Deps, actor: Actor, run_id: str) -> RunDetail:
    access = await run_for(deps, actor, run_id)
    access.require_steering()
    return await _after(deps, access, await deps.store.write(transitions.request_cancel, run_id, actor.id))


async def resume(
    deps: Deps, actor: Actor, run_id: str, token: str, action: str | None, values: dict[str, Json]
) -> RunDetail:
    access = await run_for(deps, actor, run_id, as_assignee=True)
    question = await deps.store.read(questions.question_by_token, run_id, token)
    if question is None or not access.viewer.may_answer(question.assignees.split()):
        if not access.viewer.permissions:
            raise not_found("run", run_id)
        if question is None and access.viewer.may_steer:
            raise WorkflowError(Code.INPUT_INVALID, "resumeToken is not that of any question of this run.")
        raise WorkflowError(Code.FORBIDDEN, "This question is not yours to answer.")
    if question.answer and question.answer["action"]:
        return await _after(deps, access, None)
    schema = Schema(question.body["formSchema"])
    answer = Answer(_chosen(action, question.body["actions"]), schema.with_defaults(values))
    schema.check(answer.values, Code.INPUT_INVALID, "The answer")
    files = await admit_files(deps, actor, schema, answer.values)
    return await _after(deps, access, await deps.store.write(_accept, question, answer, files, actor.id))


def _chosen(action: str | None, actions: list[str]) -> str:
    if action is None and len(actions) == 1:
        return actions[0]
    if action is None or action not in actions:
        hint = suggest(action or "", actions)
        raise WorkflowError(
            Code.INPUT_INVALID, f"action must be one of the question's.{hint}", details={"actions": actions}
        )
    return action


def _accept(
    connection: Connection, question: StoredQuestion, answer: Answer, files: list[str], actor_id: str
) -> News | None:
    run = runs.lock_run(connection, question.run_id)
    latest = questions.question_by_token(connection, question.run_id, question.token)
    if latest and latest.answer and latest.answer["action"]:
        return None
    in_time = question.expires_at is None or now() < question.expires_at
    if not (run and run.status != "cancel_requested" and in_time and questions.is_open(connection, question)):
        raise WorkflowError(
            Code.STATE_CONFLICT, "The question is closed: it timed out, or its branch or run was stopped."
        )
    artifacts.give_to_run(connection, run.id, files)
    return transitions.accept_answer(connection, run, question, answer, actor_id)


async def _after(deps: Deps, access: RunAccess, news: News | None) -> RunDetail:
    deps.store.hub.publish(news)
    deps.stir()
    return await run_views.show(deps, await run_views.refreshed(deps, access))


async def inbox(deps: Deps, actor: Actor, request: PageRequest) -> Listing[InboxItem]:
    only_id = actor.confinement.workflow_id if actor.confinement else None
    page = await deps.store.read(questions.inbox, actor.user, only_id, request)
    ids = list({question.run_id: None for question in page.items})
    accesses = dict(
        zip(ids, await asyncio.gather(*(run_for(deps, actor, id, as_assignee=True) for id in ids)), strict=True)
    )
    items = []
    for question in page.items:
        access = accesses[question.run_id]
        shown: dict[str, Any] = run_views.pending_input(question, access.viewer)
        if shown.get("resumeToken"):
            about = {"runId": access.run.id, "workflowId": access.workflow.id, "workflowName": access.workflow.name}
            items.append(
                InboxItem.model_validate(
                    shown | about | {"userId": access.run.owner_id, "createdAt": question.created_at}
                )
            )
    return Listing[InboxItem](items=items, next_cursor=page.next_cursor)
