"""Every graph that the planner can build publishes and does what its strategy says."""

import json
import random
import re
import threading

import pytest

from deertrail.services.planning.strategies import MOST_ROLES, STRATEGIES
from tests.kit.client import body_of
from tests.kit.graphs import flow
from tests.planning.talk import ROLES, apply, choice, plan, planned


def published(api, model, reply):
    workflow = api.create(flow())
    model.answer(reply)
    body_of(apply(api, workflow, planned(api, workflow)))
    model.reset()
    return api.act(f"{workflow}/publish")


def tagged(tag, request):
    return re.findall(f"<{tag}>\n(.*?)\n</{tag}>", request.prompt, re.DOTALL)


def work(request):
    """Each agent answers with its task, and a reviewer approves."""
    if tagged("draft", request):
        return [json.dumps({"approved": True, "feedback": ""})]
    return [f"did {tagged('your_task', request)[0]}"]


@pytest.mark.parametrize("action", [None, "approve", "reject"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_publishes_and_runs(api, model, strategy, action):
    version = published(api, model, choice(plan(strategy, approval=bool(action))))
    model.script = work
    result = "did task 3" if strategy == "parallel_research" else "did task 2"
    run = api.run(version, request="tea")
    if action:
        (question,) = run["pendingInputs"]
        assert result in question["prompt"]
        body_of(api.answer(run, question, action, **({"comment": "Too long."} if action == "reject" else {})))
    assert (
        api.result(run)
        == {
            None: {"result": result},
            "approve": {"result": result, "approved": True, "comment": ""},
            "reject": {"result": None, "approved": False, "comment": "Too long."},
        }[action]
    )
    assert [tagged("input", request) for request in model.requests] == [["tea"]] * len(ROLES[strategy])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_fewest_and_the_most_roles_run_and_no_cards_overlap(api, model, strategy):
    for count in (STRATEGIES[strategy].fewest_roles, MOST_ROLES):
        version = published(api, model, choice(plan(strategy, ["writer"] * count), input=None))
        model.script = work
        assert api.output(version)["result"].startswith("did task")
        assert len(model.requests) == count
        graph = api.read(version["workflowId"])["graph"]
        at = {node["id"]: node["position"] for node in graph["nodes"]}
        assert all(
            a is b or abs(a["x"] - b["x"]) > 224 or abs(a["y"] - b["y"]) > 132 for a in at.values() for b in at.values()
        )
        backward = [edge for edge in graph["edges"] if at[edge["source"]]["x"] >= at[edge["target"]]["x"]]
        assert [edge["sourcePort"] for edge in backward] == ["continue"] * (strategy == "review_loop")


def test_each_step_of_a_pipeline_reads_those_before_it(api, model):
    version = published(api, model, choice(plan("pipeline", ["analyst", "analyst", "writer"])))
    model.script = work
    api.output(version, request="tea")
    assert [tagged("material", each) for each in model.requests] == [[], ["did task 1"], ["did task 1", "did task 2"]]


def test_researchers_work_at_once_and_the_synthesis_reads_them_all(api, model):
    version = published(api, model, choice(plan("parallel_research")))
    both = threading.Barrier(2, timeout=30)

    def script(request):
        if not tagged("material", request):
            both.wait()
        return work(request)

    model.script = script
    api.output(version, request="tea")
    assert tagged("material", model.requests[-1]) == ["did task 1", "did task 2"]


def test_a_refused_draft_goes_back_with_its_feedback(api, model):
    version = published(api, model, choice(plan("review_loop", ["writer", "reviewer"])))
    model.answer("one", '{"approved": false, "feedback": "Shorter."}', "two", '{"approved": true, "feedback": ""}')
    assert api.output(version, request="tea") == {"result": "two"}
    rewrite = model.requests[2]
    assert (tagged("previous_draft", rewrite), tagged("reviewer_feedback", rewrite)) == (["one"], ["Shorter."])


def test_a_draft_that_is_never_approved_is_not_given_out(api, model):
    version = published(api, model, choice(plan("review_loop", ["writer", "reviewer"])))
    model.answer('{"approved": false, "feedback": "No."}')
    assert api.error(version, request="tea")["code"] == "WORKFLOW_LIMIT_EXCEEDED"
    assert len(model.requests) == 6


def test_words_stay_text(api, model):
    dice = random.Random(5)
    pieces = ["{", "{{", "}}", "}", "{{ run.userId }}", '"', "\\", " ", "\n", "报告", "\0", "|"]
    texts = ["{{ run.userId }}", "{", *(f"a{''.join(dice.choices(pieces, k=40))}{{" for _ in range(MOST_ROLES - 2))]
    roles = [{"agentId": "writer", "name": text[:20], "task": text} for text in texts]
    version = published(api, model, choice(plan(roles=roles, title="{{ a }} {}"), goal="{{ inputs }}", input="{{ b"))
    model.answer("{{ run.id }}")
    assert api.output(version, request="{{ run.id }}") == {"result": "{{ run.id }}"}
    assert [tagged("your_task", request) for request in model.requests] == [[text] for text in texts]
    assert tagged("workflow_goal", model.requests[0]) == ["{{ inputs }}"]


def test_the_model_cannot_configure_a_node(api, model):
    role = {"agentId": "writer", "task": "Write.", "type": "code", "config": {"model": "other"}, "model": "other"}
    model.answer(choice(plan(roles=[role], graph=flow()), settings={"maxSteps": 1}))
    graph = planned(api, api.create(flow()))["candidates"][0]["graph"]
    assert [node["type"] for node in graph["nodes"]] == ["start", "agent", "output"]
    assert set(graph["nodes"][1]["config"]) == {"agentId", "promptTemplate"}
    assert "settings" not in graph


def test_candidates_keep_the_drafts_budget(api, model):
    model.answer(choice())
    settings = {"maxTokens": 5000, "timezone": "Asia/Shanghai"}
    done = planned(api, api.create(flow(settings=settings)))
    assert [each["graph"]["settings"] for each in done["candidates"]] == [settings] * 3


@pytest.mark.parametrize(
    ("plans", "expected"),
    [
        ([plan()], [("A pipeline", False), ("A pipeline（含人工审批）", True)]),
        (
            [plan(approval=True), plan(approval=True, title="B")],
            [("A pipeline", True), ("A pipeline（无人工审批）", False)],
        ),
        ([plan(agents=["writer"] * n, title=str(n)) for n in (1, 1, 2, 3, 4)], [(n, False) for n in "123"]),
    ],
)
def test_there_are_two_or_three_different_candidates(api, model, plans, expected):
    model.answer(choice(*plans, language="zh-CN"))
    assert [(each["title"], each["approval"]) for each in planned(api, api.create(flow()))["candidates"]] == expected
