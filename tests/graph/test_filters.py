import json
import random
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import FILTERS, LongWorkError, Text, Value, briefly
from deertrail.graph.expressions.columns import Column
from tests.graph.place import Place, error_of, seeded, through

ROWS = [{"id": "a", "n": "10.0"}, {"id": "b", "n": "9.5"}, {"id": "c", "n": 10}]


@pytest.mark.parametrize(
    ("x", "filters", "expected"),
    [
        ({"名": [1, None]}, "json", '{"名":[1,null]}'),
        ('{"n": 12345678901234567890123}', "parse_json", {"n": 12345678901234567890123}),
        (None, "text", ""),
        (" 12.50 ", "number", 12.5),
        ("9007199254740993", "number", 9007199254740993),
        ("汉字", "length", 2),
        ([1], "raw", [1]),
        ("\u3000Ab \n", "trim | upper", "AB"),
        ("A.b.", 'lower | replace(".", "$1")', "a$1b$1"),
        ("a,,b", 'split(",")', ["a", "", "b"]),
        (0.1, "add(0.2)", 0.3),
        ("0.10", "add(0.2)", "0.30"),
        (1, 'sub("1.00")', "0.00"),
        (2**70, "mul(2) | add(1)", 2**71 + 1),
        ("19.99", "mul(3)", "59.97"),
        ("-0.5", "mul(0)", "0.0"),
        ("123456789012345678901234567890.12", 'add("0.01")', "123456789012345678901234567890.13"),
        (6, "div(3)", 2),
        (1, "div(3)", 1 / 3),
        ("10.00", "div(4)", "2.50"),
        ("100", 'div("0.1")', "1000"),
        ("2", "div(3)", "0.6666666666666666666666666667"),
        (2.5, "round", 3),
        (-2.5, "round(0)", -3),
        (2.675, "round(2)", 2.68),
        ("1.005", "round(2)", "1.01"),
        ("-0.001", "round(2)", "0.00"),
        ("1250", "round(-2)", "1300"),
        ("0.12345", "percent(2)", "12.35%"),
        (1, "percent", "100%"),
        (-1234567.891, "format_number(2)", "-1,234,567.89"),
        ("1234.500", "format_number", "1,234.500"),
        ([0.1, 0.2], "sum", 0.3),
        (["1.10", 2], "sum", "3.10"),
        ([], "sum", 0),
        ("2024-01-31", 'date_add(1, "month")', "2024-02-29"),
        ("2024-02-29", 'date_add(-1, "years")', "2023-02-28"),
        ("2024-12", 'date_add(1, "quarter")', "2025-03-01"),
        ("2024-01-01", 'date_add(-90, "minutes")', "2023-12-31T22:30:00"),
        ("2025-08-17", 'date_trunc("week")', "2025-08-11"),
        ("2025-08-19 10:20:30.5", 'date_trunc("quarter")', "2025-07-01T00:00:00"),
        ("2025-08-19T10:20:30", 'date_trunc("hour")', "2025-08-19T10:00:00"),
        ("2025-08-09", 'format_date("%Y年%-m月%-d日 100%%")', "2025年8月9日 100%"),
        ("2025-08-09T07:05:00", 'format_date("YYYY-MM-DD HH:mm")', "2025-08-09 07:05"),
        (86400, "format_date", "1970-01-02"),
        (["a", 1, None, [True]], 'join("-")', "a-1--[true]"),
        ([1, 2, 3], "chunk(2)", [[1, 2], [3]]),
        ([[1, [2]], 3], "flatten", [1, [2], 3]),
        ([1], "concat([2]) | concat(inputs.x)", [1, 2, 1]),
        (ROWS, 'where("n", "eq", 10) | query("[].id")', ["a", "c"]),
        (ROWS, 'where("n", "lt", "10") | query("[].id")', ["b"]),
        ([{"a": {"b": 1}}, {}], 'where("a.b", "not_empty")', [{"a": {"b": 1}}]),
        (ROWS, 'sort_by("n") | query("[].id")', ["b", "a", "c"]),
        (ROWS, 'sort_by("n", "desc") | query("[].id")', ["a", "c", "b"]),
        ([{"k": "x"}, {"k": "10"}, {"k": "9"}], 'sort_by("k") | query("[].k")', ["9", "10", "x"]),
        (ROWS[:2], 'each("{{ item.id }}/{{ inputs.x | length }}")', ["a/2", "b/2"]),
        ([[1, 2], [3]], """each("{{ item | each('<{{ item }}>') | join }}")""", ["<1><2>", "<3>"]),
        ([1], 'each("{{ item }}")', ["1"]),
        (ROWS, 'query("max_by(@, &to_number(n)).id")', "a"),
        (ROWS, """query("[?id > 'a'].{k: id}")""", [{"k": "b"}, {"k": "c"}]),
        (["名"], 'query("to_string(@)")', '["名"]'),
        ("nan", 'query("to_number(@)")', None),
        (
            [{"a": "x|y", "n": 1}, {"b": None}],
            "table",
            "| a | n | b |\n| --- | ---: | --- |\n| x\\|y | 1 |  |\n|  |  |  |",
        ),
        (ROWS[:1], 'table([{"key": "n", "title": "数", "format": "number:2"}])', "| 数 |\n| ---: |\n| 10.00 |"),
        ([], 'table(["a"])', "| a |\n| --- |"),
        ([], "table", ""),
    ],
)
def test_right_values(x, filters, expected):
    assert json.dumps(through(filters, x)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("zone", "x", "filters", "expected"),
    [
        ("Asia/Shanghai", "2025-08-31T16:30:00Z", 'date_trunc("month")', "2025-09-01T00:00:00+08:00"),
        ("Asia/Shanghai", "2025-08-31T16:30:00Z", 'format_date("%F %H:%M %z")', "2025-09-01 00:30 +0800"),
        ("Asia/Shanghai", "2025-08-31T16:30:00", 'format_date("%F %H:%M")', "2025-08-31 16:30"),
        ("America/New_York", "2025-03-08T17:00:00Z", 'date_add(1, "day")', "2025-03-09T12:00:00-04:00"),
        ("America/New_York", "2025-03-08T17:00:00Z", 'date_add(24, "hours")', "2025-03-09T13:00:00-04:00"),
        ("America/New_York", "2025-03-08T07:30:00Z", 'date_add(1, "day")', "2025-03-09T03:30:00-04:00"),
        ("America/New_York", "2025-11-02T06:30:00Z", 'date_trunc("hour")', "2025-11-02T01:00:00-05:00"),
        ("America/New_York", "2025-11-02T18:00:00Z", 'date_trunc("day")', "2025-11-02T00:00:00-04:00"),
    ],
)
def test_dates_are_in_the_graphs_zone(zone, x, filters, expected):
    assert through(filters, x, timezone=zone) == expected


