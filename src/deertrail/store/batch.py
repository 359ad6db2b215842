"""The journal's one hot write, as far as it is the same on every database. It bypasses SQLAlchemy for speed."""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import Table

from deertrail.store import tables

Rows = dict[Table, list[tuple[Any, ...]]]
"""Rows in column order, with JSON columns already encoded."""


class Fence(msgspec.Struct, gc=False):
    """What a batch expects of its run's row, and what it changes there."""

    run_id: str
    epoch: int
    batch: int
    event_count: int
    stopping: bool
    """The batch starts nothing, so it may be written after a cancel was asked for."""
    progressed: bool
    active_ms: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    started_at: int
    output: str | None
    finished_at: int | None


class Batch(msgspec.Struct, gc=False):
    fence: Fence
    chunks: list[tuple[int, str]]
    """Encoded events, each chunk with the number of the batch's events that come after it."""
    rows: Rows


FENCE_CHANGES = """
    last_seq = runs.last_seq + {event_count}, batch = {batch},
    recoveries = CASE WHEN {progressed} THEN 0 ELSE runs.recoveries END,
    active_ms = {active_ms}, input_tokens = {input_tokens}, output_tokens = {output_tokens}, cost_usd = {cost_usd},
    started_at = COALESCE(runs.started_at, {started_at}), output = {output}, finished_at = {finished_at}"""

STATUS_CHANGE = ", status = CASE WHEN {finished_at} IS NULL THEN runs.status ELSE 'completed' END"
"""Apart, since SQLite rewrites the index of a column that is merely named."""

FENCE_GUARD = """
    runs.id = {run_id} AND runs.epoch = {epoch} AND runs.batch = {batch} - 1
    AND CASE runs.status WHEN 'running' THEN TRUE WHEN 'cancel_requested' THEN {stopping} ELSE FALSE END"""
"""The CASE keeps a planner from finding the run by its status, among all the runs that have had it."""

_execution_columns = tables.executions.columns.keys()

ON_CONFLICT: dict[Table, Sequence[str]] = {
    tables.executions: _execution_columns[_execution_columns.index("audience") :],
    tables.large_values: (),
}
"""The tables whose rows may be there already, with the columns to update if so."""


def fence_sql(template: str, placeholder: Callable[[str], str]) -> str:
    return template.format_map({name: placeholder(name) for name in Fence.__struct_fields__})


def standard_conflict_clause(table: Table) -> str:
    """As SQLite and PostgreSQL spell it."""
    if table not in ON_CONFLICT:
        return ""
    updates = ", ".join(f'"{name}" = excluded."{name}"' for name in ON_CONFLICT[table])
    keys = ", ".join(f'"{name}"' for name in table.primary_key.columns.keys())  # noqa: SIM118 - not a dict
    return f"ON CONFLICT ({keys}) DO {f'UPDATE SET {updates}' if updates else 'NOTHING'}"


class StatementWriter:
    """Writes batches through a DB-API cursor, statement by statement, inside the caller's transaction."""

    def __init__(self, mark: str, quote: str, conflict_clause: Callable[[Table], str]) -> None:
        """`mark` is the driver's placeholder."""
        self._updates = {}
        for ends in (False, True):
            template = f"UPDATE runs SET {FENCE_CHANGES}{STATUS_CHANGE if ends else ''} WHERE {FENCE_GUARD}"
            self._updates[ends] = fence_sql(template, lambda _: mark), attrgetter(*re.findall(r"{(\w+)}", template))
        self._last_seq = f"SELECT last_seq FROM runs WHERE id = {mark}"
        self._inserts = {}
        for table in tables.metadata.tables.values():
            names = ", ".join(f"{quote}{column.name}{quote}" for column in table.columns)
            marks = ", ".join([mark] * len(table.columns))
            self._inserts[table] = f"INSERT INTO {table.name} ({names}) VALUES ({marks}) {conflict_clause(table)}"

    def write(self, cursor: Any, batches: Iterable[Batch]) -> dict[str, int]:
        last_seqs = {}
        rows: Rows = {tables.events: []}
        for batch in batches:
            run_id = batch.fence.run_id
            update, parameters = self._updates[batch.fence.finished_at is not None]
            cursor.execute(update, parameters(batch.fence))
            if cursor.rowcount:
                cursor.execute(self._last_seq, (run_id,))
                last_seq = last_seqs[run_id] = cursor.fetchall()[0][0]
                rows[tables.events] += [(run_id, last_seq - after, body) for after, body in batch.chunks]
                for table, more in batch.rows.items():
                    rows.setdefault(table, []).extend(more)
        self.insert(cursor, rows)
        return last_seqs

    def insert(self, cursor: Any, rows: Rows) -> None:
        for table, values in rows.items():
            if values:
                cursor.executemany(self._inserts[table], values)
