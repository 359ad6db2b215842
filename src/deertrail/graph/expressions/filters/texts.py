"""Filters for text."""

from urllib.parse import quote

from deertrail.graph.expressions.escaping import Format, Markup, as_text, escape
from deertrail.graph.expressions.filters.definition import define, wording
from deertrail.graph.expressions.kinds import MismatchError, a_text, check_size
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_MAX_SEPARATORS = 50


def _like(original: str, text: str) -> str:
    return Markup(text) if type(original) is Markup else text


def _some_text(value: Json) -> str:
    if not a_text(value):
        raise MismatchError("needs text to look for, but got empty text")
    return str(value)


def _separators(value: Json) -> list[str]:
    if isinstance(value, list) and len(value) > _MAX_SEPARATORS:
        raise MismatchError(f"takes at most {_MAX_SEPARATORS} separators")
    return list(map(_some_text, value if isinstance(value, list) else [value]))


def _is_path(value: Json) -> bool:
    if value not in ("path", "query"):
        raise MismatchError('needs the place "path" or "query"')
    return bool(value == "path")


@define("trim", "The text without the white space at its ends.")
def trim(env: Env, value: Json) -> str:
    return _like(value, a_text(value).strip())


@define("lower", "The text in lower case.")
def lower(env: Env, value: Json) -> str:
    return _like(value, a_text(value).lower())


@define("upper", "The text in upper case.")
def upper(env: Env, value: Json) -> str:
    return _like(value, a_text(value).upper())


@define("replace(a, b)", "The text with every a replaced by b.", _some_text, wording)
def replace(env: Env, value: Json, old: str, new: str, *, format: Format) -> str:
    text = a_text(value)
    if type(text) is Markup:
        new = escape(new, format)
    check_size(len(text) + text.count(old) * (len(new) - len(old)), env)
    return _like(text, text.replace(old, new))


@define("split(sep)", "The list of the pieces between each sep, which may be a list of them.", _separators)
def split(env: Env, value: Json, separators: list[str]) -> list[str]:
    text = a_text(value)
    pieces, size = [text], len(text)
    for separator in separators:
        check_size(size := size + sum(piece.count(separator) for piece in pieces) * (len('"",') - len(separator)), env)
        pieces = [part for piece in pieces for part in piece.split(separator)]
    return [Markup(piece) for piece in pieces] if type(text) is Markup else pieces


@define("characters", "The list of the text's characters.")
def characters(env: Env, value: Json) -> list[str]:
    check_size(len(a_text(value)) * len('"x",'), env)
    return list(value)


@define("byte_length", "How many bytes the text has in UTF-8.")
def byte_length(env: Env, value: Json) -> int:
    return len(a_text(value).encode())


@define('url_encode("path")', 'The value, percent-encoded for a URL\'s "path" or, by default, its "query".', _is_path)
def url_encode(env: Env, value: Json, in_path: bool = False) -> str:
    text = as_text(value)
    if in_path and text in (".", ".."):
        raise MismatchError('refuses "." and "..", which would lead to another place')
    check_size(len(encoded := quote(text, safe="")), env)
    return encoded
