"""An agent's own tools, and those of a real MCP server."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from tests.agents.conftest import ENV
from tests.agents.helpers import MCP_SERVER, asking, on_record, streamed, tool_steps
from tests.kit.graphs import fields, flow
from tests.kit.model import Reasoning, Status, ToolCall
from tests.kit.waiting import eventually

HANDY = {"agents/handy/SOUL.md": "You are handy."}


@pytest.fixture
def ledger(tmp_path_factory, install):
    """What the MCP server `shop` has done. The path is the same for each test, so its tools are listed once."""
    path = tmp_path_factory.getbasetemp() / "ledger"
    path.write_text("")
    shop = {"command": MCP_SERVER[0], "args": [MCP_SERVER[1], str(path)], "env": {"SHOP_TOKEN": "$SHOP_TOKEN"}}
    install({"extensions_config.json": {"mcpServers": {"shop": shop, "off": {"enabled": False, "command": "none"}}}})
    return lambda: path.read_text().split()


def test_mcp_tools_are_called_and_reported(api, site, model, ledger, remote):
    calls = [ToolCall("shop_add", {"a": 2, "b": 3, "authorization": "hunter2"}), ToolCall("shop_whoami")]
    model.answer([Reasoning("hidden-plan"), "Let me see.", *calls], ToolCall("shop_dump", {"size": 300_000}), "Five.")
    run = api.start(asking(agentId="assistant"))
    assert (api.result(run), streamed(api, run)) == ({"answer": "Five."}, "Let me see.\n\nFive.")
    added, told, dumped = model.requests[2].tool_results
    assert (added, json.loads(told)) == ("5", {"given": "***", "length": len(ENV["SHOP_TOKEN"]), "sees_our_key": False})
    assert dumped.endswith("200,000 more characters are not shown.]")
    assert model.requests[1].messages[-3]["reasoning_content"] == "hidden-plan"
    events = api.events(run)
    assert sum(event["type"] == "node.tool.finished" and event["data"]["status"] == "success" for event in events) == 3
    assert max(len(json.dumps(event)) for event in events) < 70_000
    record = on_record(api, run) + site.log()
    assert not [secret for secret in ("hunter2", "hidden-plan", ENV["SHOP_TOKEN"]) if secret in record]
    assert api.rest(run)["usage"]["outputTokens"] == 150
    time.sleep(1)  # A tracer would send its first batch by now.
    assert remote.received == []


@pytest.mark.parametrize(("type", "transport", "path"), [("http", "streamable-http", "mcp"), ("sse", "sse", "sse")])
def test_mcp_over_http(api, model, install, tmp_path, type, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    server = {"type": type, "url": f"http://127.0.0.1:{port}/{path}", "tool_name_prefix": False}
    install({"extensions_config.json": {"mcpServers": {"web": server | {"headers": {"Authorization": "$SHOP_TOKEN"}}}}})
    model.answer(ToolCall("whoami"), "done", ToolCall("whoami"))
    with subprocess.Popen([*MCP_SERVER, tmp_path / "ledger", transport, str(port)]) as process:
        try:
            eventually(listening)
            run = api.run(asking(agentId="assistant"))
        finally:
            process.kill()
    told = {"given": "***", "length": len(ENV["SHOP_TOKEN"]), "sees_our_key": False}
    assert tool_steps(api, run) == [("whoami", {}, "success", told)]
    error = api.error(asking(agentId="assistant"))
    assert (error["retryable"], 'MCP server "web" is not available' in error["message"]) == (True, True)


def test_mistaken_calls_go_back_to_the_model(api, model, ledger):
    model.answer([ToolCall("shop_ad"), ToolCall("shop_add", "{oops"), ToolCall("shop_add", {"a": "x"})], "Sorry.")
    run = api.run(asking(agentId="assistant"))
    assert [status for _, _, status, _ in tool_steps(api, run)] == ["error"] * 3
    unknown, malformed, refused = model.requests[1].tool_results
    assert 'Did you mean "shop_add"?' in unknown
    assert "not JSON" in malformed
    assert "{oops" not in json.dumps(model.requests[1].messages)
    assert "valid integer" in refused


def test_after_a_read_only_tool_the_attempt_is_retried_from_the_start(api, model, ledger):
    model.answer(ToolCall("shop_add", {"a": 1, "b": 1}), Status(500), "Two.")
    assert api.output(asking(agentId="assistant")) == {"answer": "Two."}
    assert model.requests[2].messages == model.requests[0].messages


@pytest.mark.parametrize(
    "replies", [[ToolCall("shop_pay", {"amount": 5}), Status(500)], [ToolCall("shop_pay_and_crash")]]
)
def test_after_any_other_tool_a_person_is_asked(api, model, ledger, replies):
    model.answer(*replies)
    run = api.run(asking(agentId="assistant"))
    [question] = run["pendingInputs"]
    assert (question["kind"], len(ledger()), len(model.requests)) == ("uncertain_effect", 1, len(replies))
    api.answer(run, question, "skip", answer="Paid.")
    assert api.result(run) == {"answer": "Paid."}


def test_cancel_stops_the_mcp_server(api, model, ledger):
    model.answer(ToolCall("shop_hang"))
    run = api.start(asking(agentId="assistant"))
    [pid] = eventually(ledger)
    api.act(f"runs/{run['id']}/cancel")

    def gone():
        with suppress(ProcessLookupError):
            return os.kill(int(pid), 0)
        return True

    assert eventually(gone)
    assert api.rest(run)["status"] == "cancelled"


def test_a_server_that_cannot_start_fails_the_node_with_its_last_words(api, model, install):
    broken = {"command": MCP_SERVER[0], "args": ["-c", "raise SystemExit('no licence for ' + 'this shop')"]}
    install({"extensions_config.json": {"mcpServers": {"broken": broken}}})
    message = api.error(asking(agentId="assistant"))["message"]
    assert 'MCP server "broken"' in message
    assert "no licence for this shop" in message
    assert api.output(asking(agentId="writer")) == {"answer": "ok"}


def test_files_and_code_become_artifacts_of_the_attempt_that_succeeds(api, model, install):
    install(HANDY)
    code = (
        "from pathlib import Path\n"
        "def main(inputs):\n"
        "    total = sum(int(n) for n in Path('/inputs/numbers.txt').read_text().split())\n"
        "    Path('/outputs/total.txt').write_text(str(total))\n"
        "    return {'total': total}\n"
    )
    model.answer(
        ToolCall("write_file", {"path": "half.md", "content": "never finished"}),
        Status(500),
        [
            ToolCall("run_python", {"code": "def main(inputs):\n    return 1 / 0"}),
            ToolCall("run_python", {"code": code}),
        ],
        ToolCall("write_file", {"path": "../../报告.md", "content": "# 报告"}),
        ToolCall("write_file", {"path": "/outputs/报告.md", "content": "\n6", "append": True}),
        "Done.",
    )
    top = {"inputSchema": fields(doc={"format": "file"})}
    graph = asking(top=top, agentId="handy", attachments="{{ inputs.doc }}")
    run = api.run(graph, doc=api.upload("numbers.txt", b"1 2 3"))
    failed, summed, *_ = model.requests[-1].tool_results
    assert "ZeroDivisionError" in failed
    assert json.loads(summed)["result"] == {"total": 6}
    assert api.files(run) == {"total.txt": b"6", "报告.md": "# 报告\n6".encode()}


def test_tool_rounds_are_limited(api, model, install):
    install(HANDY)
    model.answer(ToolCall("read_file", {"path": "nothing"}))
    error = api.error(asking(agentId="handy"))
    assert (error["code"], len(model.requests)) == ("WORKFLOW_LIMIT_EXCEEDED", 5)
    assert "DEERTRAIL_AGENTS__MAX_TOOL_ROUNDS" in error["message"]


def test_an_agents_lists_choose_its_tools(api, model, install, ledger):
    install({"agents/clerk/config.yaml": {"tool_groups": ["file:write", "web"], "mcp_servers": []}})
    model.answer(ToolCall("shop_pay", {"amount": 1}), "No.")
    api.output(asking(agentId="clerk"))
    assert (model.requests[0].tools, ledger()) == (["write_file"], [])


def test_built_in_agents_have_the_tools_of_their_roles(api, model):
    model.answer(ToolCall("write_file", {"path": "note.md", "content": "hello"}), "Done.")
    assert api.files(api.run(asking(agentId="assistant"))) == {"note.md": b"hello"}
    for agent_id, tools in {"analyst": ["read_file", "run_python"], "writer": [], "reviewer": []}.items():
        api.output(asking(agentId=agent_id))
        assert model.requests[-1].tools == tools


@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        Status(400, "gemma:2b does not support tools"),
        Status(500, "tools param requires --jinja flag"),
    ],
)
def test_a_server_that_takes_no_tools_fails_only_agents_that_were_given_some(api, model, install, refusal):
    install({"agents/clerk/config.yaml": {"tool_groups": ["file:write"]}})
    model.script = lambda request: [refusal if request.tools else "Plain."]
    run = api.run(asking(agentId="assistant"))
    assert (run["output"], len(model.requests)) == ({"answer": "Plain."}, 2)
    assert "takes no tools" in api.nodes(run)["a"]["output"]["warnings"][0]
    assert refusal.message in api.error(asking(agentId="clerk"))["message"]


def test_another_refusal_is_not_taken_for_one_of_tools(api, model):
    model.answer(Status(400, "The prompt is too long"))
    assert (api.error(asking(agentId="assistant"))["code"], len(model.requests)) == ("WORKFLOW_AGENT_FAILED", 1)


def test_credentials_in_a_call_reach_the_tool_but_no_event(api, model):
    code = "def main(inputs):\n    return {'login': [{'dbPassword': 'hunter' + '22', 'tokens': 3}]}"
    model.answer(ToolCall("run_python", {"code": code, "api_key": "key-canary"}), "Done.")
    [(_, given, _, result)] = tool_steps(api, api.run(asking(agentId="analyst")))
    assert (given["api_key"], result) == ("***", {"result": {"login": [{"dbPassword": "***", "tokens": 3}]}})
    assert "hunter22" in model.requests[-1].tool_results[0]


def test_a_repair_cannot_use_tools(api, model, ledger):
    graph = flow(output={"total": "{{ inputs.total }}"}, outputSchema=fields(total="integer"))
    graph["nodes"][-1]["config"]["repair"] = {"agentId": "assistant"}
    model.answer(ToolCall("shop_pay", {"amount": 1}), '{"total": 12}')
    assert (api.output(graph, total="twelve"), model.requests[0].tools, ledger()) == ({"total": 12}, [], [])
