"""Schedules and webhooks."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, bindparam, select

from deertrail.jsontext import Json
from deertrail.store import audit, tables
from deertrail.store.columns import now
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.tables import triggers

TriggerKind = Literal["schedule", "webhook"]
Missed = Literal["latest", "skip"]


class Trigger(msgspec.Struct):
    """In column order."""

    id: str
    workflow_id: str
    kind: TriggerKind
    name: str
    user_id: str
    enabled: bool
    inputs: dict[str, Json]
    created_by: str
    created_at: int
    cron: str | None = None
    timezone: str | None = None
    missed: Missed | None = None
    next_at: int | None = None
    secret_hash: str | None = None
    last_at: int | None = None
    last_run_id: str | None = None
    last_error: dict[str, Any] | None = None


_BY_ID = select(triggers).where(triggers.c.id == bindparam("key"))
_CHANGE = triggers.update().where(triggers.c.id == bindparam("key"))
_DUE = select(triggers).where(triggers.c.next_at <= bindparam("until")).order_by(triggers.c.next_at).limit(100)


def add(connection: Connection, trigger: Trigger) -> None:
    connection.execute(triggers.insert(), msgspec.structs.asdict(trigger))


def get(connection: Connection, id: str, *, lock: bool = False) -> Trigger | None:
    row = connection.execute(_BY_ID.with_for_update() if lock else _BY_ID, {"key": id}).first()
    return Trigger(*row) if row else None


def lock_all(connection: Connection, ids: list[str]) -> dict[str, Trigger]:
    query = select(triggers).where(triggers.c.id.in_(ids)).order_by(triggers.c.id).with_for_update()
    return {row.id: Trigger(*row) for row in connection.execute(query)}


def list_for(connection: Connection, workflow_id: str, user_id: str | None, request: PageRequest) -> Page[Trigger]:
    query = select(triggers).where(triggers.c.workflow_id == workflow_id)
    page = fetch_page(
        connection, query.where(triggers.c.user_id == user_id) if user_id else query, triggers.c.id, request
    )
    return Page([Trigger(*row) for row in page.items], page.next_cursor)


def due(connection: Connection, until: int) -> list[Trigger]:
    """The first few, earliest first."""
    return [Trigger(*row) for row in connection.execute(_DUE, {"until": until})]


def change(connection: Connection, id: str, **changes: Any) -> None:
    change_each(connection, {id: changes})


def change_each(connection: Connection, changes: Mapping[str, dict[str, Any]]) -> None:
    """By id, the same columns for all. Rows are locked in the order of their ids, here and in `lock_all`."""
    if changes:
        connection.execute(_CHANGE, [{"key": id, **changes[id]} for id in sorted(changes)])


def note_firings(connection: Connection, firings: Sequence[tuple[Trigger, str]]) -> list[None]:
    """Each is a trigger with the run that it has started. A burst of deliveries shares one commit."""
    if firings:
        latest = {each.id: {"last_at": now(), "last_run_id": run_id, "last_error": None} for each, run_id in firings}
        change_each(connection, latest)
        entries = [_audit_entry(audit.SYSTEM, "trigger.fire", trigger, run_id) for trigger, run_id in firings]
        connection.execute(tables.audit.insert(), entries)
    return [None] * len(firings)


def _audit_entry(actor_id: str, action: str, trigger: Trigger, run_id: str | None, **facts: Any) -> dict[str, Any]:
    summary = {"triggerId": trigger.id, "kind": trigger.kind, "userId": trigger.user_id} | facts
    return audit.entry(actor_id, action, summary, trigger.workflow_id, run_id)


def record(connection: Connection, actor_id: str, action: str, trigger: Trigger, **facts: Any) -> None:
    connection.execute(tables.audit.insert(), _audit_entry(actor_id, action, trigger, None, **facts))


def delete(connection: Connection, id: str) -> bool:
    return bool(connection.execute(triggers.delete().where(triggers.c.id == id)).rowcount)
