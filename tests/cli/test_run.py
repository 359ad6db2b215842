import json
import re
import signal
import subprocess
import sys
import threading

import pytest

from tests.cli.commands import begin, output, run, saved
from tests.kit.graphs import fields, flow, foreach, node, transform
from tests.kit.waiting import eventually

ECHO = flow(
    output={"got": "{{ inputs }}"},
    inputSchema=fields(False, count="integer", code="string", on="boolean", tags="array", doc={"format": "file"}),
)


def test_inputs_are_converted_by_the_schema_and_json_prints_only_the_output(site):
    given = ["count=7", "code=007=中", "on=yes", 'tags=["a", 1]', "free=@nobody", "escaped=@@home"]
    done = run(site, ECHO, "--json", *(word for pair in given for word in ("-i", pair)))
    expected = {"count": 7, "code": "007=中", "on": True, "tags": ["a", 1], "free": "@nobody", "escaped": "@home"}
    assert (done.returncode, json.loads(done.stdout), done.stderr) == (0, {"got": expected}, "")


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (["count"], "Write -i name=value"),
        (["count=many"], '"count" should be of type integer'),
        (["count=1", "count=2"], "given twice"),
        (["cuont=1"], 'Did you mean "count"?'),
        (["doc=@absent.csv"], "absent.csv cannot be read"),
        ([f"code=@{__file__}"], "format: file"),
        (["code=caf\udce9"], "not UTF-8"),
    ],
)
def test_a_bad_input_gets_one_paragraph(site, pairs, cause):
    done = run(site, ECHO, *(word for pair in pairs for word in ("-i", pair)))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_files_go_in_and_come_out_without_overwriting(site, tmp_path):
    (table := tmp_path / "销售 1.csv").write_text("city;sum\nKöln;12,50\n")
    (tmp_path / "rows.json").write_text("mine")
    nodes = [
        node("read", "extract", file="{{ inputs.docs[1] }}"),
        node("write", "document", name="rows", format="json", content="{{ nodes.read.data.rows }}\n"),
    ]
    schema = fields(docs={"type": "array", "items": {"format": "file"}})
    graph = flow(nodes, output={"name": "{{ inputs.docs[0].name }}"}, inputSchema=schema)
    done = run(site, graph, "-i", f"docs=@{table}", "-i", f"docs={table}", "--out", tmp_path)
    assert (done.returncode, done.stdout) == (0, "name: 销售 1.csv\n")
    assert "rows-2.json (rows.json exists)" in done.stderr
    assert (tmp_path / "rows.json").read_text() == "mine"
    assert json.loads((tmp_path / "rows-2.json").read_text()) == [{"city": "Köln", "sum": "12.50"}]


def test_a_failed_run_exits_1_and_names_its_node(site):
    done = run(site, flow([transform("sum", value="{{ inputs.absent }}")]), "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(
        r'Error: The run run_\w+ failed at "sum"\. .*absent.*\(WORKFLOW_REFERENCE_MISSING\)\n', done.stderr
    )


def test_streamed_text_is_shown_by_line_with_no_escapes(site, model):
    model.script = lambda _: ["fir", "st\n\x1b[2J[bold]sec", "ond\x9b"]
    graph = flow([node("ask", "agent", agentId="assistant", promptTemplate="Hi")], output={"a": "{{ nodes.ask.data }}"})
    done = run(site, graph)
    assert "ask | first\nask | \\u001b[2J[bold]second\\u009b\nask: completed" in done.stderr
    assert not {"\x1b", "\x9b"} & set(done.stdout + done.stderr)
    assert output(site, graph) == {"a": {"answer": "first\n\x1b[2J[bold]second\x9b"}}


def test_many_items_make_few_lines(site):
    each = foreach("each", "{{ 1000 | range }}", [transform("item", n="{{ loops.each.item }}")])
    done = run(site, flow([each]))
    assert done.stderr.count("\n") < 30
    assert "item: 1,000 completed in all" in done.stderr


def test_ctrl_c_cancels_the_run_and_closes_the_model_call(site, api, model):
    model.script = lambda _: ["so", threading.Event()]
    with begin(site, flow([node("ask", "agent", agentId="assistant", promptTemplate="Hi")])) as process:
        request = eventually(lambda: model.requests)[0]
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 130
    assert request.closed.wait(30)
    assert api.read(f"runs/{re.search(r'run_[0-9a-f]+', said)[0]}")["status"] == "cancelled"


def test_it_uses_the_home_but_leaves_other_runs_and_adds_one_workflow(new_site):
    site = new_site()
    api = site.serve("--no-worker")
    child = api.publish(flow(output={"twice": "{{ inputs.n | mul(2) }}"}))
    waiting = api.start(child, n=1)
    for n in (2, 3):
        call = node("child", "subworkflow", versionId=child["id"], inputs={"n": n})
        graph = flow([node("ask", "human_input"), call], output={"got": "{{ nodes.child.data.twice }}"})
        assert output(site, graph, input="\n") == {"got": n * 2}
    assert api.read(f"runs/{waiting['id']}")["status"] == "queued"
    assert sorted(each["name"] for each in api.read("")["items"]) == ["Local runs", "test"]
    assert [each["status"] for each in api.read("wf_local/runs")["items"]] == ["completed"] * 2


def test_validate_lists_every_issue_with_its_node_and_installs_nothing(new_site):
    site = new_site("sqlite")
    nodes = [transform("a", v="{{ nodes.nope.data }}"), node("b", "sql_read", dataSourceId="x", statement="SELECT 1")]
    file = saved(site, flow(nodes))
    done = site.command("validate", file)
    assert (done.returncode, re.findall(r'^- node "(\w+)"', done.stdout, re.MULTILINE)) == (1, ["a", "b"])
    report = json.loads(site.command("validate", file, "--json").stdout)
    assert (report["valid"], [issue["nodeId"] for issue in report["issues"]]) == (False, ["a", "b"])
    assert site.command("validate", saved(site, flow())).returncode == 0
    assert not site.home.exists()
    assert run(site, flow(nodes)).stderr.count("\n- node") == 2


def test_a_literal_credential_is_never_stored(site):
    call = node(
        "call", "http", url="https://api.example.com", headers={"Authorization": "Bearer sk-abcdef1234567890abcdef"}
    )
    done = run(site, flow([call]))
    assert (done.returncode, "Authorization" in done.stderr, "abcdef" in done.stderr) == (1, True, False)


@pytest.mark.parametrize("command", ["run", "validate"])
def test_a_bad_file_gets_one_paragraph(site, tmp_path, command):
    (broken := tmp_path / "broken.yaml").write_text("nodes:\n  - id: {{ x }}\n")
    for path, cause in ((broken, "line 2"), (tmp_path / "absent.json", "cannot be read")):
        done = site.command(command, path)
        assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr


def test_help_loads_no_heavy_library():
    probe = "import sys, deertrail.cli; print(*{'pydantic', 'sqlalchemy', 'fastapi', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "\n"
