"""Loops, batches and sub-workflows."""

from tests.coze.canvases import around, block, canvas, clause, declare, lit, params, ref, selector, text

TEXTS = ["string"]
INDEX = ref("loop:index", "integer")


def assign(id, **values):
    node = block(id, 20)
    pairs = [{"left": ref(f"loop:{name}"), "right": value} for name, value in values.items()]
    node["data"]["inputs"]["inputParameters"] = pairs
    return node


def loop(body, *routes, variables=None, kind="array", **fields):
    return around("loop", 21, body, *routes, loopType=kind, variableParameters=params(variables), **fields)


def test_lists_are_walked_in_step_up_to_the_shortest(page):
    people = [{"name": "string"}]
    say = text("say", "{{i}}{{a}}{{b}}{{c}}", i=INDEX, a=ref("loop:a"), b=ref("loop:b.name"), c=ref("c"))
    walk = loop([say], inputs={"a": ref("a", TEXTS), "b": ref("b", people)}, outputs={"all": ref("say:output", TEXTS)})
    shapes = {"a": TEXTS, "b": people, "c": "string"}
    version = page.publish(canvas([walk], inputs=shapes, output={"all": ref("loop:all", TEXTS)}))
    assert page.api.output(version, a=["x", "y", "z"], b=[{"name": "p"}, {}], c="!") == {"all": ["0xp!", "1y!"]}
    assert page.api.output(version, a=["x"]) == {"all": []}


def test_variables_are_read_together_and_seen_later_in_the_same_pass(page):
    a, b = ref("loop:a"), ref("loop:b")
    body = [
        text("before", "{{a}}{{b}}", a=a, b=b),
        assign("swap", a=b, b=a),
        selector("if", clause(INDEX, 1, 1)),
        assign("mark", a=lit("!")),
        text("after", "{{x}}>{{a}}{{b}}", x=ref("before:output"), a=a, b=b),
    ]
    routes = ("loop before swap if.true mark after loop", "if.false after")
    outputs = {"steps": ref("after:output", TEXTS), "a": a}
    count = ref("n", "integer")
    counted = loop(body, *routes, kind="count", loopCount=count, variables={"a": "a", "b": "b"}, outputs=outputs)
    output = {"steps": ref("loop:steps", TEXTS), "a": ref("loop:a")}
    version = page.publish(canvas([counted], inputs={"n": "integer"}, output=output))
    assert page.api.output(version, n=3) == {"steps": ["ab>ba", "ba>!b", "!b>b!"], "a": "b"}
    assert page.api.output(version, n=0) == {"steps": [], "a": "a"}


def test_an_infinite_loop_skips_at_continue_and_finishes_the_pass_in_which_it_breaks(page):
    body = [
        selector("if", clause(INDEX, 1, 1), clause(INDEX, 1, ref("last", "integer"))),
        block("continue", 29),
        block("break", 19),
        text("some", "{{i}}", i=INDEX),
        text("every", "{{i}}", i=INDEX),
    ]
    routes = ("loop if.true continue", "if.true_1 break", "if.false some loop", "loop every loop", "if.true every")
    outputs = {name: ref(f"{name}:output", TEXTS) for name in ("some", "every")}
    output = {name: ref(f"loop:{name}", TEXTS) for name in outputs}
    for kind in ("infinite", "count"):
        repeated = loop(body, *routes, kind=kind, loopCount=lit("9", "integer"), outputs=outputs)
        drawn = canvas([repeated], "START loop.loop-output END", inputs={"last": "integer"}, output=output)
        assert page.output(drawn, last=3) == {"some": ["0", "2"], "every": ["0", "1", "2", "3"]}


def test_a_loop_may_have_more_passes_than_a_graph_has_by_default(page):
    outputs = {"all": ref("say:output", TEXTS)}
    counted = loop([text("say", "x")], kind="count", loopCount=lit(1100), outputs=outputs)
    assert page.output(canvas([counted], output={"all": ref("loop:all", TEXTS)})) == {"all": ["x"] * 1100}


