"""The official MCP client, connected as the user of an API client."""

import json
from contextlib import asynccontextmanager

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.kit.client import body_of

ACCEPT = {"Accept": "application/json, text/event-stream"}


class Session(ClientSession):
    async def tool(self, workflow_name):
        (found,) = [tool for tool in (await self.list_tools()).tools if tool.title == workflow_name]
        return found

    async def use(self, name, arguments=None, **options):
        """The structured result of a call that succeeds. Its text says the same."""
        result = await self.call_tool(name, arguments, **options)
        assert not result.isError, result.content
        assert [json.loads(block.text) for block in result.content] == [result.structuredContent]
        return result.structuredContent

    async def run(self, workflow_name, arguments=None, **options):
        return await self.use((await self.tool(workflow_name)).name, arguments, **options)

    async def refusal(self, name, arguments=None):
        result = await self.call_tool(name, arguments)
        assert result.isError, result.content
        return result.structuredContent["error"]


@asynccontextmanager
async def connected(api, query=""):
    headers = {"Authorization": f"Bearer {api.token}"}
    async with (
        httpx.AsyncClient(headers=headers, timeout=90, trust_env=False, verify=False) as http,
        streamable_http_client(f"{api.url}/mcp{query}", http_client=http) as (read, write, _),
        Session(read, write) as session,
    ):
        await session.initialize()
        yield session


def publish(api, name, graph, **more):
    """Returns the workflow's id."""
    id = api.act("", name=name, graph=graph, **more)["id"]
    api.act(f"{id}/publish")
    return id


def grant(api, workflow, user, *permissions):
    body_of(api.put(f"{workflow}/grants/{user.user_id}", json={"permissions": permissions}))


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def reply_to(api, message):
    """One message with no session around it."""
    response = api.post("/mcp", json=message, headers=ACCEPT)
    assert response.status_code == 200, response.text
    return json.loads(response.text.rpartition("data: ")[2])