@pytest.mark.parametrize(
    ("x", "filters", "said"),
    [
        (True, "add(1)", "needs a number, but got a boolean"),
        ("private", "add(1)", "does not spell one"),
        ("NaN", "number", "does not spell one"),
        ("1,234", "number", "does not spell one"),
        ([1, None], "sum", "got null"),
        (1, "div(0)", "divide by zero"),
        (10**400, "div(3)", "too large for a JSON number"),
        (5, "upper", "needs text, but got a number"),
        ("private", "parse_json", "valid JSON"),
        ("private", "join", "needs a list, but got text"),
        ("01/02/2024", "format_date", "ISO 8601"),
        ("9999-12-31", 'date_add(1, "day")', "outside the years"),
        ([{"n": 1}, {"n": None}], 'sort_by("n")', "cannot order"),
        (ROWS, 'where("n", "gt")', "needs a value to compare with"),
        (ROWS[:2], 'query("sort_by(@, &n)")', "decimal text"),
        (ROWS[:2], 'query("max([].n)")', "decimal text"),
        (ROWS, 'query("[?n > `9`]")', "decimal text"),
        (ROWS, """query("[?n > '9']")""", "decimal text"),
        (["private"], 'query("sum(@)")', "sum()"),
        ([1e308, 1e308], 'query("sum(@)")', "too large"),
        ([{"a": "private"}], 'table([{"key": "a", "format": "0.0%"}])', 'the column "a"'),
    ],
)
def test_a_wrong_type_names_the_expression_but_not_the_data(x, filters, said):
    error = error_of(through, filters, x)
    assert error.code == Code.TYPE_MISMATCH
    assert said in error.message
    assert "inputs.x" in error.message
    assert "private" not in error.message


@pytest.mark.parametrize(
    "filters", ['sort_by("idd")', 'where("idd", "eq", 1)', 'table(["idd"])', 'each("{{ item.idd }}")']
)
def test_a_mistyped_key_is_no_empty_result(filters):
    error = error_of(through, filters, ROWS)
    assert error.code == Code.REFERENCE_MISSING
    assert 'Did you mean "id"?' in error.message


