"""Setting values into plain text, Markdown and HTML so that they stay text."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from deertrail.jsontext import Json

Format = Literal["text", "markdown", "html"]
Notation = Literal["markdown", "html"]
Escaper = Callable[[str], str]


class Markup(str):
    """Text that is not to be escaped (again). It exists only while a Markdown or HTML template is rendered."""

    __slots__ = ()


as_json = msgspec.json.Encoder(enc_hook=str).encode
as_sorted_json = msgspec.json.Encoder(enc_hook=str, order="sorted").encode

_ENTITY_START = re.compile(r"&(?=#?[A-Za-z0-9]*+(?:;|\Z))")
_UNDERSCORE = re.compile(r"_(?:(?<![^\W_]_)|(?![^\W_]))")  # inside a word it means nothing
_HEADING_END = re.compile(r"#(?<![^ \t]#)(?=#*+[^\S\r\n]*+\Z)")
_ALWAYS = {**{char: f"\\{char}" for char in "\\`*[]|~"}, "<": "&lt;", "\n": "&#10;", "\r": "&#13;"}
_ESCAPES = _ALWAYS | {"&": "&amp;", "_": "\\_", "#": "\\#"}
_INLINE = re.compile(
    "|".join([*map(re.escape, _ALWAYS), _ENTITY_START.pattern, _UNDERSCORE.pattern, _HEADING_END.pattern])
)
_BLOCK_START = re.compile(r"[>:=]|[-+](?![^-\s:|])|#{1,6}(?!\S)|[0-9]{1,9}+[.)](?!\S)")
_IN_TARGET = re.compile(r"(?:\]\([^\s)]*+|<[A-Za-z][^<>\n]*+|\n(?:```|~~~)[^\n]*+)\Z")
_ENDS_TARGET = re.compile(r"""[\\`*\[\]|~<>()"'\s]""")
_JOINS_LINK = re.compile(r"\A\(|!\Z")
_FITS_CODE_SPAN = re.compile(r"[^`|<\[\r\n]++")
_LOOK_BACK = 500
_LINE_END = re.compile(r"\r\n?|\n")
_FENCE = re.compile(r"^( {0,3})(`{3,}+(?!.*`)|~{3,}+)(.*)", re.MULTILINE)
_FENCE_START = re.compile(r"(?<![^\r\n])(?=[ \t]*+[`~])")


def as_text(value: Json) -> str:
    """Strings as they are, null as nothing, anything else as compact JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else as_json(value).decode()


def escape(value: Json, format: Format) -> str:
    """The value as text that is safe anywhere in a line: at its start, in a heading, in a table's cell."""
    text = as_text(value)
    if format == "text" or type(text) is Markup:
        return text
    return html.escape(text) if format == "html" else _escape_markdown(text)


def escape_all(texts: list[str], format: Notation) -> list[str]:
    """`escape` for each, done once for texts that repeat."""
    if Markup in map(type, texts):
        return [escape(text, format) for text in texts]
    distinct = set(texts)
    escaped = dict(zip(distinct, map(html.escape if format == "html" else _escape_markdown, distinct), strict=True))
    return list(map(escaped.__getitem__, texts))


def escapers(wording: Sequence[str], format: Format, whole: bool) -> list[Escaper]:
    """How to escape the value between each two pieces of the author's wording.

    `whole` says that the wording is a whole document, so that its two ends are ends of lines.
    """
    if format != "markdown":
        return [html.escape if format == "html" else str] * (len(wording) - 1)
    # "x" stands for what is unknown here: another value, or whatever surrounds a fragment.
    edge = "\n" if whole else "x"
    found: list[Escaper] = []
    fence, before = "", edge
    for at, piece in enumerate(wording[:-1]):
        fence = _open_fence(fence, f"{before[-1]}{piece}x")
        before = (before + piece)[-_LOOK_BACK:]
        after = wording[at + 1] + (edge if at + 2 == len(wording) else "x")
        if _IN_TARGET.search(before):
            found.append(_escape_target)
        elif whole and fence[:1] in ("`", "~"):
            found.append(_escape_code_block)
        else:
            found.append(_prose_escaper(before, after))
        before += "x"
    return found


def _prose_escaper(before: str, after: str) -> Escaper:
    if before.endswith("\n") and after.startswith(("\n", "\r")):
        return lambda text: "\n".join(map(_escape_markdown, _LINE_END.split(text)))
    if before.endswith((" `", "\n`")) and after.startswith("`") and before.rpartition("\n")[2].count("`") % 2:
        return lambda text: text if _FITS_CODE_SPAN.fullmatch(text) else _escape_markdown(text)
    if before.endswith("]") or after.startswith("["):
        return lambda text: _JOINS_LINK.sub(r"\\\g<0>", _escape_markdown(text))
    return _escape_markdown


def _escape_target(text: str) -> str:
    """For a link's address, a tag's attribute or a code block's language, where backslashes do not always work."""
    text = _ENDS_TARGET.sub(lambda match: _entity(match[0]), _ENTITY_START.sub("&amp;", text))
    return _UNDERSCORE.sub(_entity("_"), text)


def _escape_code_block(text: str) -> str:
    """Escapes would show here. A zero-width space keeps a line from closing the block."""
    return _FENCE_START.sub("\u200b", text)


def _open_fence(fence: str, wording: str) -> str:
    """The opening of the code block that is open after this wording, with its indentation."""
    for indent, marks, rest in _FENCE.findall(wording):
        if not fence:
            fence = indent + marks
        elif marks.startswith(fence.lstrip()) and not rest.strip():
            fence = ""
    return fence


def _escape_markdown(text: str) -> str:
    if not text or text.isalnum():
        return text
    text = _INLINE.sub(_escape_of, text)
    if start := _BLOCK_START.match(text):
        at = start.end() - 1 if text[0].isdigit() else 0
        text = f"{text[:at]}\\{text[at:]}"
    # Space at either end would be dropped, start a code block or undo the emphasis around the value.
    if text[0].isspace():
        text = _entity(text[0]) + text[1:]
    if text[-1].isspace():
        text = text[:-1] + _entity(text[-1])
    return text


def _escape_of(found: re.Match[str]) -> str:
    return _ESCAPES[found[0]]


def _entity(char: str) -> str:
    return f"&#{ord(char)};"
