"""Time per step in a large run, against that in one a tenth of its size."""

import json
import time

from benchmarks.feature_bench import JSON_BODY, sales
from benchmarks.ours import serving
from tests.kit.client import body_of
from tests.kit.graphs import flow, foreach, node, transform

ROUNDS = 4
LAST = [node("ask", "human_input"), transform("last", v="{{ nodes.ask.data.values.absent }}")]


def chain(size):
    """The graph; then a node, a field of its data, and the right value."""
    links = [transform(f"n{index}", v=f"{{{{ nodes.n{index - 1}.data.v | add(1) }}}}") for index in range(1, size - 4)]
    return flow([transform("n0", v=0), *links, *LAST]), links[-1]["id"], "v", len(links)


def items(size):
    each = foreach(
        "each", list(range(size)), [transform("t", v="{{ loops.each.item | add(1) }}")], collect="{{ nodes.t.data.v }}"
    )
    graph = flow([each, *LAST], settings={"maxSteps": 2 * size, "maxLoopIterations": size})
    return graph, "each", "results", list(range(1, size + 1))


def passing_on(size):
    """Each node hands all the rows to the next."""
    given = ["{{ inputs.rows }}", *(f"{{{{ nodes.n{index}.data.rows }}}}" for index in range(size))]
    nodes = [transform(f"n{index}", rows=given[index], n=index) for index in range(size)]
    return flow(nodes, output={"n": f"{{{{ nodes.n{size - 1}.data.rows | length }}}}"})


def time_large_value(api, size):
    version, rows, times = api.publish(passing_on(size)), sales(50_000), []
    body = json.dumps({"inputs": {"rows": rows}})
    for _ in range(ROUNDS):
        started = time.perf_counter()
        run = api.post(f"{version['workflowId']}/runs?wait=60", content=body, headers=JSON_BODY)
        times.append(time.perf_counter() - started)
        assert body_of(run)["output"] == {"n": len(rows)}
    return min(times)


def stages(api, graph, path, field, expected):
    """The run parks at a question; the answer makes a worker replay it; then it fails, and is retried."""
    version, times = api.publish(graph), {}

    def timed(stage, action):
        started = time.perf_counter()
        result = action()
        times[stage] = min(times.get(stage, 60), time.perf_counter() - started)
        return result

    for _ in range(ROUNDS):
        assert timed("validate", lambda: api.act(f"{version['workflowId']}/validate"))["valid"]
        run = timed("run", lambda: api.run(version))
        failed = timed("recover", lambda run=run: api.answer(run, run["pendingInputs"][0]) and api.rest(run))
        again = timed("retry", lambda run=run: api.rest(api.act(f"runs/{run['id']}/retry")))
        assert failed["error"]["nodeId"] == again["error"]["nodeId"] == "last"
        frames = timed(
            "read its events", lambda run=run: api.get(f"runs/{run['id']}/stream").content.count(b"\nevent: ")
        )
        assert frames == failed["lastSeq"]
    for each in (run, again):
        assert api.read(f"runs/{each['id']}/nodes", path=path)["items"][0]["output"]["data"][field] == expected
    return times, frames


async def measure(store, outside_url):
    print(f"\n| Growth, on {store} | A tenth | Full size | Per step, full against a tenth |\n|---|---|---|---|")
    async with serving(store, outside_url) as server:
        for title, build, size in (("2,000-node chain", chain, 2000), ("10,000 items", items, 10_000)):
            (small, _), (large, frames) = (stages(server.api, *build(each)) for each in (size // 10, size))
            for stage, seconds in large.items():
                times = f"{small[stage] * 1000:.0f} ms | {seconds * 1000:.0f} ms"
                print(f"| {title}: {stage} | {times} | {seconds / small[stage] / 10:.2f}x |")
        print(f"\nReplay: {frames / large['read its events']:,.0f} events/s")
        for size in (1, 10, 100):
            print(f"50,000 rows, through {size} nodes: {time_large_value(server.api, size) * 1000:.0f} ms")
