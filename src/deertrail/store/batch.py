"""The journal's one hot write, as far as it is the same on every database. It bypasses SQLAlchemy for speed."""

from collections.abc import Callable, Iterable, Sequence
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
    status = CASE WHEN {finished_at} IS NULL THEN runs.status ELSE 'completed' END,
    recoveries = CASE WHEN {progressed} THEN 0 ELSE runs.recoveries END,
    active_ms = {active_ms}, input_tokens = {input_tokens}, output_tokens = {output_tokens}, cost_usd = {cost_usd},
    started_at = COALESCE(runs.started_at, {started_at}), output = {output}, finished_at = {finished_at}"""

FENCE_GUARD = """
    runs.id = {run_id} AND runs.epoch = {epoch} AND runs.batch = {batch} - 1
    AND (runs.status = 'running' OR (runs.status = 'cancel_requested' AND {stopping}))"""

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

    def __init__(self, named: str, positional: str, quote: str, conflict_clause: Callable[[Table], str]) -> None:
        """`named` is the driver's placeholder for a named parameter, with `{}` for the name."""
        changes, guard = (fence_sql(template, named.format) for template in (FENCE_CHANGES, FENCE_GUARD))
        self._update = f"UPDATE runs SET {changes} WHERE {guard}"
        self._last_seq = f"SELECT last_seq FROM runs WHERE id = {positional}"
        self._inserts = {}
        for table in tables.metadata.tables.values():
            names = ", ".join(f"{quote}{column.name}{quote}" for column in table.columns)
            marks = ", ".join([positional] * len(table.columns))
            self._inserts[table] = f"INSERT INTO {table.name} ({names}) VALUES ({marks}) {conflict_clause(table)}"

    def write(self, cursor: Any, batches: Iterable[Batch]) -> dict[str, int]:
        last_seqs = {}
        rows: Rows = {tables.events: []}
        for batch in batches:
            run_id = batch.fence.run_id
            cursor.execute(self._update, msgspec.structs.asdict(batch.fence))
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
