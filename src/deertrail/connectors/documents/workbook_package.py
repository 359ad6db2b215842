"""An .xlsx of one sheet, with a frozen header that filters and repeats on each printed page.

The XML is written as text, since XlsxWriter takes several times as long for each cell.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain
from string import Template, ascii_uppercase

from deertrail.connectors.documents.packing import pack, template

# The styles that styles.xml has, before those of the number formats.
_PLAIN, _HEADING, _WRAPPED = _FIXED_STYLES = range(3)
_FIRST_OWN_FORMAT = 164
_NOT_IN_SHEET_NAMES = re.compile("[][\x00-\x1f:*?/\\\\'\ufffe\uffff\U00010000-\U0010ffff]")
# What XML cannot hold is written _x0001_, and so is the start of text that already looks like that.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_SMALL_PARTS = {
    "_rels/.rels": "package.rels",
    "xl/_rels/workbook.xml.rels": "workbook.rels",
    "xl/workbook.xml": "workbook.xml",
    "xl/styles.xml": "styles.xml",
}


class Sheet:
    """A cell is the XML that follows its address, or "" if it is empty."""

    def __init__(self, title: str, widths: list[int], row_count: int) -> None:
        name = _NOT_IN_SHEET_NAMES.sub("_", title)[:31]
        self._name = "Sheet1" if name.lower() in ("", "history") else name  # Excel keeps that name for itself.
        self._widths = widths
        self._letters = list(map(_letters, range(len(widths))))
        self._last_row = row_count + 1
        self._strings: dict[str, int] = {}
        self._styles: dict[str, int] = {}

    def heading(self, text: str) -> str:
        return self.text(text, _HEADING)

    def text(self, text: str, style: int = _PLAIN) -> str:
        index = self._strings.setdefault(text, len(self._strings))
        style = style or (_WRAPPED if "\n" in text else _PLAIN)
        return f' s="{style}" t="s"><v>{index}</v></c>' if style else f' t="s"><v>{index}</v></c>'

    def number(self, digits: str, format: str) -> str:
        if not format:
            return f"><v>{digits}</v></c>"
        style = self._styles.get(format) or self._styles.setdefault(format, len(_FIXED_STYLES) + len(self._styles))
        return f' s="{style}"><v>{digits}</v></c>'

    def boolean(self, value: bool) -> str:
        return f' t="b"><v>{value:d}</v></c>'

    def zip(self, rows: Iterable[Sequence[str]]) -> bytes:
        return pack(self._parts(rows))

    def _parts(self, rows: Iterable[Sequence[str]]) -> Iterator[tuple[str, Iterable[str]]]:
        """The strings and the styles are known only once the rows have been written."""
        yield "[Content_Types].xml", [template("xlsx/content-types.xml")]
        yield "xl/worksheets/sheet1.xml", self._around("sheet.xml", self._rows(rows))
        strings = (f'<si><t xml:space="preserve">{_xml_text(text)}</t></si>' for text in self._strings)
        yield "xl/sharedStrings.xml", self._around("strings.xml", strings)
        values = self._values()
        for path, name in _SMALL_PARTS.items():
            yield path, [Template(template(f"xlsx/{name}")).substitute(values)]

    def _around(self, name: str, body: Iterable[str]) -> Iterable[str]:
        before, after = (Template(half).substitute(self._values()) for half in template(f"xlsx/{name}").split("$body"))
        return chain([before], body, [after])

    def _rows(self, rows: Iterable[Sequence[str]]) -> Iterator[str]:
        for number, cells in enumerate(rows, 1):
            line = str(number)
            xml = [f'<c r="{letter}{line}"{cell}' for letter, cell in zip(self._letters, cells, strict=True) if cell]
            yield f'<row r="{line}">{"".join(xml)}</row>'

    def _values(self) -> dict[str, object]:
        name, last = _xml_text(self._name), self._letters[-1] if self._letters else "A"
        area = f"A1:{last}{self._last_row}"
        formats = list(enumerate(self._styles, _FIRST_OWN_FORMAT))
        codes = "".join(f'<numFmt numFmtId="{id}" formatCode="{escape(code)}"/>' for id, code in formats)
        widths = "".join(
            f'<col min="{at}" max="{at}" width="{width}.7" customWidth="1"/>'
            for at, width in enumerate(self._widths, 1)
        )
        ranges = (
            '<definedNames><definedName name="_xlnm._FilterDatabase" localSheetId="0" hidden="1">'
            f"'{name}'!$A$1:${last}${self._last_row}</definedName>"
            f'<definedName name="_xlnm.Print_Titles" localSheetId="0">\'{name}\'!$1:$1</definedName></definedNames>'
        )
        # Excel refuses these lists when they are empty.
        return {
            "name": name,
            "area": area,
            "widths": widths and f"<cols>{widths}</cols>",
            "filter": widths and f'<autoFilter ref="{area}"/>',
            "ranges": widths and ranges,
            "formats": codes and f'<numFmts count="{len(formats)}">{codes}</numFmts>',
            "style_count": len(_FIXED_STYLES) + len(formats),
            "styles": "".join(
                f'<xf numFmtId="{id}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
                for id, _ in formats
            ),
        }


def _xml_text(text: str) -> str:
    return escape(_NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))


def _letters(column: int) -> str:
    """A, B, … Z, AA, AB."""
    before, last = divmod(column, len(ascii_uppercase))
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]
