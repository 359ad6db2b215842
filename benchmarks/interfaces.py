"""Authoring, lists and the records of runs, through each interface but the Studio, at two sizes ten times apart."""

import itertools
import json
import time
from collections import defaultdict

import deertrail
from benchmarks import crowd, growth, shapes
from benchmarks.ours import serving
from deertrail.graph.writing import as_yaml
from deertrail.services.tool_names import tool_name
from tests.kit.client import body_of
from tests.kit.graphs import fields, flow

ORIGIN = "https://host.example.com"


def command(server, *words, status=0):
    done = server.site.command(*words)
    assert done.returncode == status, done.stderr
    return done.stdout


def coze(api, route, **body):
    reply = api.act(f"/api/workflow_api/{route}", **body)
    assert reply["code"] == 0, reply
    return reply["data"]


def mcp(api, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = api.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"})
    return json.loads(reply.text.partition("data: ")[2])["result"]


async def authoring(server, size):
    """Each case is a title, and a call that says whether its result is right."""
    api, graph = server.api, shapes.diamonds(size) | {"inputSchema": fields(n="integer")}
    id, text, revisions = api.create(graph), as_yaml(graph), itertools.count(1)
    for shape in (shapes.wide, shapes.diamonds, shapes.nested_loops, shapes.approvals, shapes.misspelt):
        drawn, issues = shape(size), size - 2 if shape is shapes.misspelt else 0
        yield (
            f"API: validate, {shape.__name__.replace('_', ' ')}",
            lambda drawn=drawn, issues=issues: len(api.act(f"{id}/validate", graph=drawn)["issues"]) == issues,
        )
    yield (
        "API: save",
        lambda: api.put(f"{id}/draft", json={"expectedRevision": next(revisions), "graph": graph}).is_success,
    )
    yield "API: publish", lambda: api.act(f"{id}/publish")["versionNumber"]
    api.act(f"{id}/publish")
    yield "API: compare versions", lambda: api.read(f"{id}/versions/1/diff/2")["nodes"]["changed"] == []
    yield "API: import YAML", lambda: api.act("import", text=text)["graph"] == graph

    opened = coze(api, "canvas", workflow_id=id, space_id="1")
    canvas = {"workflow_id": id, "schema": opened["workflow"]["schema_json"]}
    commit = opened["vcs_data"]["submit_commit_id"]
    yield "Coze: open", lambda: coze(api, "canvas", workflow_id=id, space_id="1") == opened
    yield "Coze: save", lambda: coze(api, "save", submit_commit_id=commit, **canvas)
    assert api.read(id)["graph"] == graph

    (server.site.folder / "graph.yaml").write_text(text)
    yield "Command: `validate`", lambda: "is valid" in command(server, "validate", "graph.yaml")
    yield "Command: `run`", lambda: command(server, "run", "graph.yaml", "-i", "n=5", "--json") == "{}\n"
    yield "Command: `pull`", lambda: "pulled.yaml" in command(server, "pull", id, "pulled.yaml")
    settings = deertrail.Settings(home=server.site.home, database_url=server.site.database_url)
    deertrail.run(flow(), settings=settings)  # The first call loads the engine.
    yield "`deertrail.run`", lambda: deertrail.run(graph, {"n": 5}, settings=settings).output == {}


async def records(server, size):
    api = server.api
    run = api.run(growth.items(size)[0])
    body_of(api.answer(run, run["pendingInputs"][0]))
    id, count = run["id"], api.rest(run)["lastSeq"]
    yield "API: stream its events", lambda: api.get(f"runs/{id}/stream").content.count(b"\nevent: ") == count
    with deertrail.Client(api.url, api.token) as client:
        yield "Client: its events", lambda: sum(1 for _ in client.events(id)) == count
    yield "Command: `watch --json`", lambda: command(server, "watch", id, "--json", status=1).count("\n") == count
    yield "API: fork, to its question", lambda: api.rest(api.act(f"runs/{id}/fork", fromNodeId="ask"))["pendingInputs"]


async def crowded(server, size):
    api, made = server.api, await crowd.gather(server, size)
    id, secret = made.busy, {"X-Webhook-Secret": made.webhook["secret"]}
    lists = {
        "workflows": "",
        "sub-workflows": "resources/subworkflows",
        "versions": f"{id}/versions",
        "grants": f"{id}/grants",
        "triggers": f"{id}/triggers",
        "data sources": "data-sources",
        "questions": "inbox",
    }
    for name, url in lists.items():
        yield f"API: list 100 {name}", lambda url=url: len(api.read(url)["items"]) == 100
    yield (
        "API: find one record in the audit trail",
        lambda: len(api.read("audit", action="trigger.create")["items"]) == 1,
    )
    yield "API: an embed ticket", lambda: api.act("/api/workflow-embed/tickets", workflowId=id, origin=ORIGIN)["ticket"]
    yield "API: a whole run", lambda: api.act(f"{id}/runs?wait=60")["output"] == {"n": 1}
    yield "Webhook: a delivery", lambda: body_of(api.post(made.webhook["path"], headers=secret), 201)["runId"]
    with deertrail.Client(api.url, api.token) as client:
        yield "Client: a whole run", lambda: client.wait(client.start(id)).result() == {"n": 1}
        yield "Client: list all workflows", lambda: sum(1 for _ in client.workflows()) > size
    tool = tool_name(id, "test")
    mcp(api, "ping")  # The first request loads the SDK.
    yield "MCP: a whole run", lambda: mcp(api, "tools/call", name=tool)["structuredContent"]["output"] == {"n": 1}
    yield "MCP: list up to 1,000 tools", lambda: len(mcp(api, "tools/list")["tools"]) > min(size, 1000)
    yield "Command: `start --wait`", lambda: command(server, "start", id, "--wait") == "n: 1\n"
    yield "Command: `list`", lambda: command(server, "list").count("\n") == 101


SUBJECTS = (
    ("A graph of {:,} or {:,} nodes", authoring, 2000),
    ("A run of {:,} or {:,} items", records, 10_000),
    ("Among {:,} or {:,} of everything", crowded, 3000),
)


def best_time(title, call):
    """Of up to ten calls, as many as begin within a third of a second."""
    times = []
    while len(times) < 10 and sum(times) < 1 / 3:
        started = time.perf_counter()
        assert call(), title
        times.append(time.perf_counter() - started)
    return min(times)


async def measure(store, outside_url):
    times = defaultdict(lambda: defaultdict(list))
    for share in (10, 1):
        async with serving(store, outside_url, embed__allowed_origins=[ORIGIN]) as server:
            server.site.set(url=server.api.url, token=server.api.token)
            server.site.env["XDG_CONFIG_HOME"] = str(server.site.folder)  # `pull` keeps its records there.
            for heading, cases, size in SUBJECTS:
                async for title, call in cases(server, size // share):
                    times[heading.format(size // 10, size)][title].append(best_time(title, call))
    print(f"\n| Interfaces, on {store} | Small | Large |\n|---|--:|--:|")
    for heading, rows in times.items():
        print(f"| **{heading}** | | |")
        for title, (small, large) in rows.items():
            print(f"| {title} | {small * 1000:,.0f} ms | {large * 1000:,.0f} ms |")
