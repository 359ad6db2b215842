"""The code node in a real server."""

import re
from pathlib import Path

import pytest
import yaml

from tests.kit.graphs import fields, flow, node
from tests.sandbox.sources import main

UPLOAD = {"type": "object", "format": "file"}


def code(source, schema=None, **config):
    return flow(
        [node("c", "code", source=source, **config)], output={"v": "{{ nodes.c.data }}"}, inputSchema=schema or {}
    )


def test_values_and_printing_pass_through_a_run(api, runtime):
    source = main("print('{{ not an expression }}')", "return {'z': inputs['x']['n'] + 1, 'a': inputs['x']['text']}")
    version = api.publish(code(source, runtime=runtime, inputs={"x": "{{ inputs.x }}"}))
    run = api.start(version, x={"n": 2**70, "text": "文\0"})
    assert list(api.result(run)["v"].items()) == [("z", 2**70 + 1), ("a", "文\0")]
    assert [event["data"]["message"] for event in api.events(run, "node.progress")] == ["{{ not an expression }}"]
    assert list(api.read(f"{version['workflowId']}/versions/{version['id']}")["runtimes"]) == [runtime]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ("{{ inputs.doc }}", "表.csv"),
        (["{{ inputs.doc }}", "{{ inputs.other | default(null) }}"], "表.csv"),
        ({"sales.csv": "{{ inputs.doc }}"}, "sales.csv"),
    ],
)
def test_uploads_appear_in_inputs_and_outputs_become_artifacts(api, files, name):
    source = "import os\n" + main(
        "[name] = os.listdir('/inputs')",
        "with open('/outputs/loud.csv', 'w') as file: file.write(open('/inputs/' + name).read().upper())",
        "return {'name': name}",
    )
    graph = code(source, fields(required=False, doc=UPLOAD, other=UPLOAD), files=files)
    run = api.start(graph, doc=api.upload("表.csv", b"a,b"))
    assert api.result(run) == {"v": {"name": name}}
    assert api.files(run)["loud.csv"] == b"A,B"
    assert [artifact["mimeType"] for artifact in api.nodes(run)["c"]["output"]["artifacts"]] == ["text/csv"]


@pytest.mark.parametrize("files", ["/a/path.txt", {"a.txt": {"some": "object"}}, [{"artifactId": "unknown"}]])
def test_what_is_not_a_file_of_the_run_is_refused(api, files):
    error = api.error(code(main("return {}"), files="{{ inputs.files }}"), files=files)
    assert error["code"] != "WORKFLOW_INTERNAL"
    assert "file" in error["message"]


def test_failures_have_their_codes(api, runtime):
    error = api.error(code(main("return {'v': 1 / 0}"), runtime=runtime))
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_CODE_FAILED", "c")
    assert error["message"] == "ZeroDivisionError at line 2: division by zero"
    assert api.error(code(main("while True: pass"), runtime=runtime, timeoutSeconds=0.3))["code"] == "WORKFLOW_TIMEOUT"


def test_inputs_that_are_not_an_object_are_a_type_mismatch(api):
    assert api.error(code(main("return {}"), inputs="{{ inputs.x }}"), x=[1])["code"] == "WORKFLOW_TYPE_MISMATCH"


def test_a_run_is_cancelled_while_its_code_spins(api, runtime):
    run = api.start(code(main("print('going')", "while True: pass"), runtime=runtime))
    assert any(event["type"] == "node.progress" for event in api.follow(run))
    api.act(f"runs/{run['id']}/cancel")
    assert api.rest(run)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("config", "place", "said"),
    [
        ({"source": main("yield 1")}, "source", 'line 2. For full Python, set "runtime" to "cpython"'),
        ({"dependencies": ["pandas"]}, "dependencies", "cpython"),
        ({"allowedDomains": ["localhost"]}, "allowedDomains", "cpython"),
        ({"runtime": "cpython", "dependencies": ["pip install x"]}, "dependencies[0]", "pandas>=2"),
        ({"runtime": "cpython", "allowedDomains": ["http://localhost/"]}, "allowedDomains[0]", "no scheme"),
        ({"inputs": [1]}, "inputs", "an object"),
    ],
)
def test_validation_places_each_issue(api, config, place, said):
    [issue] = api.issues(code(**{"source": main("return {}"), **config}))
    assert issue["nodeId"] == "c"
    assert issue["path"].endswith(f"config.{place}")
    assert said in issue["message"]


def test_code_that_may_have_written_is_not_repeated_unasked(new_site, remote, cpython):
    api = new_site(sandbox__private_domains=["127.0.0.1"]).serve()

    def start(path, body, **config):
        remote.gate(path)
        source = main("import urllib.request", f"urllib.request.urlopen({remote.url + path!r}, {body!r})")
        return api.start(code(source, runtime="cpython", allowedDomains=["127.0.0.1"], timeoutSeconds=4, **config))

    write, read, repeatable = start("/write", b"x"), start("/read", None), start("/again", b"x", idempotent=True)
    assert [question["kind"] for question in api.rest(write)["pendingInputs"]] == ["uncertain_effect"]
    assert [api.rest(run)["error"]["code"] for run in (read, repeatable)] == ["WORKFLOW_TIMEOUT"] * 2
    assert sorted(each.path for each in remote.received) == ["/again", "/read", "/write"]


def test_the_example_in_the_docs_runs(api):
    page = (Path(__file__).parents[2] / "docs/code.md").read_text()
    output = api.output(yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]))
    assert (output["total"], output["file"]["name"]) == ("12.75", "total.txt")
