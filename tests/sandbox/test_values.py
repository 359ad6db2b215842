"""What goes into code and comes out of it is the same in both runtimes."""

import asyncio
import json
import random

import pytest

from deertrail.engine.nodes import File
from deertrail.errors import Code
from tests.sandbox.sources import main


def random_json(rng, depth):
    text = "".join(rng.choices('a文\0\n"\\😀\u2028\x7f{}', k=rng.randrange(6)))
    if depth and rng.random() < 0.7:
        items = [random_json(rng, depth - 1) for _ in range(rng.randrange(5))]
        return items if rng.random() < 0.5 else {f"{text}{rng.random()}": item for item in items}
    whole = rng.randrange(-(10**40), 10**40) // 10 ** rng.randrange(40)
    return rng.choice([None, True, False, text, whole, rng.random() * 10 ** rng.randrange(-300, 300), -0.0, 1.0])


async def test_any_json_comes_back_exactly(box):
    rng = random.Random(7)
    inputs = {"z": [random_json(rng, 4) for _ in range(300)], "a": 2**64 + 1, "tiny": 5e-324}
    assert json.dumps(await box.value(main("return inputs"), inputs)) == json.dumps(inputs)


async def test_equal_inputs_are_separate_objects(box):
    shared = [1]
    source = main("inputs['a'].append(2)", "return inputs")
    assert await box.value(source, {"a": shared, "b": shared}) == {"a": [1, 2], "b": [1]}
    assert shared == [1]


async def test_python_containers_become_json(box):
    source = main(
        "import collections as c",
        "return {'t': (1, 2), 'p': c.namedtuple('P', 'x')(3), 'c': c.Counter('aa'), 'k': {1: '\\ud800', None: 2}}",
    )
    assert await box.value(source) == {"t": [1, 2], "p": [3], "c": {"a": 2}, "k": {"1": "\ufffd", "null": 2}}


@pytest.mark.parametrize(
    "source",
    [
        "import asyncio\nasync def main(inputs):\n    await asyncio.sleep(0.001)\n    return {'v': 1}",
        "import asyncio\nasync def get():\n    return {'v': 1}\ndef main(inputs):\n    return asyncio.run(get())",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    v: int\nmain = lambda inputs: {'v': A(1).v}",
        "json = len = type = isinstance = call = None\ndef main(inputs):\n    return {'v': 1}",
        "def main(inputs):\n    return {'v': 1}\nif __name__ == '__main__':\n    raise ValueError(sample)",
        "\ufeff# 注释\r\nfrom __future__ import annotations\r\ndef main(inputs: In) -> Out:\r\n\treturn {'v': 1}\r\n",
    ],
)
async def test_code_as_people_write_it_is_accepted_and_runs(box, source):
    assert await box.problems(source) == []
    assert await box.value(source) == {"v": 1}


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["pass"], "main returned None"),
        (["return [1]"], "type list"),
        (["return {'a': [0, {'b': {1}}]}"], "result['a'][1]['b'] is of type set"),
        (["import datetime", "return {'d': datetime.date(2025, 1, 2)}"], "date"),
        (["return {'a': float('nan')}"], "result['a'] is nan"),
        (["return {(1, 2): 3}"], "tuple"),
        (["a = []", "a.append(a)", "return {'a': a}"], "contains itself"),
        (["a = []", "for _ in range(150): a = [a]", "return {'a': a}"], "MAX_JSON_DEPTH"),
        (["return {'a': 10 ** 5000}"], "4300 digits"),
    ],
)
async def test_a_result_that_is_not_a_json_object_is_refused_by_name(box, lines, said):
    error = await box.error(main(*lines))
    assert error.code == Code.CODE_FAILED
    assert said in error.message


async def test_an_error_gives_its_type_and_the_innermost_line_of_the_source(box):
    source = "import json\ndef read(text):\n    return json.loads(text)\ndef main(inputs):\n    return read('{')"
    error = await box.error(source)
    assert (error.code, error.retryable) == (Code.CODE_FAILED, False)
    assert error.details == {"exception": "JSONDecodeError", "line": 3}
    assert (await box.error(main("x = 0", "eval('1 / x')"))).message.startswith("ZeroDivisionError at line 3")
    assert (await box.error(main("raise TimeoutError('mine')"))).message == "TimeoutError at line 2: mine"
    assert "line 2" in (await box.error("x = 1\ndef main(:")).message
    assert "defines no main" in (await box.error("x = 1")).message
    assert len((await box.error(main("raise ValueError('x' * 5_000_000)"))).message) < 2000


async def test_calls_share_nothing(box):
    source = "import os\nseen = []\n" + main(
        "seen.append(inputs['n'])",
        "before = os.listdir('/tmp') + os.listdir('/outputs')",
        "for folder in ('/tmp', '/outputs'):",
        "    with open(folder + '/left', 'w') as file: file.write('x')",
        "return {'seen': seen, 'before': before}",
    )
    box.configure(sandbox={"max_running": 2})
    values = await asyncio.gather(*(box.value(source, {"n": n}) for n in range(6)))
    assert values == [{"seen": [n], "before": []} for n in range(6)]


async def test_printing_arrives_even_if_the_code_fails(box):
    await box.error(main("print('第一', 1)", "print('two')", "1 / 0"))
    assert "".join(box.printed) == "第一 1\ntwo\n"


async def test_files_go_in_under_plain_names_and_come_out(box):
    files = [File(name, "text/csv", bytes([0, 255, n])) for n, name in enumerate(["表.csv", "表.csv", "../x", ".."])]
    source = "from pathlib import Path\n" + main(
        "Path('/outputs/sub').mkdir()",
        "Path('/outputs/sub/b.bin').write_bytes(Path('/inputs/表_2.csv').read_bytes())",
        "Path('/outputs/报告.csv').write_text('a,文')",
        "return {'names': sorted([path.name for path in Path('/inputs').iterdir()])}",
    )
    outcome = await box.run(source, files=files)
    assert outcome.value == {"names": [".._x", "file", "表.csv", "表_2.csv"]}
    assert outcome.files == [
        File("sub_b.bin", "application/octet-stream", b"\0\xff\1"),
        File("报告.csv", "text/csv", "a,文".encode()),
    ]


async def test_a_skill_folder_is_importable_and_read_only(box, tmp_path):
    (tmp_path / "helper.py").write_text("def twice(n):\n    return n * 2\n")
    (tmp_path / "rate.txt").write_text("21")
    (tmp_path / "rate.txt").chmod(0o600)
    source = "from helper import twice\n" + main("return {'v': twice(int(open('/skill/rate.txt').read()))}")
    assert await box.problems(source, folder=tmp_path) == []
    assert await box.value(source, folder=tmp_path) == {"v": 42}
    assert "line 2" in (await box.error(main("open('/skill/rate.txt', 'w')"), folder=tmp_path)).message
    assert (tmp_path / "rate.txt").read_text() == "21"


async def test_a_call_finds_nothing_of_the_one_before(box):
    look = """
import os
def main(inputs):
    return {"found": [name for folder in ("/inputs", "/outputs", "/tmp") for name in os.listdir(folder)]}
"""
    leave = "def main(inputs):\n    with open(inputs['path'], 'w') as file:\n        file.write('x')\n    return {}"
    for path in ("/tmp/a", "/outputs/a"):
        assert await box.value(look) == {"found": []}
        await box.run(leave, {"path": path})
    assert await box.value(look, files=[File("a.txt", "text/plain", b"x")]) == {"found": ["a.txt"]}
    assert await box.value(look) == await box.value(look) == {"found": []}
