"""Awaiting something for each of many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

LANES = 4


async def in_lanes(work: Callable[[ItemT], Awaitable[ResultT]], items: Iterable[ItemT]) -> list[ResultT]:
    """The results are in the order of the items. The first failure stops the rest, and is raised as it is."""
    waiting = enumerate(items)
    results: dict[int, ResultT] = {}

    async def lane() -> None:
        for index, item in waiting:
            results[index] = await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(LANES):
                group.create_task(lane())
    except ExceptionGroup as failures:
        failure = failures.exceptions[0]
    else:
        return [results[index] for index in range(len(results))]
    raise failure
