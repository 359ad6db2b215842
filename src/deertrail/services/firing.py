"""Triggers starting runs. A run's key is its tick or its delivery id, so trying twice starts it once."""

import asyncio
import copy
import hmac
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from deertrail.errors import Code, WorkflowError, unexpected
from deertrail.jsontext import Json
from deertrail.services import starting
from deertrail.services.cron import Schedule
from deertrail.services.deps import Deps
from deertrail.services.trigger_models import Delivered
from deertrail.services.triggers import runner_of
from deertrail.store import audit, triggers
from deertrail.store.columns import iso, now
from deertrail.store.database import DatabaseDownError
from deertrail.store.triggers import Trigger, record
from deertrail.store.users import hash_token

POLL_MILLIS = 2000
LATE_MILLIS = 5 * 60_000
"""A tick that nobody has fired for this long is missed."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Tick:
    trigger: Trigger
    outcome: str | WorkflowError | None
    """The id of the run that it started, or why there is none."""
    missed: dict[str, str] | None
    following: int | None


async def webhook_for(deps: Deps, id: str, secret: str) -> Trigger:
    trigger = await deps.store.lookup(triggers.get, id)
    if trigger and hmac.compare_digest(trigger.secret_hash or "", hash_token(secret)):
        return trigger
    message = (
        'There is no webhook with this address and secret. Send the secret as "Authorization: Bearer <secret>" '
        'or "X-Webhook-Secret: <secret>", never in the URL.'
    )
    raise WorkflowError(Code.UNAUTHENTICATED, message)


async def deliver(deps: Deps, trigger: Trigger, body: dict[str, Json], delivery_id: str | None) -> Delivered:
    if not trigger.enabled:
        raise WorkflowError(Code.STATE_CONFLICT, "This webhook is paused. Resume it, then deliver again.")
    try:
        delivered = await _start(deps, trigger, body, delivery_id)
    except DatabaseDownError:
        raise
    except WorkflowError as error:
        if earlier := error.details.get("runId"):
            message = "This delivery id came before, with other inputs. Give a new delivery a new id."
            error = WorkflowError(Code.STATE_CONFLICT, message, details={"runId": earlier})
        await deps.store.write(_note_failure, trigger.id, error)
        raise error from None
    if not delivered.duplicate:
        with suppress(DatabaseDownError):  # The run exists, and a sender that is told otherwise would start another.
            await deps.store.note_firing((trigger, delivered.run_id))
    return delivered


@asynccontextmanager
async def ticking(deps: Deps) -> AsyncIterator[None]:
    """Fires schedules. Every worker does, and they may all do it at once."""
    task = asyncio.create_task(_keep_ticking(deps))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _keep_ticking(deps: Deps) -> None:
    while True:
        pause = POLL_MILLIS
        try:
            if soon := await deps.store.lookup(triggers.due, now() + POLL_MILLIS):
                if due := [each for each in soon if (each.next_at or 0) <= now()]:
                    await _fire(deps, due)
                pause = 0 if due else (soon[0].next_at or 0) - now()
        except DatabaseDownError:
            pass  # The ticks stay due.
        except Exception:
            log.exception("Schedules could not be fired")
        await asyncio.sleep(pause / 1000)


async def _fire(deps: Deps, due: list[Trigger]) -> None:
    """The runs are started before their schedules move on, so a crash between the two loses nothing."""
    results = await asyncio.gather(*(_tick(deps, each) for each in due), return_exceptions=True)
    if ticks := [each for each in results if isinstance(each, _Tick)]:
        await deps.store.write(_move_on, ticks)
    for each in results:
        if isinstance(each, BaseException):
            raise each  # Its schedule stays due, and has held up no other.


async def _tick(deps: Deps, trigger: Trigger) -> _Tick:
    assert trigger.next_at is not None
    schedule, first, moment = Schedule(str(trigger.cron), str(trigger.timezone)), trigger.next_at, now()
    tick = _tick_to_fire(schedule, first, moment, catch_up=trigger.missed == "latest")
    outcome: str | WorkflowError | None = None
    if tick is not None:
        try:
            outcome = (await _start(deps, trigger, {}, iso(tick), {"scheduledAt": iso(tick)})).run_id
        except DatabaseDownError:
            raise
        except Exception as fault:  # noqa: BLE001 - one schedule's fault must not hold up the others
            error = unexpected(fault)
            outcome = error.details.get("runId") or error  # With a runId, it has fired, and the inputs changed since.
    missed = None if tick == first else {"since": iso(first), "before": iso(tick or moment)}
    return _Tick(trigger, outcome, missed, schedule.next_after(tick or moment))


def _move_on(connection: Connection, ticks: list[_Tick]) -> None:
    locked = triggers.lock_all(connection, [tick.trigger.id for tick in ticks])
    # For the others, another worker was first, or the schedule has been changed.
    ticks = [tick for tick in ticks if (found := locked.get(tick.trigger.id)) and found.next_at == tick.trigger.next_at]
    triggers.change_each(connection, {tick.trigger.id: {"next_at": tick.following} for tick in ticks})
    for tick in ticks:
        if tick.missed:
            record(connection, audit.SYSTEM, "trigger.miss", tick.trigger, **tick.missed)
        if isinstance(tick.outcome, WorkflowError):
            _note_failure(connection, tick.trigger.id, tick.outcome)
    triggers.note_firings(connection, [(tick.trigger, tick.outcome) for tick in ticks if isinstance(tick.outcome, str)])


def _tick_to_fire(schedule: Schedule, first: int, moment: int, *, catch_up: bool) -> int | None:
    if first > moment - LATE_MILLIS:
        return first
    in_time = schedule.next_after(moment - LATE_MILLIS)
    if in_time is not None and in_time <= moment:
        return in_time
    return schedule.latest(first, moment) if catch_up else None


async def _start(
    deps: Deps, trigger: Trigger, body: dict[str, Json], occasion: str | None, facts: dict[str, Json] | None = None
) -> Delivered:
    runner, inputs = await runner_of(deps, trigger), body | copy.deepcopy(trigger.inputs)
    key = f"{trigger.id}:{occasion}" if occasion else None
    run, is_new = await starting.start(deps, runner, trigger.workflow_id, inputs, key=key, facts=facts)
    return Delivered(run_id=run.id, duplicate=not is_new)


def _note_failure(connection: Connection, id: str, outcome: WorkflowError) -> None:
    """A failure is audited when it begins, not each time it recurs."""
    if (trigger := triggers.get(connection, id, lock=True)) is None:
        return
    triggers.change(connection, id, last_at=now(), last_error=outcome.to_json())
    log.warning("The trigger %s started no run: %s", id, outcome.code.value, extra={"workflow_id": trigger.workflow_id})
    if (trigger.last_error or {}).get("code") != outcome.code:
        record(connection, audit.SYSTEM, "trigger.fail", trigger, code=outcome.code.value)
