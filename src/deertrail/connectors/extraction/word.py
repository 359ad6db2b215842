"""The text of a Word document, in reading order, with its headings, lists and tables marked as in Markdown."""

import io
import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from deertrail.connectors.extraction.reading import Reading
from deertrail.connectors.extraction.tables import markdown_table
from deertrail.connectors.extraction.word_numbering import Numbering, child_at, value_of
from deertrail.graph.results import NodeResult

_PARAGRAPH, _TABLE, _TEXT, _TEXT_BOX = qn("w:p"), qn("w:tbl"), qn("w:t"), qn("w:txbxContent")
_FORMULA_TEXT = qn("m:t")
_CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_NOTE_MARKS = {qn("w:footnoteReference"): "", qn("w:endnoteReference"): "e"}
_NOT_SHOWN = {
    *map(qn, ("w:pPr", "w:rPr", "w:del", "w:moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # repeats a text box for old readers
}
_HEADING = re.compile(r"heading ([1-6])", re.IGNORECASE)


def read_word(reading: Reading) -> NodeResult:
    document = docx.Document(io.BytesIO(reading.content))
    parts = {
        rel.reltype.rpartition("/")[2]: rel.target_part for rel in document.part.rels.values() if not rel.is_external
    }
    roots = {name: parse_xml(parts[name].blob) for name in ("numbering", "footnotes", "endnotes") if name in parts}
    styles = {style.get(qn("w:styleId")): style for style in document.styles.element.iterchildren(qn("w:style"))}
    reader = _Reader(styles, Numbering(roots.get("numbering"), styles))

    blocks = list(reader.blocks(document.element.body))
    for name, prefix in (("footnotes", ""), ("endnotes", "e")):
        notes = {note.get(qn("w:id")): " ".join(reader.blocks(note)) for note in roots.get(name, ())}
        blocks += [f"[^{prefix}{number}]: {text}" for number, text in notes.items() if text]
    if not blocks and "image" in parts:
        raise reading.refuse("has pictures but no text. Run text recognition (OCR) on it.")
    reading.check_result_size(sum(map(len, blocks)))
    return NodeResult(data={"text": "\n\n".join(blocks)}, metadata={"format": "word"})


class _Reader:
    """Walks the XML, since python-docx's own text leaves out tracked insertions, content controls and text boxes."""

    def __init__(self, styles: dict[str, Any], numbering: Numbering) -> None:
        names = {key: _HEADING.fullmatch(value_of(style, "name") or "") for key, style in styles.items()}
        self._headings: dict[str | None, str] = {key: "#" * int(name[1]) + " " for key, name in names.items() if name}
        self._numbering = numbering

    def blocks(self, parent: Any) -> Iterator[str]:
        for block in _within(parent, _PARAGRAPH, _TABLE):
            if block.tag == _TABLE:
                kept = (row for row in _within(block, qn("w:tr")) if child_at(row, "trPr", "del") is None)
                if rows := list(map(self._cells, kept)):
                    yield markdown_table(rows)
                continue
            boxes: list[Any] = []
            text = "".join(_characters(block, boxes)).strip()
            deleted = not text and child_at(block, "pPr", "rPr", "del") is not None
            marker = "" if deleted else self._numbering.next_marker(block)
            if text:
                heading = self._headings.get(value_of(block, "pPr", "pStyle"))
                yield (heading + marker.lstrip() if heading else marker) + text
            for box in boxes:
                yield from self.blocks(box)

    def _cells(self, row: Any) -> list[str]:
        cells = [""] * int(value_of(row, "trPr", "gridBefore") or 0)
        for cell in _within(row, qn("w:tc")):
            cells += ["\n".join(self.blocks(cell)), *[""] * (int(value_of(cell, "tcPr", "gridSpan") or 1) - 1)]
        return cells


def _within(parent: Any, *tags: str) -> Iterator[Any]:
    """The nearest descendants with one of the tags, through wrappers such as content controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _within(child, *tags)


def _characters(paragraph: Any, boxes: list[Any]) -> Iterator[str]:
    for piece in _within(paragraph, _TEXT, _FORMULA_TEXT, _TEXT_BOX, *_CHARACTERS, *_NOTE_MARKS):
        if piece.tag == _TEXT_BOX:
            boxes.append(piece)
        elif piece.tag in _NOTE_MARKS:
            yield f"[^{_NOTE_MARKS[piece.tag]}{piece.get(qn('w:id'))}]"
        else:
            yield _CHARACTERS.get(piece.tag) or piece.text or ""
