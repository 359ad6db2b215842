"""A graph that was made elsewhere opens as a canvas, and loses nothing by being saved from there."""

import copy

import pytest

from tests.coze.canvases import END, START, clause, edges, lit, params, ref, text
from tests.kit.graphs import condition, fields, flow, foreach, node, transform, when

PROMPT = "Write about {{ inputs.topic }}, using {{ nodes.facts.data.list | join(', ') }}."
REVIEW = flow(
    [
        transform("facts", list=["a", "b"], note="password: abc12345"),
        node("writer", "agent", agentId="writer", promptTemplate=PROMPT, retry={"maxAttempts": 2}) | {"name": "作者"},
        condition("verdict", good=when("{{ nodes.writer.data.answer }}", "not_empty")),
        node("again", "loop", bodyEntry="writer", maxIterations=3),
        foreach(
            START,
            [1, 2],
            [transform("double", n="{{ loops.100001.item | mul(2) }}")],
            collect="{{ nodes.double.data.n }}",
        ),
    ],
    "start facts writer verdict.good 100001 end",
    "verdict.else again.continue writer",
    output={
        "text": "{{ nodes.writer.data.answer }}",
        "数": "{{ nodes.100001.data.results }}",
        "mixed": ["n={{ inputs.n }}"],
    },
    name="Review",
    inputSchema=fields(topic={"type": "string", "minLength": 1}, n={"enum": [1, 2], "default": 1}),
    outputSchema=fields(text="string"),
    settings={"timezone": "Asia/Shanghai"},
)


def on(drawn, id):
    return next(each for each in drawn["nodes"] if each["id"] == id)


def as_the_page_rewrites(drawn):
    """Coze's forms drop keys that they do not know, and add their own."""
    drawn = copy.deepcopy(drawn)
    for each in drawn["nodes"]:
        each["data"]["nodeMeta"] |= {"icon": "icon.png", "mainColor": "#fff"}
        if "inputs" in each["data"]:
            each["data"]["inputs"]["batch"] = {"batchEnable": False}
    drawn["edges"] = [{key: each for key, each in edge.items() if each} for edge in reversed(drawn["edges"])]
    drawn["nodes"].reverse()
    return drawn


@pytest.mark.parametrize(
    "graph",
    [REVIEW, {}, {"nodes": [{"type": "agent"}, transform("alone")], "edges": [{"source": "alone", "target": "gone"}]}],
    ids=["whole", "empty", "half-made"],
)
def test_saving_it_unchanged_changes_nothing(page, graph):
    id = page.api.create(graph)
    drawn = page.load(id)
    assert page.api.read(page.save(drawn, id))["graph"] == graph
    assert page.api.read(page.save(as_the_page_rewrites(drawn), id))["graph"] == graph


def test_moving_nodes_keeps_the_hash(page):
    id = page.api.create(REVIEW)
    first, drawn = page.api.act(f"{id}/publish"), page.load(id)
    assert [on(drawn, each)["type"] for each in (START, END, "writer", "verdict")] == ["1", "2", "3", "8"]
    assert len({tuple(each["meta"]["position"].values()) for each in drawn["nodes"]}) == len(drawn["nodes"])
    on(drawn, "writer")["meta"]["position"] = {"x": 175, "y": -350}
    assert page.api.act(f"{page.save(drawn, id)}/publish")["graphHash"] == first["graphHash"]
    assert on(page.api.read(id)["graph"], "writer")["position"] == {"x": 100, "y": -200}


