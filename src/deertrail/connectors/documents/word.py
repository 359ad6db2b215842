"""Markdown as the body of a Word document.

The XML is written as text. python-docx takes quadratic time on tables, and has no lists, links or page numbers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from markdown_it.token import Token

from deertrail.connectors.documents import markdown, word_tables
from deertrail.connectors.documents.markdown_tables import Marked, Table
from deertrail.connectors.documents.word_package import INDENT, MAX_LIST_LEVEL, Package, run, xml_text

_MARKS = {"strong": "<w:b/>", "em": "<w:i/>", "s": "<w:strike/>"}
_MAX_INDENT = 12 * INDENT


@dataclass
class _List:
    numbering: int
    style: str
    level: int


def write_word(text: str, name: str) -> bytes:
    tokens = markdown.parse(text)
    package = Package(markdown.title_of(tokens) or name, text)
    return package.zip(_Body(package).write(tokens))


class _Body:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._written: list[Iterable[str]] = []
        self._lists: list[_List] = []
        self._quotes = 0
        self._heading: str | None = None
        self._item: dict[str, Any] | None = None
        """A list item whose bullet or number has not been written yet."""
        self._after_table = False

    def write(self, tokens: list[Token]) -> Iterator[str]:
        for token, following in zip(tokens, [*tokens[2:], None, None], strict=False):
            if token.type == "inline":
                self._text(token.children or [], introduces_table=bool(following and following.type == "table"))
            elif token.nesting:
                self._enter_or_leave(token)
            else:
                self._write_bare_marker()
                self._block(token)
            yield from chain.from_iterable(self._written)
            self._written.clear()
        if self._after_table or not tokens:
            yield "<w:p/>"  # Word wants the body to end in a paragraph.

    def _enter_or_leave(self, token: Token) -> None:
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                self._write_bare_marker()
                level = min(len(self._lists), MAX_LIST_LEVEL)
                start = int(token.attrs.get("start", 1)) if token.tag == "ol" else None
                style = "ListBullet" if start is None else "ListNumber"
                self._lists.append(_List(self._package.numbering(level, start), style, level))
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
            case "list_item_open":
                self._item = token.meta
            case "list_item_close":
                self._write_bare_marker()
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "heading_open" | "heading_close":
                self._heading = f"Heading{token.tag[1]}" if token.nesting > 0 else None

    def _block(self, token: Token) -> None:
        if token.type == "table":
            self._table(token.meta["table"])
        elif token.type == "hr":
            self._paragraph("Rule", "")
        else:
            self._paragraph("CodeBlock", run(token.content.removesuffix("\n")), inset=120)

    def _text(self, inline: list[Token], introduces_table: bool) -> None:
        runs = self._runs(inline)
        if self._item and "checked" in self._item:
            runs = run("☑ " if self._item["checked"] else "☐ ") + runs
        if self._heading or self._quotes:
            style = self._heading or "Quote"
        elif self._lists:
            style = "ListContinue" if self._item is None else self._lists[-1].style
        else:
            style = "BodyText"
        self._paragraph(style, runs, keep_with_next=introduces_table)

    def _write_bare_marker(self) -> None:
        if self._item is not None:
            self._paragraph(self._lists[-1].style, "")

    def _paragraph(self, style: str, runs: str, *, keep_with_next: bool = False, inset: int = 0) -> None:
        layout = "<w:keepNext/>" if keep_with_next else ""
        hanging = ""
        if self._item is not None:
            within = self._lists[-1]
            layout += f'<w:numPr><w:ilvl w:val="{within.level}"/><w:numId w:val="{within.numbering}"/></w:numPr>'
            hanging = f' w:hanging="{INDENT}"'
        if self._after_table and not self._heading:
            layout += '<w:spacing w:before="200"/>'
        if self._indent:
            layout += f'<w:ind w:left="{self._indent + inset}"{hanging}/>'
        self._written.append([f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{layout}</w:pPr>{runs}</w:p>'])
        self._item, self._after_table = None, False

    @property
    def _indent(self) -> int:
        return min(INDENT * len(self._lists) + INDENT // 2 * self._quotes, _MAX_INDENT)

    def _table(self, table: Table) -> None:
        if self._after_table:
            self._written.append(["<w:p/>"])  # Word would join the two.
        self._written.append(word_tables.write_table(table, self._package, self._indent, self._cell))
        self._after_table = True

    def _cell(self, cell: str) -> str:
        return self._runs(cell.inline) if type(cell) is Marked else run(cell)

    def _runs(self, inline: list[Token]) -> str:
        xml: list[str] = []
        marks: Counter[str] = Counter()
        links: list[str] = []
        for token in inline:
            if token.tag in _MARKS:
                marks[token.tag] += token.nesting
            elif token.type == "link_open":
                links.append(self._link(token, "href", nested=bool(links)))
                xml.append(links[-1])
            elif token.type == "link_close":
                xml.append(links.pop() and "</w:hyperlink>")
            elif token.type == "image":
                link = self._link(token, "src", nested=bool(links))
                label = markdown.plain_text(token.children or []) or str(token.attrs["src"])
                xml += [link, run(label, '<w:rStyle w:val="Hyperlink"/>'), link and "</w:hyperlink>"]
            else:
                style = "Hyperlink" if any(links) else "InlineCode" if token.type == "code_inline" else None
                look = "".join(mark for tag, mark in _MARKS.items() if marks[tag])
                xml.append(run(markdown.plain_text([token]), f'<w:rStyle w:val="{style}"/>{look}' if style else look))
        return "".join(xml)

    def _link(self, token: Token, attribute: str, nested: bool) -> str:
        """The opening tag, or nothing for a link that leads nowhere in Word."""
        address = str(token.attrs[attribute])
        if nested or address.startswith("#"):
            return ""
        tooltip = f' w:tooltip="{xml_text(str(token.attrs["title"])[:255])}"' if "title" in token.attrs else ""
        return f'<w:hyperlink r:id="{self._package.link(address)}"{tooltip}>'
