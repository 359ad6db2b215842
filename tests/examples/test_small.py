import json
import re
import shlex
from pathlib import Path

import pytest

from tests.kit.graphs import flow, node

ROOT = Path(__file__).parents[2]


def output(site, name, *pairs, input=""):
    done = site.command(
        "run", ROOT / "examples" / f"{name}.yaml", "--json", *(f"-i{each}" for each in pairs), input=input
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("amount", "typed", "expected"),
    [
        (1000, "", {"approved": True, "comment": None}),
        (1000.01, "\napprove\n", {"approved": True, "comment": None}),
        (4200, "Too dear\nreject\n", {"approved": False, "reason": "reject", "comment": "Too dear"}),
    ],
)
def test_approval(site, amount, typed, expected):
    assert output(site, "approval", "item=Monitors", f"amount={amount}", input=typed) == expected


def test_parallel_map(site):
    results = output(site, "parallel-map", "numbers=[999983, 12, 2, 49, 360]")["results"]
    assert [each["factors"] for each in results] == ["999983", "2 × 2 × 3", "2", "7 × 7", "2 × 2 × 2 × 3 × 3 × 5"]


def test_tree_reduction(site):
    assert output(site, "tree-reduction") == {"total": 210, "levels": 3}
    assert output(site, "tree-reduction", f"values={list(range(129))}", "groupSize=2") == {"total": 8256, "levels": 8}


def test_the_api_lists_every_example(api):
    items = api.read("examples")["items"]
    assert {each["id"] for each in items} == {path.stem for path in ROOT.glob("examples/*.yaml")}
    assert all(each["name"] and each["description"] for each in items)
    assert api.output(next(each["graph"] for each in items if each["id"] == "tree-reduction"))["total"] == 210


def test_white_space_around_one_expression_is_not_content(api):
    text = node("text", "document", name="text", format="markdown", content=" {{ inputs.text }}\n")
    rows = node("rows", "document", name="rows", format="csv", content="{{ inputs.rows }}\n")
    files = api.files(api.run(flow([text, rows]), text="# A *title*", rows=[{"a": 1}]))
    assert (files["text.md"], files["rows.csv"].decode("utf-8-sig").split()) == (b"# A *title*", ["a", "1"])


@pytest.mark.parametrize(
    ("page", "printed", "files"),
    [
        ("documents", "销售报告.docx", {"销售报告.docx", "销售明细.xlsx"}),
        ("code", "total: 12.75", {"total.txt"}),
        ("files", '{"rows":[{"city":"Köln","sum":"12.50"}]}', set()),
    ],
)
def test_the_manuals_first_graphs_run(new_site, page, printed, files):
    site, text = new_site(), (ROOT / "docs" / f"{page}.md").read_text()
    words = shlex.split(re.search(r"deertrail (run [^`\n]+)", text)[1])
    (site.folder / words[1]).write_text(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1])
    (site.folder / "sales.csv").write_text("city;sum\nKöln;12,50\n")
    done = site.command(*words)
    assert (done.returncode, printed in done.stdout) == (0, True), done.stderr
    assert files <= {path.name for path in site.folder.iterdir()}
