"""Several processes on one database."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.kit.graphs import flow, node, transform
from tests.kit.site import kill
from tests.kit.waiting import eventually


def test_runs_wait_for_a_worker_and_sigterm_hands_them_over(new_site, store, remote):
    site = new_site(store, lease_seconds=600)
    api = site.serve("--no-worker")
    call, write, read = api.http_nodes(remote), remote.gate("/write"), remote.gate("/read")
    version = api.publish(
        flow([call("write"), call("read", "GET"), call("after")], "start write after end", "start read end")
    )
    run, unwanted = api.start(version), api.start(version)
    assert (run["status"], api.act(f"runs/{unwanted['id']}/cancel")["status"]) == ("queued", "cancelled")
    first = site.worker()
    eventually(lambda: len(remote.received) == 2)
    first.send_signal(signal.SIGTERM)
    eventually(lambda: remote.at("/read")[0].dropped)
    assert first.poll() is None
    write.set()
    assert (first.wait(30), api.read(f"runs/{run['id']}")["status"], remote.at("/after")) == (0, "queued", [])
    read.set()
    site.worker()
    assert api.paths(run).count("write") == 1
    assert sorted(each.path for each in remote.received) == ["/after", "/read", "/read", "/write"]


def test_a_crash_loses_no_timeout_and_repeats_no_write(new_site, store, remote):
    site = new_site(store, lease_seconds=2)
    api = site.serve()
    remote.gate("/pay")
    paying = api.start(flow([api.http_nodes(remote)("pay")], output={"v": "{{ nodes.pay.data.receipt }}"}))
    waiting = api.run(
        flow([node("ask", "human_input", timeoutSeconds=2), transform("late")], "start ask.timeout late end")
    )
    eventually(lambda: remote.received)
    kill(api.process)
    api = site.serve()
    assert "late" in api.paths(waiting)
    api.answer(paying, api.rest(paying)["pendingInputs"][0], "skip", receipt="R-1")
    assert (api.result(paying), len(remote.received)) == ({"v": "R-1"}, 1)


def test_a_worker_takes_no_more_than_it_can_run_and_shares_its_room_between_users(new_site, store, remote):
    site = new_site(store, worker_runs=3, limits__max_running_runs=2, limits__max_queued_runs=3)
    api = site.serve()
    other, gate = site.new_user(api, "--admin"), remote.gate("/slow")
    slow, quick = api.publish(flow([api.http_nodes(remote)("slow")])), api.publish(flow())
    backlog = [api.start(slow) for _ in range(5)]
    assert [run["status"] for run in backlog] == ["running"] * 2 + ["queued"] * 3
    refused = api.post(f"{slow['workflowId']}/runs")
    assert (refused.status_code, refused.json()["details"]["setting"]) == (429, "DEERTRAIL_LIMITS__MAX_QUEUED_RUNS")
    assert other.output(quick) == {}
    backlog += [other.start(slow), other.start(slow)]
    eventually(lambda: len(remote.received) == 3)
    time.sleep(0.6)
    assert len(remote.received) == 3
    gate.set()
    assert [api.result(run) for run in backlog] == [{}] * 7


def test_processes_that_start_together_migrate_once(new_site, store):
    site = new_site(store)
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(site.add_user, ["a", "b", "c"]))) == 3
