import io
import random
import re
import zipfile
from xml.etree import ElementTree

import docx
import pytest

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.escaping import escape


@pytest.fixture
def word(write):
    async def word(text):
        return docx.Document(io.BytesIO(await write("docx", text)))

    return word


def texts(document):
    return [paragraph.text for paragraph in document.paragraphs if paragraph.text]


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


async def test_blocks_get_their_styles(word):
    document = await word("# 销售\n\n## Part\n\ntext\n\n- a\n\n1. b\n\n> q\n\n```py\nif a:\n\tb\n```")
    assert [(p.style.name, p.text) for p in document.paragraphs] == [
        ("Heading 1", "销售"),
        ("Heading 2", "Part"),
        ("Body Text", "text"),
        ("List Bullet", "a"),
        ("List Number", "b"),
        ("Quote", "q"),
        ("Code Block", "if a:\n\tb"),
    ]
    assert document.core_properties.title == "销售"
    assert document.styles.element.xpath("//w:rPrDefault//w:rFonts/@w:eastAsia") == ["Microsoft YaHei"]
    assert "PAGE" in document.sections[0].footer._element.xml


async def test_a_table_has_borders_a_repeated_header_and_figures_on_the_right(word):
    table = (await word("Sales:\n| id | note | sum |\n|-|-|-|\n| 007 | a long remark | -1,200.50 |\n")).tables[0]
    assert cells(table) == [["id", "note", "sum"], ["007", "a long remark", "-1,200.50"]]
    assert table.style.element.xpath(".//w:tblBorders/w:insideV")
    assert table.rows[0]._tr.xpath("w:trPr/w:tblHeader")
    assert len(table.rows[0]._tr.xpath(".//w:shd")) == 3
    assert table.rows[1]._tr.xpath(".//w:jc/@w:val") == ["left", "left", "right"]
    assert table.columns[0].width < table.columns[2].width < table.columns[1].width


@pytest.mark.parametrize(
    ("text", "rows", "paragraphs"),
    [
        ("|a|b|\n|-|-|\n|1<br>2|x<BR />y|", [["1\n2", "x\ny"]], []),
        ("|a|b|\n|-|-|\n|1|2|3|4|", [["1", "2 | 3 | 4"]], []),
        ("|a|b|\n|-|-|\n|`x|y`|2|", [["x|y", "2"]], []),
        ("|a|b|\n|-|\n|1|", [["1", ""]], []),
        ("|a|b|\n|-|-|\n|1|2|\nAfter a | b", [["1", "2"]], ["After a | b"]),
        ("a|b\n-|-\n1|2\nAfter", [["1", "2"]], ["After"]),
        ("- item\n|a|b|\n|-|-|\n|1|2|", [["1", "2"]], ["item"]),
        ("- item\n\n  |a|b|\n  |-|-|\n  |1|2|\n- next", [["1", "2"]], ["item", "next"]),
        ("\ufeffText\r\n|a|b|\r\n|-|-|\r\n|1|2|\r\n", [["1", "2"]], ["Text"]),
    ],
)
async def test_untidy_tables_lose_nothing(word, text, rows, paragraphs):
    document = await word(text)
    assert cells(document.tables[0]) == [["a", "b"], *rows]
    assert texts(document) == paragraphs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\ntwo", ["one\ntwo"]),
        ("a\x00b\x1bc\x0cd&#12;e\uffff", ["a\ufffdb\ufffdc\nd\ne\ufffd"]),
        ("<script>x()</script> <b>y</b> <!-- z -->", ["<script>x()</script> <b>y</b> <!-- z -->"]),
        ("138****1234 139****5678 3*4*5 张**，李**", ["138****1234 139****5678 3*4*5 张**，李**"]),
        ("```markdown\n# T\n\n```\ncode\n```\n\nend\n```\n", ["T", "code", "end"]),
        ("Here:\n```md\n# The title\ncut short", ["Here:", "The title", "cut short"]),
        ("# Guide\n```markdown\n# An example of a heading\n```", ["Guide", "# An example of a heading"]),
        ("a[^1]\n\n[^1]: note\n\n[2]: https://a.example", ["a[^1]", "[^1]: note", "[2]: https://a.example"]),
        ("see [this][s]\n\n[s]: https://a.example", ["see this"]),
        ("- [x] done\n- [ ] open", ["☑ done", "☐ open"]),
    ],
)
async def test_untidy_text_loses_nothing(word, text, expected):
    assert texts(await word(text)) == expected