def test_a_body_that_waits_for_a_person_goes_on_in_the_same_pass(page):
    ask = block("ask", 18, {"item": ref("loop:item")}, {"USER_RESPONSE": "string"}, question="Say {{item}}")
    body = [ask, assign("keep", last=ref("ask:USER_RESPONSE"))]
    inputs, outputs = {"item": lit('["a", "b"]', TEXTS)}, {"last": ref("loop:last")}
    asking = loop(body, inputs=inputs, variables={"last": ""}, outputs=outputs)
    run = page.api.start(page.publish(canvas([asking], output={"last": ref("loop:last")})))
    assert [page.reply(run, answer=answer)["prompt"] for answer in ("1", 2)] == ["Say a", "Say b"]
    assert page.api.result(run) == {"last": "2"}


def batch(body, *routes, size=0, lanes=0, read="say:output"):
    sizes = {"batchSize": size if isinstance(size, dict) else lit(size), "concurrentSize": lanes or lit(0)}
    inputs, outputs = {"item": ref("items", TEXTS)}, {"all": ref(read, TEXTS)}
    node = around("batch", 28, body, *routes, inputs=inputs, outputs=outputs, **sizes)
    return canvas([node], inputs={"items": TEXTS, "n": "integer"}, output={"all": ref("batch:all", TEXTS)})


def test_a_batch_keeps_its_length_and_is_never_cut(page):
    body = [selector("if", clause(ref("batch:item"), 2, "b")), text("say", "{{x}}!", x=ref("batch:item"))]
    version = page.publish(batch(body, "batch if.true say batch", "if.false batch", size=ref("n", "integer")))
    assert page.api.output(version, items=["a", "b", "c"]) == {"all": ["a!", None, "c!"]}
    for inputs in ({"items": ["a", "b", "c"], "n": 2}, {"items": ["a"] * 101}):
        error = page.api.error(version, **inputs)
        assert error["code"] == "WORKFLOW_LIMIT_EXCEEDED"
        assert "batch size" in error["message"]


def test_the_concurrency_bounds_how_many_items_wait_at_once(page):
    form = block("ask", 30, outputs={"word": "string"})
    version = page.publish(batch([form], lanes=ref("n", "integer"), read="ask:word"))
    for lanes, waiting in ((2, 2), (0, 10)):
        run = page.api.rest(page.api.start(version, items=["x"] * 12, n=lanes))
        assert [each["nodeId"] for each in run["pendingInputs"]] == ["ask"] * waiting


def child(mark):
    drawn = canvas([text("say", "{{x}}" + mark, x=ref("x"))], inputs={"x": "string"}, output={"y": ref("say:output")})
    drawn["nodes"][0]["data"]["outputs"][0]["defaultValue"] = "default"
    return drawn


def calling(id, version):
    call = block("call", 9, {"x": ref("x")}, {"y": "string"}, workflowId=id, workflowVersion=version)
    return canvas([call], inputs={"x": "string"}, output={"y": ref("call:y")})


def test_a_sub_workflow_is_pinned_at_publish(page):
    id = page.publish(child(" one"))["workflowId"]
    page.api.act(f"{page.save(child(' two'), id)}/publish")
    page.save(child(" draft"), id)
    versions = [page.publish(calling(id, label)) for label in ("v0.0.1", "v3.1.0", "")]
    page.save(child(" later"), id)
    assert [page.api.output(each, x="a")["y"] for each in versions] == ["a one", "a two", "a draft"]
    assert page.api.output(versions[0]) == {"y": "default one"}
    assert "sub-workflow" in page.issues(calling("7000000000000000001", ""))[0][1]


