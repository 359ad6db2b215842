"""What has outlived its period. It is found by a read, and deleted in small writes that check again."""

import re
from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, Text, column, exists, false, select, table, type_coerce

from deertrail.store import audit, tables
from deertrail.store.migrations import VERSION_TABLE
from deertrail.store.runs import ENDED
from deertrail.store.tables import artifacts, drafts, large_values, run_artifacts, runs, tokens, versions

BATCH_ROWS = 200
BATCH_EVENTS = 5000
"""A batch of runs has about this many events in all. A run goes whole, so that no retry can start from half of one."""

_PARTS_OF_A_RUN = [each for each in tables.metadata.sorted_tables if "run_id" in each.primary_key.columns]
_NOBODY = ""
_AWAITED = exists().where(type_coerce(tables.triggers.c.inputs, Text).contains(artifacts.c.id))
_UNUSED = ~exists().where(run_artifacts.c.artifact_id == artifacts.c.id) & ~_AWAITED


def _take_turn(connection: Connection) -> None:
    """Two cleaners that each deleted one of a family's last two runs would each leave its values to the other."""
    connection.execute(select(table(VERSION_TABLE, column("version_num"))).with_for_update())


def _ended_before(cutoff: int) -> ColumnElement[bool]:
    return runs.c.status.in_(ENDED) & (runs.c.finished_at < cutoff)


def _next_runs(connection: Connection, wanted: ColumnElement[bool], after: str) -> list[str]:
    query = select(runs.c.id, runs.c.last_seq).where(wanted, runs.c.id > after).order_by(runs.c.id).limit(BATCH_ROWS)
    ids: list[str] = []
    events = 0
    for id, last_seq in connection.execute(query).all():
        if (events := events + last_seq) > BATCH_EVENTS and ids:
            break
        ids.append(id)
    return ids


def _lock_runs(connection: Connection, ids: list[str], wanted: ColumnElement[bool]) -> dict[str, str]:
    """Each run's family. One that is being retried or forked just now is left for the next time."""
    _take_turn(connection)
    query = select(runs.c.id, runs.c.family_id).where(runs.c.id.in_(ids), wanted).with_for_update(skip_locked=True)
    return {row[0]: row[1] for row in connection.execute(query)}


def _recorded(connection: Connection, what: str, ids: Collection[str]) -> int:
    if ids:
        summary = {"count": len(ids), "firstId": min(ids), "lastId": max(ids)}
        audit.record(connection, audit.SYSTEM, f"retention.{what}", summary)
    return len(ids)


def old_runs(connection: Connection, cutoff: int, after: str) -> list[str]:
    return _next_runs(connection, _ended_before(cutoff), after)


def delete_runs(connection: Connection, cutoff: int, ids: list[str]) -> int:
    """Their files are left to `old_files`, since a retry or a later run may have them too."""
    families = _lock_runs(connection, ids, _ended_before(cutoff))
    for part in _PARTS_OF_A_RUN:
        connection.execute(part.delete().where(part.c.run_id.in_(families)))
    connection.execute(runs.delete().where(runs.c.id.in_(families)))
    living = connection.scalars(select(runs.c.family_id).where(runs.c.family_id.in_(families.values())).distinct())
    connection.execute(large_values.delete().where(large_values.c.family_id.in_({*families.values()} - {*living})))
    return _recorded(connection, "runs", families)


def _has_old_events(cutoff: int) -> ColumnElement[bool]:
    return _ended_before(cutoff) & (runs.c.events_expired == false())


def runs_with_old_events(connection: Connection, cutoff: int, after: str) -> list[str]:
    return _next_runs(connection, _has_old_events(cutoff), after)


def delete_events(connection: Connection, cutoff: int, ids: list[str]) -> int:
    locked = list(_lock_runs(connection, ids, _has_old_events(cutoff)))
    connection.execute(runs.update().where(runs.c.id.in_(locked)).values(events_expired=True))
    connection.execute(tables.events.delete().where(tables.events.c.run_id.in_(locked)))
    return _recorded(connection, "events", locked)


