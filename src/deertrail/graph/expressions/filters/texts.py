"""Filters for text."""

from deertrail.graph.expressions.escaping import Format, Markup, escape
from deertrail.graph.expressions.filters.definition import define, wording
from deertrail.graph.expressions.kinds import MismatchError, a_text, check_size
from deertrail.graph.results import Env
from deertrail.jsontext import Json


def _like(original: str, text: str) -> str:
    return Markup(text) if type(original) is Markup else text


def _some_text(value: Json) -> str:
    if not a_text(value):
        raise MismatchError("needs text to look for, but got empty text")
    return str(value)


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


@define("split(sep)", "The list of the pieces between each sep.", _some_text)
def split(env: Env, value: Json, separator: str) -> list[str]:
    text = a_text(value)
    check_size(len(text) + text.count(separator) * (len('"",') - len(separator)), env)
    pieces = text.split(separator)
    return [Markup(piece) for piece in pieces] if type(text) is Markup else pieces
