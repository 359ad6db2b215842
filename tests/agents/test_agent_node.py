"""An agent with no tools: text, JSON, failures, threads and attachments."""

import base64
import io
import subprocess
import sys
import threading

import docx
import pytest

from deertrail.connectors import Connectors
from deertrail.errors import WorkflowError
from deertrail.nodes.agent import PLANNER, AgentRunner
from deertrail.settings import Settings
from tests.agents.conftest import KEY
from tests.agents.helpers import agent, asking, on_record, problems, streamed, write_files
from tests.kit.graphs import fields, flow, node
from tests.kit.model import Cut, Finish, Reasoning, Status

VERDICT = {"responseMode": "json", "responseSchema": fields(approved="boolean")}
SHARED = {"threadMode": "shared_run_thread"}


def test_the_prompt_is_sent_once_and_the_answer_is_streamed(api, model):
    model.answer(["  你好", ", ", "world\n"])
    run = api.start(asking("Greet {{ inputs.who }}", systemPrompt="Be {{ inputs.how }}."), who="Ada", how="brief")
    assert api.result(run) == {"answer": "  你好, world\n"}
    assert streamed(api, run) == "  你好, world\n"
    [request] = model.requests
    assert (request.prompt, request.tools, request.headers["authorization"]) == ("Greet Ada", [], f"Bearer {KEY}")
    assert request.system.startswith("You are a writer.")
    assert request.system.endswith("Be brief.")
    usage = {"inputTokens": 100, "outputTokens": 50, "costUsd": None}
    assert api.rest(run)["usage"] == api.nodes(run)["a"]["usage"] == usage


def test_two_agents_streaming_at_once_keep_their_own_text(api, model):
    both = threading.Barrier(2)

    def script(request):
        for index in range(30):
            both.wait(30)
            yield f"{request.prompt}{index} "

    model.script = script
    run = api.start(flow([agent("a", "A"), agent("b", "B")], "start a end", "start b end"))
    for path in "ab":
        assert streamed(api, run, path) == "".join(f"{path.upper()}{index} " for index in range(30))


def test_reasoning_is_neither_shown_nor_stored(api, site, model):
    model.answer([Reasoning("hidden-one"), "<thi", "nk>hidden-two</th", "ink>\n\n", "Four."])
    run = api.start(asking())
    assert (api.result(run), streamed(api, run)) == ({"answer": "Four."}, "Four.")
    assert "hidden-" not in on_record(api, run) + site.log()


def test_json_is_read_from_a_fence_and_asked_for_again_with_the_error(api, model):
    model.answer(
        "Sure!", '{"approved": "yes"}', '<think>{}</think>```json\n{"approved": true, "n": 12345678901234567890}\n```'
    )
    assert api.output(asking(**VERDICT)) == {"approved": True, "n": 12345678901234567890}
    assert '"required":["approved"]' in model.requests[0].system
    asked = model.requests[2].texts("user")
    assert asked[0] == "go"
    assert "not JSON" in asked[1]
    assert "approved should be of type boolean" in asked[2]


@pytest.mark.parametrize(
    ("reply", "cause"), [("{}", "approved is required"), ("[1]", "not an object"), ('{"a": NaN}', "NaN")]
)
def test_json_is_asked_for_a_bounded_number_of_times(api, model, reply, cause):
    model.answer(reply)
    run = api.run(asking(**VERDICT))
    assert (run["error"]["code"], len(model.requests), run["usage"]["outputTokens"]) == (
        "WORKFLOW_AGENT_FAILED",
        3,
        150,
    )
    assert cause in run["error"]["message"]


@pytest.mark.parametrize(
    "fault", [Status(429), Status(503), ["half", Cut()], Cut(), ["half", {"error": {"message": "overloaded"}}]], ids=str
)
def test_a_passing_fault_gets_a_clean_attempt(api, model, fault):
    model.answer(fault, "whole")
    run = api.start(asking())
    assert (api.result(run), streamed(api, run)) == ({"answer": "whole"}, "whole")
    assert model.requests[1].messages == model.requests[0].messages


def test_there_is_one_layer_of_retries(api, model):
    model.answer(Status(500))
    assert api.error(asking())["retryable"]
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Status(401, f"Incorrect API key: {KEY}"), "Incorrect API key: ***. Check the key"),
        (Status(400, "context too long"), "context too long"),
        (['{"approved": true}', Finish("length")], "cut off by its length limit"),
        (["Well", Finish("content_filter")], "content filter"),
        ([Reasoning("only thought")], "empty"),
        ({"choices": "nonsense"}, "Chat Completions format"),
    ],
)
def test_other_failures_are_not_retried(api, site, model, reply, cause):
    model.answer(reply)
    run = api.run(asking())
    assert (run["error"]["code"], len(model.requests)) == ("WORKFLOW_AGENT_FAILED", 1)
    assert cause in run["error"]["message"]
    assert KEY not in on_record(api, run) + site.log()


