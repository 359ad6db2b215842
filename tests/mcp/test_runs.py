"""Runs that are long, ask a person, fail, or have files."""

import asyncio
import base64
import threading

import pytest
from mcp import McpError

from deertrail.services.tool_names import tool_name
from tests.kit.client import body_of
from tests.kit.graphs import fields, flow, foreach, node, transform
from tests.kit.waiting import eventually
from tests.mcp.talk import ACCEPT, connected, grant, publish, rpc

THINKING = flow([node("think", "agent", agentId="writer", promptTemplate="go")], output="{{ nodes.think.data }}")


def asking(**config):
    question = node("ask", "human_input", prompt="How many?", formSchema=fields(n="integer"), **config)
    return flow([question], output="{{ nodes.ask.data.values }}")


@pytest.fixture
def release(model):
    """The agent answers once this is set."""
    event = threading.Event()
    model.answer([event, "done"])
    return event


class Heard(list):
    async def __call__(self, progress, total, message):
        self.append((progress, message))


async def test_progress_comes_while_the_run_goes_on(user, release):
    publish(user, "slow", THINKING)
    heard = Heard()

    async def hear(progress, total, message):
        await heard(progress, total, message)
        if message == "think started":
            release.set()

    async with connected(user) as mcp:
        result = await mcp.run("slow", progress_callback=hear)
    assert result["output"] == {"answer": "done"}
    numbers, messages = zip(*heard, strict=True)
    assert list(numbers) == sorted(set(numbers))
    assert (messages[0], messages[-1]) == (f"Run {result['runId']} was created", f"Run {result['runId']} completed")
    assert "think completed" in messages


async def test_a_busy_run_does_not_flood_the_client(user):
    publish(user, "busy", flow([foreach("each", list(range(1000)), [transform("step", a=1)])]))
    heard = Heard()
    async with connected(user) as mcp:
        await mcp.run("busy", progress_callback=heard)
    assert 0 < len(heard) < 1000


async def test_a_long_run_gives_its_id_and_is_picked_up_later(user, release):
    publish(user, "slow", THINKING)
    async with connected(user, "?wait=0.1") as mcp:
        begun = await mcp.run("slow")
    assert "output" not in begun
    assert "get_run" in begun["next"]
    async with connected(user) as mcp:
        assert (await mcp.use("get_run", {"runId": begun["runId"], "wait": False}))["status"] in ("queued", "running")
        release.set()
        ended = await mcp.use("get_run", {"runId": begun["runId"], "wait": None})
    assert ended == {"runId": begun["runId"], "status": "completed", "output": {"answer": "done"}}


async def test_a_run_can_be_cancelled(user, release):
    publish(user, "slow", THINKING)
    async with connected(user, "?wait=0") as mcp:
        run = {"runId": (await mcp.run("slow"))["runId"]}
        await mcp.use("cancel_run", run)
    async with connected(user) as mcp:
        result = await mcp.call_tool("get_run", run)
    assert (result.isError, result.structuredContent["status"]) == (True, "cancelled")


def test_a_run_goes_on_when_its_caller_leaves(user, site, model, release):
    id = publish(user, "slow", THINKING)
    logged = len(site.log())
    call = rpc("tools/call", name=tool_name(id, "slow"), _meta={"progressToken": 0})
    with user.stream("POST", "/mcp", json=call, headers=ACCEPT) as response:
        next(line for line in response.iter_lines() if "think started" in line)
    eventually(lambda: model.requests)
    release.set()
    assert user.result(user.read(f"{id}/runs")["items"][0]) == {"answer": "done"}
    assert "Traceback" not in site.log()[logged:]


async def test_a_token_that_is_revoked_meanwhile_gets_no_output(user, model, release):
    publish(user, "slow", THINKING)
    async with connected(user) as mcp:
        calling = asyncio.create_task(mcp.refusal((await mcp.tool("slow")).name))
        await asyncio.to_thread(eventually, lambda: model.requests)
        (token,) = user.read("/api/auth/tokens")["items"]
        body_of(user.delete(f"/api/auth/tokens/{token['id']}"))
        release.set()
        assert (await calling)["code"] == "WORKFLOW_UNAUTHENTICATED"


async def test_a_question_is_handed_over_and_answered(user):
    publish(user, "asks", asking())
    async with connected(user) as mcp:
        run = await mcp.run("asks")
        (question,) = run["questions"]
        assert (run["status"], question["prompt"]) == ("awaiting_input", "How many?")
        assert question["formSchema"] == fields(n="integer")
        answer = {"runId": run["runId"], "resumeToken": question["resumeToken"]}
        assert "n is required" in (await mcp.refusal("answer_question", answer))["message"]
        assert (await mcp.use("answer_question", answer | {"values": {"n": 3}}))["output"] == {"n": 3}


