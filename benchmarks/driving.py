"""Runs a workload's runs, so many at once, and checks each result."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from benchmarks.workloads import median_seconds


async def time_async(workload, run_one):
    async def lane(count):
        for _ in range(count):
            result = await run_one()
            assert result == workload.expected, result

    async def lanes(count=workload.runs // workload.at_once):
        await asyncio.gather(*(lane(count) for _ in range(workload.at_once)))

    return await median_seconds(workload.rounds, lanes, lambda: lanes(1))


async def time_threads(workload, run_one):
    with ThreadPoolExecutor(workload.at_once) as pool:
        return await time_async(workload, lambda: asyncio.wrap_future(pool.submit(run_one)))
