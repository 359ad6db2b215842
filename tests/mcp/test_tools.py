"""Which workflows are tools, under what names and with what types."""

import random
import re

import jsonschema
import pytest

from deertrail.services.tool_names import tool_name
from tests.kit.client import body_of
from tests.kit.graphs import fields, flow
from tests.mcp.talk import connected, grant, publish

VALID_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")
ECHO = flow(output="{{ inputs }}")


async def titles(api):
    async with connected(api) as mcp:
        return sorted(tool.title for tool in (await mcp.list_tools()).tools if tool.title)


async def test_a_published_workflow_is_a_typed_tool(user):
    graph = flow(
        output={"twice": "{{ inputs.n | mul(2) }}"},
        inputSchema=fields(n="integer"),
        outputSchema=fields(twice="integer"),
    )
    publish(user, "Double it!", graph, description="Doubles a number.")
    async with connected(user) as mcp:
        tool = await mcp.tool("Double it!")
        assert tool.name.startswith("double_it_")
        assert tool.description == 'Runs the workflow "Double it!". Doubles a number.'
        assert tool.inputSchema == fields(n="integer")
        assert tool.outputSchema["properties"]["output"] == fields(twice="integer")
        result = await mcp.use(tool.name, {"n": 21})
        assert result == {"runId": result["runId"], "status": "completed", "output": {"twice": 42}}
        assert "n should be of type integer" in (await mcp.refusal(tool.name, {"n": "many"}))["message"]
        assert "runId: This is required" in (await mcp.refusal("get_run"))["message"]
        assert (await mcp.refusal("no_such_tool"))["code"] == "WORKFLOW_NOT_FOUND"
    assert user.read(f"runs/{result['runId']}")["userId"] == user.user_id


async def test_only_what_the_caller_may_run_is_offered_or_run(user, new_user):
    other = new_user()
    ids = {name: publish(other, name, ECHO) for name in ("runs", "views", "hidden", "archived")}
    ids["draft"] = other.create(ECHO, "draft")
    for name in ("runs", "archived", "draft"):
        grant(other, ids[name], user, "run")
    grant(other, ids["views"], user, "view")
    body_of(other.delete(ids["archived"]))
    assert await titles(user) == ["runs"]
    async with connected(user) as mcp:
        assert (await mcp.run("runs"))["output"] == {}
        codes = {
            name: (await mcp.refusal(tool_name(id, name)))["code"][9:] for name, id in ids.items() if name != "runs"
        }
    assert codes == {"views": "FORBIDDEN", "hidden": "NOT_FOUND", "archived": "STATE_CONFLICT", "draft": "NOT_FOUND"}


async def test_every_workflow_has_a_name_of_its_own_that_outlasts_changes(user):
    names = ["销售周报", "销售周报", "库存日报", "get_run", "2027 Q1 报告", "Résumé für Straße", "🦌", "a" * 200]
    ids = [publish(user, name, flow(output={"at": at})) for at, name in enumerate(names)]
    async with connected(user) as mcp:
        tools = [tool for tool in (await mcp.list_tools()).tools if tool.title][::-1]
        stems = ["workflow"] * 3 + ["get_run", "workflow_2027_q1", "resume_fur_strasse", "workflow", "a" * 36]
        assert [tool.name.rpartition("_")[0] for tool in tools] == stems
        assert [(await mcp.use(tool.name))["output"]["at"] for tool in tools] == list(range(len(names)))
        user.act(f"{ids[2]}/publish")
        assert (await mcp.tool("库存日报")).name == tools[2].name
        body_of(user.patch(ids[2], json={"name": "Stock"}))
        assert (await mcp.use(tools[2].name))["output"] == {"at": 2}


def test_any_name_gives_a_valid_one():
    dice = random.Random(10)
    for number in range(3000):
        name = "".join(chr(dice.randrange(dice.choice([128, 0x3000, 0x20000]))) for _ in range(dice.randrange(200)))
        assert VALID_NAME.fullmatch(tool_name(f"wf_{number}", name))


TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}, "n": {"$ref": "#/$defs/n"}}}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (TREE | {"$defs": {"n": {"type": "integer"}}}, {"kids": [{"kids": [], "n": 1}]}),
        (fields(a="string", b={"$ref": "#/properties/a"}), {"a": "x", "b": "y"}),
        (fields(name={"type": "string", "pattern": r"^\p{Han}+$"}), {"name": "周报"}),
        (fields(id={"oneOf": [{"type": "string", "pattern": "^a"}, {"type": "string", "pattern": "^b"}]}), {"id": "b"}),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#"} | fields(pair={"items": [{"type": "string"}, True]}),
            {"pair": ["a", 1]},
        ),
        ({"patternProperties": {"^x": {}}, "additionalProperties": False}, {"x1": 1}),
        (fields(n="integer") | {"x-coerce": True}, {"n": "7"}),
        (fields(pattern="null", type="string"), {"pattern": None, "type": "a\u2028b\r\n\0c"}),
        ({"type": "array"}, [2**70, 0.1]),
        ({}, None),
    ],
)
async def test_the_client_accepts_whatever_output_the_workflow_may_give(user, schema, value):
    publish(user, "echo", flow(output="{{ inputs.value }}", outputSchema=schema))
    async with connected(user) as mcp:
        assert (await mcp.run("echo", {"value": value}))["output"] == value


async def test_references_in_an_output_schema_still_type_it(user):
    publish(user, "tree", flow(output={}, outputSchema=TREE | {"$defs": {"n": {"type": "integer"}}}))
    async with connected(user) as mcp:
        schema = (await mcp.tool("tree")).outputSchema
    with pytest.raises(jsonschema.ValidationError, match="is not of type 'integer'"):
        jsonschema.validate({"runId": "r", "status": "completed", "output": {"kids": [{"n": "x"}]}}, schema)
