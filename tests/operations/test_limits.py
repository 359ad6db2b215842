"""Past a limit comes a refusal that names its setting, and the server carries on."""

import json
import re
import socket
from pathlib import Path

import pytest

from tests.access.people import add_person, document
from tests.kit.client import body_of
from tests.kit.graphs import flow, foreach, node, transform, when
from tests.kit.waiting import eventually

MB = 1024 * 1024
CARRIED = "{{ loops.again.vars.v }}"
JSON = {"Content-Type": "application/json"}
TIGHT = {"max_steps": 30, "max_loop_iterations": 50, "max_parallelism": 2, "max_attempts": 2, "max_tokens": 200}
TIGHT |= {"max_artifacts": 2, "max_artifact_bytes": 1000, "max_upload_bytes": 5000, "max_subworkflow_depth": 1}
TIGHT |= {"max_running_runs": 2, "max_queued_runs": 2, "max_run_seconds": 3600}


def names(error, setting):
    assert error["code"] == "WORKFLOW_LIMIT_EXCEEDED", error
    assert setting in error["message"], error
    return True


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status")
    return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) * 1024 if status.exists() else 0


@pytest.fixture(scope="module")
def tight_site(open_site):
    with open_site(limits=TIGHT) as site:
        yield site


@pytest.fixture(scope="module")
def tight(tight_site):
    return tight_site.serve()


@pytest.fixture
def runs(api):
    return f"{api.publish(flow())['workflowId']}/runs"


def test_an_oversized_body_is_refused_whether_or_not_it_says_its_size(api, runs):
    for content in (b" " * 9 * MB, (b" " * MB for _ in range(9))):
        assert names(body_of(api.post(runs, content=content, headers=JSON), 413), "LIMITS__MAX_REQUEST_BYTES")
    assert api.post(runs, json={"inputs": {"text": "x" * 7 * MB}}).status_code == 201


@pytest.mark.parametrize(("path", "status"), [("/api/auth/session", b"413"), ("/api/workflows/files", b"401")])
def test_a_strangers_huge_body_is_refused_before_it_is_sent(api, path, status):
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {10**12}\r\n\r\n".encode())
        assert connection.recv(100).split()[1] == status


@pytest.mark.parametrize("depth", [101, 5000, 1_000_000])
def test_deep_json_is_refused(api, runs, depth):
    refusal = body_of(api.post(runs, content='{"inputs": {"x": ' + "[" * depth + "]" * depth + "}}", headers=JSON), 400)
    assert "LIMITS__MAX_JSON_DEPTH" in refusal["message"]


def test_yaml_aliases_cannot_multiply(api):
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 10)}]" for level in range(1, 12)]
    refused = api.post("import", json={"text": "\n".join(["l0: &l0 [x]", *levels, "nodes: *l11"])})
    assert refused.status_code in (400, 413)
    assert re.search("alias|limit", refused.json()["message"])


@pytest.mark.parametrize("twice", [f"{CARRIED}{CARRIED}", [CARRIED, CARRIED], CARRIED.replace(" }}", " | json }}")])
def test_a_value_that_doubles_in_a_loop_stops_at_the_limit(api, twice):
    variables = {"v": {"initial": '"' * 1000, "next": twice}}
    loop = node("again", "loop", bodyEntry="step", maxIterations=90, variables=variables)
    loop["config"]["while"] = when(1, "eq", 1)
    before = peak_memory(api.process)
    error = api.error(flow([transform("step", n=1), loop], "start step again.done end", "again.continue step"))
    assert names(error, "LIMITS__MAX_RESULT_BYTES")
    assert peak_memory(api.process) - before < 600 * MB


def test_a_graph_of_2000_nodes_runs_and_one_more_is_refused(api):
    steps = [transform(f"n{number}", v=number) for number in range(1999)]
    assert api.output(flow(steps[:-1], output={"last": "{{ nodes.n1997.data.v }}"})) == {"last": 1997}
    assert names(api.issues(flow(steps))[0], "LIMITS__MAX_NODES")


def test_no_event_is_larger_than_the_limit(api):
    run = api.run(
        flow([transform("big", v="{{ inputs.text }}")], output={"v": "{{ inputs.text }}"}), text="字" * 500_000
    )
    events = api.events(run)
    assert max(len(json.dumps(event, ensure_ascii=False).encode()) for event in events) <= 64 * 1024
    assert events[-1]["data"]["truncated"] is True
    assert len(run["output"]["v"]) == 500_000


@pytest.mark.parametrize(
    ("graph", "setting"),
    [
        (flow(settings={"maxSteps": 31}), "MAX_STEPS"),
        (flow(settings={"maxLoopIterations": 51}), "MAX_LOOP_ITERATIONS"),
        (flow(settings={"maxParallelism": 3}), "MAX_PARALLELISM"),
        (flow(settings={"maxTokens": 201}), "MAX_TOKENS"),
        (flow(settings={"runTimeoutSeconds": 3601}), "MAX_RUN_SECONDS"),
        (
            flow([node("a", "agent", agentId="assistant", promptTemplate="hi", retry={"maxAttempts": 3})]),
            "MAX_ATTEMPTS",
        ),
    ],
)
def test_a_graph_cannot_ask_for_more_than_the_system_allows(tight, graph, setting):
    [issue] = tight.issues(graph)
    assert f"DEERTRAIL_LIMITS__{setting}" in issue["message"]


