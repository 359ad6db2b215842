import pytest

from tests.kit.graphs import condition, fields, flow, foreach, node, transform, when
from tests.kit.waiting import eventually


def counter(id="again", entry="t", **config):
    variables = {"n": {"initial": 0, "next": f"{{{{ loops.{id}.vars.n | add(1) }}}}"}}
    return node(id, "loop", **{"bodyEntry": entry, "maxIterations": 5, "variables": variables} | config)


def below(id, limit):
    return {"while": when(f"{{{{ loops.{id}.vars.n }}}}", "lt", limit)}


def test_collect_sees_the_old_variables_and_while_the_new(api):
    nodes = [
        transform("t", i="{{ loops.again.index }}"),
        counter(collect="{{ loops.again.vars.n }}", **below("again", 3)),
    ]
    output = {"loop": "{{ nodes.again.data }}", "last": "{{ nodes.t.data.i }}"}
    run = api.start(flow(nodes, "start t again.done end", "again.continue t", output=output))
    assert api.result(run) == {"loop": {"iterations": 3, "vars": {"n": 3}, "results": [0, 1, 2]}, "last": 2}
    assert api.paths(run)[1:5] == ["again[0]/t", "again[0]/again", "again[1]/t", "again[1]/again"]


@pytest.mark.parametrize("entered", [True, False])
def test_a_loop_on_a_branch_that_was_not_taken_reads_no_initial_value(api, entered):
    again = counter(variables={"n": {"initial": "{{ nodes.fetch.data.n }}"}}, **below("again", 0))
    nodes = [condition("c", go=when(entered, "eq", True)), transform("fetch", n=7), transform("t"), again]
    routes = "start c.go fetch t again.done end", "again.continue t", "c.else end"
    output = {"n": "{{ nodes.again.data.vars.n | default(null) }}"}
    assert api.output(flow(nodes, *routes, output=output)) == {"n": 7 if entered else None}


def test_a_loop_that_could_not_begin_does_not_fail_again_when_the_run_resumes(api):
    again = counter(variables={"n": {"initial": "{{ inputs.absent }}"}}, onError="branch")
    nodes = [transform("t"), again, node("ask", "human_input")]
    run = api.run(flow(nodes, "start t again.error ask end", "again.continue t"))
    api.answer(run, run["pendingInputs"][0])
    assert api.paths(run, "node.failed") == ["again"]


def test_an_exhausted_loop_fails_unless_that_port_is_wired(api):
    nodes = [transform("t"), counter(maxIterations=2)]
    assert api.output(
        flow(
            nodes, "start t again.exhausted end", "again.continue t", output={"n": "{{ nodes.again.data.iterations }}"}
        )
    ) == {"n": 2}
    error = api.error(flow(nodes, "start t again.done end", "again.continue t"))
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_LIMIT_EXCEEDED", "again")


def test_the_graphs_pass_limit_holds_for_both_kinds(api):
    settings = {"maxLoopIterations": 2}
    cycle = flow([transform("t"), counter()], "start t again.exhausted end", "again.continue t", settings=settings)
    for graph in (cycle, flow([foreach("each", [1, 2, 3], [transform("t")])], settings=settings)):
        assert api.error(graph)["details"]["setting"] == "settings.maxLoopIterations"


def test_edges_out_of_a_body_settle_as_they_stood_in_the_last_pass(api):
    nodes = [
        transform("t", i="{{ loops.again.index }}"),
        condition("c", "all", early=when("{{ nodes.t.data.i }}", "eq", 0), stop=when("{{ nodes.t.data.i }}", "eq", 2)),
        counter(),
        transform("side"),
    ]
    routes = ("start t c.stop end", "c.else again.continue t", "c.early again", "c.early side")
    run = api.start(flow(nodes, *routes, output={"i": "{{ nodes.t.data.i }}", "loop": "{{ nodes.again.status }}"}))
    assert api.result(run) == {"i": 2, "loop": "skipped"}
    assert api.paths(run, "node.skipped") == ["again[2]/again", "side"]


