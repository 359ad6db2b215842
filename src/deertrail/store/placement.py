"""What a fleet needs when something else chooses the worker: the installation's name, and the runs to offer."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from deertrail.store.columns import new_id
from deertrail.store.runs import HELD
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