def old_files(connection: Connection, cutoff: int, after: str) -> list[str]:
    query = select(artifacts.c.id).where(artifacts.c.created_at < cutoff, artifacts.c.id > after, _UNUSED)
    return list(connection.scalars(query.order_by(artifacts.c.id).limit(BATCH_ROWS)))


def disown_files(connection: Connection, ids: list[str]) -> list[str]:
    """Nobody can give a run a file with no owner. Its row outlasts its bytes, so that a crash leaves none behind."""
    _take_turn(connection)
    connection.execute(artifacts.update().where(artifacts.c.id.in_(ids), _UNUSED).values(owner_id=_NOBODY))
    return list(connection.scalars(select(artifacts.c.id).where(artifacts.c.id.in_(ids), _UNUSED)))


def delete_files(connection: Connection, ids: list[str]) -> int:
    _take_turn(connection)
    left = list(connection.scalars(select(artifacts.c.id).where(artifacts.c.id.in_(ids))))
    if left:
        connection.execute(artifacts.delete().where(artifacts.c.id.in_(left)))
        records = [audit.entry(audit.SYSTEM, "artifact.delete", {"artifactId": id}) for id in left]
        connection.execute(tables.audit.insert(), records)
    return len(left)


def _old_snapshot(cutoff: int) -> ColumnElement[bool]:
    """Each use of a draft renews its snapshot's time."""
    return versions.c.version_number.is_(None) & (versions.c.published_at < cutoff)


def old_snapshots(connection: Connection, cutoff: int, after: str) -> list[str]:
    """Those that no run has used, and that no version or draft calls as a sub-workflow."""
    used = exists().where(runs.c.workflow_id == versions.c.workflow_id, runs.c.version_id == versions.c.id)
    unused = set(connection.scalars(select(versions.c.id).where(_old_snapshot(cutoff), versions.c.id > after, ~used)))
    for graph in (type_coerce(each.c.graph, Text) for each in (versions, drafts) if unused):
        for text in connection.scalars(select(graph).where(graph.contains("wv_", autoescape=True))):
            unused.difference_update(re.findall(r"wv_[0-9a-f]+", text))
    return sorted(unused)[:BATCH_ROWS]


def delete_snapshots(connection: Connection, cutoff: int, ids: list[str]) -> int:
    _take_turn(connection)
    due = list(
        connection.scalars(select(versions.c.id).where(versions.c.id.in_(ids), _old_snapshot(cutoff)).with_for_update())
    )
    connection.execute(versions.delete().where(versions.c.id.in_(due)))
    return _recorded(connection, "snapshots", due)


def old_audit(connection: Connection, cutoff: int, after: str) -> list[str]:
    """Ids go by time, so this reads no further than the first page that has nothing old."""
    trail = tables.audit
    oldest = select(trail.c.id, trail.c.at).where(trail.c.id > after).order_by(trail.c.id).limit(BATCH_ROWS * 5)
    return [id for id, at in connection.execute(oldest) if at < cutoff]


def delete_audit(connection: Connection, cutoff: int, ids: list[str]) -> int:
    _take_turn(connection)
    deleted = connection.execute(tables.audit.delete().where(tables.audit.c.id.in_(ids))).rowcount
    return _recorded(connection, "audit", ids) if deleted else 0


def old_tokens(connection: Connection, cutoff: int, after: str) -> list[str]:
    query = select(tokens.c.hash).where(tokens.c.expires_at < cutoff, tokens.c.hash > after)
    return list(connection.scalars(query.order_by(tokens.c.hash).limit(BATCH_ROWS)))


def delete_tokens(connection: Connection, cutoff: int, hashes: list[str]) -> int:
    _take_turn(connection)
    return connection.execute(tokens.delete().where(tokens.c.hash.in_(hashes))).rowcount
