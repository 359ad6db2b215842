"""Workers' leases, and the runs that each holds."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, select, text

from deertrail.store.columns import DatabaseNow
from deertrail.store.direct import Executor
from deertrail.store.runs import HELD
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
HELD_BY_WORKER = (runs.c.status.in_(HELD), runs.c.worker_id == bindparam("worker_id"))
_OWN = _HOLDINGS.where(*HELD_BY_WORKER)
_SIGNS = select(
    exists().where(*HELD_BY_WORKER),
    exists().where(runs.c.status == "queued"),
    exists().where(questions.c.expires_at <= bindparam("now")),
    exists().where(workers.c.lease_until < DatabaseNow(), workers.c.id != bindparam("worker_id"))
    | exists().where(*_ORPHANED),
)


def orphans(connection: Connection) -> list[Holding]:
    return [Holding(*row) for row in connection.execute(_HOLDINGS.where(*_ORPHANED))]


def survey(connection: Executor, worker_id: str, now: int) -> Survey:
    """All that a worker polls for."""
    [(busy, queued, overdue, lapsed)] = connection.execute(_SIGNS, {"worker_id": worker_id, "now": now})
    holdings = [Holding(*row) for row in connection.execute(_OWN, {"worker_id": worker_id})] if busy else []
    return Survey(bool(queued), bool(overdue), bool(lapsed), holdings)
