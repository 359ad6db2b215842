"""On random graphs with random finishing orders, the engine agrees with a plain evaluation in list order."""

import asyncio
import random

import pytest

from tests.kit.graphs import condition, flow, foreach, node, transform, when


class RandomGraph:
    """Each node's value is its name and the values of the nodes that feed it, so any wrong wiring shows."""

    def __init__(self, seed, call):
        self.random, self.call, self.count = random.Random(seed), call, 0
        self.nodes, self.routes, self.evaluate = self.block(self.random.randint(3, 12), ["start"], 0)

    def block(self, size, entries, depth):
        nodes, routes, steps, exits = [], [], [], [(entry, None) for entry in entries]
        for _ in range(size):
            self.count += 1
            id = f"n{self.count}"
            feeds = self.random.sample(exits, min(len(exits), self.random.randint(1, 3)))
            sources = sorted({source for source, _ in feeds} - {"start"})
            made, ports, step = self.step(
                id, [f"{{{{ nodes.{source}.data | default(null) }}}}" for source in sources], depth
            )
            nodes += made
            routes += [f"{source}{f'.{port}' if port else ''} {made[0]['id']}" for source, port in feeds]
            routes += [f"{made[0]['id']} {id}.continue {made[0]['id']}"] if len(made) > 1 else []
            exits += [(id, port) for port in ports]
            steps.append((id, feeds, sources, step))

        def evaluate(prefix, ran):
            data, active = {}, {(entry, None) for entry in entries}
            for id, feeds, sources, step in steps:
                if not feeds or active.intersection(feeds):
                    data[id], ports = step([data.get(source) for source in sources], prefix, ran)
                    active.update((id, port) for port in ports)
            return data

        return nodes, routes or [nodes[0]["id"]], evaluate

    def step(self, id, reads, depth):
        def plain(made, ports, outcome):
            return [made], ports, lambda values, prefix, ran: ran.add(prefix + id) or outcome(values)

        kind = self.random.choice(["work", "work", "pure", "choose", "fail", "loop", *["foreach"] * (depth < 2)])
        if kind == "work":
            sent = {"json": self.random.random() / 50}
            made = self.call(id, "PUT", url="/pause", body=sent, onError="continue", fallback=id)
            return plain(made, [None], lambda _: (id, [None]))
        if kind == "pure":
            return plain(transform(id, **{id: reads}), [None], lambda values: ({id: values}, [None]))
        if kind == "fail":
            made = node(id, "transform", values="{{ inputs.absent }}", onError="branch")
            return plain(made, [None, "error"], lambda _: (None, ["error"]))
        if kind == "choose":
            holds = {port: self.random.random() < 0.6 for port in "ab"}
            taken = [port for port in holds if holds[port]] or ["else"]
            made = condition(id, "all", **{port: when(holds[port], "eq", True) for port in holds})
            return plain(made, ["a", "b", "else"], lambda _: ({"ports": taken}, taken))
        return self.loop(id, reads) if kind == "loop" else self.foreach(id, depth)

    def loop(self, id, reads):
        passes = self.random.randint(1, 3)
        more = {"while": when(f"{{{{ loops.{id}.index }}}}", "lt", passes - 1)}
        made = node(id, "loop", **more, bodyEntry=f"{id}b", maxIterations=3, collect=f"{{{{ nodes.{id}b.data.v }}}}")

        def step(values, prefix, ran):
            ran.update(f"{prefix}{id}[{index}]/{name}" for index in range(passes) for name in (id, f"{id}b"))
            return {"iterations": passes, "vars": {}, "results": [values] * passes}, ["done"]

        return [transform(f"{id}b", v=reads), made], ["done", "exhausted"], step

    def foreach(self, id, depth):
        nodes, routes, evaluate = self.block(self.random.randint(1, 4), [], depth + 1)
        count, last = self.random.randint(0, 3), nodes[-1]["id"]
        made = foreach(id, [0] * count, nodes, *routes, collect=f"{{{{ nodes.{last}.data | default(null) }}}}")

        def step(_, prefix, ran):
            ran.add(prefix + id)
            results = [evaluate(f"{prefix}{id}[{index}]/", ran).get(last) for index in range(count)]
            return {"results": results, "vars": {}}, [None]

        return [made], [None], step


@pytest.mark.parametrize("seed", range(60))
def test_the_nodes_that_ran_and_the_output_match_a_reference(api, remote, seed):
    async def pause_then_refuse(received):
        await asyncio.sleep(received.json)
        return 400

    remote.script["/pause"] = pause_then_refuse
    made = RandomGraph(seed, api.http_nodes(remote))
    ran = {"start", "end"}
    expected = made.evaluate("", ran)
    ids = [each["id"] for each in made.nodes if each["id"][-1].isdigit()]
    output = {id: f"{{{{ nodes.{id}.data | default(null) }}}}" for id in ids}
    joins = [
        f"{id}{ {'condition': '.else', 'loop': '.done'}.get(each['type'], '') } end"
        for each in made.nodes
        if (id := each["id"]) in ids
    ]
    settings = {"maxParallelism": made.random.choice([1, 2, 8])}
    run = api.start(flow(made.nodes, *made.routes, *joins, "start end", output=output, settings=settings))
    assert api.result(run) == {id: expected.get(id) for id in ids}
    assert sorted(api.paths(run, "node.started")) == sorted(ran)
