"""deertrail as its users meet it: `deertrail serve` with default settings, called over HTTP with a token."""

import tempfile
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp
import msgspec

from benchmarks.driving import time_async, time_streams
from benchmarks.workloads import STREAMED_TEXT, STREAMING, TOKENS, WORKLOADS
from tests.kit.client import Client
from tests.kit.graphs import flow, node, transform
from tests.kit.site import Site


@dataclass
class Server:
    site: Site
    api: Client
    session: aiohttp.ClientSession
    outside_url: str

    async def start(self, version, wait=0, **inputs):
        async with self.session.post(f"{version['workflowId']}/runs?wait={wait}", json={"inputs": inputs}) as reply:
            assert reply.status == 201, await reply.text()
            return msgspec.json.decode(await reply.read())

    async def result(self, version):
        return (await self.start(version, 60, n=0))["output"]["n"]

    async def stream_one(self, version):
        run, text = await self.start(version), ""
        async with self.session.get(f"runs/{run['id']}/stream") as reply:
            async for line in reply.content:
                if line.startswith(b"data: "):
                    text += msgspec.json.decode(line[6:])["data"].get("delta", "")
        assert text.strip() == STREAMED_TEXT.strip()


@asynccontextmanager
async def serving(store, outside_url, **settings):
    model = {"OPENAI_BASE_URL": f"{outside_url}/v1", "OPENAI_API_KEY": "unused"}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Site(Path(folder), store, model, model="stand-in", **settings)) as site,
    ):
        api = site.serve()
        headers = {"Authorization": f"Bearer {api.token}"}
        async with aiohttp.ClientSession(
            f"{api.url}/api/workflows/", headers=headers, connector=aiohttp.TCPConnector(limit=0)
        ) as session:
            yield Server(site, api, session, outside_url)


def graph_for(workload, source):
    def step(index, given):
        """The node, and the reference to its result."""
        id = f"s{index}"
        if workload.effect:
            body = {"json": {"n": f"{{{{ {given} }}}}"}}
            return node(
                id, "http", dataSourceId=source, method="POST", url="/add", body=body
            ), f"nodes.{id}.data.body.n"
        return transform(id, n=f"{{{{ {given} | add(1) }}}}"), f"nodes.{id}.data.n"

    if workload.fan_out:
        nodes, results = zip(*(step(index, index) for index in range(workload.steps)), strict=True)
        join = transform("join", parts=[f"{{{{ {result} }}}}" for result in results])
        routes = [f"start {each['id']} join" for each in nodes]
        output = {"n": "{{ nodes.join.data.parts | sum }}"}
        return flow([*nodes, join], *routes, "join end", output=output, settings={"maxParallelism": workload.steps})
    nodes, result = [], "inputs.n"
    for index in range(workload.steps):
        made, result = step(index, result)
        nodes.append(made)
    return flow(nodes, output={"n": f"{{{{ {result} }}}}"})


def agent_graph(prompt):
    return flow([node("agent", "agent", agentId="assistant", promptTemplate=prompt)])


def turns(server):
    """By workload, what times a turn at it."""
    api = server.api
    source = api.add_source(kind="http", baseUrl=server.outside_url, allowedMethods=["POST"], allowPrivateNetwork=True)
    return {
        each.title: partial(time_async, each, partial(server.result, api.publish(graph_for(each, source))))
        for each in WORKLOADS
    } | {STREAMING: partial(time_streams, 3, partial(server.stream_one, api.publish(agent_graph(str(TOKENS)))))}
