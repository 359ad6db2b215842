import base64
import json
import re

from tests.kit.client import body_of
from tests.kit.databases import run_sql
from tests.kit.graphs import flow, node
from tests.kit.site import kill
from tests.kit.waiting import eventually


def fleet(new_site, temporal, **settings):
    return new_site("postgres", temporal__address=temporal.address, **{"lease_seconds": 3} | settings)


def finished_history(temporal, run, answers=0, queue="default"):
    def look():
        text = temporal.ask("workflow", "show", "--workflow-id", f"{run['id']}.{answers}.{queue}")
        return "WORKFLOW_EXECUTION_COMPLETED" in text and text

    return eventually(look)


def slow_then_pay(api, remote):
    call = api.http_nodes(remote)
    return api.publish(flow([call("order"), call("slow", "GET"), call("pay")]))


def test_temporal_carries_each_stretch_by_the_runs_id_alone_on_this_installations_queue(new_site, temporal):
    site = fleet(new_site, temporal)
    api = site.serve()
    run = api.run(flow([node("ask", "human_input", prompt="canary")], output={"a": "{{ inputs.a }}"}), a="canary")
    body_of(api.answer(run, run["pendingInputs"][0]))
    assert api.result(run) == {"a": "canary"}
    for history in (finished_history(temporal, run, answers) for answers in (0, 1)):
        assert {json.loads(base64.b64decode(each)) for each in re.findall(r'"data": *"(.*?)"', history)} == {run["id"]}
        assert "canary" not in history
        assert f"{run_sql(site.database_url, 'SELECT id FROM installation')[0][0]}.default" in history


def test_a_run_is_delivered_again_when_its_worker_dies_or_leaves(new_site, temporal, remote):
    site = fleet(new_site, temporal)
    api, gate = site.serve("--no-worker"), remote.gate("/slow")
    run = api.start(slow_then_pay(api, remote))
    dying = site.worker()
    eventually(lambda: remote.at("/slow"))
    kill(dying)
    leaving = site.worker()
    eventually(lambda: len(remote.at("/slow")) == 2)
    leaving.terminate()
    assert leaving.wait(30) == 0
    gate.set()
    site.worker()
    api.result(run)
    assert [each.path for each in remote.received] == ["/order", "/slow", "/slow", "/slow", "/pay"]
    assert max(map(int, re.findall(r'"attempt": *(\d+)', finished_history(temporal, run)))) >= 3


def test_a_routed_workflow_waits_for_its_machines_and_blocks_no_other(new_site, temporal, remote):
    site = fleet(new_site, temporal, limits__max_running_runs=2)
    api = site.serve("--no-worker")
    routed, gate = slow_then_pay(api, remote), remote.gate("/slow")
    site.set(temporal__routes={routed["workflowId"]: "gpu"})
    site.worker()
    waiting = [api.start(routed) for _ in range(5)]
    assert api.output(flow(output={"a": 1})) == {"a": 1}
    assert {api.read(f"runs/{run['id']}")["status"] for run in waiting} == {"queued"}

    site.set(temporal__task_queues=["gpu"])
    site.worker()
    eventually(lambda: len(remote.at("/slow")) == 2)
    assert len(api.read(f"{routed['workflowId']}/runs", status="running")["items"]) == 2
    gate.set()
    assert [api.result(run) for run in waiting] == [{}] * 5
    assert len(remote.at("/pay")) == 5


def test_runs_outlast_temporal_being_down_restarted_and_wiped(new_site, own_temporal, remote):
    site = fleet(new_site, own_temporal)
    api, gate = site.serve(), remote.gate("/slow")
    version = slow_then_pay(api, remote)
    before = api.start(version)
    eventually(lambda: f"Temporal at {own_temporal.address} cannot be used" in site.log())
    assert api.read(f"runs/{before['id']}")["status"] == "queued"

    own_temporal.start()
    eventually(lambda: remote.at("/slow"))
    own_temporal.close()
    during = api.start(version)
    own_temporal.start()
    eventually(lambda: len(remote.at("/slow")) == 2, 90)

    own_temporal.close()
    kill(api.process)
    own_temporal.start("empty.db")
    gate.set()
    api = site.serve()
    assert [api.result(run) for run in (before, during)] == [{}, {}]
    assert [len(remote.at(path)) for path in ("/order", "/slow", "/pay")] == [2, 4, 2]
