"""Hands a run's executions on to its retry or fork. Their values are copied within the database."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

import msgspec
from sqlalchemy import Connection, bindparam, literal, null, select

from deertrail.engine.records import ExecutionStatus
from deertrail.store.tables import executions

_AT_ONCE = 10_000


class Attempt(msgspec.Struct, gc=False):
    """What decides whether an execution is handed on."""

    number: int
    path: str
    node_id: str
    node_type: str
    parent: int | None
    status: ExecutionStatus
    unsure: bool
    fatal: bool
    settled: bool
    changes: tuple[tuple[str, Any], ...] = ()
    """The columns in which its copy differs."""

    def changed(self, **columns: Any) -> Self:
        status, settled = columns.get("status", self.status), self.settled and "ports" not in columns
        return msgspec.structs.replace(self, status=status, settled=settled, changes=(*self.changes, *columns.items()))


def last_attempts(connection: Connection, run_id: str) -> list[Attempt]:
    """The last at each path, in the order in which they began."""
    columns: list[Any] = [executions.c[name] for name in Attempt.__struct_fields__ if name in executions.c]
    columns.append(executions.c.ports.is_not(None))
    query = select(*columns).where(executions.c.run_id == run_id)
    by_path = {row[1]: row for row in connection.execute(query.order_by(executions.c.number)).all()}
    return sorted((Attempt(*row) for row in by_path.values()), key=lambda each: each.number)


def hand_on(connection: Connection, source_id: str, run_id: str, attempts: Iterable[Attempt]) -> None:
    """Without their usage, which the source has paid for."""
    alike: dict[tuple[tuple[str, Any], ...], list[int]] = defaultdict(list)
    for each in attempts:
        alike[each.changes].append(each.number)
    for changes, numbers in alike.items():
        given = {"run_id": run_id, "usage": None, **dict(changes)}
        values = {
            name: null() if value is None else literal(value, executions.c[name].type) for name, value in given.items()
        }
        copies = select(*(values.get(column.name, column) for column in executions.columns)).where(
            executions.c.run_id == source_id, executions.c.number.in_(bindparam("numbers", expanding=True))
        )
        statement = executions.insert().from_select(executions.columns.keys(), copies)
        for first in range(0, len(numbers), _AT_ONCE):
            connection.execute(statement, {"numbers": numbers[first : first + _AT_ONCE]})
