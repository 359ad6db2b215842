"""Agent nodes on a DeerFlow Gateway."""

from contextlib import closing

import pytest

from tests.agents.gateway import TOKEN, ScriptedGateway
from tests.agents.helpers import (
    agent,
    asking,
    on_record,
    problems,
    skill_text,
    streamed,
    tool_steps,
    write_files,
)
from tests.kit.graphs import fields, flow
from tests.kit.waiting import eventually


@pytest.fixture(scope="module")
def gateway_server():
    with closing(ScriptedGateway()) as server:
        yield server


@pytest.fixture
def gateway(gateway_server):
    gateway_server.reset()
    return gateway_server


@pytest.fixture(scope="module")
def site(open_site, gateway_server):
    with open_site(deerflow__url=gateway_server.origin, deerflow__internal_token=TOKEN) as own:
        write_files(own.home, {"agents/local/SOUL.md": "Only here.", "skills/ours/SKILL.md": skill_text("ours")})
        yield own


@pytest.fixture(scope="module")
def api(site):
    return site.serve()


def test_the_gateways_agents_and_skills_are_in_the_catalogues(api, gateway):
    gateway.private_agents = {"admin": [f"own-{index}" for index in range(600)], "ada": ["diary"]}
    agents = {each["id"] for each in api.read("resources/agents", limit=1000)["items"]}
    assert agents >= {"lead_agent", "scribe", "own-599", "writer", "local"}
    assert "diary" not in agents
    assert [each["name"] for each in api.read("resources/skills")["items"]] == ["brief", "charts", "ours"]
    assert 'Did you mean "scribe"?' in problems(api, asking(agentId="scribes"))
    assert 'no enabled skill "retired"' in problems(api, asking(type="skill", skills=["retired"]))
    assert 'no model "other"' in problems(api, asking(model="other"))


def test_a_node_runs_as_the_runs_user_on_a_thread_that_is_then_deleted(api, site, gateway, model):
    def script(run):
        run.say("<thi", "nk>hidden-thought</think>", "Hello", " there")
        run.count(10, 5)  # The thread's title.

    gateway.script = script
    ada = site.new_user(api, "--admin")
    run = ada.rest(ada.start(api.publish(asking("Say hello", systemPrompt="Be brief."))))
    assert (run["output"], streamed(api, run), model.requests) == ({"answer": "Hello there"}, "Hello there", [])
    assert run["usage"] == {"inputTokens": 110, "outputTokens": 55, "costUsd": pytest.approx((110 * 2.5 + 550) / 1e6)}
    assert "hidden-thought" not in on_record(api, run)
    [sent] = gateway.runs
    assert (sent.thread["owner"], sent.body["assistant_id"], sent.prompt) == (ada.user_id, "lead_agent", "Say hello")
    system = sent.body["input"]["messages"][0]["content"]
    assert (system.startswith("You are a writer."), system.endswith("Be brief.")) == (True, True)
    assert sent.body["context"]["non_interactive"]
    assert eventually(lambda: sent.thread["deleted"])
    gateway.private_agents = {"admin": ["private"]}
    message = ada.error(api.publish(asking(agentId="private")))["message"]
    assert f'no agent "private" for "{ada.user_id}"' in message
    assert "/srv" not in message


def test_an_agent_that_only_our_folder_defines_runs_here(api, gateway, model):
    assert api.output(asking(agentId="local")) == {"answer": "ok"}
    assert (gateway.runs, model.requests[0].system.startswith("Only here.")) == ([], True)


def test_tool_steps_and_presented_files(api, gateway):
    def script(run):
        run.tool("read_file", {"path": "/mnt/x"}, "Error: not found", "Let me", " look.", verdict="error")
        run.tool("calc_add", {"a": 1}, [{"type": "text", "text": "2"}])
        for _ in range(10):  # More rounds than the Gateway's default recursion limit allows.
            run.tool("ls", {}, "(empty)")
        run.present("报告 #1.md", b"# Report")
        run.say("Done.")

    gateway.script = script
    run = api.run(asking(agentId="scribe"))
    assert (run["output"], streamed(api, run)) == ({"answer": "Done."}, "Let me look.\n\nDone.")
    first = [("read_file", {"path": "/mnt/x"}, "error", "Error: not found"), ("calc_add", {"a": 1}, "success", "2")]
    assert tool_steps(api, run)[:2] == first
    assert api.files(run) == {"报告 #1.md": b"# Report"}


def test_what_a_gap_loses_is_taken_from_the_thread(api, gateway):
    def plain(run):
        with run.gap(keep=3):
            run.say("One ", "two ", "<think>", "hidden-thought", "</think>", "three")

    def with_tool(run):
        with run.gap():
            run.tool("ls", {"path": "/"}, "(empty)")
        with run.gap(keep=2):
            run.say("Nothing ", "there.")

    for gateway.script, answer, tokens in ((plain, "One two three", 50), (with_tool, "Nothing there.", 100)):
        run = api.run(asking())
        assert (run["output"]["answer"], streamed(api, run), run["usage"]["outputTokens"]) == (answer, answer, tokens)
    assert tool_steps(api, run) == [("ls", {"path": "/"}, "success", "(empty)")]


@pytest.mark.parametrize(
    ("again", "attempts"), [(["Hel", "lo from", " here"], 1), (["Hello, ", "you"], 2), (["Hello"], 2)]
)
def test_text_that_the_gateway_repeats_is_streamed_once(api, gateway, again, attempts):
    def script(run):
        if len(gateway.runs) == 1:
            run.stream("Hello", " from")
            run.retry()
        run.say(*again)

    gateway.script = script
    run = api.run(asking())
    assert (run["output"]["answer"], streamed(api, run), len(gateway.threads)) == ("".join(again),) * 2 + (attempts,)