def test_an_edge_into_a_body_holds_for_every_pass(api):
    nodes = [
        transform("t"),
        transform("given", v=5),
        transform("u", v="{{ nodes.given.data.v }}"),
        counter(collect="{{ nodes.u.data.v }}", **below("again", 2)),
    ]
    run = api.start(
        flow(
            nodes,
            "start t u again.done end",
            "start given u",
            "again.continue t",
            output={"v": "{{ nodes.again.data.results }}"},
        )
    )
    assert api.result(run) == {"v": [5, 5]}
    assert api.paths(run).count("given") == 1


@pytest.mark.parametrize("outer_entry", ["t", "before"])
def test_cycles_nest(api, outer_entry):
    nodes = [
        transform("before"),
        transform("t", v="{{ loops.outer.index }}.{{ loops.inner.index }}"),
        counter("inner", collect="{{ nodes.t.data.v }}", **below("inner", 2)),
        counter("outer", outer_entry, collect="{{ nodes.inner.data.results }}", **below("outer", 2)),
    ]
    routes = ("start before t inner.done outer.done end", "inner.continue t", f"outer.continue {outer_entry}")
    run = api.start(flow(nodes, *routes, output={"v": "{{ nodes.outer.data.results }}"}))
    assert api.result(run) == {"v": [["0.0", "0.1"], ["1.0", "1.1"]]}
    assert "outer[1]/inner[0]/t" in api.paths(run)


def test_an_inner_review_cycle_may_rejoin_by_its_back_edge_alone(api):
    nodes = [
        transform("plan"),
        condition("check", good=when("{{ loops.inner.index }}", "eq", 1)),
        counter("inner", "check"),
        counter("outer", "plan", **below("outer", 2)),
    ]
    routes = ("start plan check.good outer.done end", "check.else inner.continue check", "outer.continue plan")
    assert "outer[1]/inner[1]/check" in api.paths(api.start(flow(nodes, *routes)))


def test_nothing_carries_over_between_items(api):
    body = [
        condition("c", odd=when("{{ loops.each.item }}", "eq", 1)),
        transform("odd", v="odd"),
        transform("even", v="even"),
        node("m", "merge", strategy="first_success"),
    ]
    each = foreach("each", [1, 2], body, "c.odd odd m", "c.else even m", collect="{{ nodes.m.data.v }}", parallelism=1)
    assert api.output(flow([each], output={"v": "{{ nodes.each.data.results }}"})) == {"v": ["odd", "even"]}


def test_two_foreach_side_by_side_run_their_own_counts_and_join_once(api):
    nodes = [foreach("two", [0] * 2, [transform("a")]), foreach("five", [0] * 5, [transform("b")]), transform("join")]
    ran = [
        path.rpartition("/")[2] for path in api.paths(api.start(flow(nodes, "start two join end", "start five join")))
    ]
    assert (ran.count("a"), ran.count("b"), ran.count("join")) == (2, 5, 1)


def test_nested_foreach_with_one_slot_does_not_deadlock(api, remote):
    post = api.http_nodes(remote)("post", body={"json": "{{ loops.inner.item }}"})
    inner = foreach("inner", "{{ loops.outer.item }}", [post], collect="{{ nodes.post.data.body.got }}", parallelism=2)
    outer = foreach("outer", [[1, 2], [], [3]], [inner], collect="{{ nodes.inner.data.results }}", parallelism=3)
    run = api.start(flow([outer], output={"v": "{{ nodes.outer.data.results }}"}, settings={"maxParallelism": 1}))
    assert api.result(run) == {"v": [[1, 2], [], [3]]}
    nodes = api.nodes(run)
    assert nodes["outer[2]/inner[0]/post"]["parentNodeRunId"] == nodes["outer[2]/inner"]["id"]


