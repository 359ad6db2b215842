"""Lets new runs in: once per key, within their owners' limits, and already claimed if a worker here has room."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from sqlalchemy import Executable, bindparam, func, select

from deertrail.errors import WorkflowError
from deertrail.settings.limits import Limits
from deertrail.store import tables, values
from deertrail.store.database import wake_others
from deertrail.store.direct import INSERT, Executor
from deertrail.store.events import Event, encode_chunks
from deertrail.store.runs import HELD, Run
from deertrail.store.tables import runs, users


@dataclass
class NewRun:
    run: Run
    events: list[Event]
    audit: dict[str, Any]
    large_values: list[tuple[Any, ...]] = field(default_factory=list)
    artifact_ids: Sequence[str] = ()


@dataclass(frozen=True)
class Admitted:
    run: Run
    is_new: bool
    """False for the run that had the same key already."""


_KEYS = bindparam("keys", type_=users.c.id.type, expanding=True)
_LOCK_USERS = select(users.c.id).where(users.c.id.in_(_KEYS)).order_by(users.c.id).with_for_update()
_BY_DEDUPE_KEY = select(runs).where(runs.c.dedupe_key.in_(_KEYS))
_COUNTS = (
    select(runs.c.owner_id, runs.c.status, func.count())
    .where(runs.c.owner_id.in_(_KEYS))
    .group_by(runs.c.status, runs.c.owner_id)
)
_LOAD = _COUNTS.where(runs.c.status.in_(("queued", *HELD)))
_RUNNING = _COUNTS.where(runs.c.status.in_(HELD))


def lock_running(connection: Executor, owner_ids: Iterable[str]) -> Counter[str]:
    return _lock_load(connection, owner_ids, _RUNNING)[1]


def _lock_load(connection: Executor, owner_ids: Iterable[str], counts: Executable) -> tuple[Counter[str], Counter[str]]:
    """How many runs each user has queued and running. Locking the users makes their limits hold across processes."""
    keys = {"keys": sorted(set(owner_ids))}
    if connection.dialect.name != "sqlite":
        connection.execute(_LOCK_USERS, keys)
    queued, running = Counter[str](), Counter[str]()
    for owner_id, status, count in connection.execute(counts, keys):
        (queued if status == "queued" else running)[owner_id] += count
    return queued, running


def admit(
    connection: Executor, arrivals: Sequence[NewRun], limits: Limits, worker_id: str | None = None, room: int = 0
) -> list[Admitted | WorkflowError]:
    queued, running = _lock_load(connection, (arrival.run.owner_id for arrival in arrivals), _LOAD)
    keys = [key for arrival in arrivals if (key := arrival.run.dedupe_key)]
    earlier = [Run(*row) for row in connection.execute(_BY_DEDUPE_KEY, {"keys": keys})] if keys else []
    keyed = {run.dedupe_key: run for run in earlier}
    answers: list[Admitted | WorkflowError] = []
    accepted: list[tuple[Run, NewRun]] = []
    for arrival in arrivals:
        run, owner = msgspec.structs.replace(arrival.run, last_seq=len(arrival.events)), arrival.run.owner_id
        if run.dedupe_key in keyed:
            answers.append(Admitted(keyed[run.dedupe_key], is_new=False))
            continue
        if room and not queued[owner] and running[owner] < limits.max_running_runs:
            run.status, run.worker_id, run.epoch = "running", worker_id, 1
            running[owner] += 1
            room -= 1
        elif queued[owner] < limits.max_queued_runs:
            queued[owner] += 1
        else:
            answers.append(limits.exceeded("max_queued_runs", "This would be more queued runs for one user"))
            continue
        if run.dedupe_key:
            keyed[run.dedupe_key] = run
        answers.append(Admitted(run, is_new=True))
        accepted.append((run, arrival))
    if accepted:
        _insert(connection, accepted)
    return answers


def _insert(connection: Executor, accepted: list[tuple[Run, NewRun]]) -> None:
    connection.execute(INSERT[runs], [msgspec.structs.asdict(run) for run, _ in accepted])
    chunks = [
        {"run_id": run.id, "last_seq": run.last_seq - after, "body": body}
        for run, arrival in accepted
        for after, body in encode_chunks(arrival.events)
    ]
    connection.execute(INSERT[tables.events], chunks)
    connection.execute(INSERT[tables.audit], [arrival.audit for _, arrival in accepted])
    values.insert_rows(connection, [row for _, arrival in accepted for row in arrival.large_values])
    if files := [{"run_id": run.id, "artifact_id": id} for run, arrival in accepted for id in arrival.artifact_ids]:
        connection.execute(INSERT[tables.run_artifacts], files)
    if any(run.status == "queued" for run, _ in accepted):
        wake_others(connection)