def test_a_reply_that_just_stops_is_not_an_answer(api, gateway):
    def script(run):
        if len(gateway.runs) > 1:
            return run.say("Hello from here")
        return run.store({"type": "ai", "id": run.stream("Hello from")["id"], "content": "Hello from"})

    gateway.script = script
    assert api.output(asking()) == {"answer": "Hello from here"}


def test_reasoning_with_no_opening_tag_is_left_out_of_the_answer(api, gateway):
    gateway.script = lambda run: run.say("Hm.", "</think>\n\n", "Four.")
    assert api.output(asking()) == {"answer": "Four."}


def ending(**record):
    return lambda run: (run.say("Looks fine."), run.record.update(record))


def endless(run):
    while True:
        run.tool("ls", {}, "(empty)")


@pytest.mark.parametrize(
    ("script", "code", "cause"),
    [
        (lambda run: run.apologise("Bad key sk-theirs-123456"), "AGENT_FAILED", "Bad key ***"),
        (ending(stop_reason="model_length_capped"), "AGENT_FAILED", "cut off"),
        (ending(stop_reason="loop_capped"), "AGENT_FAILED", "loop_capped"),
        (ending(status="error"), "AGENT_FAILED", 'ended the run as "error"'),
        (ending(status="interrupted"), "AGENT_FAILED", "interrupted"),
        (lambda run: run.tool("ask_clarification", {}, "Which year?"), "AGENT_FAILED", "asked a question"),
        (lambda run: run.say(""), "AGENT_FAILED", "empty"),
        (endless, "LIMIT_EXCEEDED", "DEERTRAIL_DEERFLOW__RECURSION_LIMIT"),
    ],
)
def test_failures_that_look_like_answers(api, gateway, script, code, cause):
    gateway.script = script
    error = api.error(asking())
    assert (error["code"], len(gateway.runs)) == (f"WORKFLOW_{code}", 1)
    assert cause in error["message"]


def test_only_the_nodes_skills_are_activated(api, gateway):
    api.output(asking("/etc is a folder"))
    api.output(asking("/etc too", type="skill", skills=["brief", "charts"]))
    plain, skilled = (run.prompt for run in gateway.runs)
    assert plain == "Task:\n/etc is a folder"
    assert skilled == "/brief Also read and follow these skills: charts.\n\n/etc too"
    assert "refused the skill" in api.error(asking(type="skill", agentId="scribe", skills=["charts"]))["message"]
    gateway.script = lambda run: run.say("Skill `/brief` is handy.")
    assert api.output(asking()) == {"answer": "Skill `/brief` is handy."}


def test_json_retries_and_the_shared_thread(api, gateway):
    replies = iter(["A draft.", "Fine!", '{"approved": true}'])
    gateway.script = lambda run: run.say(next(replies))
    shared = {"threadMode": "shared_run_thread"}
    review = agent("b", "Review", responseMode="json", responseSchema=fields(approved="boolean"), **shared)
    run = api.run(flow([agent("a", "Write", **shared), review], output="{{ nodes.b.data }}"))
    assert (run["output"], run["usage"]["outputTokens"]) == ({"approved": True}, 150)
    _, first, second = gateway.runs
    assert [message["content"] for message in first.body["input"]["messages"][1:]] == ["Write", "A draft.", "Review"]
    assert (second.thread is first.thread, "not JSON" in second.prompt) == (True, True)


def test_cancel_and_a_budget_stop_the_gateways_run(api, gateway):
    gateway.script = lambda run: (run.tool("ls", {}, "(empty)", "Working"), run.hold())
    run = api.start(asking())
    next(event for event in api.follow(run) if event["type"] == "node.tool.finished")
    api.act(f"runs/{run['id']}/cancel")
    assert api.error(asking(top={"settings": {"maxTokens": 100}}))["code"] == "WORKFLOW_BUDGET_EXCEEDED"
    assert [each.cancelled.wait(20) for each in gateway.runs] == [True, True]


def test_a_cost_limit_needs_to_know_the_model_and_its_price(api, gateway):
    limit = {"settings": {"maxCostUsd": 1}}
    assert "does not say which model" in problems(api, asking(top=limit, agentId="scribe"))
    assert "no known price" in problems(api, asking(top=limit, model="own"))
    api.output(asking(top=limit, agentId="scribe", model="main"))
    assert gateway.runs[0].body["context"]["model_name"] == "main"


@pytest.mark.parametrize(("tool", "status", "runs"), [("web_search", "completed", 2), ("bash", "awaiting_input", 1)])
def test_a_lost_connection_is_retried_unless_an_unseen_tool_may_have_written(api, gateway, tool, status, runs):
    def script(run):
        if len(gateway.runs) == 1:
            run.hang_up()
            run.tool(tool, {}, "done")
        run.say("Done.")

    gateway.script = script
    assert (api.run(asking())["status"], len(gateway.runs)) == (status, runs)


def test_a_wrong_token_is_named_and_not_shown(new_site, gateway):
    api = new_site(deerflow__url=gateway.origin, deerflow__internal_token="wrong-token-123").serve()
    message = problems(api, asking())
    assert "DEERTRAIL_DEERFLOW__INTERNAL_TOKEN must equal" in message
    assert "wrong-token-123" not in message
