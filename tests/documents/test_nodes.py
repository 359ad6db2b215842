"""Both nodes through the HTTP API."""

import io
import json
import re
from pathlib import Path

import docx
import openpyxl
import pytest

from deertrail.graph.files import parse_graph
from tests.kit.graphs import fields, flow, node

ROWS = [{"city": "北京", "sum": "12.50"}, {"city": "a|*b*", "sum": "-3.00"}]
TAKES_A_FILE = fields(doc={"format": "file"})


def document(**config):
    return flow([node("d", "document", **config)], output={"file": "{{ nodes.d.data }}"})


def extract(**config):
    nodes = [node("x", "extract", **{"file": "{{ inputs.doc }}"} | config)]
    return flow(nodes, output={"data": "{{ nodes.x.data }}"}, inputSchema=TAKES_A_FILE)


def example(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return parse_graph(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1].encode(), "example.yaml")


def test_each_format_becomes_an_artifact_with_its_extension(api):
    contents = dict.fromkeys(["docx", "html", "markdown"], "{{ inputs.text }}")
    contents |= dict.fromkeys(["xlsx", "csv", "json"], "{{ inputs.rows }}")
    nodes = [node(kind, "document", name="报告", format=kind, content=content) for kind, content in contents.items()]
    run = api.start(flow(nodes, output={"file": "{{ nodes.csv.data }}"}), text="# 标题\n", rows=ROWS)
    file = api.result(run)["file"]
    files = api.files(run)
    assert docx.Document(io.BytesIO(files["报告.docx"])).paragraphs[0].style.name == "Heading 1"
    assert "<h1>标题</h1>" in files["报告.html"].decode()
    assert files["报告.md"].decode() == "# 标题\n"
    assert openpyxl.load_workbook(io.BytesIO(files["报告.xlsx"])).active["B2"].value == 12.5
    assert files["报告.csv"].decode("utf-8-sig") == "city,sum\r\n北京,12.50\r\na|*b*,-3.00\r\n"
    assert json.loads(files["报告.json"]) == ROWS
    assert (file["name"], file["mimeType"], file["size"]) == ("报告.csv", "text/csv", len(files["报告.csv"]))
    assert api.nodes(run)["csv"]["output"]["artifacts"] == [file]


def test_values_set_into_markdown_stay_text_unless_raw(api):
    content = "# {{ inputs.title }}\n\n{{ inputs.rows | table }}\n\n{{ inputs.answer | raw }}"
    title = "*a* [b](https://a.example) <br>"
    run = api.run(document(format="docx", content=content), title=title, rows=ROWS, answer="## Part")
    word = docx.Document(io.BytesIO(api.files(run)["document.docx"]))
    assert [(each.style.name, each.text) for each in word.paragraphs] == [("Heading 1", title), ("Heading 2", "Part")]
    assert [cell.text for cell in word.tables[0].rows[2].cells] == ["a|*b*", "-3.00"]


def test_a_name_is_one_that_any_system_can_save(api):
    version = api.publish(document(name="{{ inputs.name }}", format="csv", content=[]))
    names = {"A.CSV": "A.CSV", "v1.2": "v1.2.csv", "../2025/08\n": "_2025_08.csv", "": "document.csv"}
    for given, saved in names.items():
        assert api.output(version, name=given)["file"]["name"] == saved
    run = api.run(document(name="{{ inputs.name }}", format="xlsx", content=ROWS), name="[a]\0'" + "长" * 300)
    [(name, content)] = api.files(run).items()
    assert name.endswith("长.xlsx")
    assert openpyxl.load_workbook(io.BytesIO(content)).active.title == "_a___" + "长" * 26


@pytest.mark.parametrize(
    ("format", "content", "cause"),
    [
        ("docx", ROWS, "filter `table`"),
        ("html", None, "null"),
        ("xlsx", {"rows": []}, "rows"),
        ("csv", [1], "content[0]"),
    ],
)
def test_content_of_the_wrong_kind_fails_the_node(api, format, content, cause):
    error = api.error(document(format=format, content="{{ inputs.content }}"), content=content)
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_TYPE_MISMATCH", "d")
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (document(format="csv", content="a,b"), "list of objects"),
        (document(format="docx", content="x", columns=["a"]), "table(columns)"),
        (document(format="csv", content=[], columns=[{"key": "a", "titel": "A"}]), 'Did you mean "title"'),
        (extract(file="/etc/hosts"), "never a path"),
        (extract(encoding="hex"), "Unknown encoding"),
    ],
)
def test_a_wrong_config_is_reported_before_publishing(api, graph, cause):
    [issue] = api.issues(graph)
    assert cause in issue["message"]


def test_an_upload_is_read_in_its_encoding_or_refused_by_name(api):
    upload = api.upload("销售.csv", "城市;金额\r\n北京;12,50\r\n".encode("gb18030"))
    error = api.error(extract(), doc=upload)
    assert error["code"] == "WORKFLOW_INPUT_INVALID"
    assert error["message"].startswith('"销售.csv" is not UTF-8')
    assert api.output(extract(encoding="gb18030"), doc=upload)["data"]["rows"] == [{"城市": "北京", "金额": "12.50"}]


def test_only_the_runs_own_files_can_be_read(api):
    mine, other = api.upload("a.txt", b"mine"), api.upload("b.txt", b"other")
    for stray in (other, "b.txt", None, [mine]):
        error = api.error(extract(file="{{ inputs.stray }}"), doc=mine, stray=stray)
        assert error["nodeId"] == "x"
        assert error["code"] != "WORKFLOW_INTERNAL"


def test_the_manuals_examples_write_files_and_read_them_back(api):
    files = api.files(api.run(example("documents.md")))
    sheet, report = (api.upload(name, files[name]) for name in ("销售明细.xlsx", "销售报告.docx"))
    assert api.output(example("files.md"), doc=sheet)["rows"][0] == {"地区": "华东", "收入": 1234.5, "占比": 0.62}
    assert "总收入：1,990.50 元" in api.output(extract(), doc=report)["data"]["text"]
