import pytest

from tests.agents.helpers import agent, asking, problems
from tests.kit.graphs import fields, flow, node
from tests.kit.model import Cut, Finish, Usage

OVER = "WORKFLOW_BUDGET_EXCEEDED"


def test_a_token_budget_counts_children(api, model):
    child = api.publish(asking())
    nodes = [agent("a"), node("child", "subworkflow", versionId=child["id"]), agent("b")]
    run = api.run(flow(nodes, settings={"maxTokens": 200}))
    assert (run["error"]["code"], len(model.requests), run["usage"]["inputTokens"]) == (OVER, 2, 200)


def test_a_budget_counts_attempts_that_were_cut_off(api, model):
    model.answer(["x" * 400, Cut()])
    assert api.error(asking(top={"settings": {"maxTokens": 250}}))["code"] == OVER
    assert len(model.requests) == 2
    model.answer(["x", Finish("length"), Usage(7, 9)])
    assert api.run(asking())["usage"] == {"inputTokens": 7, "outputTokens": 9, "costUsd": None}


def test_on_error_does_not_get_round_a_budget(api, model):
    nodes = [agent(id, onError="continue") for id in "abc"]
    assert api.error(flow(nodes, settings={"maxTokens": 100}))["code"] == OVER
    assert len(model.requests) == 1


def test_a_cost_budget_stops_the_run(api, model):
    run = api.run(flow([agent(id, model="priced") for id in "abc"], settings={"maxCostUsd": 0.3}))
    assert (run["error"]["code"], run["error"]["nodeId"], run["usage"]["costUsd"]) == (OVER, "b", pytest.approx(0.4))
    assert api.nodes(run)["a"]["usage"]["costUsd"] == pytest.approx(0.2)


def test_prices_come_from_the_bundled_list_and_from_the_models_entry(api, model, install):
    assert api.run(asking(model="gpt-4o-mini"))["usage"]["costUsd"] == pytest.approx((100 * 0.15 + 50 * 0.6) / 1e6)
    pricing = {"input_per_million": 10, "output_per_million": 20, "input_cache_hit_per_million": 1}
    entry = {"model": "gpt-4o-mini", "base_url": model.url}
    dollars, yuan = {"name": "dollars", "pricing": pricing}, {"name": "yuan", "pricing": pricing | {"currency": "CNY"}}
    install({"config.yaml": {"models": [entry | dollars, entry | yuan]}})
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 40}}
    model.answer(["ok", {"choices": [], "usage": usage}, Usage(0, 0)])
    assert api.run(asking(model="dollars"))["usage"]["costUsd"] == pytest.approx((60 * 10 + 40 + 50 * 20) / 1e6)
    listed = {each["name"]: each["priced"] for each in api.read("resources/models")["items"]}
    assert listed == {"scripted": False, "dollars": True, "yuan": False}


def test_usage_that_is_not_reported_is_estimated(api, model):
    model.answer(["x" * 40, Usage(0, 0)])
    run = api.run(asking())
    assert run["usage"]["outputTokens"] == 10
    assert "estimate" in api.nodes(run)["a"]["output"]["warnings"][0]


def test_a_cost_limit_needs_a_price(api, model):
    limit = {"settings": {"maxCostUsd": 1}}
    assert 'model "scripted" has no known price' in problems(api, asking(top=limit))
    repairing = flow(**limit)
    repairing["nodes"][-1]["config"]["repair"] = {"agentId": "writer"}
    assert "no known price" in problems(api, repairing)
    parent = flow([node("child", "subworkflow", versionId=api.publish(asking())["id"])], **limit)
    assert "no known price" in problems(api, parent)
    assert model.requests == []


def test_an_output_is_repaired_by_an_agent_and_counted(api, model):
    graph = flow(output={"total": "{{ inputs.total }}"}, outputSchema=fields(total="integer"))
    graph["nodes"][-1]["config"]["repair"] = {"agentId": "writer"}
    model.answer('{"total": 12}')
    run = api.run(graph, total="twelve")
    assert (run["output"], run["usage"]["outputTokens"]) == ({"total": 12}, 50)
    assert api.nodes(run)["end"]["output"]["metadata"]["repair"]["original"] == {"total": "twelve"}
    model.answer('{"total": "a dozen"}')
    error = api.error(graph, total="twelve")
    assert (error["code"], error["details"]["fields"][0]["path"]) == ("WORKFLOW_OUTPUT_INVALID", "total")
