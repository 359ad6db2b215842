"""Times one turn of an engine at a workload, and checks each result."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.workloads import AGENTS


async def seconds_each(rounds, work, warm_up=None):
    await (warm_up or work)()
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
    return times


async def time_async(workload, run_one):
    async def lane(count):
        for _ in range(count):
            result = await run_one()
            assert result == workload.expected, result

    async def lanes(count=workload.runs // workload.at_once):
        await asyncio.gather(*(lane(count) for _ in range(workload.at_once)))

    return await seconds_each(workload.rounds, lanes, lambda: lanes(1))


async def time_threads(workload, run_one):
    with ThreadPoolExecutor(workload.at_once) as pool:
        return await time_async(workload, lambda: asyncio.wrap_future(pool.submit(run_one)))


async def time_streams(rounds, stream_one):
    return await seconds_each(rounds, lambda: asyncio.gather(*(stream_one() for _ in range(AGENTS))), stream_one)
