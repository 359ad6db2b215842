import asyncio

import pytest

from tests.kit.graphs import flow, foreach, node, transform
from tests.kit.waiting import eventually

QUICK = {"maxAttempts": 3, "backoffSeconds": 0.01}
BROKEN = {"v": "{{ inputs.absent }}"}


def test_continue_goes_on_with_the_fallback(api):
    bad = node("bad", "transform", values=BROKEN, onError="continue", fallback={"v": "{{ inputs.spare }}"})
    seen = {"v": "{{ nodes.bad.data.v }}", "status": "{{ nodes.bad.status }}", "code": "{{ nodes.bad.error.code }}"}
    assert api.output(flow([bad], output=seen), spare=7) == {
        "v": 7,
        "status": "failed",
        "code": "WORKFLOW_REFERENCE_MISSING",
    }


def test_branch_takes_only_the_error_port(api):
    nodes = [node("bad", "transform", values=BROKEN, onError="branch"), transform("fine"), transform("sorry")]
    run = api.start(flow(nodes, "start bad fine end", "bad.error sorry end"))
    assert (api.paths(run), api.paths(run, "node.skipped")) == (["start", "sorry", "end"], ["fine"])


def test_every_attempt_stays_on_record(api, remote):
    remote.script["/get"] = lambda _: 503 if len(remote.received) < 3 else None
    run = api.run(flow([api.http_nodes(remote)("get", "GET", retry=QUICK)]))
    attempts = [(each["attempt"], each["status"]) for each in api.read(f"runs/{run['id']}/nodes", path="get")["items"]]
    assert attempts == [(1, "failed"), (2, "failed"), (3, "completed")]
    assert [event["data"]["willRetry"] for event in api.events(run, "node.failed")] == [True, True]


@pytest.mark.parametrize(
    ("status", "retry", "sent"), [(404, QUICK, 1), (503, QUICK, 3), (404, QUICK | {"on": "any"}, 3)]
)
def test_only_retryable_errors_are_tried_again_unless_the_node_says_otherwise(api, remote, status, retry, sent):
    remote.script["/get"] = lambda _: status
    assert api.error(flow([api.http_nodes(remote)("get", "GET", retry=retry)]))["code"] == "WORKFLOW_HTTP_STATUS"
    assert len(remote.received) == sent


def test_a_timeout_is_per_attempt_and_within_seconds_is_for_all(api, remote):
    remote.gate("/get")
    call = api.http_nodes(remote)
    for retry, attempts in ((QUICK, 3), (QUICK | {"withinSeconds": 0.1}, 1)):
        run = api.run(flow([call("get", "GET", timeoutSeconds=0.2, retry=retry)]))
        assert (run["error"]["code"], api.nodes(run)["get"]["attempt"]) == ("WORKFLOW_TIMEOUT", attempts)


def test_the_run_timeout_is_not_caught_by_on_error(api, remote):
    remote.gate("/get")
    graph = flow([api.http_nodes(remote)("get", "GET", onError="continue")], settings={"runTimeoutSeconds": 0.3})
    error = api.error(graph)
    assert error["code"] == "WORKFLOW_TIMEOUT"
    assert "runTimeoutSeconds" in error["message"]


def test_a_failure_lets_writes_finish_and_cancels_the_rest(api, remote):
    call = api.http_nodes(remote)
    write, failure = remote.gate("/write"), remote.gate("/bad", lambda _: 404)
    remote.gate("/read")
    nodes = [call("write"), call("read", "GET"), call("bad", "GET"), call("later")]
    run = api.start(flow(nodes, "start write later end", "start read end", "start bad end"))
    eventually(lambda: len(remote.received) == 3)
    failure.set()
    eventually(lambda: remote.at("/read")[0].dropped)
    assert api.read(f"runs/{run['id']}")["status"] == "running"
    write.set()
    assert api.rest(run)["error"]["nodeId"] == "bad"
    statuses = {path: each["status"] for path, each in api.nodes(run).items()}
    assert statuses == {"start": "completed", "write": "completed", "read": "cancelled", "bad": "failed"}


def test_parallelism_is_bounded_and_waiting_nodes_say_so(api, remote):
    at_once = [0]

    async def slow(_):
        at_once.append(at_once[-1] + 1)
        await asyncio.sleep(0.1)
        at_once.append(at_once[-1] - 1)

    remote.script["/work"] = slow
    nodes = [api.http_nodes(remote)(f"n{index}", url="/work") for index in range(5)]
    run = api.start(flow(nodes, *(f"start n{index} end" for index in range(5)), settings={"maxParallelism": 2}))
    assert api.paths(run, "node.queued") == ["n2", "n3", "n4"]
    assert max(at_once) == 2


def test_the_step_limit_counts_every_execution(api):
    def graph(most):
        return flow([foreach("each", [1, 2, 3], [transform("t")], onError="continue")], settings={"maxSteps": most})

    assert api.output(graph(6)) == {}
    error = api.error(graph(4))
    assert (error["code"], error["details"]["setting"]) == ("WORKFLOW_LIMIT_EXCEEDED", "settings.maxSteps")


@pytest.mark.parametrize(
    ("next", "setting"),
    [
        ("{{ loops.again.vars.x }}{{ loops.again.vars.x }}", "MAX_RESULT_BYTES"),
        (["{{ loops.again.vars.x }}", "{{ loops.again.vars.x }}"], "MAX_RESULT_BYTES"),
        (["{{ loops.again.vars.x }}"], "MAX_JSON_DEPTH"),
    ],
)
def test_a_value_that_grows_in_a_loop_meets_a_limit(api, next, setting):
    again = node(
        "again", "loop", bodyEntry="t", maxIterations=500, variables={"x": {"initial": "x" * 10_000, "next": next}}
    )
    error = api.error(flow([transform("t"), again], "start t again.exhausted end", "again.continue t"))
    assert error["code"] == "WORKFLOW_LIMIT_EXCEEDED"
    assert setting in error["message"]
