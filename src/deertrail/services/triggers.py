"""Managing triggers. One belongs to the user whom it runs as; the workflow's owner may see, pause and delete it."""

import asyncio
import copy
import secrets
from typing import Any

import msgspec
from sqlalchemy import Connection

from deertrail.engine.records import Program
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.services.access import Actor, workflow_for
from deertrail.services.cron import Schedule
from deertrail.services.deps import Deps
from deertrail.services.files import admit_files
from deertrail.services.replies import Listing
from deertrail.services.starting import choose_program
from deertrail.services.trigger_models import (
    SCHEDULE_FIELDS,
    NewTrigger,
    TriggerChanges,
    TriggerReply,
    TriggerWithSecret,
)
from deertrail.services.users import existing_user
from deertrail.store import triggers
from deertrail.store.columns import new_id, now
from deertrail.store.paging import PageRequest
from deertrail.store.triggers import Trigger, record
from deertrail.store.users import hash_token

HOOKS = "/api/workflow-hooks"


async def create(deps: Deps, actor: Actor, workflow_id: str, wanted: NewTrigger) -> TriggerWithSecret:
    await workflow_for(deps, actor, workflow_id, "run")
    actor.require_self_or_admin(user_id := wanted.user_id or actor.id)
    given = _fitting(wanted.kind, wanted)
    blank = Trigger(new_id("trg"), workflow_id, wanted.kind, "", user_id, True, {}, actor.id, now())
    trigger, secret = msgspec.structs.replace(blank, **given), None
    program = await _rehearse(deps, trigger)
    if trigger.kind == "schedule":
        trigger.timezone = trigger.timezone or program.plan.graph.settings.timezone
        trigger.missed = trigger.missed or "latest"
        trigger.next_at = _first_tick(trigger)
    else:
        trigger.secret_hash = hash_token(secret := _new_secret())

    def add(connection: Connection) -> None:
        triggers.add(connection, trigger)
        record(connection, actor.id, "trigger.create", trigger, **_for_audit(trigger))

    await deps.store.write(add)
    return await _show(deps, trigger, secret)


async def list_all(deps: Deps, actor: Actor, workflow_id: str, request: PageRequest) -> Listing[TriggerReply]:
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_unconfined()
    only = None if actor.is_in_charge_of(workflow) else actor.id
    page = await deps.store.read(triggers.list_for, workflow_id, only, request)
    items = await asyncio.gather(*(_show(deps, each) for each in page.items))
    return Listing[TriggerReply](items=list(items), next_cursor=page.next_cursor)


async def get(deps: Deps, actor: Actor, workflow_id: str, id: str) -> TriggerReply:
    return await _show(deps, await _trigger_for(deps, actor, workflow_id, id))


async def update(deps: Deps, actor: Actor, workflow_id: str, id: str, changes: TriggerChanges) -> TriggerReply:
    seen = await _trigger_for(deps, actor, workflow_id, id)
    given = _fitting(seen.kind, changes)
    if given != {"enabled": False}:
        _require_control(actor, seen)
        await _rehearse(deps, msgspec.structs.replace(seen, **given))

    def change(connection: Connection) -> Trigger:
        before = _locked(connection, id)
        after = msgspec.structs.replace(before, **given)
        if (after.cron, after.timezone, after.enabled) != (before.cron, before.timezone, before.enabled):
            after.next_at = _first_tick(after)
        triggers.change(connection, id, next_at=after.next_at, **given)
        record(connection, actor.id, "trigger.update", after, fields=list(given), **_for_audit(after))
        return after

    return await _show(deps, await deps.store.write(change))


async def replace_secret(deps: Deps, actor: Actor, workflow_id: str, id: str) -> TriggerWithSecret:
    trigger, secret = await _trigger_for(deps, actor, workflow_id, id), _new_secret()
    _require_control(actor, trigger)
    if trigger.kind != "webhook":
        raise WorkflowError(Code.STATE_CONFLICT, "Only a webhook has a secret.")

    def change(connection: Connection) -> None:
        triggers.change(connection, _locked(connection, id).id, secret_hash=hash_token(secret))
        record(connection, actor.id, "trigger.secret", trigger)

    await deps.store.write(change)
    return await _show(deps, trigger, secret)


