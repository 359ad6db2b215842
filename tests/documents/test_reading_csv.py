import csv
import io
import random

import pytest

from deertrail.errors import Code, WorkflowError

CLEAN = "id,city,amount\n007,北京,1234.50\n008,Köln,-2.25\n"
ROWS = [{"id": "007", "city": "北京", "amount": "1234.50"}, {"id": "008", "city": "Köln", "amount": "-2.25"}]
SEMICOLONS = CLEAN.replace(",", ";")
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "spaces": CLEAN.replace(",", " , "),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title with commas": "Sales, by city, 2025\n\n" + CLEAN,
    "title with commas over semicolons": "Sales, by city, 2025\n" + SEMICOLONS,
    "export details": "Exported,2025-01-01\nBy,finance\n\n" + CLEAN,
    "group names": "Who,,What\n" + CLEAN,
    "units": CLEAN.replace("amount\n", "amount\n,,EUR\n"),
    "empty rows": "\n\n" + CLEAN.replace("008", "  \n,,\n008") + ",,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("008", "id,city,amount\n008"),
    "total": CLEAN + "合计,,1232.25\n",
    "note": CLEAN + "\nSource: the ledger\n",
    "fenced": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
async def test_a_table_as_people_save_it_gives_the_same_rows(read, text):
    assert (await read("a.CSV", text)).data["rows"] == ROWS


async def test_rows_that_are_left_out_are_named_and_stay_in_the_text(read):
    result = await read("a.csv", text := f"Sales\n{CLEAN}Total,,1232.25\n")
    assert result.warnings == ["Rows above the header were left out: 1.", "Rows with the total were left out: 5."]
    assert result.data["text"] == text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("firm,sum\nShell,5\nTotal,7", [{"firm": "Shell", "sum": "5"}, {"firm": "Total", "sum": "7"}]),
        ("name,age\nAl,3\n\nBo,", [{"name": "Al", "age": "3"}, {"name": "Bo", "age": ""}]),
        ("name\nAl\na;b\nCy", [{"name": "Al"}, {"name": "a;b"}, {"name": "Cy"}]),
        ("a,a,a_2\nx,y,z", [{"a": "x", "a_3": "y", "a_2": "z"}]),
        (",a,b\n0,x,y", [{"column_1": "0", "a": "x", "b": "y"}]),
        ("city,2024,2025\nRome,1,2", [{"city": "Rome", "2024": "1", "2025": "2"}]),
        ("city,2025-01\nRome,1.5", [{"city": "Rome", "2025-01": "1.5"}]),
        ("a,b,c\nx,y\nz", [{"a": "x", "b": "y", "c": ""}, {"a": "z", "b": "", "c": ""}]),
        ("a\tb\tc\nx\t\tz", [{"a": "x", "b": "", "c": "z"}]),
        ("a,b\n", []),
        ("a,b\nx," + "y" * 200_000, [{"a": "x", "b": "y" * 200_000}]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
async def test_rows_that_only_look_odd_are_kept(read, text, rows):
    assert (await read("a.csv", text)).data["rows"] == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("gb18030"), 'not UTF-8 text .see line 2.*"encoding"'),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2".encode("utf-16-le"), "NUL"),
        (b"", "empty"),
        ('a,b\n1,"2\n3,4\n', "quotation mark out of place in row 2"),
        ("name,city\nAl,Rome\nLi, Wei,Oslo\n", "3 fields in row 3, but 2"),
        ("1,2\n3,4\n", "values in row 1.*headerRow"),
        ("Al,3.5\nBo,4.5\n", "values in row 1.*headerRow"),
        ("name,,city\nAl,x,Rome\nBo,y,Oslo\n", "row 1 or in row 2"),
        ("From,finance\nTo,board\n\ncity,sum\nRome,1\n", "row 1 or in row 4"),
        ("Guest list\n\nname\nAl\nBo\n", "row 1 or in row 3"),
        ("a;b\nx;1,234\n", "decimalMark"),
        ("a;b\n1,2;1.50\n", "decimalMark"),
    ],
)
async def test_an_unclear_table_gets_a_message_with_the_cause(read, content, cause):
    with pytest.raises(WorkflowError, match=cause) as refusal:
        await read("a.csv", content)
    assert refusal.value.code == Code.INPUT_INVALID


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        (CLEAN.encode("gb18030"), {"encoding": "gb18030"}, ROWS),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, ROWS),
        (CLEAN.encode("utf-8-sig"), {"encoding": "gb18030"}, ROWS),
        (CLEAN.replace(",", "^"), {"delimiter": "^"}, ROWS),
        ("1,2", {"header_row": 0}, [{"column_1": "1", "column_2": "2"}]),
        ("x,y\n\na,b\nTotal,0", {"header_row": 3}, [{"a": "Total", "b": "0"}]),
        ("a;b\nx;1,234", {"decimal_mark": ","}, [{"a": "x", "b": "1.234"}]),
        ("a;b\nx;1,5", {"decimal_mark": "."}, [{"a": "x", "b": "1,5"}]),
    ],
)
async def test_settings_settle_what_is_unclear(read, content, options, rows):
    assert (await read("a.csv", content, **options)).data["rows"] == rows


async def test_local_spellings_stay_text_and_are_pointed_out(read):
    result = await read("a.csv", 'day,sum\n01/02/2024,"1,234"')
    assert result.data["rows"] == [{"day": "01/02/2024", "sum": "1,234"}]
    assert [warning.split(" that")[0] for warning in result.warnings] == [
        'The column "day" has a date',
        'The column "sum" has a number',
    ]


async def test_any_well_formed_table_reads_back(read):
    chance = random.Random(3)
    kinds = [["a", "b c", "北京", "x,y", "x;y", 'q"q', "l\nm", "t\tu"], ["1", "-2.5", "2024", "n/a"], ["2025-01-02"]]
    for _ in range(500):
        names = {f"name {letter}": chance.choice(kinds) for letter in "abcdef"[: chance.randint(2, 6)]}
        rows = [
            {name: chance.choice(values) if chance.random() < density else "" for name, values in names.items()}
            for density in chance.choices([0, 0.5, 1], k=chance.randint(0, 12))
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, names, delimiter=chance.choice(",;\t"))
        writer.writeheader()
        writer.writerows(rows)
        expected = [row for row in rows if any(row.values())]
        assert (await read("a.csv", text.getvalue())).data["rows"] == expected, text.getvalue()


async def test_a_table_that_would_swell_past_the_limit_is_refused(read):
    with pytest.raises(WorkflowError, match="MAX_RESULT_BYTES"):
        await read("a.csv", "n" * 500 + ",b\n" + "x,y\n" * 100, max_result_bytes=10_000)


async def test_text_is_only_text(read):
    assert (await read("notes.md", "\ufeffa,b\r\n你好")).data == {"text": "a,b\n你好"}
