"""Setting values into plain text, Markdown and HTML so that they stay text."""

import html
import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from deertrail.jsontext import Json

Format = Literal["text", "markdown", "html"]


class Markup(str):
    """Text that is not to be escaped (again). It exists only while a Markdown or HTML template is rendered."""

    __slots__ = ()


as_json = msgspec.json.Encoder(enc_hook=str).encode

_INLINE = re.compile(
    r"[\\`*\[\]|~<\r\n]|&(?=#?[A-Za-z0-9]*+(?:;|\Z))|(?<![^\W_])_|_(?![^\W_])|(?<![^ \t])#(?=#*+\s*+\Z)"
)
_BLOCK_START = re.compile(r"[>:=]|[-+](?![^-\s:|])|#{1,6}(?!\S)|[0-9]{1,9}[.)](?!\S)")
_ENDS_TARGET = re.compile(r"""[()"':>\s]""")
_ENTITIES = {"<": "&lt;", "&": "&amp;", "\n": "&#10;", "\r": "&#13;"}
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


def fill_markdown(wording: Sequence[str], texts: Sequence[str], whole: bool) -> list[str]:
    """Each text, escaped for its place between two pieces of the author's wording.

    `whole` says that the wording is a whole document, so that its two ends are ends of lines.
    """
    filled = []
    fence = ""
    for at, text in enumerate(texts):
        # "x" stands for a neighbour that is unknown here: another value, or whatever surrounds a fragment.
        before = ("\n" if whole and not at else "x") + wording[at]
        after = wording[at + 1] + ("\n" if whole and at + 1 == len(texts) else "x")
        fence = _open_fence(fence, before + "x")
        if type(text) is Markup:
            fence = _open_fence(fence, before[-1] + text)
            filled.append(str(text))
        elif whole and fence[:1] in ("`", "~"):
            # Escapes show in code. A zero-width space keeps a line from closing the block.
            filled.append(_FENCE_START.sub("\u200b", text))
        else:
            filled.append(_escape_between(before, text, after))
    return filled


def _escape_between(before: str, text: str, after: str) -> str:
    if before.endswith("\n") and after.startswith(("\n", "\r")):
        return "\n".join(map(_escape_markdown, _LINE_END.split(text)))
    if before.endswith((" `", "\n`")) and after.startswith("`") and text and not re.search(r"[`|<\[\r\n]", text):
        return text
    escaped = _escape_markdown(text)
    if before.endswith(("](", '="', "='")):
        return _ENDS_TARGET.sub(lambda match: _entity(match[0]), escaped)
    if before.endswith("]") and escaped.startswith("("):
        escaped = "\\" + escaped
    if after.startswith("[") and escaped.endswith("!"):
        escaped = escaped[:-1] + "\\!"
    return escaped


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
    text = _INLINE.sub(lambda match: _ENTITIES.get(match[0]) or "\\" + match[0], text)
    if start := _BLOCK_START.match(text):
        at = start.end() - 1 if text[0].isdigit() else 0
        text = f"{text[:at]}\\{text[at:]}"
    # Space at either end would be dropped, start a code block or undo the emphasis around the value.
    if text[0].isspace():
        text = _entity(text[0]) + text[1:]
    if text[-1].isspace():
        text = text[:-1] + _entity(text[-1])
    return text


def _entity(char: str) -> str:
    return f"&#{ord(char)};"
