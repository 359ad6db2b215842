"""deertrail beside LangGraph and DBOS, on the same database. They take turns, since a machine's speed drifts."""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from statistics import median

from benchmarks import ours
from benchmarks.workloads import AGENTS, STREAMING, TOKENS, WORKLOADS
from tests.kit.databases import fresh_database

OURS = "deertrail"
TURNS = 7
OUT_OF_THE_RACE = 1.5
"""A peer that takes this many times as long as the best one, over two turns, gets no more."""


@contextmanager
def peer(module, store, outside_url):
    """Gives `{variant: {workload: turn}}`, whose turns are taken in a process of the peer's own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        nullcontext(f"sqlite:///{folder}/peer.db") if store == "sqlite" else fresh_database(store) as url,
        subprocess.Popen(
            [sys.executable, "-m", f"benchmarks.peers.{module}", url, outside_url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):

        async def turn(variant, title):
            print(json.dumps([variant, title]), file=process.stdin, flush=True)
            return json.loads(await asyncio.to_thread(process.stdout.readline))

        offered = json.loads(process.stdout.readline())
        yield {name: {title: partial(turn, name, title) for title in titles} for name, titles in offered.items()}


async def race(engines, title, turns):
    """Each engine's median seconds."""
    racing = {name: offered[title] for name, offered in engines.items() if title in offered}
    times = defaultdict(list)
    for number in range(turns):
        for name, turn in racing.items():
            times[name] += await turn()
        if number and (peers := [median(times[name]) for name in racing if name != OURS]):
            slowest = min(peers) * OUT_OF_THE_RACE
            racing = {name: turn for name, turn in racing.items() if name == OURS or median(times[name]) < slowest}
    return {name: median(times[name]) for name in racing}


def show(title, times, target, count=None, unit="steps"):
    def shown(seconds):
        return f"{count / seconds:,.0f} {unit}/s" if count else f"{seconds * 1000:.1f} ms"

    own = times.pop(OURS)
    cells = [title, shown(own)]
    if times:
        best = min(times, key=times.get)
        cells += [f"{shown(times[best])} ({best})", f"{times[best] / own:.1f}x", f"{target}x"]
    print("|", " | ".join(cells), "|", flush=True)


async def compare(store, outside_url, modules=("with_langgraph", "with_dbos")):
    print(f"\n| Workload, on {store} | deertrail | Best peer | Ratio | Target |\n|---|---|---|---|---|")
    async with ours.serving(store, outside_url) as server:
        with ExitStack() as stack:
            engines = {OURS: ours.turns(server)}
            for module in modules:
                engines |= stack.enter_context(peer(module, store, outside_url))
            for each in WORKLOADS:
                times = await race(engines, each.title, TURNS)
                show(each.title, times, each.target, each.runs * each.steps if each.runs > 1 else None)
            show(STREAMING, await race(engines, STREAMING, 1), 8, AGENTS * TOKENS, "tokens")
