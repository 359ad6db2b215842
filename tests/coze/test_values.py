"""Coercion, zero values, templates, and the nodes that reshape values."""

import json

import pytest

from tests.coze.canvases import block, canvas, clause, declare, lit, params, ref, selector, text


def test_run_inputs_are_coerced_and_missing_ones_are_filled(page):
    shapes = {"s": "string", "n": "integer", "f": "float", "b": "boolean", "l": ["integer"], "o": {"a": "string"}}
    version = page.publish(canvas(inputs=shapes, output={name: ref(name, shape) for name, shape in shapes.items()}))
    given = {"s": {"a": 1}, "n": 3.9, "f": "2.5", "b": "true", "l": '["1", 2]', "o": '{"a": 1, "z": 2}'}
    converted = {"s": '{"a":1}', "n": 3, "f": 2.5, "b": True, "l": [1, 2], "o": {"a": "1", "z": 2}}
    assert page.api.output(version, **given) == converted
    assert page.api.output(version) == {"s": "", "n": 0, "f": 0, "b": False, "l": None, "o": {"a": None}}
    refused = page.api.post(f"{version['workflowId']}/runs", json={"inputs": {"b": 1}})
    assert (refused.status_code, refused.json()["code"]) == (400, "WORKFLOW_INPUT_INVALID")


def test_a_default_replaces_what_is_missing_or_empty_but_excuses_no_required_input(page):
    declared = declare({"s": "string", "l": ["string"], "n": "integer", "r!": "string"})
    for each, default in zip(declared, ["x", '["y"]', 7, "z"], strict=True):
        each["defaultValue"] = default
    output = {"s": ref("s"), "l": ref("l", ["string"]), "n": ref("n", "integer"), "r": ref("r")}
    version = page.publish(canvas(inputs=declared, output=output))
    assert page.api.output(version, l=[], n=0, r="") == {"s": "x", "l": ["y"], "n": 0, "r": "z"}
    assert page.api.post(f"{version['workflowId']}/runs", json={"inputs": {}}).status_code == 400


def test_literals_and_built_objects_take_their_declared_types(page):
    built = {"type": "object", "schema": params({"a": ref("n", "string"), "b": True}), "value": {"type": "object_ref"}}
    output = {
        "number": lit("10", "integer"),
        "list": lit('["a"]', ["string"]),
        "object": lit('{"k": "{{ inputs.n }}"}', {}),
        "braces": "{{{ nodes.a }} {",
        "built": built,
        "misfit": ref("word", "integer"),
        "deep": ref("o.a.b", "integer"),
        "own": "={{ inputs.n | add(1) }}",
    }
    drawn = canvas(inputs={"n": "integer", "word": "string", "o": {"a": {"b": "integer"}}}, output=output)
    assert page.output(drawn, n=1, word="one", o={"a": {"b": 5}}) == {
        "number": 10,
        "list": ["a"],
        "object": {"k": "{{ inputs.n }}"},
        "braces": "{{{ nodes.a }} {",
        "built": {"a": "1", "b": True},
        "misfit": 0,
        "deep": 5,
        "own": 2,
    }


def test_a_path_through_a_list_reads_its_first_element(page):
    version = page.publish(canvas(inputs={"o": {"l": [{"n": "integer"}]}}, output={"n": ref("o.l.n", "integer")}))
    assert page.api.output(version, o={"l": [{"n": 1}, {"n": 2}]}) == {"n": 1}
    assert page.api.error(version, o={"l": []})["code"] == "WORKFLOW_REFERENCE_MISSING"


def test_a_canvas_that_would_make_a_huge_graph_is_refused(page):
    reply = page.try_save(page.create(), canvas([text("a", "{{x}}" * 10_000, x="long" * 10_000)]))
    assert "MAX_REQUEST_BYTES" in reply["msg"]


SHAPES = {
    "s": "string",
    "n": "float",
    "b": "boolean",
    "l": [{"c": "integer"}],
    "o": {"z": "string"},
    "none": ["string"],
}
GIVEN = {"s": "{{n}}<", "n": 2.0, "b": False, "l": [{"c": 1}], "o": {"z": None, "a": "中"}}


def answering(template):
    output = {name: ref(name, shape) for name, shape in SHAPES.items()}
    return canvas(inputs=SHAPES, output=output, terminatePlan="useAnswerContent", content=lit(template))


def test_templates(page):
    lines = {
        "{{s}}|{{n}}|{{b}}|{{ n}}": "{{n}}<|2|false|2",
        "{{o}}{{l}}": '{"a":"中","z":null}[{"c":1}]',
        "{{l[0].c}}|{{o.z}}|{{o.a}}|{{none}}": "1||中|",
        "{{n }}|{{other}}|{{o.missing}}|{{l[0].d}}|{{s.x}}": "{{n }}|{{other}}|{{o.missing}}|{{l[0].d}}|{{s.x}}",
        '{"k": {{n}}}|{ {{n}}|{{': '{"k": 2}|{ 2|{{',
    }
    assert page.output(answering("\n".join(lines)), **GIVEN)["output"].split("\n") == list(lines.values())
    assert page.output(answering("{{n}}"), **GIVEN) == {"output": "2"}


