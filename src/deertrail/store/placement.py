"""For when something other than the queue chooses the worker: which runs to offer, and claiming one by its id."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from deertrail.settings.limits import Limits
from deertrail.store.columns import new_id
from deertrail.store.intake import lock_load
from deertrail.store.leases import may_take
from deertrail.store.runs import HELD, Run, change_run, lock_run
from deertrail.store.tables import installation, runs


class Waiting(NamedTuple):
    run_id: str
    workflow_id: str
    answers: int


def installation_id(connection: Connection) -> str:
    """Names this database. Of two processes that make the name at once, one gets an IntegrityError."""
    if not (id := connection.scalar(select(installation.c.id))):
        connection.execute(installation.insert().values(slot=1, id=(id := new_id("deertrail"))))
    return str(id)


_PLACE = func.row_number().over(partition_by=(runs.c.owner_id, runs.c.workflow_id), order_by=runs.c.id)
_QUEUED = (
    select(runs.c.id, runs.c.workflow_id, runs.c.answers, runs.c.owner_id, _PLACE.label("place"))
    .where(runs.c.status == "queued")
    .subquery()
)
_GOING = (
    select(runs.c.owner_id, func.count().label("going"))
    .where(runs.c.status.in_(HELD))
    .group_by(runs.c.owner_id)
    .subquery()
)
_READY = (
    select(_QUEUED.c.id, _QUEUED.c.workflow_id, _QUEUED.c.answers)
    .outerjoin_from(_QUEUED, _GOING, _GOING.c.owner_id == _QUEUED.c.owner_id)
    .where(_QUEUED.c.place + func.coalesce(_GOING.c.going, 0) <= bindparam("per_user"))
    .order_by(_QUEUED.c.place, _QUEUED.c.id)
)


def ready(connection: Connection, per_user: int) -> list[Waiting]:
    """Queued runs whose owners have room. Each workflow has its own line, so one with no machine blocks no other."""
    return [Waiting(*row) for row in connection.execute(_READY, {"per_user": per_user})]


def claim(connection: Connection, seen: Run, worker_id: str, limits: Limits | None) -> Run | None:
    """Under the same rules as `leases.claim`. With no `limits`, as for a process's own run, under none."""
    if limits and lock_load(connection, [seen.owner_id])[1][seen.owner_id] >= limits.max_running_runs:
        return None
    run = lock_run(connection, seen.id)
    if run is None or run.status != "queued" or (limits and not may_take(connection, run, worker_id, limits)):
        return None
    change_run(connection, run, status="running", worker_id=worker_id, epoch=run.epoch + 1)
    return run
