"""Many agents and readers at once; a full database; and a process's start and rest."""

import asyncio
import re
import statistics
import time

import msgspec
import psutil
from sqlalchemy import select

from benchmarks.driving import seconds_each
from benchmarks.ours import agent_graph, serving
from deertrail.settings import Settings
from deertrail.settings.limits import Limits
from deertrail.store import claims, tables
from deertrail.store.columns import new_id
from deertrail.store.handle import open_store
from tests.kit.graphs import flow, node

AGENTS, READERS_EACH, TOKENS_PER_SECOND, SECONDS = 200, 5, 30, 15
STORED, WAITING = 100_000, 10_000


async def median_seconds(rounds, work):
    return statistics.median(await seconds_each(rounds, work))


class Reader(asyncio.Protocol):
    """Notes what arrives and when. It is parsed afterwards, so that a thousand readers leave the server its core."""

    def __init__(self):
        self.arrivals, self.closed = [], False

    def data_received(self, data):
        self.arrivals.append((time.time(), data))

    def connection_lost(self, _):
        self.closed = True

    def delays(self, since):
        tokens, unfinished = [], b""
        for at, data in self.arrivals:
            lines, _, unfinished = (unfinished + data).rpartition(b"\n")
            deltas = re.findall(rb'"delta":"(.*?)"', lines)
            tokens += [(at, float(sent)) for delta in deltas for sent in delta.split()]
        assert len(tokens) == TOKENS_PER_SECOND * SECONDS
        return [at - sent for at, sent in tokens if sent > since]


async def streams(server):
    api, version = server.api, server.api.publish(agent_graph(f"{TOKENS_PER_SECOND * SECONDS} {TOKENS_PER_SECOND}"))
    readers = []
    for _ in range(AGENTS):
        path = f"/api/workflows/runs/{(await server.start(version))['id']}/stream"
        for _ in range(READERS_EACH):
            transport, reader = await asyncio.get_running_loop().create_connection(
                Reader, api.base_url.host, api.base_url.port
            )
            headers = f"Host: a\r\nAuthorization: Bearer {api.token}\r\nConnection: close"
            transport.write(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            readers.append(reader)
    all_open = time.time() + 0.5
    process, memory = psutil.Process(api.process.pid), 0
    while not all(reader.closed for reader in readers):
        memory = max(memory, process.memory_info().rss)
        await asyncio.sleep(0.2)
    assert all(b"run.completed" in b"".join(data for _, data in reader.arrivals[-3:]) for reader in readers)
    centiles = statistics.quantiles([delay for reader in readers for delay in reader.delays(all_open)], n=100)
    show(
        f"{AGENTS} agents, {len(readers):,} streams: token to reader, median and p99",
        f"{centiles[49] * 1000:.0f} and {centiles[98] * 1000:.0f} ms",
    )
    show("Most memory meanwhile", f"{memory / 1e6:.0f} MB")


def multiply(connection, run_id, copies):
    """Copies a real run's row, with its question and executions, since making so many runs would take minutes."""
    ids = [new_id("run") for _ in range(copies)]
    for table, key in ((tables.runs, "id"), (tables.executions, "run_id"), (tables.questions, "run_id")):
        for row in connection.execute(select(table).where(table.c[key] == run_id)).all():
            own_ids = ({"id": new_id("que")} if table is tables.questions else {} for _ in ids)
            connection.execute(
                table.insert(), [row._asdict() | more | {key: id} for id, more in zip(ids, own_ids, strict=True)]
            )


async def full_database(server):
    api = server.api
    owner, outsider = server.site.new_user(api), server.site.new_user(api)
    done, waiting = owner.run(flow()), owner.run(flow([node("ask", "human_input")]))
    async with open_store(Settings(home=server.site.home, database_url=server.site.database_url)) as store:
        for run, count in ((waiting, WAITING), (done, STORED)):
            for _ in range(count // 5000):
                await store.write(multiply, run["id"], 5000)
        if server.site.store == "postgres":  # Autovacuum does this within a minute of such growth.
            await store.write(lambda connection: connection.exec_driver_sql("ANALYZE"))

        async def get(url, count, user=owner):
            async with server.session.get(url, headers={"Authorization": f"Bearer {user.token}"}) as reply:
                assert len(msgspec.json.decode(await reply.read())["items"]) == count

        timings = {
            "list a workflow's runs": lambda: get(f"{done['workflowId']}/runs", 100),
            "list its failed runs": lambda: get(f"{done['workflowId']}/runs?status=failed", 0),
            "list an admin's inbox": lambda: get("inbox", 100, api),
            "list the inbox of their owner": lambda: get("inbox", 100),
            "list the inbox of a user with none": lambda: get("inbox", 0, outsider),
        }
        for title, work in timings.items():
            show(
                f"With {STORED:,} stored and {WAITING:,} waiting runs: {title}",
                f"{await median_seconds(9, work) * 1000:.1f} ms",
            )
        await idle(api.process)
        api.process.terminate()
        api.process.wait()
        requeue = tables.runs.update().where(tables.runs.c.status == "awaiting_input").values(status="queued")
        await store.write(lambda connection: connection.execute(requeue))

        async def claim():
            assert len(await store.write(claims.claim, "worker", 4, Limits())) == 4

        show(f"Claim, with those {WAITING:,} queued", f"{await median_seconds(9, claim) * 1000:.1f} ms")


async def idle(process, seconds=10):
    watched = psutil.Process(process.pid)
    watched.cpu_percent()
    await asyncio.sleep(seconds)
    show("Idle, with that database", f"{watched.cpu_percent():.1f}% of a core")


async def start_up(server):
    async def ask_for_help():
        assert server.site.command("--help").returncode == 0

    async def serve():
        server.site.serve().process.kill()

    show("Memory before the first run", f"{psutil.Process(server.api.process.pid).memory_info().rss / 1e6:.0f} MB")
    show("`deertrail --help`", f"{await median_seconds(5, ask_for_help):.2f} s")
    show("`deertrail serve`, until ready", f"{await median_seconds(3, serve):.2f} s")
    source = "def main(inputs):\n    return {'n': inputs['n'] + 1}"
    given = ["{{ inputs.n }}", *(f"{{{{ nodes.c{index}.data.n }}}}" for index in range(100))]
    nodes = [node(f"c{index}", "code", source=source, inputs={"n": given[index]}) for index in range(100)]
    version = server.api.publish(flow(nodes, output={"n": given[100]}))

    async def count():
        assert await server.result(version) == 100

    show("A code node, in a chain of 100", f"{await median_seconds(5, count) * 10:.1f} ms")


def show(title, figure):
    print(f"| {title} | {figure} |", flush=True)


async def measure(store, outside_url):
    print(f"\n| Load, on {store} | |\n|---|---|")
    for part in (start_up, streams, full_database):
        async with serving(store, outside_url, limits__max_running_runs=AGENTS) as server:
            await part(server)
