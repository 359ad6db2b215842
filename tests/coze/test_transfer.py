"""`deertrail import`, `deertrail export`, and the route that the Studio imports through."""

import json

import pytest

from tests.coze.canvases import block, canvas, text
from tests.kit.graphs import flow, node, transform

TRICKY = [
    "1e3",
    "007",
    "no",
    "True",
    "null",
    "",
    " a ",
    "a: b #c",
    "{{ 1 }}",
    "中文",
    "a\n b\n\n",
    "a\r\n\0\u2028",
    "- x",
]
GRAPH = flow([transform("t", texts=TRICKY, numbers=[1e21, 10**30, -0.5], nothing=None)], name="Tricky")


def test_the_route_takes_yaml_and_reports_what_needs_attention(api):
    imported = api.post("import", json={"text": "\ufeffname: Half\nnodes: [{id: s, type: start}]\nedges: []"})
    assert (imported.status_code, imported.json()["name"]) == (201, "Half")
    assert '"output"' in imported.json()["issues"][0]["message"]
    for bad, words in (("nodes: [", "not valid YAML"), ("{}", "neither a graph nor a Coze canvas")):
        refused = api.post("import", json={"text": bad})
        assert (refused.status_code, words in refused.json()["message"]) == (400, True)


def test_an_imported_canvas_opens_in_coze_and_its_issues_are_printed(page, site):
    drawn = canvas([block("search", 6), text("spare", "t")], "START search END")
    (site.folder / "From Coze.json").write_text(json.dumps(drawn), "utf-16")
    done = site.command("import", "From Coze.json")
    assert done.returncode == 0, done.stderr
    heading, note, _, issue = done.stdout.splitlines()
    assert ("spare" in note, "knowledge base" in issue) == (True, True)
    assert page.load(heading.split()[4].rstrip(",")) == drawn
    assert json.loads(site.command("export", "From Coze", "--format", "coze").stdout) == drawn


@pytest.mark.parametrize("file", ["out.json", "out.yaml"])
def test_what_is_exported_imports_as_the_same_graph(api, site, file):
    assert site.command("export", api.create(GRAPH), "-o", file).returncode == 0
    assert api.act("import", text=(site.folder / file).read_text("utf-8"))["graph"] == GRAPH


def test_an_export_names_its_data_source_and_holds_no_secret(api, site, remote):
    source = api.add_source(
        kind="http",
        baseUrl=remote.url,
        allowedMethods=["GET"],
        allowPrivateNetwork=True,
        headers={"X-Key": "hush-1234"},
    )
    version = api.publish(flow([node("get", "http", dataSourceId=source, url="/x")]))
    exported = site.command("export", version["workflowId"], "--version", "1").stdout
    assert (source in exported, "hush-1234" in exported) == (True, False)


def test_an_import_belongs_to_a_person_though_a_local_run_came_first(new_site):
    site = new_site()
    (site.folder / "graph.json").write_text(json.dumps(flow([])))
    assert site.command("run", "graph.json").returncode == 0
    site.add_user("first", "--admin")
    assert json.loads(site.command("import", "graph.json", "--json").stdout)["ownerId"] == "first"


def test_a_mistake_gets_a_message(api, site):
    for words, expected in ((["import", "absent.json"], "cannot be read"), (["export", "absent"], "no workflow")):
        done = site.command(*words)
        assert (done.returncode, expected in done.stderr) == (1, True)
