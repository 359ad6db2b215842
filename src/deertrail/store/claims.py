"""Which queued runs a worker may take, and taking them."""

import heapq
from collections import Counter

import msgspec
from sqlalchemy import Connection, bindparam, func, select

from deertrail.settings.limits import Limits
from deertrail.store.intake import lock_running
from deertrail.store.leases import HELD_BY_WORKER
from deertrail.store.runs import Run, change_run, lock_run
from deertrail.store.tables import runs

_QUEUED = runs.c.status == "queued"
_WAITING_OWNERS = (
    select(runs.c.owner_id, func.count()).where(_QUEUED).group_by(runs.c.owner_id).order_by(func.min(runs.c.id))
)
_OLDEST = (
    select(runs)
    .where(
        _QUEUED, runs.c.owner_id == bindparam("owner"), runs.c.recoveries.between(bindparam("least"), bindparam("most"))
    )
    .order_by(runs.c.id)
    .limit(bindparam("count"))
    .with_for_update(skip_locked=True)
)
_MOST_RECOVERIES = select(func.max(runs.c.recoveries)).where(*HELD_BY_WORKER)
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


def _may_take(connection: Connection, run: Run, worker_id: str, limits: Limits) -> bool:
    """Whether a run that is claimed by its id may join those that the worker has."""
    worst = run.recoveries and connection.scalar(_MOST_RECOVERIES, {"worker_id": worker_id})
    return not worst or max(worst, run.recoveries) < _suspect_from(limits)


def claim_one(connection: Connection, seen: Run, worker_id: str, limits: Limits | None) -> Run | None:
    """Under the same rules as `claim`. With no `limits`, as for a process's own run, under none."""
    if limits and lock_running(connection, [seen.owner_id])[seen.owner_id] >= limits.max_running_runs:
        return None
    run = lock_run(connection, seen.id)
    if run is None or run.status != "queued" or (limits and not _may_take(connection, run, worker_id, limits)):
        return None
    change_run(connection, run, status="running", worker_id=worker_id, epoch=run.epoch + 1)
    return run


def claim(connection: Connection, worker_id: str, room: int, limits: Limits) -> list[Run]:
    queued = Counter[str]({row[0]: row[1] for row in connection.execute(_WAITING_OWNERS.limit(1000))})
    owners = list(queued)
    running = lock_running(connection, owners)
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