def test_edits_apply_and_what_the_forms_cannot_show_stays(page, model):
    id = page.api.create(REVIEW)
    drawn = page.load(id)
    prompt = next(each for each in on(drawn, "writer")["data"]["inputs"]["llmParam"] if each["name"] == "prompt")
    assert prompt["input"]["value"]["content"] == "Write about {{topic}}, using {{list}}."
    prompt["input"]["value"]["content"] = "{{list}}: {{topic}}"
    facts = on(drawn, "facts")["data"]["inputs"]
    facts["code"] = facts["code"].replace('"b"', '"c"')
    drawn["nodes"].append(text("shout", "{{x}}!", x=ref("writer:output")))
    drawn["edges"] = [each for each in drawn["edges"] if each["targetNodeID"] != END] + edges(
        [f"{START}-node shout END"]
    )
    on(drawn, END)["data"]["inputs"]["inputParameters"] += params({"loud": ref("shout:output")})
    model.answer("Done")
    output = page.api.output(page.api.act(f"{page.save(drawn, id)}/publish"), topic="deer")
    assert output == {"text": "Done", "数": [2, 4], "mixed": ["n=1"], "loud": "Done!"}
    assert (model.requests[0].prompt, page.load(id)) == ("a, c: deer", drawn)
    graph = page.api.read(id)["graph"]
    assert [graph[key] for key in ("inputSchema", "settings")] == [REVIEW[key] for key in ("inputSchema", "settings")]
    assert on(graph, "writer")["config"] | {"promptTemplate": PROMPT} == on(REVIEW, "writer")["config"]


def test_a_node_that_is_deleted_and_put_back_is_whole_again(page):
    id = page.api.create(REVIEW)
    drawn = page.load(id)
    without = {key: [each for each in drawn[key] if "writer" not in each.values()] for key in ("nodes", "edges")}
    graph = page.api.read(page.save(without, id))["graph"]
    assert [each for each in graph["nodes"] + graph["edges"] if "writer" in each.values()] == []
    assert page.api.read(page.save(drawn, id))["graph"] == REVIEW


def test_the_canvas_runs_in_another_workflow_too(page, model):
    graph = copy.deepcopy(REVIEW)
    on(graph, "facts")["config"]["values"].pop("note")
    on(graph, "end")["config"]["values"] = {"text": "{{ nodes.writer.data.answer | upper }}"}
    graph["nodes"] = [each for each in graph["nodes"] if each["id"] != START]
    graph["edges"] = [each | {"target": "end"} if each["target"] == START else each for each in graph["edges"]]
    model.answer("Done")
    assert page.output(page.load(page.api.create(graph)), topic="deer", n=1) == {"text": "DONE"}


def test_code_requests_and_conditions_are_edited_in_cozes_own_forms(page, remote):
    call = page.api.http_nodes(remote)
    graph = flow(
        [
            condition("size", none=when("{{ inputs.n }}", "empty"), big=when("{{ inputs.n }}", "gt", 9)),
            call("post", body={"json": {"n": "{{ inputs.n }}", "text": "n={{ inputs.n }}", "fixed": 1}}),
            node("code", "code", source="def main(inputs):\n    return {'n': inputs['got']['n'] + 1}\n"),
        ],
        "start size.big post code end",
        "size.none end",
        "size.else end",
        output={"n": "{{ nodes.code.data.n | default(null) }}"},
        inputSchema=fields(n="integer"),
    )
    on(graph, "code")["config"]["inputs"] = {"got": "{{ nodes.post.data.body.got }}"}
    id = page.api.create(graph)
    drawn = page.load(id)
    size, post, code = (on(drawn, each)["data"]["inputs"] for each in ("size", "post", "code"))
    size["branches"][1]["condition"]["conditions"] = [clause(ref("n", "integer"), 15, lit(1))]
    post["body"]["bodyData"]["json"] = post["body"]["bodyData"]["json"].replace('"fixed": 1', '"fixed": 2')
    code["code"] = code["code"].replace("+ 1", "+ 10")
    assert page.api.output(page.api.act(f"{page.save(drawn, id)}/publish"), n=0) == {"n": 10}
    assert remote.at("/post")[0].json == {"n": 0, "text": "n=0", "fixed": 2}
    assert page.api.read(id)["graph"]["edges"] == graph["edges"]
