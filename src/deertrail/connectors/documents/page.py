"""Markdown as one HTML file that runs nothing and loads nothing."""

from collections.abc import Sequence
from html import escape
from string import Template

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

from deertrail.connectors.documents import markdown
from deertrail.connectors.documents.markdown_tables import Marked, Table
from deertrail.connectors.documents.packing import template
from deertrail.connectors.documents.typography import east_asian_language

_PAGE = Template(template("page.html"))


class _Renderer(RendererHTML):
    def text(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return _lines(tokens[idx].content)

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        address = str(tokens[idx].attrs["src"])
        label = escape(markdown.plain_text(tokens[idx].children or []) or address)
        in_link = idx > 0 and tokens[idx - 1].type == "link_open"
        return label if in_link else f'<a href="{escape(address)}">{label}</a>'

    def table(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        table: Table = tokens[idx].meta["table"]
        classes = ["" if align == "left" else f' class="{align}"' for align in table.aligns]

        def content(cell: str) -> str:
            return self.renderInline(cell.inline, options, env) if type(cell) is Marked else _lines(cell)

        def row(cells: list[str], tag: str) -> str:
            html = "".join([f"<{tag}{css}>{content(cell)}</{tag}>" for cell, css in zip(cells, classes, strict=False)])
            missing = len(classes) - len(cells)
            return f'<tr>{html}<{tag} colspan="{missing}"></{tag}></tr>\n' if missing else f"<tr>{html}</tr>\n"

        head, body = row(table.rows[0], "th"), "".join(row(cells, "td") for cells in table.rows[1:])
        return f'<div class="table"><table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody>\n</table></div>\n'


def _lines(text: str) -> str:
    return text if markdown.needs_no_escape(text) else escape(markdown.printable(text)).replace("\n", "<br>")


def write_page(text: str, name: str) -> bytes:
    tokens = markdown.parse(text)
    page = _PAGE.substitute(
        language=east_asian_language(text) or "",
        title=escape(markdown.title_of(tokens) or name),
        body=_Renderer().render(tokens, markdown.MARKDOWN.options, {}),
    )
    return markdown.printable(page).encode()
