"""The audit trail. A record is written in the transaction of the change that it records."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from deertrail.jsontext import Json
from deertrail.store.columns import first_id, new_id, now
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.tables import audit, runs

SYSTEM = "(system)"
"""The actor of what nobody asked for. No user can have this id."""


def row(
    actor_id: str, action: str, summary: Json, workflow_id: str | None = None, run_id: str | None = None
) -> tuple[Any, ...]:
    """The summary holds names, hashes and counts, never secrets or row data."""
    return new_id("aud"), now(), actor_id, action, workflow_id, run_id, summary


def entry(
    actor_id: str, action: str, summary: Json, workflow_id: str | None = None, run_id: str | None = None
) -> dict[str, Any]:
    return dict(zip(_COLUMNS, row(actor_id, action, summary, workflow_id, run_id), strict=True))


def record(
    connection: Connection,
    actor_id: str,
    action: str,
    summary: Mapping[str, Json],
    workflow_id: str | None = None,
    run_id: str | None = None,
) -> None:
    connection.execute(audit.insert(), entry(actor_id, action, summary, workflow_id, run_id))


class Record(msgspec.Struct):
    id: str
    created_at: int
    actor_id: str
    action: str
    workflow_id: str | None
    run_id: str | None
    summary: Json


class Search(msgspec.Struct):
    action: str = ""
    """A whole action, as `run.cancel`, or its first word."""
    actor_id: str = ""
    workflow_id: str = ""
    run_id: str = ""
    since: int | None = None
    until: int | None = None


def search(connection: Connection, wanted: Search, request: PageRequest) -> Page[Record]:
    query, workflow_id = select(audit), wanted.workflow_id
    if wanted.run_id and not workflow_id:  # The workflow has an index, and the run has none.
        workflow_id = connection.scalar(select(runs.c.workflow_id).where(runs.c.id == wanted.run_id)) or ""
    for column, value in (("actor_id", wanted.actor_id), ("workflow_id", workflow_id), ("run_id", wanted.run_id)):
        if value:
            query = query.where(audit.c[column] == value)
    if wanted.action:
        family = audit.c.action.startswith(f"{wanted.action.removesuffix('.')}.", autoescape=True)
        query = query.where((audit.c.action == wanted.action) | family)
    # An id holds its time to the microsecond, but is made just before `at` is read.
    if wanted.since is not None:
        query = query.where(audit.c.id >= first_id("aud", wanted.since - 1000), audit.c.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(audit.c.id < first_id("aud", wanted.until + 1), audit.c.at < wanted.until)
    page = fetch_page(connection, query, audit.c.id, request)
    return Page([Record(*each) for each in page.items], page.next_cursor)


_COLUMNS = audit.columns.keys()
