import pytest

from tests.kit.graphs import condition, fields, flow, foreach, node, transform, when, wired

TRUE = when(1, "eq", 1)
ASK = node("ask", "human_input", actions=["approve", "reject"])


def loop(id, entry, **config):
    return node(id, "loop", bodyEntry=entry, maxIterations=2, **config)


def with_edges(graph, *edges):
    return graph | {"edges": [*graph["edges"], *edges]}


FAULTS = {
    "a typo in a node's key": (flow([{"id": "a", "type": "start", "confg": {}}]), "a", 'Did you mean "config"'),
    "a typo in a config's key": (flow([node("a", "transform", value={})]), "a", 'Did you mean "values"'),
    "a typo in a nested key": (flow([node("a", "merge", retry={"maxAttempt": 2})]), "a", '"maxAttempts"'),
    "a typo in a setting": (flow(settings={"maxStep": 5}), None, 'Did you mean "maxSteps"'),
    "a typo in a type": (flow([node("a", "transfrom")]), "a", 'Did you mean "transform"'),
    "an unknown time zone": (flow(settings={"timezone": "Asia/Shanghi"}), None, "Asia/Shanghai"),
    "a bad id": (flow([transform("a/b")]), "a/b", "letters, digits"),
    "a repeated id": (flow([transform("a"), foreach("each", [], [transform("a")])]), "a", "Two nodes"),
    "a repeated edge id": (
        with_edges(flow(), *[{"id": "e", "source": "start", "target": "end"}] * 2),
        "start",
        "Two edges",
    ),
    "an edge to nowhere": (flow([], "start end", "start ende"), "start", 'Did you mean "end"'),
    "an edge into a body": (
        flow([foreach("each", [], [transform("a")])], "start each end", "start a"),
        "start",
        "border",
    ),
    "no start": (wired([node("end", "output")]), None, '"start"'),
    "no output": (wired([node("start", "start")]), None, '"output"'),
    "two starts": (flow([node("again", "start")], "start end", "again end"), "again", "one start"),
    "an output in a body": (flow([foreach("each", [], [node("o", "output")])]), "o", "Move it out"),
    "an island": (flow([transform("a")], "start end"), "a", "No path"),
    "a cycle": (flow([transform("a")], "start a a end"), "a", "wait for each other"),
    "a loop with no way back": (flow([transform("a"), loop("l", "a")], "start a l.done end"), "l", '"continue"'),
    "a loop that its entry does not reach": (
        flow([transform("a"), loop("l", "a")], "start l.continue a end", "start a"),
        "l",
        "No path",
    ),
    "overlapping loops": (
        flow(
            [transform("a"), transform("b"), loop("l", "a"), loop("m", "b")],
            "start a b l.done m.done end",
            "l.continue a",
            "m.continue b",
        ),
        "m",
        "overlaps",
    ),
    "a reference to a sibling": (
        flow([transform("a", v="{{ nodes.b.data }}"), transform("b")], "start a end", "start b end"),
        "a",
        "not upstream",
    ),
    "a reference into a foreach": (
        flow([foreach("each", [], [transform("a")])], output={"v": "{{ nodes.a.data }}"}),
        "end",
        "Collect it",
    ),
    "a reference to the last pass": (
        flow(
            [transform("a", v="{{ nodes.b.data }}"), transform("b"), loop("l", "a")],
            "start a b l.done end",
            "l.continue a",
        ),
        "a",
        "loop variable",
    ),
    "a loop read from outside": (flow([foreach("each", "{{ loops.each.item }}", [])]), "each", "not read inside"),
    "an unknown variable": (
        flow([foreach("each", [], [], variables={"sum": {}}, collect="{{ loops.each.vars.sun }}")]),
        "each",
        '"sum"',
    ),
    "an undeclared input": (
        flow(output={"v": "{{ inputs.nam }}"}, inputSchema=fields(name="string") | {"additionalProperties": False}),
        "end",
        '"name"',
    ),
    "an unknown port": (flow([condition("c", yes=TRUE)], "start c.yse end"), "c", 'Did you mean "yes"'),
    "no port on a condition": (flow([condition("c", yes=TRUE)]), "c", "Give it a port"),
    "no port on a choice": (flow([ASK]), "ask", "Give it a port"),
    "an error port without onError": (flow([transform("a")], "start a.error end"), "a", '"branch"'),
    "a way round a refusal": (
        flow([ASK, transform("pay")], "start ask.approve pay end", "start pay"),
        "pay",
        "whatever is answered",
    ),
    "an unknown agent": (flow([node("a", "agent", agentId="writter", promptTemplate="x")]), "a", '"writer"'),
    "an unknown data source": (flow([node("q", "sql_read", dataSourceId="ds_1", statement="SELECT 1")]), "q", "ds_1"),
    "an unknown child": (flow([node("s", "subworkflow", versionId="wv_1")]), "s", "wv_1"),
    "a setting over the limit": (flow(settings={"maxSteps": 100_001}), None, "DEERTRAIL_LIMITS__MAX_STEPS"),
    "too many attempts": (flow([node("a", "merge", retry={"maxAttempts": 11})]), "a", "MAX_ATTEMPTS"),
    "a timeout on a container": (flow([foreach("each", [], [], timeoutSeconds=5)]), "each", "nodes inside"),
    "a missing output field": (flow(outputSchema=fields(total="number")), "end", '"total"'),
    "an output of the wrong type": (
        flow(output={"total": "none"}, outputSchema=fields(total="number")),
        "end",
        "number",
    ),
    "something left to do": (flow([node("a", "merge", todo=["Ask the owner."])]), "a", "Ask the owner."),
    "too many nodes": (flow([transform(f"n{index}") for index in range(1999)]), None, "MAX_NODES"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_placed_and_explained(api, fault):
    graph, node_id, words = FAULTS[fault]
    issues = api.issues(graph)
    assert [issue for issue in issues if issue["nodeId"] == node_id and words in issue["message"]], issues


def test_all_faults_are_reported_together_and_keep_the_graph_from_being_published(api):
    nodes = [
        node("a", "transform", valus={}),
        transform("b", v="{{ nodes.zz.data }}"),
        node("c", "agent", agentId="x", promptTemplate="x"),
    ]
    refused = api.post(f"{api.create(flow(nodes, settings={'maxSteps': 0}))}/publish")
    assert (refused.status_code, refused.json()["code"]) == (400, "WORKFLOW_GRAPH_INVALID")
    places = {issue["path"] for issue in refused.json()["details"]["issues"]}
    assert places == {
        "settings.maxSteps",
        "nodes[1].config.valus",
        "nodes[2].config.values.v",
        "nodes[3].config.agentId",
    }


@pytest.mark.parametrize(
    "junk", [None, 5, "text", [], [[]], {"id": []}, [{"id": "a", "type": [], "config": 1}], [{"id": 1}]]
)
def test_a_half_made_graph_is_saved_and_gets_issues(api, junk):
    inner = node("each", "foreach", items=junk, body={"nodes": junk, "edges": junk}, variables=junk)
    for graph in ({"nodes": junk, "edges": junk}, flow([inner, node("l", "loop", bodyEntry=junk)], inputSchema=junk)):
        workflow = api.create(graph)
        assert api.read(workflow)["graph"] == graph
        assert api.act(f"{workflow}/validate")["valid"] is False


def test_ids_of_any_script_and_the_longest_chain_are_valid(api):
    assert api.output(flow([transform("查询-1", v=1)], output={"v": "{{ nodes.查询-1.data.v }}"})) == {"v": 1}
    chain = [transform("n0", v=0)] + [
        transform(f"n{index}", v=f"{{{{ nodes.n{index - 1}.data.v | add(1) }}}}") for index in range(1, 1998)
    ]
    assert api.output(flow(chain, output={"v": "{{ nodes.n1997.data.v }}"})) == {"v": 1997}


def test_every_misspelt_name_of_a_large_graph_is_reported_and_the_first_get_a_hint(api):
    nodes = [transform(f"step{index}", v=f"{{{{ nodes.stap{index}.data }}}}") for index in range(1000)]
    issues = api.issues(flow(nodes))
    assert [issue["nodeId"] for issue in issues] == [each["id"] for each in nodes]
    assert 'Did you mean "step0"' in issues[0]["message"]
    assert issues[-1]["message"].endswith('there is no node "stap999".')


def test_the_issues_of_nodes_that_are_checked_at_once_come_in_the_graphs_order(api):
    slow, quick = (
        {"type": "code", "config": {"source": "def main(:"}},
        node("", "agent", agentId="x", promptTemplate="x"),
    )
    nodes = [kind | {"id": f"n{index}"} for index, kind in enumerate([slow, quick] * 5)]
    assert list(dict.fromkeys(issue["nodeId"] for issue in api.issues(flow(nodes)))) == [each["id"] for each in nodes]