def test_cancel_and_timeout_close_the_connection(api, model):
    model.answer(["Once upon", threading.Event()])
    run = api.start(asking())
    next(event for event in api.follow(run) if event["type"] == "node.output.delta")
    api.act(f"runs/{run['id']}/cancel")
    assert model.requests[0].closed.wait(20)
    assert api.rest(run)["usage"]["outputTokens"] == 3
    assert api.error(asking(timeoutSeconds=1, retry={"maxAttempts": 1}))["code"] == "WORKFLOW_TIMEOUT"
    assert model.requests[-1].closed.wait(20)


def test_a_shared_thread_holds_whole_exchanges_and_survives_a_restart(new_site, model):
    model.answer(["half", Cut()], "first answer", "aside answer", "last answer")
    nodes = [agent("a", "first", **SHARED), agent("b", "aside"), node("wait", "human_input", prompt="Go on?")]
    site = new_site()
    api = site.serve()
    waiting = api.run(flow([*nodes, agent("c", "last", **SHARED)]))
    api.process.kill()
    api = site.serve()
    api.answer(waiting, waiting["pendingInputs"][0])
    api.result(waiting)
    talk = [[message["content"] for message in request.messages[1:]] for request in model.requests]
    assert talk == [["first"], ["first"], ["aside"], ["first", "first answer", "last"]]


def test_a_shared_thread_holds_earlier_loop_passes(api, model):
    model.script = lambda request: [f"draft {len(model.requests)}"]
    again = node("again", "loop", bodyEntry="a", maxIterations=3)
    graph = flow(
        [agent("a", "pass {{ loops.again.index }}", **SHARED), again], "start a again.continue a", "again.exhausted end"
    )
    api.output(graph)
    talk = [message["content"] for message in model.requests[2].messages[1:]]
    assert talk == ["pass 0", "draft 1", "pass 1", "draft 2", "pass 2"]


def attaching(**config):
    return asking(
        top={"inputSchema": fields(files={"type": "array", "format": "file"})},
        attachments="{{ inputs.files }}",
        **config,
    )


def test_attachments_reach_the_model_as_text_and_images(api, model):
    document, word = docx.Document(), io.BytesIO()
    document.add_paragraph("销售增长")
    document.save(word)
    picture = b"\x89PNG\r\n\x1a\n" + bytes(40)
    api.output(
        attaching(), files=[api.upload("notes.docx", word.getvalue()), api.upload("chart.png", picture, "image/png")]
    )
    text, image = model.requests[0].messages[-1]["content"]
    assert text["text"].startswith('go\n\n<attachment name="notes.docx">\n销售增长')
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(picture).decode()}"


def test_attachments_that_cannot_be_sent_fail_before_any_call(api, model):
    halves = [api.upload(f"{name}.txt", b"x" * 150_000) for name in "ab"]
    assert "DEERTRAIL_AGENTS__MAX_ATTACHMENT_BYTES" in api.error(attaching(), files=halves)["message"]
    assert api.error(asking(attachments="notes.txt"))["nodeId"] == "a"
    assert "prompt is empty" in api.error(asking("{{ inputs.text }}"), text=" ")["message"]
    assert model.requests == []


def test_publishing_names_what_is_wrong(api):
    assert 'Did you mean "writer"?' in problems(api, asking(agentId="writter"))
    assert "no agent" in problems(api, asking(agentId=PLANNER))
    assert "'text' or 'json'" in problems(api, asking(responseMode="text|json"))
    assert '"responseMode": "json"' in problems(api, asking(responseSchema=fields(a="string")))
    assert problems(api, asking(responseMode="text", responseSchema={}, timeoutSeconds=600)) == ""


def test_with_no_model_the_graph_publishes_and_the_node_says_how_to_set_one(new_site):
    api = new_site(env={"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}, model="").serve()
    assert "Set DEERTRAIL_MODEL" in api.error(asking())["message"]
    assert [each["id"] for each in api.read("resources/agents")["items"]] == [
        "assistant",
        "analyst",
        "writer",
        "reviewer",
    ]


def test_the_heavy_libraries_wait_for_a_tool_call():
    probe = "import sys, deertrail.connectors.agents; print([m for m in sys.modules if m.startswith(('lang', 'mcp'))])"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"


async def test_a_single_call_outside_a_run_has_no_tools_and_no_thinking(tmp_path, model):
    thinking = {"supports_thinking": True, "when_thinking_enabled": {"extra_body": {"thinking": {"type": "enabled"}}}}
    write_files(tmp_path, {"config.yaml": {"models": [{"name": "m", "model": "m", "base_url": model.url, **thinking}]}})
    connectors, said = Connectors(Settings(home=tmp_path, model=None)), []
    runner = await connectors.use(AgentRunner)
    messages = [{"role": "system", "content": "The catalogue."}, {"role": "user", "content": "Plan"}]
    model.answer(["<think>hm</think>", "A plan"], ["A pl", Finish("length")])
    done = await runner.complete("ada", PLANNER, messages, said.append)
    assert (done.text, "".join(said), done.output_tokens) == ("A plan", "A plan", 50)
    [request] = model.requests
    assert (request.tools, request.body["thinking"], len(request.texts("system"))) == ([], {"type": "disabled"}, 1)
    with pytest.raises(WorkflowError, match="cut off"):
        await runner.complete("ada", PLANNER, messages, said.append)
    await connectors.aclose()
