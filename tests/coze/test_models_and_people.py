"""LLM, Intent, Input and Question."""

import json

from tests.coze.canvases import Page, block, canvas, lit, llm, params, ref, text
from tests.kit.model import Status


def test_one_text_output_gets_the_plain_reply_even_in_json_mode(page, model):
    model.answer('{"not": "parsed"}')
    outputs, settings = {"reply": "string", "reasoning_content": "string"}, {"systemPrompt": "Be {{mood}}."}
    ask = llm("llm", "Greet {{who}}", {"who": ref("who"), "mood": "kind"}, outputs, settings)
    drawn = canvas([ask], inputs={"who": "string"}, output={name: ref(f"llm:{name}") for name in outputs})
    assert page.output(drawn, who="Ada") == {"reply": '{"not": "parsed"}', "reasoning_content": ""}
    assert model.requests[0].prompt == "Greet Ada"
    assert "Be kind." in model.requests[0].system


def test_json_mode_parses_and_coerces_the_reply(page, model):
    model.answer('```json\n{"age": "36", "name": 7, "height": "tall"}\n```')
    outputs = {"age": "integer", "name": "string", "height": "float", "tags": ["string"]}
    output = {name: ref(f"llm:{name}", shape) for name, shape in outputs.items()}
    assert page.output(canvas([llm("llm", "Who?", outputs=outputs)], output=output)) == {
        "age": 36,
        "name": "7",
        "height": 0,
        "tags": None,
    }


def test_a_model_is_chosen_from_the_list_and_an_unknown_one_is_noted(page):
    (listed,) = page.call("/api/bot/get_type_list")["model_list"]
    nodes = [
        llm("known", "?", settings={"modelType": lit(str(listed["model_type"]), "integer")}),
        llm("other", "?", settings={"modleName": "elsewhere"}),
    ]
    imported = page.api.act("import", text=json.dumps(canvas(nodes)))
    assert [node["config"].get("model") for node in imported["graph"]["nodes"][2:]] == ["scripted", None]
    assert (imported["issues"], [note["nodeId"] for note in imported["notes"]]) == ([], ["other"])


def test_a_save_from_the_page_leaves_its_notes_on_the_graphs_nodes(page):
    child = page.publish(canvas())["workflowId"]
    nodes = [
        llm("numbered", "?", settings={"modelType": lit("1234", "integer")}),
        block("call", 9, workflowId=child, workflowVersion="v2.0.0"),
    ]
    numbered, call = page.api.read(page.save(canvas(nodes)))["graph"]["nodes"][2:]
    assert 'no model "1234"' in numbered["description"]
    assert 'no version "v2.0.0"' in call["description"]


def branching(node, ports, **graph):
    nodes = [node, *(text(port, port) for port in ports)]
    output = {port: ref(f"{port}:output") for port in ports} | graph.pop("output")
    return canvas(nodes, *(f"START {node['id']}.{port} {port} END" for port in ports), output=output, **graph)


def test_an_intent_takes_its_branch(page, model):
    intents = [{"name": "buy"}, {"name": "complain"}]
    node = block("intent", 22, {"query": ref("q")}, intents=intents, llmParam={"systemPrompt": lit("Shop talk.")})
    output = {"id": ref("intent:classificationId", "integer")}
    version = page.publish(branching(node, ["branch_0", "branch_1", "default"], inputs={"q": "string"}, output=output))
    model.answer('{"classificationId": "2", "reason": "r"}', '{"classificationId": 0}')
    assert [[each for each in page.api.output(version, q="Hm").values() if each] for _ in range(2)] == [
        ["branch_1", 2],
        ["default"],
    ]
    assert "2. complain" in model.requests[0].system


def test_a_form_is_coerced_and_stripped_and_wants_its_required_fields(page):
    fields = {"name!": "string", "age": "integer", "bad": "integer", "home": {"city": "string"}}
    output = {"name": ref("form:name"), "age": ref("form:age", "integer"), "bad": ref("form:bad", "integer")}
    drawn = canvas([block("form", 30, outputs=fields)], output=output | {"home": ref("form:home", {})})
    run = page.api.rest(page.api.start(page.publish(drawn)))
    (question,) = run["pendingInputs"]
    assert (list(question["formSchema"]["properties"]), question["actions"]) == (
        ["name", "age", "bad", "home"],
        ["submit"],
    )
    assert page.api.answer(run, question, "submit", age=1).status_code == 400
    page.reply(run, name=5, age="36", bad="x", home='{"city": "Ur", "x": 1}', more=True)
    assert page.api.result(run) == {"name": "5", "age": 36, "bad": 0, "home": {"city": "Ur"}}


