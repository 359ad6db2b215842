"""Workers' leases, and which runs each may take."""

import heapq
from collections import Counter
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, exists, func, select

from deertrail.store.columns import DatabaseNow
from deertrail.store.intake import lock_load
from deertrail.store.runs import HELD, Run
from deertrail.store.tables import questions, runs, workers

SUSPECT_RECOVERIES = 3
"""A run that lost this many workers in a row may be what kills them. A worker runs one such at a time, so that
the runs that merely stood beside it get clear before their own recoveries are used up."""


class Holding(NamedTuple):
    run_id: str
    epoch: int
    status: str
    answers: int


class Survey(NamedTuple):
    queued: bool
    overdue_questions: bool
    lapsed_workers: bool
    holdings: list[Holding]


def enlist(connection: Connection, worker_id: str, lease_ms: int) -> None:
    connection.execute(workers.insert().values(id=worker_id, lease_until=DatabaseNow() + lease_ms))


def renew(connection: Connection, worker_id: str, lease_ms: int) -> bool:
    """False once another worker has struck this one off. A lapsed lease that nobody has acted on is still good."""
    query = workers.update().where(workers.c.id == worker_id).values(lease_until=DatabaseNow() + lease_ms)
    return bool(connection.execute(query).rowcount)


def resign(connection: Connection, worker_id: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker_id))


def strike_off_lapsed(connection: Connection, own_id: str) -> None:
    lapsed = select(workers.c.id).where(workers.c.lease_until < DatabaseNow(), workers.c.id != own_id)
    if ids := list(connection.scalars(lapsed.with_for_update(skip_locked=True))):
        connection.execute(workers.delete().where(workers.c.id.in_(ids)))


_ORPHANED = (runs.c.status.in_(HELD), ~exists().where(workers.c.id == runs.c.worker_id))
_HOLDINGS = select(runs.c.id, runs.c.epoch, runs.c.status, runs.c.answers)
_OWN = _HOLDINGS.where(runs.c.status.in_(HELD), runs.c.worker_id == bindparam("worker_id"))
_SIGNS = select(
    exists().where(runs.c.status == "queued"),
    exists().where(questions.c.expires_at <= bindparam("now")),
    exists().where(workers.c.lease_until < DatabaseNow(), workers.c.id != bindparam("worker_id"))
    | exists().where(*_ORPHANED),
)


def orphans(connection: Connection) -> list[Holding]:
    return [Holding(*row) for row in connection.execute(_HOLDINGS.where(*_ORPHANED))]


def survey(connection: Connection, worker_id: str, now: int) -> Survey:
    """All that a worker polls for."""
    queued, overdue, lapsed = connection.execute(_SIGNS, {"worker_id": worker_id, "now": now}).one()
    holdings = [Holding(*row) for row in connection.execute(_OWN, {"worker_id": worker_id})]
    return Survey(bool(queued), bool(overdue), bool(lapsed), holdings)


_QUEUED = runs.c.status == "queued"
_WAITING_OWNERS = select(runs.c.owner_id).where(_QUEUED).group_by(runs.c.owner_id).order_by(func.min(runs.c.id))
_OLDEST = (
    select(runs)
    .where(
        _QUEUED, runs.c.owner_id == bindparam("owner"), runs.c.recoveries.between(bindparam("least"), bindparam("most"))
    )
    .order_by(runs.c.id)
    .limit(bindparam("count"))
    .with_for_update(skip_locked=True)
)
_TAKE = (
    runs.update()
    .where(runs.c.id.in_(bindparam("keys", expanding=True)))
    .values(status="running", worker_id=bindparam("worker"), epoch=runs.c.epoch + 1)
)


def claim(connection: Connection, worker_id: str, room: int, per_user: int, *, take_suspect: bool) -> list[Run]:
    owners = list(connection.scalars(_WAITING_OWNERS.limit(1000)))
    queued, running = lock_load(connection, owners)
    claimed: list[Run] = []

    def take(owner: str, count: int, least: int, most: int) -> int:
        rows = connection.execute(_OLDEST, {"owner": owner, "count": count, "least": least, "most": most}).all()
        if rows:
            connection.execute(_TAKE, {"keys": [row.id for row in rows], "worker": worker_id})
        claimed.extend(msgspec.structs.replace(Run(*row), status="running", epoch=row.epoch + 1) for row in rows)
        return len(rows)

    # An owner whose share turns out to be suspects leaves it to the others in a second round.
    while shares := _fair_shares(owners, queued, running, room - len(claimed), per_user):
        for owner, share in shares.items():
            taken = take(owner, 1, SUSPECT_RECOVERIES, 1_000_000) if take_suspect else 0
            take_suspect &= not taken
            taken += take(owner, share - taken, 0, SUSPECT_RECOVERIES - 1)
            running[owner] += taken
            queued[owner] = queued[owner] - taken if taken == share else 0
    return claimed


def _fair_shares(
    owners: list[str], queued: Counter[str], running: Counter[str], room: int, per_user: int
) -> Counter[str]:
    """Each free place goes to whoever has the fewest runs going, so one user's backlog blocks nobody else."""
    shares = Counter[str]()
    turns = [(running[owner], order, owner) for order, owner in enumerate(owners)]
    heapq.heapify(turns)
    while turns and room:
        going, order, owner = heapq.heappop(turns)
        if going < per_user and shares[owner] < queued[owner]:
            shares[owner] += 1
            room -= 1
            heapq.heappush(turns, (going + 1, order, owner))
    return shares
