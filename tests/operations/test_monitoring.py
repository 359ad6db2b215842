import json
import logging
import re
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from deertrail.monitoring import logs
from deertrail.settings.operations import LogSettings
from tests.access.people import add_person, asking
from tests.kit.client import body_of
from tests.kit.graphs import flow, foreach, node, transform
from tests.kit.site import kill
from tests.kit.waiting import eventually

IDS = ("workflow_id", "workflow_version_id", "run_id", "node_id", "node_run_id", "user_id", "trace_id")
FAILING = flow([transform("boom", v="{{ inputs.word | fail }}")])


def scrape(client):
    """As in `{"runs queued": 0}`."""
    reply = client.get("/metrics")
    assert reply.headers["content-type"].startswith("text/plain")
    samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
    return {" ".join([each.name.removeprefix("deertrail_"), *each.labels.values()]): each.value for each in samples}


def lines_about(site, run):
    return [json.loads(line) for line in site.log().splitlines() if run["id"] in line]


@pytest.fixture(scope="module")
def site(open_site):
    price = {"scripted": {"input_per_million": 10, "output_per_million": 20}}
    with open_site(agents__prices=price) as opened:
        yield opened


@pytest.fixture(scope="module")
def api(site):
    return site.serve()


@pytest.fixture
def gained(api):
    """What a metric has gained since the test began."""
    before = scrape(api)
    return lambda name: scrape(api).get(name, 0) - before.get(name, 0)


def test_health_needs_no_token_and_metrics_need_a_right(site, api):
    stranger = site.client(api.url)
    assert [stranger.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    users = (add_person(site, api), add_person(site, api, groups=["metrics"]))
    assert [user.get("/metrics").status_code for user in users] == [403, 200]


def test_runs_and_nodes_are_counted_by_how_they_end(api, gained):
    version = api.publish(flow([transform("a", v=1), transform("b", v=2)]))
    for _ in range(2):
        api.rest(api.act(f"{version['workflowId']}/runs", idempotencyKey="once"))
    code, waiting = api.error(FAILING, word="no")["code"], api.run(asking())
    assert gained("runs awaiting_input") == 1
    api.act(f"runs/{waiting['id']}/cancel")
    assert [gained(f"run_duration_seconds_count {end}") for end in ("completed", "failed", "cancelled")] == [1, 1, 1]
    assert gained("node_duration_seconds_count completed transform") == 2
    assert gained("node_duration_seconds_bucket 60.0 completed transform") == 2
    assert gained(f"node_errors_total {code} transform") == 1
    assert (gained("claims_total"), gained("duplicates_prevented_total idempotency_key")) == (3, 1)
    assert (gained("runs awaiting_input"), scrape(api)["workers"]) == (0, 1)


def test_queries_requests_sandboxes_and_models_are_counted(api, gained, remote, model, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2), (3)")
    shop = api.add_source(kind="sqlite", connection={"path": str(tmp_path / "shop.db")})
    model.answer("fine")
    remote.script["/missing"] = lambda _: 404
    steps = [
        node("query", "sql_read", dataSourceId=shop, statement="SELECT n FROM t"),
        node("talk", "agent", agentId="assistant", promptTemplate="hi"),
        api.http_nodes(remote)("missing", "GET"),
    ]
    api.error(flow(steps))
    api.error(flow([node("spin", "code", source="def main(inputs):\n    while True: pass", timeoutSeconds=0.3)]))
    expected = {"sql_rows_total": 3, "sql_queries_total completed": 1, "http_requests_total 404": 1}
    expected |= {"llm_tokens_total input": 100, "llm_tokens_total output": 50, "llm_cost_usd_total": 0.002}
    assert {name: gained(name) for name in expected} == pytest.approx(expected)
    assert gained("sandbox_timeouts_total") == 1


def test_streams_are_counted_while_they_are_open(api, gained):
    run = api.run(asking())
    with closing(api.follow(run, headers={"Last-Event-ID": "2"})) as stream:
        next(stream)
        assert (gained("streams"), gained("stream_reconnects_total")) == (1, 1)
        assert gained("stream_replayed_events_total") == run["lastSeq"] - 2
        assert scrape(api)["stream_lag_events"] == 0
    eventually(lambda: gained("streams") == 0)


def test_log_lines_are_json_with_the_seven_ids_and_no_data(site, api):
    run = api.run(FAILING, word="canary")
    failed_node, failed_run = eventually(lambda: len(lines := lines_about(site, run)) == 2 and lines)
    ids = [run["workflowId"], run["versionId"], run["id"], "boom", api.nodes(run)["boom"]["id"], "admin"]
    assert [failed_node[name] for name in IDS[:-1]] == ids
    assert re.fullmatch("[0-9a-f]{32}", failed_node["trace_id"])
    assert (failed_run["message"], failed_run["node_id"]) == ("Run failed", None)
    assert (failed_run["code"], failed_run["trace_id"]) == (run["error"]["code"], failed_node["trace_id"])
    assert "canary" not in site.log()


def test_a_readable_line_stays_one_line(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.set_up(LogSettings(format="text"), "warning")
    logging.getLogger("deertrail").warning("Lost %s", "a\nb\x1b[0m", extra={"run_id": "run_1"})
    line = r"\d\d:\d\d:\d\d warning Lost a\\nb\\x1b\[0m  run_id=run_1 trace_id=\w{32}\n"
    assert re.fullmatch(line, capsys.readouterr().err)


@pytest.fixture
def collector():
    """An OTLP endpoint, whose `spans` are those that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            server.spans += [span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_run_is_one_trace_across_workers_and_a_lone_worker_has_metrics(new_site, collector, remote):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}", "OTEL_BSP_SCHEDULE_DELAY": "50"}
    site = new_site(env=env, lease_seconds=2)
    api, first, opened = site.serve("--no-worker"), site.worker(), remote.gate("/slow")
    each = foreach("each", [1], [transform("inner", v="{{ inputs.word }}")])
    run = api.start(flow([each, api.http_nodes(remote)("slow", "GET"), *FAILING["nodes"][1:2]]), word="canary")
    eventually(lambda: remote.at("/slow") and any(span.name == "node each" for span in collector.spans))
    kill(first)
    opened.set()
    second = site.spawn("worker", "--metrics-port", 0, ready=r"(http://\S+)/metrics\s")
    code = api.rest(run)["error"]["code"]

    eventually(lambda: any(span.name == "run" for span in collector.spans))
    spans = {span.name.removeprefix("node "): span for span in collector.spans}
    assert {span.trace_id.hex() for span in collector.spans} == {line["trace_id"] for line in lines_about(site, run)}
    names = {span.span_id: name for name, span in spans.items()}
    parents = {name: names.get(span.parent_span_id) for name, span in spans.items()}
    assert parents == {"run": None, "start": "run", "each": "run", "inner": "each", "slow": "run", "boom": "run"}
    assert spans["run"].status.message == spans["boom"].status.message == code
    assert spans["run"].start_time_unix_nano <= spans["inner"].start_time_unix_nano <= spans["run"].end_time_unix_nano
    assert "canary" not in str(collector.spans)

    worker = site.client(second.greeting[1], api.token)
    counts = scrape(worker)
    assert (counts["leases_expired_total"], counts["run_duration_seconds_count failed"]) == (1, 1)
    assert (site.client(worker.url).get("/metrics").status_code, worker.get("").status_code) == (401, 404)
    body_of(worker.get("/readyz"), 200)
