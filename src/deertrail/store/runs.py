"""A run's row: the one authority on its status, its lease and its `seq`."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, bindparam, select

from deertrail.jsontext import Json
from deertrail.store import tables
from deertrail.store.direct import Executor
from deertrail.store.events import Chunk, Event, News, encode_chunks
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.tables import runs

RunStatus = Literal["queued", "running", "awaiting_input", "cancel_requested", "completed", "failed", "cancelled"]
ENDED = ("completed", "failed", "cancelled")
HELD = ("running", "cancel_requested")
"""The statuses in which a worker has the run."""
LIVE = ("queued", "running", "awaiting_input")
"""Neither ended nor being cancelled, so its questions can be answered."""


class Run(msgspec.Struct):
    """In column order."""

    id: str
    workflow_id: str
    version_id: str
    version_number: int | None
    owner_id: str
    status: RunStatus
    inputs: str
    family_id: str
    effect_root: str
    created_at: int
    dedupe_key: str | None = None
    request_hash: str | None = None
    retry_of: str | None = None
    fork_of: str | None = None
    facts: dict[str, Json] | None = None
    worker_id: str | None = None
    epoch: int = 0
    batch: int = 0
    last_seq: int = 0
    answers: int = 0
    recoveries: int = 0
    active_ms: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    output: str | None = None
    error: dict[str, Any] | None = None
    error_audience: str | None = None
    started_at: int | None = None
    finished_at: int | None = None
    events_expired: bool = False


_AMONG = runs.c.id.in_(bindparam("keys", expanding=True))
_BY_ID = select(runs).where(_AMONG)
_HEADS = select(runs.c.id, runs.c.last_seq, runs.c.status).where(_AMONG)
_LOCK = select(runs).where(runs.c.id == bindparam("key")).with_for_update()
_CHANGE = runs.update().where(runs.c.id == bindparam("key"))


def runs_by_id(connection: Executor, ids: list[str]) -> dict[str, Run]:
    return {row[0]: Run(*row) for row in connection.execute(_BY_ID, {"keys": ids})}


def run_by_dedupe_key(connection: Connection, key: str) -> Run | None:
    row = connection.execute(select(runs).where(runs.c.dedupe_key == key)).first()
    return Run(*row) if row else None


def latest_news(connection: Executor, ids: list[str]) -> list[News]:
    parts = (ids[start : start + 1000] for start in range(0, len(ids), 1000))
    return [News(*row) for part in parts for row in connection.execute(_HEADS, {"keys": part})]


def list_runs(connection: Connection, workflow_id: str, status: str | None, request: PageRequest) -> Page[Run]:
    query = select(runs).where(runs.c.workflow_id == workflow_id)
    page = fetch_page(connection, query.where(runs.c.status == status) if status else query, runs.c.id, request)
    return Page([Run(*row) for row in page.items], page.next_cursor)


def lock_run(connection: Connection, id: str) -> Run | None:
    """A transaction locks one run, or else skips those that are locked, so that none can deadlock with the journal."""
    row = connection.execute(_LOCK, {"key": id}).first()
    return Run(*row) if row else None


def change_run(connection: Connection, run: Run, events: Sequence[Event] = (), **changes: Any) -> News:
    """Changes a locked run, and the object too, and appends events to its log."""
    changes["last_seq"] = run.last_seq + len(events)
    for name, value in changes.items():
        setattr(run, name, value)
    connection.execute(_CHANGE, changes | {"key": run.id})
    chunks = [Chunk(run.last_seq - after, body) for after, body in encode_chunks(events)]
    if chunks:
        rows = [msgspec.structs.asdict(chunk) | {"run_id": run.id} for chunk in chunks]
        connection.execute(tables.events.insert(), rows)
    return News(run.id, run.last_seq, run.status, chunks)
