"""Code sees nothing of the host, stays within its limits, and stops when it is told to."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from deertrail.engine.nodes import File
from deertrail.errors import Code
from tests.sandbox.sources import main

MB = 1024 * 1024
SPIN = main("print('going')", "while True: pass")

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="processes are found in /proc")


def status_of(pid):
    """Its state and its parent's id. A process that has gone counts as a zombie."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return "Z", 0


def descendants(ancestor):
    parents = {int(path.name): status_of(path.name)[1] for path in Path("/proc").glob("[0-9]*")}
    found = [ancestor]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return set(found[1:])


def busy(pids):
    return {pid for pid in pids for task in Path(f"/proc/{pid}").glob("task/*") if status_of(task.name)[0] == "R"}


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


async def test_host_files_and_environment_are_out_of_sight(box, tmp_path, monkeypatch):
    monkeypatch.setenv("CANARY", "from-the-host")
    (canary := tmp_path / "canary.txt").write_text("from-the-host")
    for path in (canary, f"/inputs/../..{canary}", __file__):
        error = await box.error(main("return {'v': open(inputs['path']).read()}"), {"path": str(path)})
        assert error.details["exception"] in ("FileNotFoundError", "PermissionError")
    source = main("import os", "return {'one': os.getenv('CANARY'), 'any': 'CANARY' in os.environ}")
    assert await box.value(source) == {"one": None, "any": False}


async def test_only_outputs_and_tmp_can_be_written(box):
    source = main(
        "written = []",
        "for path in ('/x', '/inputs/x', '/inputs/a.txt', '/dev/x', '/job/x', '/tmp/x', '/outputs/x'):",
        "    try:",
        "        open(path, 'w').close()",
        "        written.append(path)",
        "    except OSError: pass",
        "return {'written': written}",
    )
    assert await box.value(source, files=[File("a.txt", "text/plain", b"a")]) == {"written": ["/tmp/x", "/outputs/x"]}


async def test_the_home_folder_is_hidden_even_inside_the_environment(cpython, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (home := tmp_path / "env/lib/home").mkdir()
    (home / "key").write_text("secret")
    cpython.configure(home=home, sandbox={"python": tmp_path / "env/bin/python"})
    source = main("import os", "return {'v': os.listdir(inputs['home'])}")
    assert await cpython.value(source, {"home": str(home)}) == {"v": []}


@pytest.mark.parametrize(
    ("setting", "value", "lines"),
    [
        ("max_memory_bytes", 64 * MB, ["x = 'x' * 200_000_000"]),
        ("max_memory_bytes", 64 * MB, ["x = []", "while True: x.append('x' * 10_000 + str(len(x)))"]),
        ("max_cpu_seconds", 0.3, ["while True: pass"]),
        ("max_disk_bytes", MB, ["with open('/outputs/a', 'w') as f:", "    while True: f.write('x' * 100_000)"]),
        ("max_disk_bytes", MB, ["with open('/tmp/a', 'w') as f:", "    while True: f.write('x' * 100_000)"]),
        ("max_source_characters", 20, ["return {'long': True}"]),
    ],
)
async def test_a_limit_stops_the_code_and_names_its_setting(box, setting, value, lines):
    box.configure(sandbox={setting: value})
    assert f"DEERTRAIL_SANDBOX__{setting.upper()}" in (await box.error(main(*lines))).message
    assert await box.value("main = lambda _: {}") == {}


async def test_results_and_files_are_bounded(box):
    box.configure(limits={"max_result_bytes": 1000, "max_artifacts": 2}, sandbox={"max_disk_bytes": MB})
    for error, setting in [
        (await box.error(main("return {'v': 'x' * 5_000_000}")), "MAX_RESULT_BYTES"),
        (await box.error(main("return {'v': '文' * 500}")), "MAX_RESULT_BYTES"),
        (await box.error(main("for n in 'abc': open('/outputs/' + n, 'w').close()", "return {}")), "MAX_ARTIFACTS"),
        (await box.error(main("return {}"), files=[File("a", "text/plain", bytes(MB + 1))]), "MAX_DISK_BYTES"),
    ]:
        assert (error.code, setting in error.message) == (Code.LIMIT_EXCEEDED, True)


async def test_monty_has_a_limit_on_file_operations(monty):
    monty.configure(sandbox={"max_file_operations": 50})
    error = await monty.error(main("for n in range(100): open(f'/tmp/{n}', 'w').close()"))
    assert "DEERTRAIL_SANDBOX__MAX_FILE_OPERATIONS" in error.message


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("os.symlink(inputs['canary'], '/outputs/a')", "/outputs/a is a link"),
        ("os.symlink(os.path.dirname(inputs['canary']), '/outputs/a')", "/outputs/a is a link"),
        ("os.mkfifo('/outputs/a')", "special file"),
        ("open('/outputs/a', 'w').truncate(10 ** 12)", "MAX_DISK_BYTES"),
        ("[os.mkdir(f'/tmp/{n}') for n in range(21_000)]; time.sleep(60)", "20,000 files"),
        ("[os.fork() or time.sleep(60) for _ in range(40)]", "MAX_PROCESSES"),
        ("os.memfd_create('unlimited')", "OSError"),
        ("os._exit(0)", "before main returned"),
        ("os.abort()", "Aborted"),
        ("raise SystemExit(3)", "SystemExit at line 3"),
    ],
)
async def test_what_only_full_python_can_do_is_refused_clearly(cpython, tmp_path, line, said):
    (canary := tmp_path / "canary.txt").write_text("from-the-host")
    error = await cpython.error(main("import os, time", line, "return {}"), {"canary": str(canary)})
    assert said in error.message


