"""Tables in Word, with columns as wide as their text needs."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, repeat

from deertrail.connectors.documents.markdown_tables import Table
from deertrail.connectors.documents.typography import text_width
from deertrail.connectors.documents.word_package import PAGE_WIDTH, Package
from deertrail.errors import Code, WorkflowError

MAX_COLUMNS = 63

_LETTER, _PADDING = 125, 240  # Generous, since a reader may lack the font and get a wider one.
_SMALL_LETTER = 100
_LONGEST_UNBROKEN = 20
_SHORT_TABLE = 12
_WORD = re.compile(r"[!-~¡-ԯ]+")


def write_table(table: Table, package: Package, indent: int, runs: Callable[[str], str]) -> Iterator[str]:
    if len(table.aligns) > MAX_COLUMNS:
        raise WorkflowError(
            Code.LIMIT_EXCEEDED,
            f"A table has {len(table.aligns):,} columns, and Word allows {MAX_COLUMNS}. "
            "Choose fewer with table(columns), or write the rows as xlsx.",
        )
    titles = chain(table.rows[0], repeat(""))
    needs = list(map(_needs, titles, table.columns()))
    letters, padding = sum(least for least, _ in needs), _PADDING * len(needs)
    small = letters * _LETTER + padding > PAGE_WIDTH - indent
    letter = _SMALL_LETTER if small else _LETTER
    if letters * letter + padding > PAGE_WIDTH * 1.1:
        package.landscape = True
    widths = _share(
        [(least * letter + _PADDING, most * letter + _PADDING) for least, most in needs], package.width - indent
    )

    yield (
        f'<w:tbl><w:tblPr><w:tblStyle w:val="TableGrid"/><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f'<w:tblInd w:w="{indent}" w:type="dxa"/><w:tblLayout w:type="fixed"/>'
        '<w:tblLook w:val="0420" w:firstRow="1"/></w:tblPr><w:tblGrid>'
    )
    yield from (f'<w:gridCol w:w="{width}"/>' for width in widths)
    yield "</w:tblGrid>"

    def openings(style: str, shading: str, keep: bool) -> list[str]:
        return [
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{shading}<w:vAlign w:val="center"/></w:tcPr><w:p><w:pPr>'
            f'<w:pStyle w:val="{style}{"Small" * small}"/>{"<w:keepNext/>" * keep}<w:jc w:val="{align}"/></w:pPr>'
            for width, align in zip(widths, table.aligns, strict=True)
        ]

    def row(cells: list[str], starts: list[str], properties: str) -> str:
        texts = [*map(runs, cells), *[""] * (len(starts) - len(cells))]
        xml = "".join([f"{start}{text}</w:p></w:tc>" for start, text in zip(starts, texts, strict=True)])
        # A row that may not split is cut off where it is taller than a page.
        whole = "<w:cantSplit/>" * (max(map(len, cells)) < 200 and "".join(cells).count("\n") < 10)
        return f"<w:tr><w:trPr>{whole}{properties}</w:trPr>{xml}</w:tr>"

    shading = '<w:shd w:val="clear" w:color="auto" w:fill="E4EBF3"/>'
    yield row(table.rows[0], openings("TableHeading", shading, keep=True), "<w:tblHeader/>")
    kept, free = openings("TableText", "", keep=True), openings("TableText", "", keep=False)
    for number, cells in enumerate(table.rows[1:], 2):
        yield row(cells, kept if number < len(table.rows) <= _SHORT_TABLE else free, "")
    yield "</w:tbl>"


def _needs(title: str, distinct: set[str]) -> tuple[int, int]:
    """In letters: the width at which no word or figure is broken, and that at which no line is."""
    widest = max(map(text_width, distinct), default=0)
    longest_word = max(map(len, _WORD.findall(" ".join(distinct))), default=0)
    title_word = max(map(len, _WORD.findall(title)), default=0) + 1  # One more, because it is bold.
    least = min(max(longest_word, title_word, min(widest, 8), min(text_width(title), 4)), _LONGEST_UNBROKEN)
    return least, max(least, min(max(widest, text_width(title) + 1), 80))


def _share(needs: list[tuple[int, int]], room: int) -> list[int]:
    """Fills the room. Where it is short, narrow columns get all they need and the wide ones wrap."""
    least, most = sum(need[0] for need in needs), sum(need[1] for need in needs)
    if most <= room:
        return [need[1] + (room - most) // len(needs) for need in needs]
    if least >= room:
        return [need[0] * room // least for need in needs]
    widths = [need[0] for need in needs]
    spare = room - least
    for served, index in enumerate(sorted(range(len(needs)), key=lambda index: needs[index][1] - needs[index][0])):
        extra = min(needs[index][1] - needs[index][0], spare // (len(needs) - served))
        widths[index] += extra
        spare -= extra
    return widths
