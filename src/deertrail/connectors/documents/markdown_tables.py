"""Pipe tables. The parser's own rule drops a row's surplus cells, and spends three tokens on every cell."""

import re
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from markdown_it.common.utils import unescapeAll
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_RULER_CELL = re.compile(r":?-+:?")
_PIPE = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"`[^`]+`")
_MARKUP = re.compile(r"[\\`*_~\[<&]")
_ONLY_ESCAPES = re.compile(r"(?:[^\\`*_~\[<&]++|\\[!-/:-@\[-`{-~]|(?<=[^\W_])_(?=[^\W_])|&(?:lt;|amp;|(?!#?\w++;)))*+")
_FIGURE = re.compile(r"[-+−(]?[$€£¥￥]?[-+−]?(?!0\d)\d[\d,]*(\.\d+)?([eE][-+]?\d+)? ?(%|‰|pp|[kKMB]|[万亿]?元?)\)?")
_NO_VALUE = frozenset(("", "-", "--", "–", "—", "——", "/", "n/a", "N/A"))


class Marked(str):
    """The text of a cell that has markup. Any other cell is a plain `str`."""

    __slots__ = ("inline",)
    inline: list[Token]


@dataclass
class Table:
    aligns: list[str]
    """`left`, `center` or `right` for each column."""
    rows: list[list[str]]
    """The header comes first. A row may be shorter than the table is wide, but never longer."""

    def columns(self) -> list[set[str]]:
        """The distinct texts below the header, by column."""
        columns: list[set[str]] = [set() for _ in self.aligns]
        for width, group in groupby(self.rows[1:], len):
            rows = list(group)
            for at in range(width):
                columns[at].update(map(itemgetter(at), rows))
        return columns


def table_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if start + 2 > end or state.is_code_block(start):
        return False
    header, ruler = _line(state, start), _line(state, start + 1)
    if "|" not in header or "|" not in ruler or ruler.startswith("- "):
        return False
    marks = _split(ruler)
    if not all(map(_RULER_CELL.fullmatch, marks)):
        return False
    if silent:
        return True

    titles = _split(header)
    aligns = [{"::": "center", "-:": "right", ":-": "left"}.get(mark[0] + mark[-1], "") for mark in marks]
    table = Table(aligns + [""] * (len(titles) - len(aligns)), [titles])
    interrupters = state.md.block.ruler.getRules("blockquote")
    line = start + 2
    while line < end and state.sCount[line] >= state.blkIndent and "|" in (text := _line(state, line)):
        if text[0] != "|" and (header[0] == "|" != text[-1] or any(r(state, line, end, True) for r in interrupters)):
            break
        table.rows.append(_fit(text, len(table.aligns)))
        line += 1
    state.push("table", "table", 0).meta["table"] = table
    state.line = line
    return True


def parse_cells(state: StateCore) -> None:
    """Runs last, when every link definition is known. Columns of figures are aligned right unless the text says."""
    if state.inlineMode:
        return
    for table in (token.meta["table"] for token in state.tokens if token.type == "table"):
        read = cache(partial(_read_cell, state))
        for row in table.rows:
            if _MARKUP.search("".join(row)):
                row[:] = [read(cell) if _MARKUP.search(cell) else cell for cell in row]
        for index, texts in enumerate(table.columns()):
            values = texts - _NO_VALUE
            figures = bool(values) and all(map(_FIGURE.fullmatch, values))
            table.aligns[index] = table.aligns[index] or ("right" if figures else "left")


def _read_cell(state: StateCore, source: str) -> str:
    if _ONLY_ESCAPES.fullmatch(source):  # The inline parser takes fifty times as long to find that out.
        return unescapeAll(source)
    inline = state.md.parseInline(source, state.env)[0].children or []
    cell = Marked("".join("\n" if token.type == "hardbreak" else token.content for token in inline))
    cell.inline = inline
    return cell


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip(" \t")


def _split(line: str) -> list[str]:
    line = line.removeprefix("|")
    cells = [cell.replace("\\|", "|") for cell in _PIPE.split(line)] if "\\|" in line else line.split("|")
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return list(map(str.strip, cells))


def _fit(line: str, width: int) -> list[str]:
    """Surplus cells come from pipes that were not escaped. Those in code stay there; the rest join the last cell."""
    cells = _split(line)
    if len(cells) > width:
        cells = _split(_CODE_SPAN.sub(lambda code: _PIPE.sub(r"\\|", code[0]), line))
    if len(cells) > width:
        cells[width - 1 :] = [" | ".join(filter(None, cells[width - 1 :]))]
    return cells