CHOICE = {"id": ref("ask:optionId"), "content": ref("ask:optionContent")}


def chosen(page, version, answer, **inputs):
    run = page.api.start(version, **inputs)
    question = page.reply(run, answer=answer)
    return question, [each for each in page.api.result(run).values() if each]


def test_static_options_need_a_model_only_for_other_words(page, model):
    options = [{"name": "tea"}, {"name": "{{other}}"}]
    node = block("ask", 18, {"other": "coffee"}, question="Which?", answer_type="option", options=options)
    version = page.publish(branching(node, ["branch_0", "branch_1", "default"], output=CHOICE))
    question, result = chosen(page, version, "coffee")
    assert (question["nodeId"], question["prompt"]) == ("ask", "Which?\n\n- tea\n- coffee")
    assert (result, model.requests) == (["branch_1", "B", "coffee"], [])
    model.answer(" 0\n", "-1", "no idea", "7")
    assert chosen(page, version, "the leaves")[1] == ["branch_0", "A", "tea"]
    for _ in range(3):
        assert chosen(page, version, "milk")[1] == ["default", "other", "milk"]


def test_dynamic_options_are_the_first_26_and_share_a_branch(page, model):
    fields = {"answer_type": "option", "option_type": "dynamic", "dynamic_option": ref("options", ["string"])}
    node = block("ask", 18, question="Which?", **fields)
    version = page.publish(branching(node, ["branch_0", "default"], inputs={"options": ["string"]}, output=CHOICE))
    options = [f"o{number}" for number in range(30)]
    model.answer("-1")
    assert chosen(page, version, "o25", options=options)[1] == ["branch_0", "Z", "o25"]
    assert chosen(page, version, "o26", options=options)[1] == ["default", "other", "o26"]
    assert "no options" in page.api.error(version, options=[])["message"]


def test_a_model_extracts_fields_and_asks_again_up_to_the_limit(page, model):
    outputs = {"USER_RESPONSE": "string", "name!": "string", "age!": "integer"}
    node = block("ask", 18, None, outputs, question="Who are you?", extra_output=True, limit=2)
    output = {"last": ref("ask:USER_RESPONSE"), "name": ref("ask:name"), "age": ref("ask:age", "integer")}
    version = page.publish(canvas([node], output=output))
    again = '{"fields": {"name": "Ada"}, "question": "How old?"}'
    model.answer(again, '{"fields": {"name": "Ada", "age": "36"}}', again, again)
    run = page.api.start(version)
    asked = [page.reply(run, answer=answer) for answer in ("Ada", "36 years")]
    assert [(each["nodeId"], each["prompt"]) for each in asked] == [("ask", "Who are you?"), ("ask", "How old?")]
    assert page.api.result(run) == {"last": "36 years", "name": "Ada", "age": 36}
    assert model.requests[1].prompt == "Question: Who are you?\nUser: Ada\nQuestion: How old?\nUser: 36 years\n"
    run = page.api.start(version)
    for answer in ("Ada", "Guess"):
        page.reply(run, answer=answer)
    assert page.api.rest(run)["error"]["code"] == "WORKFLOW_LIMIT_EXCEEDED"


def test_batch_mode_falls_back_item_by_item(page, model):
    model.script = lambda request: [Status(400) if request.prompt == "bad" else '{"n": 1}']
    listed = [{"n!": "integer"}]
    mode = {"batchEnable": True, "inputLists": params({"it": lit('["good", "bad"]', ["string"])})}
    on_error = {"processType": 2, "dataOnErr": '{"outputList": [{"n": -1}]}'}
    node = llm("llm", "{{it}}", {"it": ref("llm:it")}, {"outputList": listed}, batch=mode, settingOnError=on_error)
    results = page.output(canvas([node], output={"all": ref("llm:outputList", listed)}))["all"]
    assert [(each["n"], each["isSuccess"]) for each in results] == [(1, True), (-1, False)]


def test_an_exact_option_needs_no_model_to_be_set_up(new_site):
    page = Page(new_site(model="", env={"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}).serve())
    node = block("ask", 18, question="Which?", answer_type="option", options=[{"name": "tea"}])
    version = page.publish(branching(node, ["branch_0", "default"], output=CHOICE))
    assert chosen(page, version, "tea")[1] == ["branch_0", "A", "tea"]
