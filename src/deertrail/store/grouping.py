"""Lets callers who arrive together share one trip to the database."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Generic, TypeVar

from deertrail.store.database import Database
from deertrail.store.direct import Executor

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

MAX_GROUP = 200


class Grouper(Generic[ItemT, ResultT]):
    """There is no timer: a trip starts when the last one ends. Nobody joins a trip under way, so nothing is stale."""

    def __init__(self, trip: Callable[[list[ItemT]], Awaitable[Sequence[ResultT | Exception]]]) -> None:
        self._trip = trip
        self._waiting: list[tuple[ItemT, asyncio.Future[ResultT]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: ItemT) -> Awaitable[ResultT]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[ResultT] = loop.create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._travel())
        return future

    async def _travel(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:MAX_GROUP], self._waiting[MAX_GROUP:]
            try:
                results = await self._trip([item for item, _ in group])
            except Exception as fault:  # noqa: BLE001 - each caller is told
                results = [fault] * len(group)
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)


def finder(
    database: Database, query: Callable[[Executor, list[str]], Mapping[str, ResultT]]
) -> Callable[[str], Awaitable[ResultT | None]]:
    """Turns a query for many keys into a look-up of one."""

    async def trip(keys: list[str]) -> list[ResultT | None]:
        found = await database.find(query, list(set(keys)))
        return [found.get(key) for key in keys]

    return Grouper(trip).submit
