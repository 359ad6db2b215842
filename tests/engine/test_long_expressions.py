"""An expression over many elements leaves the event loop. Its node must behave as any other."""

import pytest

from tests.kit.graphs import flow, foreach, transform

MANY = list(range(3000))
LINES = "{{ inputs.many | each('#{{ item }}') | join(',') }}"
EXPECTED = ",".join(f"#{n}" for n in MANY)
BROKEN = "{{ inputs.many | each('{{ item.absent }}') }}"


def test_it_gives_its_value_in_a_pure_node_and_in_a_working_one(api, remote):
    send = api.http_nodes(remote)("send", body={"json": {"lines": LINES}})
    run = api.run(flow([transform("t", lines=LINES), send], output={"v": "{{ nodes.t.data.lines }}"}), many=MANY)
    assert run["output"] == {"v": EXPECTED}
    assert [each.json for each in remote.at("/send")] == [{"lines": EXPECTED}]
    assert api.paths(run, "node.started") == api.paths(run) == ["start", "t", "send", "end"]


@pytest.mark.parametrize("kind", ["transform", "http"])
def test_its_failure_is_its_nodes(api, remote, kind):
    bad = transform("bad", v=BROKEN) if kind == "transform" else api.http_nodes(remote)("bad", body={"json": BROKEN})
    long, short = (api.error(flow([bad]), many=many) for many in (MANY, MANY[:3]))
    assert (long, long["nodeId"], remote.at("/bad")) == (short, "bad", [])
    bad["config"] |= {"onError": "continue", "fallback": "spare"}
    assert api.output(flow([bad], output={"v": "{{ nodes.bad.data }}"}), many=MANY) == {"v": "spare"}


def test_it_keeps_to_the_runs_parallelism_and_gives_its_slot_back(api, remote):
    call = api.http_nodes(remote)
    body = [call("bad", body={"json": BROKEN}, onError="continue"), call("send", body={"text": LINES})]
    each = foreach("each", [1, 2, 3], body, parallelism=3, collect="{{ loops.each.item }}")
    graph = flow([each], output={"v": "{{ nodes.each.data.results }}"}, settings={"maxParallelism": 1})
    assert (api.output(graph, many=MANY), len(remote.at("/send"))) == ({"v": [1, 2, 3]}, 3)


def test_a_write_is_not_sent_if_the_run_fails_while_its_body_is_made(api, remote):
    nodes = [api.http_nodes(remote)("send", body={"text": LINES}), transform("bad", v="{{ inputs.absent }}")]
    run = api.run(flow(nodes, "start send end", "start bad end"), many=MANY)
    assert (run["error"]["nodeId"], remote.at("/send"), api.paths(run, "node.started")[1:]) == ("bad", [], ["bad"])


@pytest.mark.parametrize("inside", [False, True])
def test_those_that_wait_are_dropped_at_a_failure(api, inside):
    """All of them would take minutes."""
    nodes = [*(transform(f"t{n}", v=LINES) for n in range(1500)), transform("bad", v="{{ inputs.absent }}")]
    if inside:
        each = foreach("each", [1], nodes, *(one["id"] for one in nodes), collect="{{ 1 }}", onError="continue")
        graph = flow([each], output={"status": "{{ nodes.each.status }}"})
    else:
        graph = flow(nodes, *(f"start {one['id']} end" for one in nodes))
    run = api.run(graph, many=list(range(200_000)))
    assert run["output"] == {"status": "failed"} if inside else run["error"]["nodeId"] == "bad"
    assert api.output(flow([transform("t", v=LINES)], output={"v": "{{ nodes.t.data.v }}"}), many=MANY)["v"] == EXPECTED
