import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import pytest

from tests.kit.graphs import condition, flow, foreach, node, transform, when
from tests.kit.model import Delay
from tests.kit.waiting import eventually


def agent(id, prompt):
    return node(id, "agent", agentId="assistant", promptTemplate=prompt)


def test_two_agents_streaming_at_once_keep_their_own_text(api, model):
    model.script = lambda request: [step for n in range(30) for step in (f"{request.prompt}{n} ", Delay(0.005))]
    output = {id: f"{{{{ nodes.{id}.data.answer }}}}" for id in "ab"}
    run = api.start(flow([agent("a", "甲"), agent("b", "乙")], "start a end", "start b end", output=output))
    deltas = api.events(run, "node.output.delta")
    joined = {id: "".join(event["data"]["delta"] for event in deltas if event["path"] == id) for id in "ab"}
    assert joined == api.result(run)
    assert joined["b"].split() == [f"乙{n}" for n in range(30)]
    assert len(deltas) < 60


def test_readers_who_join_at_any_moment_see_the_same_events(api, remote):
    run = api.start(flow([foreach("each", list(range(150)), [api.http_nodes(remote)("post")], parallelism=2)]))

    def read(index):
        eventually(lambda: len(remote.received) >= index * 15)
        return api.events(run)

    with ThreadPoolExecutor(10) as pool:
        first, *others = pool.map(read, range(10))
    assert others == [first] * 9


def test_the_cursor_and_the_end_of_a_stream(api):
    run = api.run(flow([transform("t")]))
    events, url = api.events(run), f"runs/{run['id']}/stream"
    assert list(api.follow(run, params={"after_seq": 1}, headers={"Last-Event-ID": "4"})) == events[4:]
    assert list(api.follow(run, params={"after_seq": 2}, headers={"Last-Event-ID": "junk"})) == events[2:]
    assert api.get(url, headers={"Last-Event-ID": str(len(events))}).status_code == 204
    reply = api.get(url)
    assert (reply.headers["Cache-Control"], reply.headers["X-Accel-Buffering"]) == ("no-cache", "no")
    assert reply.text.startswith("id: 1\nevent: run.created\ndata: {")


@pytest.mark.parametrize("parameter", ["after_seq", "cursor"])
def test_events_are_paged(api, parameter):
    run = api.run(flow([foreach("each", list(range(1200)), [transform("t")])], settings={"maxLoopIterations": 1200}))
    paged, cursor = [], 0
    while cursor is not None:
        page = api.read(f"runs/{run['id']}/events", limit=777, **{parameter: cursor})
        assert page["items"][0]["seq"] == len(paged) + 1
        paged, cursor = paged + page["items"], page["nextCursor"]
    assert paged == api.events(run)


def test_a_reader_that_goes_away_does_not_touch_the_run(api, model):
    go_on = threading.Event()
    model.script = lambda _: ["before ", go_on, "after"]
    run = api.start(flow([agent("a", "x")], output={"v": "{{ nodes.a.data.answer }}"}))
    reader = api.follow(run)
    next(event for event in reader if event["type"] == "node.output.delta")
    reader.close()
    go_on.set()
    assert api.result(run) == {"v": "before after"}


def test_a_reader_that_never_reads_does_not_hold_the_run_back(api, remote):
    gate = remote.gate("/wait")
    each = foreach("each", list(range(1000)), [transform(f"t{n}", v="{{ inputs.text }}") for n in range(4)])
    run = api.start(flow([api.http_nodes(remote)("wait"), each]), text="x" * 1900)
    with socket.create_connection((api.base_url.host, api.base_url.port)) as stalled:
        head = f"GET /api/workflows/runs/{run['id']}/stream HTTP/1.1\r\n"
        head += f"Host: x\r\nAuthorization: Bearer {api.token}\r\n\r\n"
        stalled.sendall(head.encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        gate.set()
        assert api.result(run) == {}


def test_an_idle_stream_gets_a_comment(api):
    run = api.run(flow([node("ask", "human_input")]))
    with api.stream("GET", f"runs/{run['id']}/stream", params={"after_seq": run["lastSeq"]}) as reply:
        assert next(reply.iter_lines()) == ": heartbeat"


def test_events_are_bounded_while_nodes_get_whole_values(api):
    text = "文\u2028\0" * 100_000
    run = api.start(flow([transform("t", v="{{ inputs.text }}", n=1)], output={"v": "{{ nodes.t.data.v }}"}), text=text)
    assert api.result(run) == {"v": text}
    assert max(map(len, api.get(f"runs/{run['id']}/stream").content.split(b"\n"))) < 64 * 1024
    shown = api.events(run, "node.completed")[1]["data"]
    assert (shown["truncated"], shown["output"]["n"]) == (True, 1)
    assert api.read(shown["href"], path="t")["items"][0]["output"]["data"]["v"] == text


def test_the_openapi_document_describes_the_real_events(api, model, remote):
    components = api.read("/openapi.json")["components"]
    schema = jsonschema_rs.validator_for({"$ref": "#/components/schemas/RunEvent", "components": components})
    model.script = lambda _: ["hello"]
    remote.script["/bad"] = lambda _: 400
    nodes = [
        condition("c", no=when(1, "eq", 2)),
        transform("never"),
        agent("a", "x"),
        node("py", "code", source="def main(inputs):\n    print(1)\n    return {}"),
        node("doc", "document", name="a", format="markdown", content="x"),
        node("ask", "human_input"),
        api.http_nodes(remote)("bad"),
    ]
    routes = ("start c.no never end", "c.else a doc ask bad end", "start py doc")
    version = api.publish(flow(nodes, *routes, settings={"maxParallelism": 1}))
    cancelled, failed = api.run(version), api.run(version)
    api.act(f"runs/{cancelled['id']}/cancel")
    api.answer(failed, failed["pendingInputs"][0])
    api.rest(failed)
    remote.script.clear()
    events = [event for run in (cancelled, failed, api.act(f"runs/{failed['id']}/retry")) for event in api.events(run)]
    for event in events:
        schema.validate(event)
    described = set(components["schemas"]["RunEvent"]["discriminator"]["mapping"])
    assert described - {event["type"] for event in events} == {"node.tool.started", "node.tool.finished"}
