"""Workers' leases, and which runs each may take."""

import heapq
from collections import Counter
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, exists, func, select, text

from deertrail.settings.limits import Limits
from deertrail.store.columns import DatabaseNow
from deertrail.store.intake import lock_load
from deertrail.store.runs import HELD, Run
from deertrail.store.tables import questions, runs, workers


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


_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'deertrail'
      AND backend_xid IS NOT NULL AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
      AND state_change < clock_timestamp() - :lease_ms * interval '1 millisecond'""")


def end_stalled_sessions(connection: Connection, lease_ms: int) -> None:
    """Frees the rows of a process that froze in the middle of a statement, between its parsing and its running, say.

    PostgreSQL counts such a session as active, so its limit on idle transactions never ends it.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(_END_STALLED, {"lease_ms": lease_ms})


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
_MOST_RECOVERIES = _OWN.with_only_columns(func.max(runs.c.recoveries))
_TAKE = (
    runs.update()
    .where(runs.c.id.in_(bindparam("keys", expanding=True)))
    .values(status="running", worker_id=bindparam("worker"), epoch=runs.c.epoch + 1)
)


def _suspect_from(limits: Limits) -> int:
    """A run with only two recoveries left is a suspect: it may be what kills its workers.

    Until it makes progress, it shares a worker with no other run that has lost one. So the runs that merely stood
    beside the culprit get clear before their own recoveries are used up, and new runs are not held back.
    """
    return max(limits.max_recoveries - 2, 1)


def may_take(connection: Connection, run: Run, worker_id: str, limits: Limits) -> bool:
    """Whether a run that is claimed by its id may join those that the worker has."""
    worst = run.recoveries and connection.scalar(_MOST_RECOVERIES, {"worker_id": worker_id})
    return not worst or max(worst, run.recoveries) < _suspect_from(limits)


def claim(connection: Connection, worker_id: str, room: int, limits: Limits) -> list[Run]:
    owners = list(connection.scalars(_WAITING_OWNERS.limit(1000)))
    queued, running = lock_load(connection, owners)
    suspect_from = _suspect_from(limits)
    claimed: list[Run] = []

    def shares() -> Counter[str]:
        return _fair_shares(owners, queued, running, room - len(claimed), limits.max_running_runs)

    def take(owner: str, count: int, least: int, most: int) -> int:
        rows = connection.execute(_OLDEST, {"owner": owner, "count": count, "least": least, "most": most}).all()
        if rows:
            connection.execute(_TAKE, {"keys": [row.id for row in rows], "worker": worker_id})
        claimed.extend(msgspec.structs.replace(Run(*row), status="running", epoch=row.epoch + 1) for row in rows)
        running[owner] += len(rows)
        queued[owner] -= len(rows)
        return len(rows)

    worst = connection.scalar(_MOST_RECOVERIES, {"worker_id": worker_id})
    if not worst and any(take(owner, 1, suspect_from, 1_000_000) for owner in shares()):
        worst = suspect_from
    most = 0 if worst and worst >= suspect_from else suspect_from - 1
    # An owner who cannot fill a share leaves it to the others in a further round.
    while offered := shares():
        for owner, share in offered.items():
            if take(owner, share, 0, most) < share:
                queued[owner] = 0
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