def test_a_node_in_batch_mode_reads_its_item_from_its_own_id(page):
    listed = [{"y": "string"}]
    mode = {"batchEnable": True, "batchSize": 100, "concurrentSize": 2, "inputLists": params({"it": ref("xs", TEXTS)})}
    id = page.save(child("!"))
    call = block("call", 9, {"x": ref("call:it")}, {"outputList": listed}, workflowId=id, batch=mode)
    drawn = canvas([call], inputs={"xs": TEXTS}, output={"all": ref("call:outputList", listed)})
    assert page.output(drawn, xs=["a", "b", "c"]) == {"all": [{"y": "a!"}, {"y": "b!"}, {"y": "c!"}]}


def test_what_is_built_as_a_cycle_reads_as_nothing_when_it_is_skipped(page):
    endless = loop(
        [block("break", 19)], "loop break", kind="infinite", variables={"n": 1}, outputs={"n": ref("loop:n")}
    )
    ask = block("ask", 18, None, {"age": "integer"}, question="?", extra_output=True, limit=2)
    say = text("say", "[{{n}}{{age}}]", n=ref("loop:n", "integer"), age=ref("ask:age", "integer"))
    nodes = [selector("if", clause(lit(False), 11)), endless, ask, say]
    drawn = canvas(nodes, "START if.true loop ask say END", "if.false say", output={"said": ref("say:output")})
    assert page.output(drawn) == {"said": "[]"}


def test_a_node_in_batch_mode_reads_the_loop_around_it(page):
    fields = {"item": "string", "outer": "string", "last": "string"}
    echo = page.save(canvas(inputs=fields, output={name: ref(name) for name in fields}))
    assign = block("set", 20, inputParameters=[{"left": ref("loop:last"), "right": lit("set")}])
    mode = {"batchEnable": True, "inputLists": params({"it": lit('["a"]', TEXTS)})}
    given = {"item": ref("call:it"), "outer": ref("loop:x"), "last": ref("loop:last")}
    call = block("call", 9, given, {"outputList": [fields]}, workflowId=echo, batch=mode)
    passes = around(
        "loop",
        21,
        [assign, call],
        inputs={"x": lit('["p", "q"]', TEXTS)},
        outputs={"all": ref("call:outputList", [[fields]])},
        loopType="array",
        variableParameters=params({"last": "initial"}),
    )
    output = page.output(canvas([passes], output={"all": ref("loop:all", [[fields]])}))
    assert output == {"all": [[{"item": "a", "outer": outer, "last": "set"}] for outer in "pq"]}


def test_a_part_of_a_loop_variable_is_output_with_its_final_value(page):
    state = {"name": "string"}
    assign = block("set", 20, inputParameters=[{"left": ref("loop:state"), "right": lit('{"name": "new"}', state)}])
    passes = around(
        "loop",
        21,
        [assign],
        outputs={"name": ref("loop:state.name")},
        loopType="count",
        loopCount=ref("n", "integer"),
        variableParameters=params({"state": lit('{"name": "old"}', state)}),
    )
    version = page.publish(canvas([passes], inputs={"n": "integer"}, output={"name": ref("loop:name")}))
    assert [page.api.output(version, n=n)["name"] for n in (0, 2)] == ["old", "new"]


def test_a_child_gets_null_for_what_does_not_fit_its_input(page):
    fields = {"n": "integer", "m": "integer"}
    output = {name: ref(name, "integer") for name in fields}
    echo = page.save(canvas(inputs=fields, output=output))
    defined = [each | {"input": {}} for each in declare(fields)]
    call = block("call", 9, {"n": ref("x"), "m": "many"}, fields, workflowId=echo, inputDefs=defined)
    output = {name: ref(f"call:{name}", "integer") for name in fields}
    version = page.publish(canvas([call], inputs={"x": "string"}, output=output))
    assert [page.api.output(version, x=x) for x in ("12", "abc")] == [{"n": 12, "m": 0}, {"n": 0, "m": 0}]