@pytest.mark.parametrize("template", ["{{l[1]}}", "{{none[0]}}"])
def test_an_index_out_of_range_or_into_null_fails(page, template):
    assert page.error(answering(template), **GIVEN)["code"] == "WORKFLOW_REFERENCE_MISSING"


def test_a_skipped_node_gives_zeros_as_values_and_nothing_in_text(page):
    parse = block("parse", 59, {"input": '{"n": 1, "l": ["a"]}'}, {"output": {"n": "integer", "l": ["string"]}})
    number, listed = ref("parse:output.n", "integer"), ref("parse:output.l", ["string"])
    nodes = [
        selector("if", clause(ref("go", "boolean"), 11)),
        parse,
        text("say", "[{{n}}{{l[0]}}]", n=number, l=listed),
    ]
    output = {"n": number, "l": listed, "said": ref("say:output")}
    routes = ("START if.true parse say END", "if.false say")
    version = page.publish(canvas(nodes, *routes, inputs={"go": "boolean"}, output=output))
    assert page.api.output(version, go=True) == {"n": 1, "l": ["a"], "said": "[1a]"}
    assert page.api.output(version, go=False) == {"n": 0, "l": None, "said": "[]"}


def test_text_joins_lists_and_splits_on_every_delimiter(page):
    def splitting(id, *delimiters):
        settings = params({"delimiters": lit(list(delimiters), ["string"])})
        return block(id, 15, {"String": ref("s")}, {"output": ["string"]}, method="split", splitParams=settings)

    nodes = [text("join", "{{a}}/{{b}}", "+", a=ref("a", ["string"]), b=ref("b", [{}]))]
    nodes += [splitting("split", ",", "。"), splitting("letters", "", ",")]
    output = {"join": ref("join:output")} | {id: ref(f"{id}:output", ["string"]) for id in ("split", "letters")}
    drawn = canvas(nodes, inputs={"a": ["string"], "b": [{}], "s": "string"}, output=output)
    assert page.output(drawn, a=["x", None, "y"], b=[{"k": 1}, {}], s="a,, b。") == {
        "join": 'x++y/{"k":1}+{}',
        "split": ["a", "", " b", ""],
        "letters": ["a", " ", "b", "。"],
    }


def test_json_nodes(page):
    nodes = [
        block("read", 59, {"input": ref("s")}, {"output": {"n": "integer", "missing": "string"}}),
        block("write", 58, {"input": ref("read:output", {})}, {"output": "string"}),
    ]
    version = page.publish(canvas(nodes, inputs={"s": "string"}, output={"text": ref("write:output")}))
    written = page.api.output(version, s='{"n": "4", "more": []}')["text"]
    assert json.loads(written) == {"n": 4, "more": [], "missing": None}
    assert page.api.error(version, s="{")["nodeId"] == "read"


def test_the_aggregator_takes_the_first_value_that_is_not_null(page):
    groups = {
        "text": [ref("none"), ref("empty"), lit("fallback")],
        "number": [*[ref("none", "integer")] * 70, lit("0", "integer"), lit(5)],
        "nothing": [ref("none", ["string"])],
    }
    merge = block("merge", 32, mergeGroups=[{"name": name, "variables": each} for name, each in groups.items()])
    output = {name: ref(f"merge:{name}", "") for name in groups}
    drawn = canvas([merge], inputs={"none": "string", "empty": "string"}, output=output)
    assert page.output(drawn, empty="") == {"text": "", "number": 0, "nothing": None}


def test_messages_and_a_streamed_answer_reach_a_runner_who_may_see_nothing_else(page, site):
    message = block("tell", 13, {"who": ref("who")}, content=lit("Working on {{who}}"))
    end = {"terminatePlan": "useAnswerContent", "content": lit("Done"), "streamingOutput": True}
    version = page.publish(canvas([message], inputs={"who": "string"}, **end))
    runner = site.new_user(page.api)
    page.api.put(f"{version['workflowId']}/grants/{runner.user_id}", json={"permissions": ["run"]})
    run = runner.start(version, who="it")
    assert runner.result(run) == {"output": "Done"}
    said = json.dumps(runner.events(run, "node.output.delta"))
    assert 0 < said.index("Working on it") < said.index("Done")


def test_a_float_in_a_template_has_no_exponent(page):
    node = text("say", "{{x}} {{fixed}}", x=ref("x", "float"), fixed=lit("0.0000001", "float"))
    version = page.publish(canvas([node], inputs={"x": "float"}, output={"said": ref("say:output")}))
    said = [page.api.output(version, x=x)["said"] for x in (0.00000025, 1e21, None)]
    assert said == [f"{x} 0.0000001" for x in ("0.00000025", "1" + "0" * 21, "0")]
