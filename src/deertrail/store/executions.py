"""Node executions: their rows, and the engine's records that are made from them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from deertrail import jsontext
from deertrail.engine.records import OPEN_STATUSES, Execution, ExecutionStatus, Usage
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.store.events import Event, Guarded, guarded_error
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.permissions import SENSITIVE, audience
from deertrail.store.tables import executions
from deertrail.store.values import Unpacker

EXTRAS = ("messages", "artifacts", "metadata", "warnings")
"""The parts of a result that are stored beside its data."""


class StoredExecution(msgspec.Struct):
    """In column order."""

    run_id: str
    number: int
    path: str
    node_id: str
    node_type: str
    attempt: int
    parent: int | None
    started_at: int
    input: str | None
    audience: str
    status: ExecutionStatus
    unsure: bool
    fatal: bool
    ports: list[str | None] | None
    data: str | None
    extras: str | None
    error: dict[str, Any] | None
    usage: dict[str, Json] | None
    finished_at: int | None

    def restored(self, values: Unpacker | None) -> Execution:
        """Without `values`, the result is left out."""
        result = None
        if values and self.ports is not None:
            extras = values.unpack(self.extras) or {}
            status: Any = self.status
            result = NodeResult(
                values.unpack(self.data), status=status, error=self.error, ports=tuple(self.ports), **extras
            )
        return Execution(
            self.number,
            self.path,
            self.node_id,
            self.node_type,
            self.attempt,
            self.parent,
            tuple(self.audience.split()[1:]),
            self.status,
            result,
            self.error,
            self.fatal,
            self.unsure,
            msgspec.convert(self.usage, Usage) if self.usage else None,
            self.started_at,
            self.finished_at,
        )


def audience_of(execution: Execution) -> str:
    return audience(SENSITIVE, execution.insides) if execution.insides else SENSITIVE


_ports_text = lru_cache(maxsize=256)(jsontext.dumps)


def journal_row(
    run_id: str, execution: Execution, input: str | None, data: str | None, extras: str | None
) -> tuple[Any, ...]:
    return (
        run_id,
        execution.number,
        execution.path,
        execution.node_id,
        execution.node_type,
        execution.attempt,
        execution.parent,
        execution.started_at,
        input,
        audience_of(execution),
        execution.status,
        execution.unsure,
        execution.fatal,
        execution.result and _ports_text(execution.result.ports),
        data,
        extras,
        execution.error and jsontext.dumps(execution.error),
        execution.usage and jsontext.dumps(execution.usage),
        execution.finished_at,
    )


def node_event(
    type: str, at: int, execution: Execution, public: dict[str, Json], guarded: Sequence[Guarded] = ()
) -> Event:
    return Event(type, at, public, guarded, execution.node_id, execution.path, execution.number)


def ending_event(execution: Execution, shown: dict[str, Json] | None = None, **more: Json) -> Event:
    """`shown` is the preview of its result."""
    at = execution.finished_at or execution.started_at
    public = {"attempt": execution.attempt, "durationMs": at - execution.started_at, **more}
    guarded: list[Guarded] = [(audience_of(execution), shown, None)] if shown else []
    if execution.result:
        public["ports"] = execution.result.ports
    if execution.usage:
        public["usage"] = execution.usage
    if execution.status == "failed" and execution.error:
        guarded.append(guarded_error(execution.error, audience_of(execution)))
    return node_event(f"node.{execution.status}", at, execution, public, guarded)


def all_executions(connection: Connection, run_id: str) -> list[StoredExecution]:
    query = select(executions).where(executions.c.run_id == run_id).order_by(executions.c.number)
    return [StoredExecution(*row) for row in connection.execute(query)]


def list_executions(
    connection: Connection, run_id: str, path: str | None, request: PageRequest
) -> Page[StoredExecution]:
    query = select(executions).where(executions.c.run_id == run_id)
    if path is not None:
        query = query.where(executions.c.path == path.replace("\0", " "))
    page = fetch_page(connection, query, executions.c.number, request, newest_first=False)
    return Page([StoredExecution(*row) for row in page.items], page.next_cursor)


def cancel_open(connection: Connection, run_id: str, at: int) -> list[Event]:
    """Ends what is still open in a run that is ending, innermost first."""
    still_open = (executions.c.run_id == run_id, executions.c.status.in_(OPEN_STATUSES))
    rows = connection.execute(select(executions).where(*still_open).order_by(executions.c.number.desc())).all()
    if rows:
        connection.execute(executions.update().where(*still_open).values(status="cancelled", finished_at=at))
    ended = (msgspec.structs.replace(StoredExecution(*row), status="cancelled", finished_at=at) for row in rows)
    return [ending_event(stored.restored(None)) for stored in ended]