@pytest.mark.parametrize(
    ("text", "bold"),
    [
        ("**注意：**后文", "注意："),
        ("前文**“重点”**后文", "“重点”"),
        ("增长**12%**左右", "12%"),
        ("**Note:**x", "Note:"),
    ],
)
async def test_bold_needs_no_space_beside_it(word, text, bold):
    paragraph = (await word(text)).paragraphs[0]
    assert paragraph.text == text.replace("*", "")
    assert [run.text for run in paragraph.runs if run.bold] == [bold]


@pytest.mark.asyncio(loop_scope="module")
async def test_lists_nest_and_restart(write, read):
    text = "1. a\n  - b\n2. c\n   1. d\n   2. e\n3. f\n   1. g\n\nThen\n\n1. h\n\nAnd\n\n7. i\n8. j"
    result = await read("a.docx", await write("docx", text))
    assert result.data["text"].replace("\n\n", "\n") == text.replace("\n\n", "\n").replace("  - b", "   - b")


async def test_only_web_links_are_links_and_nothing_is_loaded(write, tmp_path):
    (secret := tmp_path / "secret.png").write_text("private")
    text = f"[a](https://a.example/?x=1&y=2) ![b](https://b.example/i.png) ![c]({secret}) [d](javascript:x) <img src=x>"
    content = await write("docx", text)
    paragraph = docx.Document(io.BytesIO(content)).paragraphs[0]
    assert [link.url for link in paragraph.hyperlinks] == ["https://a.example/?x=1&y=2", "https://b.example/i.png"]
    assert paragraph.text == f"a b ![c]({secret}) [d](javascript:x) <img src=x>"
    assert not [name for name in zipfile.ZipFile(io.BytesIO(content)).namelist() if "media" in name]
    page = (await write("html", text)).decode()
    assert re.findall('href="(.*?)"', page) == ["https://a.example/?x=1&amp;y=2", "https://b.example/i.png"]
    assert "<img" not in page
    assert "default-src 'none'" in page


async def test_a_page_has_its_title_language_and_tables(write):
    page = (await write("html", "# 月报 </title>\n\n|a|b|\n|-|-|\n|<i>x&#10;y|**2**|")).decode()
    assert '<html lang="zh-CN">' in page
    assert "<title>月报 &lt;/title&gt;</title>" in page
    assert '<tr><td>&lt;i&gt;x<br>y</td><td class="right"><strong>2</strong></td></tr>' in page


async def test_a_wide_table_turns_the_page(word):
    document = await word("|revenue" * 14 + "|\n" + "|-" * 14 + "|\n" + "|1,234,567.00" * 14 + "|")
    assert document.sections[0].page_width > document.sections[0].page_height


@pytest.mark.parametrize(
    ("text", "cause"), [("|a" * 64 + "\n" + "|-" * 64, "Word allows 63"), (">" * 200 + "x", "nests")]
)
async def test_what_word_cannot_show_is_refused(write, text, cause):
    with pytest.raises(WorkflowError, match=cause) as refusal:
        await write("docx", text)
    assert refusal.value.code == Code.LIMIT_EXCEEDED


PIECES = [
    *"*_`|\\[]()<>&#-~!:\"' \t\n\n",
    "**",
    "```",
    "\n\n",
    "\n- ",
    "\n1. ",
    "\n> ",
    "\n|-|-|\n",
    "<br>",
    "中",
    "，",
]


async def test_any_markup_gives_well_formed_xml_with_every_word(write):
    chance = random.Random(1)
    for _ in range(300):
        words = [f"w{number}x" for number in range(12)]
        text = "".join("".join(chance.choices([*PIECES, "\x00", "\x0b"], k=3)) + word for word in words)
        archive = zipfile.ZipFile(io.BytesIO(await write("docx", text)))
        shown = "".join(ElementTree.fromstring(archive.read("word/document.xml")).itertext())
        page = (await write("html", text)).decode()
        # The rest of a fence's first line names the language.
        expected = [word for word in words if not re.search(f"(```|~~~).*{word}", text)]
        assert [word for word in expected if word not in shown or word not in page] == [], text


async def test_escaped_values_read_back_as_they_were(word):
    chance = random.Random(2)
    values = ["".join(chance.choices([*PIECES, "a", "1"], k=6)) for _ in range(300)]
    table = "|n|v|\n|-|-|\n" + "".join(f"| 1 | {escape(value, 'markdown')} |\n" for value in values)
    document = await word(table + "\n" + "\n\n".join(escape(value, "markdown") for value in values))
    assert [row[1] for row in cells(document.tables[0])[1:]] == values
    assert texts(document) == values
