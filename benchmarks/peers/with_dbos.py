"""DBOS, with workflows called directly, which is quicker than through its queues."""

import asyncio
from functools import partial

from dbos import DBOS

from benchmarks.driving import time_async, time_streams, time_threads
from benchmarks.peers import steps
from benchmarks.workloads import STREAMED_TEXT, STREAMING, TOKENS, WORKLOADS

add_one = DBOS.step()(steps.add_one)
add_one_async = DBOS.step()(steps.add_one_async)


@DBOS.workflow()
def in_turn(count, effect, fan_out):
    """A plain workflow can run steps side by side only as child workflows, which is slower than one after another."""
    n = 0
    for index in range(count):
        n = n + add_one(index, effect) if fan_out else add_one(n, effect)
    return n


@DBOS.workflow()
async def awaiting(count, effect, fan_out):
    if fan_out:
        return sum(await asyncio.gather(*(add_one_async(index, effect) for index in range(count))))
    n = 0
    for _ in range(count):
        n = await add_one_async(n, effect)
    return n


@DBOS.step()
async def relay_tokens():
    async for token in steps.model_tokens(TOKENS):
        await DBOS.write_stream_async("answer", token)


@DBOS.workflow()
async def agent():
    await relay_tokens()
    await DBOS.close_stream_async("answer")


async def stream_one():
    handle = await DBOS.start_workflow_async(agent)
    reader = DBOS.read_stream_async(handle.workflow_id, "answer", polling_interval_sec=0.05)
    assert "".join([token async for token in reader]) == STREAMED_TEXT


async def prepare():
    config = {"name": "benchmark", "system_database_url": steps.DATABASE_URL, "log_level": "ERROR"}
    DBOS(config=config | {"db_engine_kwargs": {"pool_pre_ping": False}})  # The default costs a trip for each step.
    DBOS.launch()
    turns = {"DBOS": {}, "DBOS async": {STREAMING: partial(time_streams, 1, stream_one)}}
    for each in WORKLOADS:
        arguments = (each.steps, each.effect, each.fan_out)
        turns["DBOS"][each.title] = partial(time_threads, each, partial(in_turn, *arguments))
        turns["DBOS async"][each.title] = partial(time_async, each, partial(awaiting, *arguments))
    yield turns
    DBOS.destroy()


if __name__ == "__main__":
    steps.take_turns(prepare)
