"""Time per step in a large run, against that in one a tenth of its size."""

import time

from benchmarks.ours import serving
from tests.kit.graphs import flow, foreach, node, transform

LAST = [node("ask", "human_input"), transform("last", v="{{ nodes.ask.data.values.absent }}")]


def chain(size):
    links = [transform(f"n{index}", v=f"{{{{ nodes.n{index - 1}.data.v | add(1) }}}}") for index in range(1, size - 4)]
    return flow([transform("n0", v=0), *links, *LAST])


def items(size):
    each = foreach(
        "each", list(range(size)), [transform("t", v="{{ loops.each.item | add(1) }}")], collect="{{ nodes.t.data.v }}"
    )
    return flow([each, *LAST], settings={"maxSteps": 2 * size, "maxLoopIterations": size})


def stages(api, graph):
    """The run parks at a question; the answer makes a worker replay it; then it fails, and is retried."""
    version, times = api.publish(graph), {}

    def timed(stage, action):
        started = time.perf_counter()
        result = action()
        times[stage] = min(times.get(stage, 60), time.perf_counter() - started)
        return result

    for _ in range(4):
        assert timed("validate", lambda: api.act(f"{version['workflowId']}/validate"))["valid"]
        run = timed("run", lambda: api.run(version))
        failed = timed("recover", lambda run=run: api.answer(run, run["pendingInputs"][0]) and api.rest(run))
        again = timed("retry", lambda run=run: api.rest(api.act(f"runs/{run['id']}/retry")))
        assert failed["error"]["nodeId"] == again["error"]["nodeId"] == "last"
        frames = timed(
            "read its events", lambda run=run: api.get(f"runs/{run['id']}/stream").content.count(b"\nevent: ")
        )
    return times, frames


async def measure(store, outside_url):
    print(f"\n| Growth, on {store} | A tenth | Full size | Per step, full against a tenth |\n|---|---|---|---|")
    async with serving(store, outside_url) as server:
        for title, build, size in (("2,000-node chain", chain, 2000), ("10,000 items", items, 10_000)):
            (small, _), (large, frames) = stages(server.api, build(size // 10)), stages(server.api, build(size))
            for stage, seconds in large.items():
                times = f"{small[stage] * 1000:.0f} ms | {seconds * 1000:.0f} ms"
                print(f"| {title}: {stage} | {times} | {seconds / small[stage] / 10:.2f}x |")
        print(f"\nReplay: {frames / large['read its events']:,.0f} events/s")
