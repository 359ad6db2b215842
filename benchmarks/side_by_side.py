"""deertrail beside LangGraph and DBOS, on the same database, in the same run."""

import json
import subprocess
import sys
import tempfile
from contextlib import nullcontext

from benchmarks import ours
from benchmarks.workloads import AGENTS, STREAMING, TOKENS, WORKLOADS
from tests.kit.databases import fresh_database


def peer_times(module, store, outside_url):
    with (
        tempfile.TemporaryDirectory() as folder,
        nullcontext(f"sqlite:///{folder}/peer.db") if store == "sqlite" else fresh_database(store) as url,
    ):
        command = [sys.executable, "-m", f"benchmarks.peers.{module}", url, outside_url]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def row(title, shown, own, peers, target):
    times = {name: each[title] for name, each in peers.items() if title in each}
    cells = [title, shown(own[title])]
    if times:
        best = min(times, key=times.get)
        cells += [f"{shown(times[best])} ({best})", f"{times[best] / own[title]:.1f}x", f"{target}x"]
    print("|", " | ".join(cells), "|", flush=True)


async def compare(store, outside_url, modules=("with_langgraph", "with_dbos")):
    peers = {name: times for module in modules for name, times in peer_times(module, store, outside_url).items()}
    own = await ours.measure(store, outside_url)
    print(f"\n| Workload, on {store} | deertrail | Best peer | Ratio | Target |\n|---|---|---|---|---|")
    for each in WORKLOADS:
        steps = each.runs * each.steps
        shown = (
            (lambda seconds, steps=steps: f"{steps / seconds:,.0f} steps/s")
            if each.runs > 1
            else lambda seconds: f"{seconds * 1000:.1f} ms"
        )
        row(each.title, shown, own, peers, each.target)
    row(STREAMING, lambda seconds: f"{AGENTS * TOKENS / seconds:,.0f} tokens/s", own, peers, 8)
