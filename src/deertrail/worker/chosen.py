"""Claiming runs by id, for a process that executes its own runs and nobody else's."""

import asyncio
from collections.abc import Iterable

from sqlalchemy import Connection

from deertrail.store.handle import Store
from deertrail.store.runs import Run, change_run, lock_run


async def claim_chosen(store: Store, worker_id: str, room: int, ids: Iterable[str]) -> list[Run]:
    found = await asyncio.gather(*map(store.find_run, ids))
    queued = sorted(run.id for run in found if run and run.status == "queued")[:room]
    return await store.write(_take, worker_id, queued) if queued else []


def _take(connection: Connection, worker_id: str, ids: list[str]) -> list[Run]:
    taken = []
    for id in ids:
        if (run := lock_run(connection, id)) and run.status == "queued":
            change_run(connection, run, status="running", worker_id=worker_id, epoch=run.epoch + 1)
            taken.append(lock_run(connection, id))
    return [run for run in taken if run]
