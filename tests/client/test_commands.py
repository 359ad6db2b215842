import json
import os
import subprocess
import uuid
from pathlib import Path

import jsonschema_rs
import pytest
from typer.testing import CliRunner

from deertrail import WorkflowError
from deertrail.cli import app
from deertrail.graph.files import read_graph
from deertrail.graph.hashing import graph_hash
from tests.kit.graphs import fields, flow, foreach, node, transform
from tests.kit.site import COMMAND

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))


@pytest.fixture
def command(api, tmp_path, monkeypatch):
    """In this process, which is much quicker than starting one for each command."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"DEERTRAIL_URL": api.url, "DEERTRAIL_TOKEN": api.token, "NO_PROXY": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    for name in ("XDG_CONFIG_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / "user"))

    def call(*words, status=0):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in words and "watch" not in words else done.stdout

    return call


def write(graph, name, file="flow.json"):
    Path(file).write_text(json.dumps(graph | {"name": name}))


@pytest.fixture
def name():
    return f"流程 {uuid.uuid4().hex}"


def test_a_run_from_push_to_fetch(command, approval, name):
    write(approval, name)
    assert command("push", "flow.json", "--json")["change"] == "created"
    assert command("publish", name, "-m", "first", "--json")["versionNumber"] == 1
    run = command("start", name, "-i", "n=7", "--wait", "--json")
    assert (run["status"], run["inputs"]) == ("awaiting_input", {"n": 7})
    assert "Buy 7?" in command("list", "--inbox")
    assert command("answer", run["id"], "-i", "count=2", "--wait", "--json")["output"] == {"n": 7, "count": 2}
    events = [json.loads(line) for line in command("watch", run["id"], "--json").splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert command("watch", run["id"]) == "n: 7\ncount: 2\n"
    assert Path(command("fetch", run["id"], "-o", "out", "--json")[0]["path"]).read_text().strip() == "2 bought"
    assert [each["id"] for each in command("list", name, "--status", "completed", "--json")] == [run["id"]]
    assert "first" in command("list", name, "--versions")
    assert name in command("list")
    second = command("start", name, "-i", "n=1").strip()
    assert command("cancel", second, "--wait", "--json")["status"] == "cancelled"


def test_a_failed_run_exits_1_and_can_be_retried(command, name):
    write(flow([transform("t", a="{{ inputs.no }}")]), name)
    command("push", "flow.json")
    failed = command("start", name, "--draft", "--wait", "--json", status=1)
    assert command("retry", failed["id"], "--json")["retryOfRunId"] == failed["id"]


def test_an_assignee_with_no_permission_answers_at_the_prompt(command, site, api, approval):
    assignee = site.new_user(api)
    approval["nodes"][1]["config"]["assignees"] = [assignee.user_id]
    run = api.run(approval, n=1)
    env = os.environ | {"DEERTRAIL_TOKEN": assignee.token}
    subprocess.run([COMMAND, "answer", run["id"]], env=env, input=b"4\n", check=True)
    assert api.result(run)["count"] == 4


def test_neither_side_loses_an_edit(command, client, name):
    write(flow(), name)
    assert command("push", "flow.json", "--publish", "--json")["version"]["versionNumber"] == 1
    again = command("push", "flow.json", "--publish", "--json")
    assert (again["change"], again["draftRevision"], again["version"]["versionNumber"]) == ("unchanged", 1, 1)
    client.save(client.workflow(name), flow(output={"from": "studio"}))
    write(flow(output={"from": "file"}), name)
    for words in (["push", "flow.json"], ["pull", name, "flow.json"]):
        with pytest.raises(WorkflowError, match="--force"):
            command(*words)
    command("push", "flow.json", "--force")
    client.save(client.workflow(name), flow(output={"from": "studio again"}))
    assert command("pull", name, "flow.json", "--json")["change"] == "updated"
    assert "studio again" in Path("flow.json").read_text()


def test_a_fresh_checkout_may_replace_only_what_is_published(command, client, name):
    workflow = client.create(flow(), name)
    write(flow(output={"a": 1}), name)
    with pytest.raises(WorkflowError, match="--force"):
        command("push", "flow.json")
    client.publish(workflow)
    assert command("push", "flow.json", "--json")["change"] == "updated"


def test_a_pulled_file_is_stable_and_one_edit_changes_one_line(command, client, name):
    graph = flow([transform("t", z="no", a="one\ntwo\n", day="2025-01-02", code="007")])
    workflow = client.create(graph, name)
    command("pull", name, "flow.yaml")
    assert read_graph("flow.yaml") == graph | {"name": name}
    assert command("push", "flow.yaml", "--json")["change"] == "unchanged"
    Path("flow.yaml").write_text(before := "# Mine\n$schema: s.json\n" + Path("flow.yaml").read_text())
    graph["nodes"][1]["config"]["values"]["a"] = "one\n2\n"
    client.save(workflow, {"edges": graph["edges"], "nodes": [dict(reversed(each.items())) for each in graph["nodes"]]})
    command("pull", name, "flow.yaml")
    assert Path("flow.yaml").read_text().replace("'$schema': 's.json'", "$schema: s.json") == before.replace("two", "2")


def test_an_invalid_graph_is_saved_but_not_published(command, name):
    write(flow([node("x", "nonsense")]), name)
    pushed = command("push", "flow.json", "--publish", "--json", status=1)
    assert (pushed["version"], pushed["issues"][0]["nodeId"]) == (None, "x")
    with pytest.raises(WorkflowError) as refused:
        command("publish", name)
    listed = [f"- {issue['path']}: {issue['message']}" for issue in pushed["issues"]]
    assert refused.value.message.splitlines() == [f'"{name}" cannot be published:', *listed]


def test_start_reads_inputs_by_the_schema_of_the_graph_that_it_runs(command, name):
    for kind, default, flags in (("string", "", ["--publish"]), ("integer", 0, ["--publish"]), ("array", [], [])):
        write(flow(output={"v": "{{ inputs.v }}"}, inputSchema=fields(v={"type": kind, "default": default})), name)
        command("push", "flow.json", *flags)

    def started(*words):
        return command("start", name, *words, "--wait", "--json")["output"]["v"]

    assert [started("--version", "1"), started(), started("--draft")] == ["", 0, []]
    assert [started("--version", "1", "-i", "v=7"), started("-i", "v=7")] == ["7", 7]
    assert started("--draft", "-i", "v=[7]") == [7]


def test_mermaid_keeps_names_as_text(command):
    write(flow([foreach("each", [], [transform("t") | {"name": 'a"]<b>#'}])], "start each.error end"), "g")
    assert command("graph", "flow.json").splitlines() == [
        "flowchart TD",
        '    n1(["start"])',
        '    subgraph n2["each (foreach)"]',
        '        n3["a#34;#93;#60;b#62;#35;<br>(transform)"]',
        "    end",
        '    n4(["end<br>(output)"])',
        "    n1 --> n2",
        '    n2 -.->|"error"| n4',
    ]


def test_the_schema_takes_the_examples_and_finds_a_typo_in_a_body(command, api):
    validator = jsonschema_rs.validator_for(json.loads(command("schema")))
    assert EXAMPLES
    for example in EXAMPLES:
        validator.validate(read_graph(example))
    good = flow([foreach("each", [], [transform("t", a=1)])])
    marked = good | {"$schema": "./graph.schema.json"}
    validator.validate(marked)
    assert api.publish(marked)["graphHash"] == graph_hash(good)
    assert not validator.is_valid(flow([foreach("each", [], [node("t", "transform", valeus={})])]))
