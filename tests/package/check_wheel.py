"""Builds the wheel, installs it outside the checkout, and runs the demo from it.

It needs npm and the package registries, so it runs only when named: `pytest tests/package/check_wheel.py`.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.kit.site import kill
from tests.kit.waiting import eventually

ROOT = Path(__file__).parents[2]


def output_of(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder):
    """The dependencies are this environment's, which saves installing them again."""
    for name in filter(None, output_of("git", "ls-files", "-z", cwd=ROOT).split("\0")):
        if (ROOT / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name)
    output_of(sys.executable, "-m", "venv", "venv", cwd=folder)
    python = folder / "venv/bin/python"
    output_of(python, "-m", "pip", "wheel", "--no-deps", "./source", cwd=folder)
    shutil.rmtree(folder / "source")
    [wheel] = folder.glob("*.whl")
    output_of(python, "-m", "pip", "install", "--no-deps", "--no-index", wheel, cwd=folder)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return wheel, python


@pytest.mark.timeout(600)
def test_the_wheel_runs_the_demo_and_serves_the_studio(tmp_path):
    wheel, python = install(tmp_path)
    names = zipfile.ZipFile(wheel).namelist()
    assert "deertrail/py.typed" in names
    assert any(name.endswith("/LICENSE") for name in names)
    home = output_of(python, "-c", "import deertrail; print(deertrail.__file__)", cwd=tmp_path)
    assert Path(home).is_relative_to(tmp_path / "venv")

    (work := tmp_path / "work").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("DEERTRAIL_", "OPENAI_"))}
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "demo.log").open("w"))
        command = [python.with_name("deertrail"), "demo", "--port", "0"]
        demo = subprocess.Popen(command, cwd=work, env=env, stdout=log, stderr=log, start_new_session=True)
        stack.callback(kill, demo)

        def link():
            assert demo.poll() is None, Path(log.name).read_text()
            return re.search(r"(http://\S+)/#/sign-in\?code=([\w-]+)\S*\n", Path(log.name).read_text())

        url, code = eventually(link, 90).groups()
        [report] = work.rglob("*.docx")
        assert b"<w:tbl>" in zipfile.ZipFile(report).read("word/document.xml")

        browser = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
        assets = re.findall(r'"\.(/assets/[^"]+)"', browser.get("/").text)
        assert any(asset.endswith(".js") for asset in assets), "The wheel has no Studio."
        assert {browser.get(asset).status_code for asset in assets} == {200}
        browser.post("/api/auth/session", json={"code": code}).raise_for_status()
        assert "sales-report" in [each["id"] for each in browser.get("/api/workflows/examples").json()["items"]]
