"""What Coze's page relies on: the envelope, permissions, autosaves, and canvases that are not finished."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from deertrail.coze.merging import merged
from deertrail.coze.resources import Resources
from deertrail.coze.secrets import refuse_credentials
from deertrail.coze.to_canvas import to_canvas
from deertrail.coze.to_graph import to_graph
from deertrail.errors import WorkflowError
from deertrail.graph.validation import validate
from deertrail.nodes import node_types
from deertrail.settings.limits import Limits
from tests.coze.canvases import (
    END,
    START,
    Page,
    around,
    block,
    canvas,
    clause,
    code,
    lit,
    llm,
    params,
    ref,
    selector,
    text,
)

CONFLICT, NOT_FOUND = 720702239, 720702004


def saying(word):
    return canvas(output={"word": word})


def granted(page, site, id, *permissions):
    other = site.new_user(page.api)
    page.api.put(f"{id}/grants/{other.user_id}", json={"permissions": permissions})
    return Page(other)


def test_a_new_workflow_is_unfinished_and_its_status_follows_publishing(page):
    id = page.create()
    opened = page.call("canvas", workflow_id=id)
    assert (opened["workflow"]["status"], opened["workflow"]["plugin_id"], "workflow_version" in opened) == (
        1,
        "0",
        False,
    )
    assert [node["id"] for node in page.load(id)["nodes"]] == [START, END]
    assert not page.api.act(f"{id}/validate")["valid"]
    page.api.act(f"{page.save(saying('a'), id)}/publish")
    opened = page.call("canvas", workflow_id=id)
    assert (opened["workflow"]["status"], opened["vcs_data"]["type"], opened["workflow_version"]) == (3, 3, "v0.0.1")
    assert page.call("canvas", workflow_id=page.save(saying("b"), id))["workflow"]["status"] == 1


def test_a_canvas_comes_back_letter_for_letter(page):
    written = '{ "nodes": [{"id": 1, "type": "77", "x": 1.10}, null],\n "else": "\\u4e2d\\u0000" }'
    assert page.call("canvas", workflow_id=page.save(written))["workflow"]["schema_json"] == written


def test_refusals_come_in_the_envelope(page, site):
    id = page.create()
    assert page.post("canvas", workflow_id="none")["code"] == NOT_FOUND
    for unreadable in ("{", "[]", '{"nodes": [], "nodes": []}'):
        reply = page.try_save(id, unreadable)
        assert (reply["code"], "data" in reply) == (720701011, False)
    unbound = page.api.post("/api/workflow_api/save", json={"workflow_id": id})
    assert (unbound.status_code, unbound.json()["code"]) == (400, 400)
    unknown = site.client(page.api.url).post("/api/workflow_api/canvas", json={})
    assert (unknown.status_code, unknown.json()["code"]) == (401, 401)


def test_a_token_in_cozes_cookie_counts_on_the_servers_own_pages(page, site):
    browser, cookie = site.client(page.api.url), {"Cookie": f"session_key={page.api.token}"}
    replies = [
        browser.post("/api/playground_api/space/list", headers=cookie | {"Sec-Fetch-Site": origin}).json()
        for origin in ("same-origin", "cross-site")
    ]
    assert replies[0]["data"]["bot_space_list"][0]["id"] == "1"
    assert (replies[1]["code"] != 0, "data" in replies[1]) == (True, False)


def test_permissions_are_those_of_the_standard_routes(page, site):
    id = page.save(saying("a"))
    viewer = granted(page, site, id, "view")
    assert viewer.call("canvas", workflow_id=id)["workflow"]["creator"]["self"] is False
    assert '"edit"' in viewer.try_save(id, saying("b"))["msg"]
    hidden = page.create()
    assert viewer.post("canvas", workflow_id=hidden)["code"] == viewer.try_save(hidden, "{}", "1")["code"] == NOT_FOUND
    wanted = [{"workflow_id": each} for each in (hidden, id)]
    assert [each["workflow_id"] for each in viewer.call("workflow_detail_info", workflow_filter_list=wanted)] == [id]


def test_an_embed_token_edits_its_own_workflow_and_no_other(new_site):
    origin = "https://portal.example"
    site = new_site(embed__allowed_origins=[origin])
    owner = Page(site.serve())
    id, other = owner.api.act("", name="Embedded")["id"], owner.create()
    ticket = owner.api.act("/api/workflow-embed/tickets", workflowId=id, origin=origin, actions=["view", "edit"])
    access = owner.api.act("/api/workflow-embed/tickets/exchange", ticket=ticket["ticket"], origin=origin)
    framed = Page(site.client(owner.api.url, access["accessToken"]))
    drawn = canvas(inputs={"n": "integer"}, output={"n": ref("n", "integer")})
    assert framed.load(framed.save(drawn, id)) == drawn
    assert owner.api.output(owner.api.act(f"{id}/publish"), n="3") == {"n": 3}
    assert framed.post("canvas", workflow_id=other)["code"] == NOT_FOUND
    assert framed.post("create", name="More", desc="", icon_uri="")["code"] != 0

    child = owner.save(saying("from the child"))
    calling = canvas([block("call", 9, workflowId=child)])
    assert framed.try_save(id, calling)["code"] != 0
    framed.save(calling, owner.save(calling, id))
    described = framed.call(
        "workflow_detail_info", workflow_filter_list=[{"workflow_id": each} for each in (child, other)]
    )
    assert [each["workflow_id"] for each in described] == [child]
    assert framed.call("validate_tree", workflow_id=id) == []


def test_overlapping_autosaves_all_succeed(page):
    id = page.create()
    commit_id = page.commit_id(id)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda word: page.try_save(id, saying(word), commit_id), "abcdef"))
    assert [reply["code"] for reply in replies] == [0] * 6
    assert page.try_save(id, saying("last"), "")["code"] == 0
    assert page.load(id) == saying("last")


def test_a_save_over_anyone_elses_change_is_refused(page, site):
    id = page.save(saying("mine"))
    stale = page.commit_id(id)
    granted(page, site, id, "edit").save(saying("theirs"), id)
    assert [page.try_save(id, saying("late"), commit_id)["code"] for commit_id in (stale, "", "x")] == [CONFLICT] * 3
    assert page.load(id) == saying("theirs")
    page.save(saying("reloaded"), id)
    assert page.try_save(id, saying("late"), stale)["code"] == CONFLICT
    stale, draft = page.commit_id(id), page.api.read(id)
    page.api.put(f"{id}/draft", json={"expectedRevision": draft["draftRevision"], "graph": draft["graph"]})
    assert page.try_save(id, saying("late"), stale)["code"] == CONFLICT


def test_the_panel_offers_what_has_a_counterpart_in_the_pages_language(page):
    sent = {"node_types": ["1", "3", "4", "21", "999"]}
    data = page.api.post("/api/workflow_api/node_template_list", json=sent, headers={"x-locale": "zh-CN"}).json()[
        "data"
    ]
    listed = [(each["node_type"], each["type"], each["name"], each["support_batch"]) for each in data["template_list"]]
    assert listed == [("1", 1, "开始", 1), ("3", 3, "大模型", 2), ("21", 21, "循环", 1)]
    assert [each["node_type_list"] for each in data["cate_list"]] == [["3"], ["21"]]


def test_a_sub_workflows_inputs_and_outputs_are_described(page):
    id = page.publish(canvas(inputs={"n!": ["integer"]}, output={"sum": lit(1.5)}))["workflowId"]
    wanted = [{"workflow_id": page.save(saying("a"), id), "workflow_version": "v0.0.1"}]
    (detail,) = page.call("workflow_detail_info", workflow_filter_list=wanted)
    assert detail["inputs"] == [{"name": "n", "required": True, "type": "list", "schema": {"type": "integer"}}]
    assert detail["outputs"] == [{"name": "sum", "required": False, "type": "float"}]


GLOBAL = {"type": "string", "value": {"type": "ref", "content": {"source": "global_variable_app", "path": ["a"]}}}
TOOLS = {"pluginFCParam": {"pluginList": [{"plugin_id": "1"}]}}
LIST = {"x": lit("[]", ["string"])}


@pytest.mark.parametrize(
    ("drawn", "words"),
    [
        (canvas([block("a", 4)]), '"Title of a" is a Coze plugin node'),
        (canvas([block("a", 99)], "START END"), "type 99"),
        (canvas([text("a", "t", x=GLOBAL)]), "global variable"),
        (canvas([llm("a", "?", fcParam=TOOLS)]), "plugins"),
        (canvas([llm("a", "?", settings={"enableChatHistory": True})]), "Chat history"),
        (canvas([text("a", "t", **{"1x": "v"})]), "identifier"),
        (canvas([text("a", "t", x=lit("ten", "integer"))]), "not a valid integer"),
        (canvas([text("a", "t")], "START a", "START END"), "leads nowhere"),
        (canvas([selector("a", clause(lit(True), 11))], "START a.true END"), 'port "false"'),
        (canvas([text("a", "t"), text("b", "t")], "START a b a END"), "wait for each other"),
        (canvas([text("a", "{{x}}", x=ref("b:output")), text("b", "t")]), "not upstream"),
        (canvas([text("a", "{{x}}", x=ref("b:output")), text("b", "t")], "START a END"), "not connected"),
        (canvas([block("a", 30, outputs={"x": ["String"]})]), 'Did you mean "string"'),
        (canvas([around("o", 28, [text("b", "t"), block("a", 6)], inputs=LIST)], "START END"), "knowledge base"),
        (canvas([block("a", 19)]), "only inside a Loop"),
        (canvas([around("a", 21, [text("b", "t")], loopType="infinite")]), "needs a Break"),
        (canvas([around("o", 28, [around("a", 28, [text("b", "t")], inputs=LIST)], inputs=LIST)]), "inside another"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_is_wrong_is_reported_at_its_node(page, drawn, words):
    id = page.save(drawn)
    assert page.load(id) == drawn
    (report,) = page.call("validate_tree", workflow_id=page.create(), schema=json.dumps(drawn))
    assert any(each["node_error"]["node_id"] in "ab" and words in each["message"] for each in report["errors"]), report
    assert page.api.post(f"{id}/publish", json={}).status_code == 400


def test_comments_and_unconnected_nodes_stay_on_the_canvas_and_out_of_the_run(page):
    nodes = [block("note", 31, note="hello"), code("spare", "not python"), text("after", "t")]
    drawn = canvas(nodes, "START END", "spare after END", output={"word": "a"})
    assert page.output(drawn) == {"word": "a"}
    assert page.call("validate_tree", workflow_id=page.save(drawn)) == []


def of_every_kind():
    some, items = ref("s"), {"it": ref("l", ["string"])}
    body = [selector("if", clause(ref("loop:it"), 7, some)), block("break", 19), block("set", 20)]
    body[2]["data"]["inputs"]["inputParameters"] = [{"left": ref("loop:v"), "right": some}]
    auth = {
        "authOpen": True,
        "authType": "CUSTOM_AUTH",
        "authData": {"customData": {"data": params({"K": "k", "V": some})}},
    }
    request = {"apiInfo": {"method": "POST", "url": "{{block_output_100001.s}}/x"}, "auth": auth}
    on_error = {"processType": 2, "dataOnErr": "{}", "timeoutMs": 1000, "retryTimes": 1}
    loop = {"loopType": "array", "variableParameters": params({"v": "x"}), "outputs": {"o": ref("loop:v")}}
    nodes = [
        around("loop", 21, body, "loop if.true break", "if.false set loop", inputs=items, **loop),
        around(
            "batch", 28, [text("t", "{{a[0].b}}", a=some)], inputs=items, outputs={"o": ref("t:output", ["string"])}
        ),
        llm(
            "llm",
            "{{a}}",
            {"a": some},
            {"o": [{"n": "integer"}]},
            batch={"batchEnable": True, "inputLists": params(items)},
        ),
        code(
            "code",
            "async def main(a: Args):\n  return {}",
            {"a": some},
            {"o!": {"p": "float"}},
            settingOnError=on_error,
        ),
        block("http", 45, **request, body={"bodyType": "JSON", "bodyData": {"json": '{"a": {{block_output_code.o}}}'}}),
        block("sql", 12, {"a": some}, sql="SELECT '{{a}}'", databaseInfoList=[{"databaseInfoID": "1"}]),
        block("ask", 18, None, {"n": "integer"}, question="?", extra_output=True, limit=2),
        block("pick", 18, question="?", answer_type="option", options=[{"name": "a"}]),
        block("intent", 22, {"query": some}, intents=[{"name": "a"}]),
        block("merge", 32, mergeGroups=[{"name": "g", "variables": [some, lit("x")]}]),
        block(
            "split", 15, {"String": some}, method="split", splitParams=params({"delimiters": lit([","], ["string"])})
        ),
        block("call", 9, {"a": some}, workflowId="1", workflowVersion="v0.0.1"),
        *(block(f"n{type}", type, {"input": some}, {"output": "string"}) for type in (13, 30, 58, 59)),
    ]
    return canvas(nodes, inputs={"s": "string", "l": ["string"]}, output={"o": ref("loop:o")})


ODDITIES = [
    None,
    True,
    0,
    -1,
    1e300,
    10**400,
    "",
    "loop",
    "21",
    "list",
    "ref",
    "{{",
    "={{ x }}",
    [],
    [None],
    [{}],
    {},
    {"a": 1},
]


def damaged(document, chance):
    places = []

    def gather(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                gather(holder[key])

    gather(document := json.loads(json.dumps(document)))
    for holder, key in chance.sample(places, min(8, len(places))):
        holder[key] = json.loads(json.dumps(chance.choice(ODDITIES)))
    return document


@pytest.mark.parametrize("seed", range(3))
def test_any_json_object_converts_and_any_graph_is_drawn(seed):
    chance, whole = random.Random(seed), of_every_kind()
    whole_graph = to_graph(whole, Resources()).graph
    for _ in range(30):
        drawn = damaged(whole, chance)
        try:
            refuse_credentials(drawn)
        except WorkflowError:
            continue
        assert validate(to_graph(drawn, Resources()).graph, node_types(), Limits())[1]
        graph = damaged(whole_graph, chance)
        drawing = to_canvas(graph).canvas
        before, after = (to_graph(each, Resources()).graph for each in (drawing, damaged(drawing, chance)))
        assert json.dumps(merged(graph, before, after), allow_nan=False)
