"""LangGraph with durability="sync", so that each step is committed before the next begins."""

import operator
import sqlite3
import uuid
from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle, pairwise
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.driving import time_async, time_threads
from benchmarks.peers.steps import DATABASE_URL, SQLITE_PATH, add_one, add_one_async, take_turns
from benchmarks.workloads import WORKLOADS

SAVERS = 1 if SQLITE_PATH else 10
"""A saver takes a lock around each use, so runs that go at once are spread over several. On SQLite that is slower."""


class State(TypedDict):
    n: int
    parts: Annotated[list, operator.add]


def make_step(workload, index, is_async):
    def given(state):
        return index if workload.fan_out else state["n"]

    def update(n):
        return {"parts": [n]} if workload.fan_out else {"n": n}

    async def async_step(state):
        return update(await add_one_async(given(state), workload.effect))

    return async_step if is_async else lambda state: update(add_one(given(state), workload.effect))


def make_runner(workload, savers, is_async):
    graph, names = StateGraph(State), [f"s{index}" for index in range(workload.steps)]
    for index, name in enumerate(names):
        graph.add_node(name, make_step(workload, index, is_async))
    edges = list(pairwise([START, *names]))
    if workload.fan_out:
        graph.add_node("join", lambda state: {"n": sum(state["parts"])})
        edges = [*((START, name) for name in names), (names, "join")]
    for edge in edges:
        graph.add_edge(*edge)
    compiled = cycle([graph.compile(checkpointer=saver) for saver in savers[: workload.at_once]])

    def invoke(method):
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 1000}
        return method({"n": 0}, config, durability="sync")

    async def run_async():
        return (await invoke(next(compiled).ainvoke))["n"]

    return run_async if is_async else lambda: invoke(next(compiled).invoke)["n"]


async def open_savers(stack):
    """A plain one and an async one."""
    if SQLITE_PATH:
        plain, other = SqliteSaver(sqlite3.connect(SQLITE_PATH, check_same_thread=False)), AsyncSqliteSaver
    else:
        plain, other = stack.enter_context(PostgresSaver.from_conn_string(DATABASE_URL)), AsyncPostgresSaver
    plain.setup()
    return plain, await stack.enter_async_context(other.from_conn_string(SQLITE_PATH or DATABASE_URL))


async def prepare():
    async with AsyncExitStack() as stack:
        savers, async_savers = zip(*[await open_savers(stack) for _ in range(SAVERS)], strict=True)
        yield {
            "LangGraph": {
                each.title: partial(time_threads, each, make_runner(each, savers, False)) for each in WORKLOADS
            },
            "LangGraph async": {
                each.title: partial(time_async, each, make_runner(each, async_savers, True)) for each in WORKLOADS
            },
        }


if __name__ == "__main__":
    take_turns(prepare)