def test_foreach_carries_variables_and_stops_when_while_is_false(api):
    variables = {"sum": {"initial": 0, "next": "{{ loops.each.vars.sum | add(loops.each.item) }}"}}
    stop = {"while": when("{{ loops.each.vars.sum }}", "lt", 5)}
    each = foreach("each", [1, 2, 3, 4], [], variables=variables, collect="{{ loops.each.item }}", **stop)
    assert api.output(flow([each], output={"v": "{{ nodes.each.data }}"})) == {
        "v": {"results": [1, 2, 3], "vars": {"sum": 6}}
    }


def test_items_must_be_a_list(api):
    error = api.error(flow([foreach("each", "{{ inputs.xs }}", [transform("t")])]), xs="abc")
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_TYPE_MISMATCH", "each")


def test_a_foreach_may_catch_its_bodys_failure_and_closes_all_inside(api, remote):
    call, gate = api.http_nodes(remote), remote.gate("/bad", lambda _: 404)
    remote.gate("/slow")
    body = [call("bad", "GET"), call("slow", "GET"), node("ask", "human_input")]
    each = foreach("each", [1], body, "bad", onError="continue", fallback="none")
    run = api.start(
        flow(
            [each, node("last", "human_input")],
            output={"v": "{{ nodes.each.data }}", "at": "{{ nodes.each.error.nodeId }}"},
        )
    )
    eventually(lambda: len(remote.received) == 2)
    [inner] = api.read(f"runs/{run['id']}")["pendingInputs"]
    gate.set()
    [last] = api.rest(run)["pendingInputs"]
    assert api.answer(run, inner).status_code == 409
    api.answer(run, last)
    assert api.result(run) == {"v": "none", "at": "bad"}
    assert sorted(api.paths(run, "node.cancelled")) == ["each[0]/ask", "each[0]/slow"]


def test_a_child_has_its_own_inputs_and_the_innermost_error_is_the_runs(api):
    child = api.publish(
        flow(
            [transform("half", v="{{ inputs.n | div(inputs.by) }}")],
            output={"v": "{{ nodes.half.data.v }}"},
            inputSchema=fields(False, n="number", by={"default": 2}),
        )
    )
    sub = node("sub", "subworkflow", versionId=child["id"], inputs="{{ loops.each.item }}")
    parent = api.publish(
        flow(
            [foreach("each", "{{ inputs.xs }}", [sub], collect="{{ nodes.sub.data.v }}")],
            output={"v": "{{ nodes.each.data.results }}"},
        )
    )
    assert api.output(parent, xs=[{"n": 4}, {"n": 9, "by": 3}]) == {"v": [2, 3]}
    assert api.error(parent, xs=[{"n": "x"}])["code"] == "WORKFLOW_INPUT_INVALID"
    run = api.run(parent, xs=[{"n": 1, "by": 0}])
    assert run["error"]["nodeId"] == "half"
    assert api.paths(run, "node.failed") == ["each[0]/sub/half", "each[0]/sub", "each"]


def calling(**config):
    return flow([node("sub", "subworkflow", **config)], output={"v": "{{ nodes.sub.data.v }}"})


def test_children_nest_three_deep_and_never_call_themselves(api):
    first = version = api.publish(flow(output={"v": 1}))
    for _ in range(3):
        version = api.publish(calling(versionId=version["id"]))
    assert api.output(version) == {"v": 1}
    assert "MAX_SUBWORKFLOW_DEPTH" in api.issues(calling(versionId=version["id"]))[0]["message"]
    [issue] = api.act(f"{first['workflowId']}/validate", graph=calling(versionId=version["id"]))["issues"]
    assert "call itself" in issue["message"]


def test_publishing_pins_a_childs_draft(api):
    child = api.create(flow(output={"v": 1}))
    parent = api.publish(calling(workflowId=child))
    api.put(f"{child}/draft", json={"expectedRevision": 1, "graph": flow(output={"v": 2})})
    assert (api.output(parent), api.output(calling(workflowId=child))) == ({"v": 1}, {"v": 2})
