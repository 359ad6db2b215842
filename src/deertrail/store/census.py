"""How much is going on in the whole installation."""

from sqlalchemy import Connection, func, select

from deertrail.store.columns import DatabaseNow
from deertrail.store.runs import HELD
from deertrail.store.tables import runs, workers

_OPEN = ("queued", *HELD, "awaiting_input")


def open_runs_and_workers(connection: Connection) -> tuple[dict[str, int], int]:
    by_status = select(runs.c.status, func.count()).where(runs.c.status.in_(_OPEN)).group_by(runs.c.status)
    counts = dict.fromkeys(_OPEN, 0) | {row[0]: row[1] for row in connection.execute(by_status)}
    return counts, connection.scalar(select(func.count()).where(workers.c.lease_until > DatabaseNow())) or 0
