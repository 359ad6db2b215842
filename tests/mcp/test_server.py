"""The route, and the server among other programs."""

import json
import subprocess
import sys

import pytest

from deertrail.services.tool_names import tool_name
from tests.kit.client import body_of
from tests.kit.graphs import fields, flow, node
from tests.kit.model import ToolCall
from tests.mcp.talk import ACCEPT, connected, publish, reply_to, rpc


def test_it_needs_a_token(api, site):
    refused = site.client(api.url).post("/mcp", json=rpc("tools/list"), headers=ACCEPT)
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_it_keeps_no_stream_open(user):
    assert user.get("/mcp", headers=ACCEPT).status_code == 405


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{", 400),
        ("[]", 400),
        ('{"jsonrpc": "2.0"}', 400),
        ('{"n": NaN}', 400),
        ('{"a":' * 200 + "1" + "}" * 200, 400),
        (json.dumps(rpc("ping", padding="x" * 9 * 2**20)), 413),
        (json.dumps(rpc("ping", padding="x" * 5 * 2**20)), 200),
        (json.dumps(rpc("tools/call", name="\ud800")), 200),
    ],
    ids=range(8),
)
def test_bodies_are_held_to_the_limits_of_every_route(user, body, status):
    assert user.post("/mcp", content=body, headers=ACCEPT | {"Content-Type": "application/json"}).status_code == status


def test_a_malformed_call_is_refused_and_stays_out_of_the_log(user, site):
    assert reply_to(user, rpc("tools/call", name="get_run", arguments="my-secret"))["error"]["code"] == -32602
    assert reply_to(user, rpc("resources/read", uri="deertrail://nothing"))["error"]["code"] == -32002
    notification = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": "my-secret"}}
    user.post("/mcp", json=notification, headers=ACCEPT)
    assert reply_to(user, rpc("ping"))["result"] == {}
    assert "my-secret" not in site.log()


def test_the_sdk_is_not_loaded_at_start_up():
    probe = "import sys, deertrail.api.app; print('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout == "False\n"


async def test_any_instance_can_take_any_request(api, site, user):
    id = publish(user, "asks", flow([node("ask", "human_input")], output={"done": True}))
    other = site.serve("--no-worker")
    elsewhere = site.client(other.url, user.token)
    run = reply_to(elsewhere, rpc("tools/call", name=tool_name(id, "asks")))["result"]["structuredContent"]
    other.process.kill()
    async with connected(user) as mcp:
        answer = {"runId": run["runId"], "resumeToken": run["questions"][0]["resumeToken"]}
        assert (await mcp.use("answer_question", answer))["output"] == {"done": True}


def test_our_own_agent_calls_a_workflow(new_site, model):
    site = new_site(auth__public_url="https://flows.example.com")
    api = site.serve()
    note = node("note", "document", name="note.md", format="markdown", content="你好, {{ inputs.who }}")
    inner = publish(api, "问候", flow([note], inputSchema=fields(who="string")))
    server = {"type": "http", "url": f"{api.url}/mcp", "headers": {"Authorization": f"Bearer {api.token}"}}
    (site.home / "extensions_config.json").write_text(json.dumps({"mcpServers": {"deertrail": server}}))

    def script(request):
        if not request.tool_results:
            (name,) = [
                tool["function"]["name"] for tool in request.body["tools"] if "问候" in tool["function"]["description"]
            ]
            return [ToolCall(name, {"who": "世界"})]
        if len(request.tool_results) == 1:
            run = json.loads(request.tool_results[0])
            return [
                ToolCall(
                    "deertrail_read_run_file", {"runId": run["runId"], "artifactId": run["files"][0]["artifactId"]}
                )
            ]
        return [request.tool_results[1]]

    model.script = script
    outer = flow([node("a", "agent", agentId="assistant", promptTemplate="Greet")], output="{{ nodes.a.data }}")
    assert api.output(outer)["answer"].strip() == "你好, 世界"
    (run,) = body_of(api.get(f"{inner}/runs"))["items"]
    assert f"https://flows.example.com/api/workflows/runs/{run['id']}/artifacts/" in model.requests[1].tool_results[0]
