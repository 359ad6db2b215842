import json
import subprocess
import sys

import openpyxl
import pytest

import deertrail
from deertrail.services import run_views
from deertrail.services.local import WORKFLOW_ID, open_local
from deertrail.store.paging import PageRequest
from tests.kit.graphs import flow, transform


@pytest.fixture
def settings(tmp_path):
    return deertrail.Settings(home=tmp_path / "home", database_url=None)


async def test_it_runs_inside_a_running_loop(approval, settings, tmp_path):
    def answer(question):
        return {"count": len(question.prompt)}

    result = deertrail.run(approval, {"n": 5}, answer=answer, out=tmp_path / "out", settings=settings)
    assert result.output == {"n": 5, "count": 6}
    assert [path.read_text().strip() for path in result.files] == ["6 bought"]


def test_failures_are_raised(approval, settings):
    for graph, words in [
        (flow([transform("t", a="{{ inputs.no }}")]), "inputs.no"),
        ({"nodes": [], "edges": []}, "not valid"),
        (approval, "Pass a function"),
    ]:
        with pytest.raises(deertrail.WorkflowError, match=words):
            deertrail.run(graph, {"n": 1}, settings=settings)


async def test_an_interruption_cancels_the_run(approval, settings):
    def interrupt(question):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deertrail.run(approval, {"n": 1}, answer=interrupt, settings=settings)
    async with open_local(settings, executing=False) as local:
        runs = await run_views.list_for(local.deps, local.actor, WORKFLOW_ID, None, PageRequest(10))
    assert [run.status for run in runs.items] == ["cancelled"]


def test_a_script_with_no_main_guard_runs_once(reading, tmp_path):
    book = openpyxl.Workbook()
    for row in (["a"], [1]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "graph.json").write_text(json.dumps(reading))
    (tmp_path / "script.py").write_text(
        "import deertrail, pathlib\n"
        "pathlib.Path('once').touch(exist_ok=False)\n"
        "print(deertrail.run('graph.json', {'doc': pathlib.Path('a.xlsx')}).output['rows'], type(__file__))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("[{'a': 1}] <class 'str'>\n", "")