async def test_memory_is_counted_over_all_processes(cpython):
    cpython.configure(sandbox={"max_memory_bytes": 100 * MB})
    source = main("import os, time", "os.fork(), os.fork()", "x = 'x' * 40_000_000", "time.sleep(50)")
    assert "DEERTRAIL_SANDBOX__MAX_MEMORY_BYTES" in (await cpython.error(source)).message


async def test_threads_and_processes_work_and_end_with_main(cpython):
    source = "def square(n):\n    return n * n\n" + main(
        "import multiprocessing, subprocess, threading, time",
        "threading.Thread(target=time.sleep, args=[600]).start()",
        "subprocess.Popen(['sleep', '600'], start_new_session=True)",
        "with multiprocessing.get_context('fork').Pool(2) as pool:",
        "    return {'v': pool.map(square, [2, 3])}",
    )
    assert await cpython.value(source) == {"v": [4, 9]}


async def test_printing_is_cut_off_and_the_code_goes_on(box):
    assert await box.value(main("for n in range(5000): print(n, 'x' * 1000)", "return {'done': 1}")) == {"done": 1}
    assert box.printed[0].startswith("0 xxx")
    assert "MAX_PRINTED_CHARACTERS" in box.printed[-1]
    assert len("".join(box.printed)) < 101_000


@pytest.mark.parametrize("line", ["while True: print('x' * 1000)", "import time; time.sleep(600)"])
async def test_code_that_never_ends_times_out(box, line):
    assert (await box.error(main(line), timeout_seconds=0.4)).code == Code.TIMEOUT


@on_linux
async def test_cancelling_ends_the_process(box):
    before, going = descendants(os.getpid()), asyncio.Event()
    running = asyncio.create_task(box.run(SPIN, on_print=lambda _: going.set()))
    await going.wait()
    started = descendants(os.getpid()) - before
    assert busy(started)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()
    await asyncio.to_thread(wait_until, lambda: not busy(started))


@on_linux
async def test_code_whose_sandbox_is_ended_from_outside_starts_again(box):
    before, going = descendants(os.getpid()), asyncio.Queue()
    running = asyncio.create_task(box.run(SPIN, on_print=going.put_nowait))
    await going.get()
    for pid in descendants(os.getpid()) - before:
        if status_of(pid)[1] == os.getpid():
            os.kill(pid, signal.SIGTERM)
    assert await asyncio.wait_for(going.get(), 30) == "going\n"
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()


WORKER = """
import asyncio, sys
from deertrail.connectors import Connectors
from deertrail.nodes.code import CodeJob, CodeRunner
from deertrail.settings import Settings

async def work():
    runner = await Connectors(Settings()).use(CodeRunner)
    await runner.run(CodeJob(sys.argv[1], {}, sys.argv[2], (), 60), lambda text: print(text, end="", flush=True))

asyncio.run(work())
"""


@on_linux
def test_nothing_outlives_a_killed_worker(runtime, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "DEERTRAIL_SANDBOX__MAX_CPU_SECONDS": "60"}
    command = [sys.executable, "-c", WORKER, SPIN, runtime]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, cwd=tmp_path) as worker:
        try:
            assert worker.stdout.readline() == b"going\n"
            started = descendants(worker.pid)
            assert busy(started)
            assert any(tmp_path.iterdir())
        finally:
            worker.kill()
    wait_until(lambda: all(status_of(pid)[0] == "Z" for pid in started))
    assert not any(tmp_path.iterdir())
