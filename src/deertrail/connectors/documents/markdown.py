"""Reads Markdown as models and people write it. Whatever is not understood stays in the document as text."""

import re
import unicodedata
from collections import Counter

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from deertrail.connectors.documents.markdown_tables import parse_cells, table_rule
from deertrail.errors import Code, WorkflowError

MAX_NESTING = 100

_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*([^`\n]*)$", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)
_LINE_BREAK = re.compile(r"<br\s?/?>\n?", re.IGNORECASE)
_LABEL = re.compile(r"\[([^\[\]\n]+)\]")
_SAFE_LINK = re.compile(r"https?://|mailto:|#", re.IGNORECASE)
_CONTROL = re.compile("\r\n?|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENDS_PHRASE = frozenset(",.;:!?)]，。；：！？、）】》」』”’")
_STARTS_PHRASE = frozenset("([（【《「『“‘")


def parse(text: str) -> list[Token]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    tokens = MARKDOWN.parse(_without_outer_fence(text))
    # Past this depth, the parser skips text without a word.
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        raise WorkflowError(
            Code.LIMIT_EXCEEDED,
            f"The text nests lists or quotes {MAX_NESTING // 2} deep or more, which no page can show. Flatten them.",
        )
    return tokens


needs_no_escape = re.compile("[^\x00-\x1f\ud800-\udfff\ufffe\uffff&<>\"']*+").fullmatch
"""Whether a text can stand in XML or HTML as it is."""


def printable(text: str) -> str:
    """XML cannot hold control characters: page and line feeds become line ends, and the others U+FFFD."""
    return _CONTROL.sub(lambda found: "\n" if found[0][0] in "\r\x0b\x0c" else "\ufffd", text)


def plain_text(inline: list[Token]) -> str:
    return "".join(
        "\n" if token.type.endswith("break") else plain_text(token.children) if token.children else token.content
        for token in inline
    )


def title_of(tokens: list[Token]) -> str | None:
    """The text of the heading that the document starts with."""
    return plain_text(tokens[1].children or []) if tokens and tokens[0].type == "heading_open" else None


def _without_outer_fence(text: str) -> str:
    """Models often wrap a whole answer in a `markdown` fence, at times with a remark before or after it."""
    fences = _FENCE.finditer(text)
    opening = next(fences, None)
    if not opening or opening[2].strip().lower() not in ("markdown", "md"):
        return text
    rest = [fence for fence in fences if fence[1].startswith(opening[1])]
    # Inner fences come in pairs. An answer that was cut short has no closing one.
    if any(fence[2].strip() for fence in rest[1::2]):
        return text
    closing = rest[-1] if len(rest) % 2 and not rest[-1][2].strip() else None
    end, resume = closing.span() if closing else (len(text), len(text))
    before, inside, after = text[: opening.start()], text[opening.end() : end], text[resume:]
    is_example = _HEADING.search(before) or len(inside.strip()) < len(before.strip()) + len(after.strip())
    return text if is_example else f"{before}\n{inside}\n{after}"


def _line_break(state: StateInline, silent: bool) -> bool:
    if not (found := _LINE_BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space beside `**注意：**后文`, which Chinese never has, and takes the stars out of `3*4*5`."""
    start, known = state.pos, len(state.delimiters)
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
        lenient = state.pos - start > 1 or any(unicodedata.east_asian_width(char) in "WF" for char in before + after)
        for delimiter in state.delimiters[known:]:
            if before.isdigit() and after.isdigit():
                delimiter.open = delimiter.close = False
            elif lenient:
                delimiter.open |= not after.isspace() and after not in _ENDS_PHRASE
                delimiter.close |= not before.isspace() and before not in _STARTS_PHRASE
    return True


def _cited_reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A definition is shown nowhere, so a footnote, or a source that nothing refers to, has to stay a paragraph."""
    found = _LABEL.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
    if not found or found[1].startswith("^"):
        return False
    if "labels" not in state.env:
        state.env["labels"] = Counter(_LABEL.findall(state.src.lower()))
    if found[1].upper() in state.env.get("references", ()) or state.env["labels"][found[1].lower()] < 2:
        return False
    return rules_block.reference(state, start, end, silent)


def _nest_shallow_bullets(state: StateCore) -> None:
    """Bullets indented by two spaces under "1." are meant as its sub-list, though CommonMark asks for three."""
    lines = state.src.split("\n")
    tokens: list[Token] = []
    numbered_indent: dict[int, int] = {}
    postponed: dict[int, list[Token]] = {}
    for token in state.tokens:
        if token.type.endswith("list_open") and token.map:
            line = lines[token.map[0]]
            indent = len(line) - len(line.lstrip())
            if token.type == "ordered_list_open":
                numbered_indent[token.level] = indent
            elif tokens and tokens[-1].type == "ordered_list_close" and indent > numbered_indent[token.level]:
                postponed[token.level] = tokens[-2:]
                del tokens[-2:]
        tokens.append(token)
        if token.type == "bullet_list_close":
            tokens += postponed.pop(token.level, [])
    state.tokens[:] = tokens


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_SAFE_LINK.match(url))


MARKDOWN = _Markdown("js-default", {"breaks": True, "tasklists": True, "maxNesting": MAX_NESTING})
MARKDOWN.block.ruler.at("table", table_rule, {"alt": ["paragraph", "reference", "blockquote"]})
MARKDOWN.block.ruler.at("reference", _cited_reference)
MARKDOWN.inline.ruler.at("emphasis", _emphasis)
MARKDOWN.inline.ruler.before("autolink", "line_break", _line_break)
MARKDOWN.core.ruler.after("block", "nest_shallow_bullets", _nest_shallow_bullets)
MARKDOWN.core.ruler.push("cells", parse_cells)
