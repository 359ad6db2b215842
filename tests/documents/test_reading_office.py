"""PDF, Word and Excel. The cases share one event loop, and so one reader process."""

import asyncio
import io
import zipfile
from datetime import date, datetime, time, timedelta

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from deertrail.errors import Code, WorkflowError

pytestmark = pytest.mark.asyncio(loop_scope="module")


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(*texts, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        stream.set_data(f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.update(names(Resources=names(Font=names(F=font))))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)


def workbook(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    return saved(book.save)


def archive(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr(name, content)
    return buffer.getvalue()


async def test_a_pdf_gives_its_pages_in_order_and_names_those_without_text(read):
    result = await read("no-extension", pdf("one", "", "three", password=""))
    assert result.data == {"text": "one\n\nthree"}
    assert result.warnings[0].endswith("left out: 2.")


async def test_word_gives_paragraphs_and_tables_in_order(read):
    document = docx.Document()
    document.add_heading("合同", 1)
    document.add_paragraph("first", style="List Number")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "both"
    table.cell(1, 0).text, table.cell(1, 1).text = "a|b", "c\nd"
    document.add_paragraph("second", style="List Number")
    changed = document.add_paragraph("Pay ")._p
    changed.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>10</w:delText></w:r></w:del>"))
    changed.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>20</w:t></w:r></w:ins>"))
    control = "<w:sdtContent><w:p><w:r><w:t>signed</w:t></w:r></w:p></w:sdtContent>"
    changed.addnext(parse_xml(f"<w:sdt {nsdecls('w')}>{control}</w:sdt>"))
    assert (await read("a.docx", saved(document.save))).data["text"].split("\n\n") == [
        "# 合同",
        "1. first",
        "| both |  |\n| --- | --- |\n| a\\|b | c<br>d |",
        "2. second",
        "Pay 20",
        "signed",
    ]


async def test_cells_keep_their_types(read):
    values = ["007", 3, 2.5, True, None, date(2025, 8, 19), datetime.fromisoformat("2025-08-19T08:30"), time(8, 30)]
    content = workbook(Data=[list("abcdefghij"), [*values, timedelta(hours=30), "#DIV/0!"]])
    [row] = (await read("a.xlsx", content)).data["rows"]
    assert list(row.values()) == [
        *["007", 3, 2.5, True, None],
        *["2025-08-19", "2025-08-19T08:30:00", "08:30:00", "30:00:00", "#DIV/0!"],
    ]
    assert type(row["b"]) is int


async def test_a_sheet_as_people_lay_it_out_gives_clean_rows(read):
    def merge(book):
        book["Sales"].merge_cells("B1:C1")
        book["Sales"].merge_cells("B4:B5")

    rows = [[None, "Report"], [], [None, "area", "sum"], [None, "north", 1], [None, None, 2], [], [None, "Total", 3]]
    result = await read("a.xlsx", workbook(merge, Notes=[["Read me"]], Sales=rows))
    assert result.data["rows"] == [{"area": "north", "sum": 1}, {"area": "north", "sum": 2}]
    assert result.data["text"].startswith("## Notes\n\nRead me\n\n## Sales\n\nReport\n\n| area | sum |\n| --- | --- |")
    assert (result.metadata["sheet"], result.metadata["headerRow"]) == ("Sales", 3)


async def test_a_sheet_is_chosen_by_name_or_number(read):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    content = workbook(hide, **{name: [["a", "b"], [name, 1]] for name in ("North", "Old", "2025")})
    first = await read("a.xlsx", content)
    assert first.warnings == ['The rows are those of the sheet "North". Set "sheet" to read "2025".']
    assert "Old" not in first.data["text"]
    for sheet, name in [(2, "2025"), (2025, "2025"), ("north", "North"), ("Old", "Old")]:
        assert (await read("a.xlsx", content, sheet=sheet)).data["rows"] == [{"a": name, "b": 1}]
    with pytest.raises(WorkflowError, match='Did you mean "North"'):
        await read("a.xlsx", content, sheet="Nort")


OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
UNREADABLE = {
    "locked.pdf": (pdf("x", password="secret"), "password"),
    "scan.pdf": (pdf(""), "OCR"),
    "cut.pdf": (pdf("x")[:200], "damaged"),
    "page.pdf": (b"<html>Sign in</html>", "not a real .pdf"),
    "cut.xlsx": (workbook(A=[["a"]])[:-100], "damaged"),
    "hollow.xlsx": (archive("xl/workbook.xml", "<"), "damaged"),
    "blank.xlsx": (workbook(A=[]), "no cell with a value"),
    "stray.xlsx": (workbook(lambda book: book["A"].cell(1_048_576, 16_384, "x"), A=[["a"]]), "far outside"),
    "nothing.xlsx": (b"", "empty"),
    "hollow.docx": (archive("word/document.xml", "<"), "damaged"),
    "locked.docx": (OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "password"),
    "old.doc": (OLD_OFFICE + "WordDocument".encode("utf-16-le"), "Save it as .docx"),
    "slides.pptx": (archive("ppt/presentation.xml", ""), "slides"),
    "photo.png": (b"\x89PNG\r\n", "picture"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_a_file_that_cannot_be_read_is_named_with_the_cause(read, name):
    content, cause = UNREADABLE[name]
    with pytest.raises(WorkflowError, match=f'"{name}".*{cause}') as refusal:
        await read(name, content)
    assert refusal.value.code == Code.INPUT_INVALID


async def test_a_zip_that_unpacks_too_far_is_refused(read):
    with pytest.raises(WorkflowError, match=r"unpacks.*MAX_RESULT_BYTES"):
        await read("a.docx", archive("word/document.xml", bytes(1_000_000)), max_result_bytes=100_000)


async def test_a_read_that_is_stopped_leaves_nothing_for_the_next(read):
    long = workbook(lambda book: None, A=[["n"], *([n] for n in range(20_000))])
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(read("a.xlsx", long), 0.02)
    assert (await read("a.pdf", pdf("next"))).data == {"text": "next"}


async def test_a_sheet_that_needs_too_much_memory_fails_alone(read):
    content = workbook(lambda book: book["A"].cell(1_000_000, 90, "far"), A=[["a"]])
    with pytest.raises(WorkflowError, match="MAX_RESULT_BYTES") as refusal:
        await read("a.xlsx", content)
    assert refusal.value.code == Code.LIMIT_EXCEEDED
    assert (await read("a.pdf", pdf("next"))).data == {"text": "next"}