@pytest.mark.parametrize(
    ("x", "filters"),
    [
        ("a" * 100_000, 'replace("a", inputs.x)'),
        ("," * 400_000, 'split(",")'),
        (list(range(10_000)), 'each("{{ inputs.x }}")'),
        (list(range(10_000)), """each("{{ inputs.x | sum }}")"""),
        (list(range(10_000)), f'join("{"-" * 1000}")'),
        (["a" * 600_000], "concat(inputs.x)"),
        ([{f"k{n}": 1} for n in range(2000)], "table"),
        (10**3000, "mul(inputs.x)"),
        ("1e3999", "mul(inputs.x)"),
        ("1e9999", "round(2)"),
        (1, f'query("{" | ".join(["[@, @]"] * 40)}")'),
        (1, f'query("{" | ".join(["{a: @, b: @}"] * 40)}")'),
        (["a"], f'query("{" | ".join(["[@, @][]"] * 30)}")'),
        ('"', f'query("{" | ".join(["to_string([@])"] * 40)}")'),
        (["a" * 10_000] + [""] * 10_000, 'query("join([0], @)")'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_growth_meets_a_limit(x, filters):
    assert error_of(through, filters, x).code == Code.LIMIT_EXCEEDED


@pytest.mark.parametrize(
    ("format", "value", "expected"),
    [
        ("number:2", "1234.565", "1,234.57"),
        ("format_number(0)", 1234.5, "1,235"),
        ("number", "1234.50", "1,234.50"),
        ("#,##0.00", 1234, "1,234.00"),
        ("¥#,##0", -1234, "-¥1,234"),
        ("0.0", 1234, "1234.0"),
        ("percent(1)", 0.256, "25.6%"),
        ("0.00%", "0.5", "50.00%"),
        ("date", "2025-08-19T10:00:00", "2025-08-19"),
        ("date:%d/%m %H:%M", "2025-08-19T10:00:00", "19/08 10:00"),
        ('format_date("%Y")', "2025-08-19", "2025"),
        ("yyyy-mm-dd", "2025-08-19", "2025-08-19"),
        ("text", "007", "007"),
        ("number:2", None, ""),
    ],
)
def test_column_formats(format, value, expected):
    assert Column(key="k", format=format).texts([{"k": value}]) == [expected]


DECIMALS = st.builds(lambda digits, places: f"{digits}e-{places}", st.integers(-(10**40), 10**40), st.integers(0, 12))


@seeded
@given(DECIMALS, DECIMALS)
def test_arithmetic_on_decimal_text_is_exact(a, b):
    x, y = Fraction(a), Fraction(b)
    assert [Fraction(through(f'{name}("{b}")', a)) for name in ("add", "sub", "mul")] == [x + y, x - y, x * y]
    assert not y or Fraction(through(f'mul("{b}") | div("{b}")', a)) == x
    assert abs(Fraction(through("round(2)", a))) == Fraction(int(abs(x) * 100 + Fraction(1, 2)), 100)


def test_any_chain_of_filters_gives_json_or_a_workflow_error():
    chance = random.Random(1)
    queries = ["[0]", "sort(@)", "[::0]", "merge(@, `1`)", "max_by(@, @)", "join(@, @)", "ceil(@)", "avg(@)", "@ < `1`"]
    values = [None, True, 0, -1, 2.5, 1e308, 10**400, "", "a", "1.5", "day", "eq", "n", "desc", "0001-01-01T00:00:00Z"]
    values += ["2024-02-29", "%Y", "{{ item }}", [], [1, "a"], [[1]], ROWS, {}, {"n": 1}, *queries]
    rendered = 0
    for _ in range(20_000):
        calls = [
            f" | {chance.choice(list(FILTERS))}({json.dumps(chance.sample(values, chance.randrange(4)))[1:-1]})"
            for _ in range(chance.choice((1, 1, 2)))
        ]
        try:
            text = Text(f"{{{{ inputs.x{''.join(calls)} }}}}")
        except ValueError:
            continue
        for x in chance.sample(values, 8):
            with suppress(WorkflowError):
                place = Place({"x": x}, timezone="America/Lima")
                json.dumps(Value.render(text, place), allow_nan=False)
                assert type(text.text(place, chance.choice(("markdown", "html")))) is str
                rendered += 1
    assert rendered > 1000


def test_every_filter_is_documented():
    page = (Path(__file__).parents[2] / "docs/expressions.md").read_text(encoding="utf-8")
    assert [name for name in FILTERS if f"`{name}`" not in page and f"`{name}(" not in page] == []


@pytest.mark.parametrize(
    "filters",
    [
        "table",
        'pluck("n")',
        'where("n", "gt", 1)',
        'sort_by("n")',
        'each("{{ item.n }}")',
        'query("[?n > `1`].n")',
        'coerce([{"n": "string"}])',
        'is("contains", 1)',
        "join",
    ],
)
def test_long_work_is_handed_back_by_a_brief_evaluation(filters):
    few, many = ([{"n": n} for n in range(count)] for count in (50, 5000))
    assert briefly(through, filters, few) == through(filters, few)
    with pytest.raises(LongWorkError):
        briefly(through, filters, many)
    assert through(filters, many) is not None
    assert briefly(through, "take(3) | length", many) == 3


@pytest.mark.parametrize(
    "ascending",
    [
        ["-1", "9.5", "10", "1e3"],
        ["0.1", "0.10000000000000000001", "1e400", "1e401"],
        [-1.5, 2, 2.5, 2**53, 2**53 + 1, 1e22, 10**22 + 1],
    ],
)
def test_numbers_are_ordered_by_every_digit(ascending):
    rows = [{"n": n} for n in ascending]
    assert through('sort_by("n")', rows[::-1]) == rows
    for at, n in enumerate(ascending):
        assert through(f'where("n", "gt", {json.dumps(n)})', rows) == rows[at + 1 :]