def test_the_systems_limits_hold_for_a_graph_that_sets_none(tight, model):
    for items, limit in ((40, 30), (51, 50)):
        error = tight.error(flow([foreach("each", list(range(items)), [transform("t", v=1)])]))
        assert (error["code"], error["details"]["limit"]) == ("WORKFLOW_LIMIT_EXCEEDED", limit)
    model.answer("one", "two")
    error = tight.error(flow([node(id, "agent", agentId="assistant", promptTemplate="hi") for id in "ab"]))
    assert (error["code"], error["details"]["limit"]) == ("WORKFLOW_BUDGET_EXCEEDED", 200)


def test_a_lowered_limit_holds_for_what_was_published_before(new_site, remote):
    site = new_site()
    api = site.serve("--no-worker")
    call = api.http_nodes(remote)
    remote.gate("/slow")
    remote.script["/flaky"] = lambda _: 503
    slow = api.start(flow([call("slow", "GET")], settings={"runTimeoutSeconds": 3600}))
    flaky = api.start(flow([call("flaky", "GET", retry={"maxAttempts": 9, "backoffSeconds": 0.01})]))
    site.set(limits__max_run_seconds=3, limits__max_attempts=2)
    site.worker()
    assert (api.rest(flaky)["status"], len(remote.at("/flaky"))) == ("failed", 2)
    assert api.rest(slow)["error"]["code"] == "WORKFLOW_TIMEOUT"


def test_no_more_nodes_work_at_once_than_the_system_allows(tight, remote):
    opened, call = remote.gate("/slow"), tight.http_nodes(remote)("slow", "GET")
    run = tight.start(flow([foreach("each", [1, 2, 3, 4], [call])]))
    eventually(lambda: len(remote.at("/slow")) == 2)
    assert [each["nodeId"] for each in tight.nodes(run).values()].count("slow") == 2
    opened.set()
    assert tight.result(run) == {}


def test_files_are_limited_in_number_and_size(tight):
    assert names(tight.error(flow([document(id) for id in "abc"])), "LIMITS__MAX_ARTIFACTS")
    assert names(tight.error(flow([document(id, "x" * 600) for id in "ab"])), "LIMITS__MAX_ARTIFACT_BYTES")
    assert names(body_of(tight.post("files", files={"file": ("a", b"x" * 6000)}), 413), "LIMITS__MAX_UPLOAD_BYTES")


def test_sub_workflows_nest_no_deeper_than_the_limit(tight):
    def calling(version):
        return flow([node("call", "subworkflow", versionId=version["id"], inputs={})])

    assert names(tight.issues(calling(tight.publish(calling(tight.publish(flow())))))[0], "MAX_SUBWORKFLOW_DEPTH")


def test_a_users_runs_are_limited_across_processes_and_hold_up_nobody_else(tight_site, tight, remote):
    servers, opened = [tight, tight_site.serve()], remote.gate("/slow")
    version = tight.publish(flow([tight.http_nodes(remote)("slow", "GET")]))
    started = [server.start(version) for server in servers * 2]
    eventually(lambda: len(remote.at("/slow")) == 2)
    for server in servers:
        assert names(body_of(server.post(f"{version['workflowId']}/runs"), 429), "LIMITS__MAX_QUEUED_RUNS")
    assert add_person(tight_site, tight).output(flow()) == {}
    assert [tight.read(f"runs/{run['id']}")["status"] for run in started] == ["running"] * 2 + ["queued"] * 2
    opened.set()
    assert [tight.result(run) for run in started] == [{}] * 4


@pytest.mark.parametrize(
    "name", ["../../escape.md", 'a"\r\nSet-Cookie: x=1;.md', "C:\\报告 100%.md", "长" * 300 + ".md"]
)
def test_a_files_name_stays_in_the_store_and_in_its_header(site, api, name):
    run = api.run(flow([document(content="<script>1</script>", name="{{ inputs.name }}")]), name=name)
    [file] = api.read(f"runs/{run['id']}/artifacts")["items"]
    headers = api.get(f"runs/{run['id']}/artifacts/{file['artifactId']}").headers
    assert re.fullmatch(
        r"""attachment; filename="[^"\\/;]+"; filename\*=UTF-8''[\w%.~-]+""", headers["content-disposition"]
    )
    assert (headers["x-content-type-options"], headers.get("set-cookie")) == ("nosniff", None)
    assert not re.search(r"[/\\\r\n]", file["name"])
    assert not list(site.folder.parent.rglob("escape.md"))