async def test_a_question_for_someone_else_is_theirs_alone(user, new_user):
    boss = new_user()
    publish(user, "asks", asking(assignees=[boss.user_id]))
    async with connected(user) as mcp, connected(boss) as bosses:
        run = await mcp.run("asks")
        assert run["questions"][0]["resumeToken"] is None
        token = boss.read("inbox")["items"][0]["resumeToken"]
        answer = {"runId": run["runId"], "resumeToken": token, "values": {"n": 3}}
        assert (await mcp.refusal("answer_question", answer))["code"] == "WORKFLOW_FORBIDDEN"
        assert set(await bosses.use("answer_question", answer)) == {"runId", "status"}
        assert (await mcp.use("get_run", {"runId": run["runId"]}))["output"] == {"n": 3}


async def test_a_failed_run_is_an_error_whose_details_need_the_permission(user, new_user):
    runner = new_user()
    id = publish(user, "fails", flow([transform("a", x=1), transform("b", y="{{ nodes.a.data.hidden_key }}")]))
    grant(user, id, runner, "run")
    for who, told in ((user, True), (runner, False)):
        async with connected(who) as mcp:
            error = await mcp.refusal(tool_name(id, "fails"))
        assert (error["code"], "hidden_key" in error["message"]) == ("WORKFLOW_REFERENCE_MISSING", told)


async def test_files_go_in_and_come_back(user, new_user):
    nodes = [
        node("read", "extract", file="{{ inputs.sales }}"),
        node("write", "document", name="周报.docx", format="docx", content="# {{ nodes.read.data.rows[0].city }}"),
    ]
    file = {"type": "string", "format": "file"}
    graph = flow(
        nodes, output={"doc": "{{ nodes.write.data }}"}, inputSchema=fields(sales=file), outputSchema=fields(doc=file)
    )
    id = publish(user, "report", graph)
    async with connected(user) as mcp:
        assert (await mcp.tool("report")).inputSchema["properties"]["sales"]["required"] == ["artifactId"]
        sales = await mcp.use("upload_file", {"name": "sales.csv", "text": "city,n\n上海,3\n"})
        run = await mcp.run("report", {"sales": sales})
        (made,) = run["files"]
        assert made["name"] == "周报.docx"
        which = {"runId": run["runId"], "artifactId": made["artifactId"]}
        assert "上海" in (await mcp.call_tool("read_run_file", which)).content[0].text
        (content,) = (await mcp.read_resource(made["resource"])).contents
        assert (
            base64.b64decode(content.blob)
            == user.get(made["url"]).content
            == user.files({"id": run["runId"]})["周报.docx"]
        )

    viewer = new_user()
    async with connected(viewer) as mcp:
        assert (await mcp.refusal("get_run", {"runId": run["runId"]}))["code"] == "WORKFLOW_NOT_FOUND"
        grant(user, id, viewer, "view")
        assert await mcp.use("get_run", {"runId": run["runId"]}) == {"runId": run["runId"], "status": "completed"}
        assert (await mcp.refusal("read_run_file", which))["code"] == "WORKFLOW_FORBIDDEN"
        assert (await mcp.refusal("cancel_run", {"runId": run["runId"]}))["code"] == "WORKFLOW_FORBIDDEN"
        with pytest.raises(McpError, match="view_sensitive_output"):
            await mcp.read_resource(made["resource"])


async def test_an_image_is_shown_and_a_long_text_says_that_it_was_cut(user):
    publish(user, "takes", flow(inputSchema=fields(files={"type": "array", "format": "file"})))
    png = base64.encodebytes(b"\x89PNG\r\n\x1a\n" + bytes(100)).decode()
    async with connected(user) as mcp:
        for bad in ({}, {"base64": "not base64!"}, {"base64": "图"}, {"text": "a", "base64": "YQ=="}):
            assert (await mcp.refusal("upload_file", {"name": "a.png"} | bad))["code"] == "WORKFLOW_INPUT_INVALID"
        given = [{"name": "a.png", "base64": png}, {"name": "a.md", "text": "word " * 30_000}]
        files = [await mcp.use("upload_file", each) for each in given]
        run = await mcp.run("takes", {"files": files})
        image, text = [
            (await mcp.call_tool("read_run_file", {"runId": run["runId"], "artifactId": each["artifactId"]})).content[0]
            for each in files
        ]
    assert (image.mimeType, image.data) == ("image/png", "".join(png.split()))
    assert text.text.endswith("[Only the first 100,000 characters are shown.]")
