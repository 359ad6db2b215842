"""What publishing says of code, without running it."""

import sysconfig
import venv
from pathlib import Path

import pytest

from deertrail.errors import Code
from tests.sandbox.sources import main


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1\n\ndef main(inputs:\n    pass", "SyntaxError at line "),
        ("def main(inputs):\n    x = 1\n    return {'a'：x}", "SyntaxError at line 3"),
        ("def handler(inputs):\n    main = 1", "defines no main"),
        ("", "defines no main"),
        ("\ndef main():\n    return {}", "main, at line 2, must take one argument"),
        ("def main(a, b):\n    return {}", "must take one argument"),
        ("x = " + "(" * 5000 + ")" * 5000, "Error"),
        ("x = 1\0", "Error"),
    ],
    ids=range(8),
)
async def test_broken_code_is_reported(box, source, said):
    [problem] = (await box.check(source)).problems
    assert said in problem.message
    assert problem.place == ("source",)


async def test_checking_runs_nothing_and_gives_the_version(box):
    report = await box.check("while True: pass\n" + main("return {}"))
    assert report.problems == []
    assert report.versions[box.runtime][0].isdigit()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("yield 1", "yield"),
        ("del inputs['a']", "del"),
        ("import uuid; uuid.uuid4()", "import uuid"),
        ("from urllib.parse import quote", "urllib.parse"),
        ("from typing import NamedTuple", "NamedTuple"),
        ("import json; json.JSONEncoder", "json.JSONEncoder"),
        ("super().__init__()", '"super"'),
        ("class Refusal(Exception): pass", 'inherits from "Exception"'),
        ("next(x for x in inputs)", "iter("),
        ("raise ValueError('a', inputs)", "one text"),
        ("inputs['a'].format_map(inputs)", "format_map"),
    ],
)
async def test_what_monty_cannot_run_is_reported_with_its_line(monty, line, named):
    [problem] = await monty.problems(main("pass", line))
    assert named in problem
    assert "line 3" in problem
    assert "cpython" in problem


async def test_wrapping_a_caught_exception_is_reported(monty):
    [problem] = await monty.problems(main("try: pass", "except KeyError as cause: raise ValueError(cause)"))
    assert "one text at line 3" in problem


async def test_a_misspelt_name_is_not_blamed_on_monty(monty):
    assert await monty.problems(main("return input_s")) == ['NameError at line 2: "input_s" is not defined.']


async def test_what_only_shows_at_run_time_points_to_cpython_too(monty):
    assert "cpython" in (await monty.error(main("open('/tmp/a', 'w', encoding='gbk')"))).message
    assert "cpython" not in (await monty.error(main("inputs.get('a').strip()"))).message


ORDINARY = """
import csv, hashlib, math, os.path, re, statistics
import datetime as dt
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas
try:
    import ujson as json
except ImportError:
    import json


class Till:
    def __init__(self):
        self.sums = defaultdict(Decimal)

    def translate(self, row):
        self.sums[row["city"].strip().title()] += Decimal(row["amount"])


def main(inputs: "pandas.DataFrame"):
    till = Till()
    for row in csv.DictReader(inputs["text"].splitlines()):
        till.translate(row)
    day = datetime.strptime("2025-08-19", "%Y-%m-%d").replace(tzinfo=timezone.utc) + timedelta(days=1)
    if not till.sums:
        raise statistics.StatisticsError("no rows")
    try:
        json.loads("{")
    except json.JSONDecodeError as error:
        failed = bool(str(error))
    return {
        "sums": {city: str(total.quantize(Decimal("0.1"), ROUND_HALF_UP)) for city, total in till.sums.items()},
        "day": [day.isoformat(), day.date().weekday(), dt.date.fromisoformat("2025-01-02").year],
        "top": Counter(re.findall(r"[a-z]", "aab")).most_common(1),
        "rest": [math.floor(statistics.mean([1, 4])), os.path.basename("a/b"), list(dict.fromkeys("aa")), failed],
        "hash": hashlib.sha256("abc".encode()).hexdigest()[:8],
    }
"""


async def test_ordinary_code_is_not_refused(box):
    assert await box.problems(ORDINARY) == []
    assert await box.value(ORDINARY, {"text": "city,amount\n oslo,1.20\nOslo,0.05"}) == {
        "sums": {"Oslo": "1.3"},
        "day": ["2025-08-20T00:00:00+00:00", 2, 2025],
        "top": [["a", 2]],
        "rest": [2, "b", ["a"], True],
        "hash": "ba7816bf",
    }


async def test_by_default_cpython_has_the_standard_library_alone(cpython):
    source = "import sqlite3, uuid\nimport pydantic\n" + main("return {}")
    dependency, module = (await cpython.check(source, dependencies=["pip"])).problems
    assert (dependency.place, 'does not have "pip"' in dependency.message) == (("dependencies", 0), True)
    assert '"pydantic", imported at line 2' in module.message
    assert "DEERTRAIL_SANDBOX__PYTHON" in (await cpython.error(source)).message


async def test_packages_come_from_the_environment_that_an_admin_names(cpython, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "env")}))
    (packages / "tax_rates.py").write_text("VAT = 13")
    (packages / "tax_rates-1.4.dist-info").mkdir()
    (packages / "tax_rates-1.4.dist-info/METADATA").write_text("Name: tax-rates\nVersion: 1.4\n")
    cpython.configure(sandbox={"python": tmp_path / "env/bin/python"})
    source = "import tax_rates\n" + main("return {'vat': tax_rates.VAT}")
    report = await cpython.check(source, dependencies=["Tax_Rates>=1"])
    assert (report.problems, report.versions["tax-rates"]) == ([], "1.4")
    assert await cpython.value(source) == {"vat": 13}
    [problem] = await cpython.problems(source, dependencies=["tax-rates>=2"])
    assert 'has tax-rates 1.4, not "tax-rates>=2"' in problem


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"bubblewrap": "no-such-program"}, "not installed"),
        ({"bubblewrap": "false"}, "could not be set up"),
        ({"python": "/no/such/python"}, "DEERTRAIL_SANDBOX__PYTHON"),
    ],
)
async def test_without_a_sandbox_nothing_runs(cpython, tmp_path, settings, said):
    cpython.configure(sandbox=settings)
    source = main(f"open({str(tmp_path / 'ran')!r}, 'w')")
    [problem] = (await cpython.check(source)).problems
    assert (problem.place, said in problem.message) == (("runtime",), True)
    assert (await cpython.error(source)).code == Code.UNAVAILABLE
    assert not (tmp_path / "ran").exists()


async def test_a_check_that_passed_holds_only_for_the_same_code_and_needs(cpython):
    source = "def main(inputs):\n    return {}"
    assert await cpython.problems(source) == await cpython.problems(source) == []
    assert await cpython.problems(source, dependencies=["no-such-package"]) != []
    assert await cpython.problems(f"import no_such_module\n{source}") != []
