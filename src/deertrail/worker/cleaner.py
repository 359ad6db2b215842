"""Deletes what has outlived its period. Every worker does, and they may all do it at once."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from sqlalchemy import Connection

from deertrail.errors import WorkflowError
from deertrail.settings.operations import RetentionSettings
from deertrail.store import retention
from deertrail.store.columns import now
from deertrail.store.handle import Store

Find = Callable[[Connection, int, str], list[str]]
Delete = Callable[[int, list[str]], Awaitable[int]]

log = logging.getLogger(__name__)


@asynccontextmanager
async def cleaning(store: Store, periods: RetentionSettings) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_cleaning(store, periods))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _keep_cleaning(store: Store, periods: RetentionSettings) -> None:
    def writing(delete: Callable[[Connection, int, list[str]], int]) -> Delete:
        return lambda cutoff, ids: store.write(delete, cutoff, ids)

    chores: list[tuple[str, float | None, Find, Delete]] = [
        ("runs", periods.runs_days, retention.old_runs, writing(retention.delete_runs)),
        ("files", periods.runs_days, retention.old_files, lambda _, ids: _delete_files(store, ids)),
        ("snapshots", periods.runs_days, retention.old_snapshots, writing(retention.delete_snapshots)),
        ("event logs", periods.events_days, retention.runs_with_old_events, writing(retention.delete_events)),
        ("audit records", periods.audit_days, retention.old_audit, writing(retention.delete_audit)),
        ("tokens", periods.tokens_days, retention.old_tokens, writing(retention.delete_tokens)),
    ]
    while True:
        for what, days, find, delete in chores:
            try:
                if days and (count := await _sweep(store, now() - round(days * 86_400_000), find, delete)):
                    log.info("Deleted old %s: %d", what, count)
            except WorkflowError as error:
                log.warning("Old %s are left for the next time. %s", what, error.message)
            except Exception:
                log.exception("Old %s could not be deleted", what)
        await asyncio.sleep(periods.interval_seconds)


async def _sweep(store: Store, cutoff: int, find: Find, delete: Delete) -> int:
    count, after = 0, ""
    while ids := await store.read(find, cutoff, after):
        began = time.monotonic()
        count += await delete(cutoff, ids)
        after = ids[-1]
        await asyncio.sleep(2 * (time.monotonic() - began))  # Runs keep two thirds of the database's time.
    return count


async def _delete_files(store: Store, ids: list[str]) -> int:
    disowned = await store.write(retention.disown_files, ids)
    for id in disowned:
        await store.blobs.delete(id)
    return await store.write(retention.delete_files, disowned)
