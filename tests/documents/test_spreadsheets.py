import csv
import io
from datetime import datetime

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from deertrail.errors import Code, WorkflowError


@pytest.fixture
def sheet(write):
    async def sheet(rows, columns=(), **options):
        return openpyxl.load_workbook(io.BytesIO(await write("xlsx", rows, columns, **options))).active

    return sheet


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ([1, -2.5, None, True], [1, -2.5, None, True]),
        (["12.340000", "-7", "", 3], [12.34, -7, None, 3]),
        (["5.6519417475728155"], [pytest.approx(5.6519417475728155)]),
        (["007", "12"], ["007", "12"]),
        (["12.5", "n/a"], ["12.5", "n/a"]),
        (["13800138000", "13900139000"], ["13800138000", "13900139000"]),
        (["110101199003074518", "7"], ["110101199003074518", "7"]),
        ([9007199254740993, 999999999999999, 10**400], ["9007199254740993", 999999999999999, str(10**400)]),
        (["12345678901234567.89", "1.50"], ["12345678901234567.89", 1.5]),
        ([[1], {"a": "中"}], ["[1]", '{"a":"中"}']),
    ],
)
async def test_numbers_are_numeric_cells_and_ids_keep_their_digits(sheet, given, stored):
    assert [cell.value for cell in (await sheet([{"v": value} for value in given]))["A"][1:]] == stored


@pytest.mark.parametrize("repeats", [1, 12_000], ids=["small", "streamed"])
async def test_text_is_never_a_formula_or_a_link(write, repeats):
    texts = ["=1+1", "{=A1}", "@SUM(A1)", "https://a.example", "<r>x</r>"]
    content = await write("xlsx", [{"=title": text} for text in texts] * repeats)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    cells = [row[0] for row in book.active.iter_rows(max_row=6)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=title", *texts]]


async def test_a_second_reader_finds_every_value_in_its_place(write):
    texts = [" a ", "<&>\"'", "a\nb\r\tc", "\x00\x1f", "_x0041_", "😀"]
    rows = [{f"c{at}": texts[(at + row) % 6] if at % 3 else at * row for at in range(800)} for row in range(30)]
    book = CalamineWorkbook.from_filelike(io.BytesIO(await write("xlsx", rows)))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python() == [
        list(rows[0]),
        *(list(row.values()) for row in rows),
    ]


async def test_the_header_stands_out_filters_and_is_printed_on_each_page(sheet):
    made = await sheet([{"a": "x\ny", "a long heading": "1.50"}] * 3)
    assert (made.auto_filter.ref, made.print_title_rows) == ("A1:B4", "$1:$1")
    assert (made["A1"].font.b, made["A2"].font.b, made["A2"].alignment.wrap_text) == (True, False, True)
    assert (made["B2"].number_format, round(made.column_dimensions["B"].width)) == ("0.00", 20)


async def test_columns_choose_name_and_format_cells(sheet):
    columns = [
        {"key": "sum", "title": "金额", "format": "¥#,##0.00"},
        {"key": "share", "format": "percent:1"},
        {"key": "at", "format": "date:%Y-%m-%d %H:%M"},
        {"key": "zip", "format": "text"},
    ]
    row = {"zip": "10115", "sum": "1234.5", "share": 0.125, "at": "2025-08-19T20:00:00Z", "unused": 1}
    made = await sheet([row], columns, timezone="Asia/Shanghai")
    assert list(made.values) == [
        ("金额", "share", "at", "zip"),
        (1234.5, 0.125, datetime.fromisoformat("2025-08-20T04:00"), "10115"),
    ]
    assert [cell.number_format for cell in made[2][:2]] == ['"¥"#,##0.00', "0.0%"]
    assert (made.title, made.freeze_panes) == ("报告", "A2")


async def test_csv_opens_in_excel_with_text_as_text(write):
    values = ["=1+1", "+1", "-2+3", "@x", "\t=1", " =1", -5, "-1.50", "-", "007", 2**64, 'a,"b"\n北京', None]
    content = await write("csv", [{"=k": value, "n": 1} for value in values])
    assert content.startswith(b"\xef\xbb\xbf")
    assert [row[0] for row in csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))] == [
        *["'=k", "'=1+1", "'+1", "'-2+3", "'@x", "'\t=1", "' =1"],
        *["-5", "-1.50", "-", "007", str(2**64), 'a,"b"\n北京', ""],
    ]


async def test_no_rows_still_give_the_header(write, sheet):
    assert await write("csv", [], [{"key": "a", "title": "A"}]) == b"\xef\xbb\xbfA\r\n"
    assert list((await sheet([], [{"key": "a"}])).values) == [("a",)]
    assert list((await sheet([])).values) == []


@pytest.mark.parametrize(
    ("rows", "columns", "code", "cause"),
    [
        ([{"a": "x" * 32_768}], [], Code.LIMIT_EXCEEDED, '"a" in row 1 has 32,768 characters'),
        ([{"a": "😀" * 16_384}], [], Code.LIMIT_EXCEEDED, "Excel allows 32,767"),
        ([{"a": 1}] * 1_048_576, [], Code.LIMIT_EXCEEDED, "Excel allows 1,048,575"),
        ([dict.fromkeys(map(str, range(16_385)))], [], Code.LIMIT_EXCEEDED, "Excel allows 16,384"),
        ([{"amount": 1}], [{"key": "amuont"}], Code.REFERENCE_MISSING, "amount"),
        ([{"a": "many"}], [{"key": "a", "format": "number:2"}], Code.TYPE_MISMATCH, 'column "a"'),
    ],
)
async def test_what_does_not_fit_is_refused_and_never_cut(write, rows, columns, code, cause):
    with pytest.raises(WorkflowError, match=cause) as refusal:
        await write("xlsx", rows, columns)
    assert refusal.value.code == code
