"""The Code node, and the error settings that it shares with the other working nodes."""

import json

import pytest

from tests.coze.canvases import Page, canvas, code, ref, text

MAIN = "async def main(args: Args) -> Output:\n"


def running(source, outputs=None, **fields):
    outputs = outputs or {"value": "string"}
    output = {name.rstrip("!"): ref(f"code:{name.rstrip('!')}", shape) for name, shape in outputs.items()}
    return canvas(
        [code("code", source, {"n": ref("n", "integer")}, outputs, **fields)], inputs={"n": "integer"}, output=output
    )


def runtime_of(page, version):
    nodes = page.api.read(version["workflowId"])["graph"]["nodes"]
    return next(node["config"].get("runtime", "monty") for node in nodes if node["type"] == "code")


def test_main_takes_params_and_its_result_is_coerced(page):
    source = MAIN + (
        "    await asyncio.sleep(0)\n"
        "    result: Output = Output(text=json.dumps(args.params), count='3', list=[1, 'x'], misfit='x')\n"
        "    return result"
    )
    outputs = {"text": "string", "count": "integer", "list": ["integer"], "misfit": ["string"], "gone": {"a": "string"}}
    version = page.publish(running(source, outputs))
    assert page.api.output(version) == {"text": '{"n": 0}', "count": 3, "list": [1], "misfit": [], "gone": {"a": None}}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("re.sub('b', lambda found: found[0].upper(), 'ab')", "aB"),
        ("'中'.encode('gbk').hex()", "d6d0"),
        ("json.loads('[1]', strict=False)", "[1]"),
    ],
)
def test_what_monty_would_miss_only_in_a_run_works(page, expression, value):
    assert page.output(running(f"import re\n{MAIN}    return {{'value': {expression}}}")) == {"value": value}


@pytest.fixture(scope="module")
def page_without_bubblewrap(open_site):
    with open_site(sandbox__bubblewrap="/nowhere/bwrap") as site:
        yield Page(site.serve())


@pytest.mark.parametrize("runtime", ["monty", "cpython"])
@pytest.mark.parametrize(
    "before",
    [
        "",
        "# 注释\r\n",
        '"""About."""\nfrom __future__ import annotations\n',
        "def helper(value: Args) -> Output:\n    return json.loads(value)\nLIMIT = sys.maxsize\n",
    ],
    ids=["main first", "comment", "future", "helper"],
)
def test_an_error_names_the_line_as_the_author_sees_it(page, page_without_bubblewrap, runtime, before):
    page = page if runtime == "cpython" else page_without_bubblewrap
    version = page.publish(running(f"{before}{MAIN}    pass\n    return {{'value': json.dumps(not_defined)}}"))
    assert runtime_of(page, version) == runtime
    assert f"NameError at line {before.count(chr(10)) + 3}:" in page.api.error(version)["message"]


def test_syntax_newer_than_the_servers_python_runs(page):
    assert page.output(running(MAIN + """    return Output(value=f"{json.dumps(args.params["n"])}")"""), n=4) == {
        "value": "4"
    }


def test_a_missing_required_output_is_an_error(page):
    drawn = running(MAIN + "    return {'value': {}}", {"value": {"id!": "string"}})
    assert "required output id" in page.error(drawn)["message"]


@pytest.mark.parametrize(
    ("source", "language", "words"),
    [("async function main() {}", 5, "Only Python"), ("x = 1", 3, "no main"), (MAIN + "    return 1 1", 3, "line 2")],
)
def test_code_that_cannot_run_is_saved_and_reported(page, source, language, words):
    ((node, message),) = page.issues(running(source, language=language))
    assert node == "code"
    assert words in message


DIVIDE = MAIN + "    return {'value': 6 // args.params['n']}"
REPORT = {"value": "integer", "isSuccess": "boolean", "errorBody": {"errorMessage": "string", "errorCode": "string"}}


@pytest.mark.parametrize("settings", [{"processType": 2, "switch": False}, {"switch": True}])
def test_fallback_data(page, settings):
    version = page.publish(running(DIVIDE, REPORT, settingOnError=settings | {"dataOnErr": '{"value": "-1"}'}))
    assert page.api.output(version, n=2) == {"value": 3, "isSuccess": True, "errorBody": None}
    failed = page.api.output(version, n=0)
    assert (failed["value"], failed["isSuccess"], failed["errorBody"]["errorCode"]) == (
        -1,
        False,
        "WORKFLOW_CODE_FAILED",
    )


def test_the_switch_alone_changes_nothing(page):
    settings = {"processType": 1, "switch": True, "dataOnErr": "{}"}
    assert page.error(running(DIVIDE, settingOnError=settings), n=0)["nodeId"] == "code"


def test_the_error_branch_is_taken_after_every_attempt_has_failed(page):
    divide = code(
        "code", DIVIDE, {"n": ref("n", "integer")}, REPORT, settingOnError={"processType": 3, "retryTimes": 2}
    )
    nodes = [
        divide,
        text("good", "{{v}}", v=ref("code:value")),
        text("bad", "{{why}}", why=ref("code:errorBody.errorMessage")),
    ]
    routes = ("START code.default good END", "code.branch_error bad END")
    output = {name: ref(f"{name}:output") for name in ("good", "bad")}
    version = page.publish(canvas(nodes, *routes, inputs={"n": "integer"}, output=output))
    assert page.api.output(version, n=3) == {"good": "2", "bad": ""}
    run = page.api.start(version, n=0)
    assert "ZeroDivisionError" in page.api.result(run)["bad"]
    assert page.api.nodes(run)["code"]["attempt"] == 3


def test_one_timeout_covers_all_attempts(page):
    settings = {"processType": 2, "dataOnErr": json.dumps({"value": "late"}), "timeoutMs": 300, "retryTimes": 5}
    run = page.api.start(page.publish(running(MAIN + "    await asyncio.sleep(60)", settingOnError=settings)))
    assert page.api.result(run) == {"value": "late"}
    assert page.api.nodes(run)["code"]["attempt"] == 1