async def delete(deps: Deps, actor: Actor, workflow_id: str, id: str) -> None:
    trigger = await _trigger_for(deps, actor, workflow_id, id)

    def remove(connection: Connection) -> None:
        if triggers.delete(connection, id):
            record(connection, actor.id, "trigger.delete", trigger)

    await deps.store.write(remove)


async def runner_of(deps: Deps, trigger: Trigger) -> Actor:
    """The trigger's user, with the rights that they have now."""
    user = await existing_user(deps, trigger.user_id)
    workflow = await deps.store.find_workflow(trigger.workflow_id, user)
    if workflow is None or "run" not in workflow.permissions_of(user):
        why = "is disabled. Ask an admin" if user.disabled else 'lacks the permission "run". Ask the workflow\'s owner'
        raise WorkflowError(Code.FORBIDDEN, f'The trigger runs as "{user.id}", who {why}.')
    return Actor(user)


async def _rehearse(deps: Deps, trigger: Trigger) -> Program:
    """Raises whatever would keep the trigger from starting a run now."""
    runner = await runner_of(deps, trigger)
    workflow = await workflow_for(deps, runner, trigger.workflow_id)
    if workflow.latest_version_id is None:
        raise WorkflowError(Code.STATE_CONFLICT, "A trigger starts the latest version. Publish the workflow first.")
    program = await choose_program(deps, runner, workflow, None, False)
    if trigger.kind == "schedule":
        schema = program.plan.graph.input_schema
        inputs = schema.with_defaults(copy.deepcopy(trigger.inputs))
        schema.check(inputs, Code.INPUT_INVALID, "The input")
        await admit_files(deps, runner, schema, inputs)
    return program


async def _show(deps: Deps, trigger: Trigger, secret: str | None = None) -> TriggerWithSecret:
    reply = TriggerWithSecret.model_validate(trigger)
    reply.secret, reply.path = secret, f"{HOOKS}/{trigger.id}" if trigger.kind == "webhook" else None
    try:
        await _rehearse(deps, trigger)
    except WorkflowError as problem:
        reply.problem = problem.message
    return reply


async def _trigger_for(deps: Deps, actor: Actor, workflow_id: str, id: str) -> Trigger:
    workflow = await workflow_for(deps, actor, workflow_id)
    actor.require_unconfined()
    trigger = await deps.store.lookup(triggers.get, id)
    if (
        trigger
        and trigger.workflow_id == workflow_id
        and (trigger.user_id == actor.id or actor.is_in_charge_of(workflow))
    ):
        return trigger
    raise not_found("trigger", id)


def _require_control(actor: Actor, trigger: Trigger) -> None:
    """Whoever sets a trigger's inputs or knows its secret acts as its user."""
    if trigger.user_id != actor.id and not actor.user.admin:
        message = f'This trigger runs as "{trigger.user_id}". Unless you are an admin, you may only pause or delete it.'
        raise WorkflowError(Code.FORBIDDEN, message)


def _locked(connection: Connection, id: str) -> Trigger:
    if trigger := triggers.get(connection, id, lock=True):
        return trigger
    raise not_found("trigger", id)


def _fitting(kind: str, changes: TriggerChanges) -> dict[str, Any]:
    given = changes.given()
    if kind == "webhook" and (extra := [name for name in SCHEDULE_FIELDS if name in given]):
        raise WorkflowError(Code.INPUT_INVALID, f"A webhook has no {extra[0]}. Remove it, or make a schedule.")
    return given


def _first_tick(trigger: Trigger) -> int | None:
    if trigger.enabled and trigger.cron and trigger.timezone:
        return Schedule(trigger.cron, trigger.timezone).next_after(now())
    return None


def _for_audit(trigger: Trigger) -> dict[str, Any]:
    return {name: getattr(trigger, name) for name in ("name", "enabled", *SCHEDULE_FIELDS)}


def _new_secret() -> str:
    return f"dth_{secrets.token_urlsafe(32)}"
