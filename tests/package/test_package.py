import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_every_library_that_is_imported_is_declared_with_a_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    requirements = [Requirement(line) for group in groups for line in group]
    assert [each.name for each in requirements if not each.specifier] == []
    # These two are parts of a declared package, which pins them.
    declared = {canonicalize_name(each.name) for each in requirements} | {"pydantic-core", "pydantic-monty-client"}
    imported = set()
    for file in (ROOT / "src").rglob("*.py"):
        for each in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(each, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in each.names}
            elif isinstance(each, ast.ImportFrom) and not each.level:
                imported.add(each.module.partition(".")[0])
    homes = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"deertrail"}
    assert [name for name in outside if declared.isdisjoint(map(canonicalize_name, homes.get(name, [name])))] == []


def test_the_contributing_pages_node_type_runs_from_another_package(new_site):
    site = new_site()
    page = (ROOT / "CONTRIBUTING.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
        (site.folder / name).write_text(text)
    # What pip would write, so that no build tool has to be downloaded.
    [(group, points)] = tomllib.loads((site.folder / "pyproject.toml").read_text())["project"]["entry-points"].items()
    (info := site.folder / "word_count-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: word-count\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{key} = {to}\n" for key, to in points.items()))
    site.env["PYTHONPATH"] = str(site.folder)
    done = site.command("run", "count.yaml", "-i", "text=to be or not")
    assert done.stdout == "words: 1\n", done.stderr
    assert "Shorter words are left out." in site.command("schema").stdout
