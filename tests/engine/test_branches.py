import pytest

from tests.kit.graphs import condition, fields, flow, node, transform, when, wired
from tests.kit.waiting import eventually

ALWAYS, NEVER = when(1, "eq", 1), when(1, "eq", 2)


def test_one_port_with_two_edges_runs_both_targets(api):
    nodes = [condition("c", yes=ALWAYS), transform("a", v=1), transform("b", v=2)]
    graph = flow(
        nodes, "start c.yes a end", "c.yes b end", output={"v": ["{{ nodes.a.data.v }}", "{{ nodes.b.data.v }}"]}
    )
    assert api.output(graph) == {"v": [1, 2]}


def test_a_join_runs_once_after_the_longer_branch(api, remote):
    call, gate = api.http_nodes(remote), remote.gate("/long")
    nodes = [transform("short"), call("first"), call("long"), transform("join")]
    run = api.start(flow(nodes, "start short join end", "start first long join"))
    eventually(lambda: remote.at("/long"))
    assert "join" not in api.nodes(run)
    gate.set()
    assert api.paths(run) == ["start", "short", "first", "long", "join", "end"]


def test_a_node_starts_as_soon_as_it_is_ready(api, remote):
    call, gate = api.http_nodes(remote), remote.gate("/slow")
    run = api.start(flow([call("slow"), call("a"), call("b")], "start slow end", "start a b end"))
    eventually(lambda: remote.at("/b"))
    gate.set()
    assert api.result(run) == {}


def test_a_skipped_nodes_data_is_an_error_that_says_so(api):
    def reading(expression):
        return flow(
            [condition("c", yes=NEVER), transform("A", text="x")],
            "start c.yes A end",
            "c.else end",
            output={"v": expression},
        )

    error = api.error(reading("{{ nodes.A.data.text }}"))
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_REFERENCE_MISSING", "end")
    assert '"A" was skipped' in error["message"]
    assert api.output(reading('{{ nodes.A.data.text | default("none") }}')) == {"v": "none"}
    assert api.output(reading("{{ nodes.A.status }}")) == {"v": "skipped"}


@pytest.mark.parametrize(("mode", "ran"), [("first", ["a"]), ("all", ["a", "b"])])
def test_condition_modes(api, mode, ran):
    nodes = [condition("c", mode, a=ALWAYS, b=ALWAYS), transform("a"), transform("b"), transform("z")]
    run = api.start(
        flow(nodes, "start c.a a end", "c.b b end", "c.else z end", output={"v": "{{ nodes.c.data.ports }}"})
    )
    assert api.result(run) == {"v": ran}
    assert set(api.paths(run, "node.skipped")) == {"a", "b", "z"} - set(ran)


@pytest.mark.parametrize(("test", "outputs"), [(ALWAYS, ["one", "two"]), (NEVER, [])])
def test_exactly_one_output_must_run(api, test, outputs):
    nodes = [node("start", "start"), condition("c", yes=test), node("one", "output"), node("two", "output")]
    error = api.error(wired(nodes, "start c.yes one", "c.yes two"))
    assert (error["code"], error["details"]["outputs"]) == ("WORKFLOW_OUTPUT_INVALID", outputs)


def test_inputs_get_their_defaults_and_the_output_is_checked(api):
    schemas = {"inputSchema": fields(False, n={"default": 3}), "outputSchema": fields(n="integer")}
    version = api.publish(flow(output={"n": "{{ nodes.start.data.n }}"}, **schemas))
    assert api.output(version) == {"n": 3}
    error = api.error(version, n="three")
    assert error["code"] == "WORKFLOW_OUTPUT_INVALID"
    assert "n should be of type integer" in error["message"]


def merging(strategy, **sources):
    nodes = [transform(id, v=value) for id, value in sources.items()] + [node("m", "merge", strategy=strategy)]
    return flow(nodes, *(f"start {id} m" for id in sources), "m end", output={"v": "{{ nodes.m.data }}"})


def test_merge_strategies(api):
    broken = "{{ inputs.absent }}"
    assert api.output(merging("all", a=1, b=2)) == {"v": {"a": {"v": 1}, "b": {"v": 2}}}
    assert api.error(merging("all", a=1, b=broken))["nodeId"] == "b"
    assert api.output(merging("any_success", a=broken, b=2)) == {"v": {"b": {"v": 2}}}
    assert api.output(merging("first_success", a=broken, c=3, b=2)) == {"v": {"v": 3}}
    assert api.error(merging("first_success", a=broken, b=broken))["code"] == "WORKFLOW_MERGE_FAILED"


def test_first_success_goes_by_edge_order_and_not_by_speed(api, remote):
    call, gate = api.http_nodes(remote), remote.gate("/slow")
    nodes = [
        call("slow", body={"json": "slow"}),
        call("quick", body={"json": "quick"}),
        node("m", "merge", strategy="first_success"),
    ]
    run = api.start(flow(nodes, "start slow m end", "start quick m", output={"v": "{{ nodes.m.data.body.got }}"}))
    eventually(lambda: api.nodes(run).get("quick", {}).get("status") == "completed")
    gate.set()
    assert api.result(run) == {"v": "slow"}


def test_templates_escape_for_their_format(api):
    nodes = [node(format, "transform", template="<b>{{ inputs.x }}</b>", format=format) for format in ("text", "html")]
    output = api.output(
        flow(nodes, output={each["id"]: f"{{{{ nodes.{each['id']}.data.text }}}}" for each in nodes}), x="a<b"
    )
    assert output == {"text": "<b>a<b</b>", "html": "<b>a&lt;b</b>"}
