"""Filters for any value."""

from deertrail import jsontext
from deertrail.graph.expressions.decimals import a_number, to_number
from deertrail.graph.expressions.escaping import Format, Markup, as_json, as_text
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import MismatchError, a_text, any_value, check_size, needs
from deertrail.graph.results import Env
from deertrail.jsontext import Json


@define("default(x)", "x if the value is missing, skipped or null.", any_value)
def default(env: Env, value: Json, fallback: Json) -> Json:
    """The compiler does the same in line, so that the fallback is read only if it is needed."""
    return fallback if value is None else value


@define("json", "The value as compact JSON text.")
def json(env: Env, value: Json) -> str:
    encoded = as_json(value)
    check_size(len(encoded), env)
    return encoded.decode()


@define("parse_json", "The value that a JSON text holds.")
def parse_json(env: Env, value: Json) -> Json:
    text = str(a_text(value))
    try:
        return jsontext.parse(text)
    except ValueError as wrong:
        raise MismatchError(f"needs valid JSON: {wrong}") from None


@define("text", "The value as text: null as nothing, lists and objects as JSON.")
def text(env: Env, value: Json) -> str:
    return as_text(value)


@define("number", "The number that a text spells.")
def number(env: Env, value: Json) -> Json:
    if type(value) in (int, float):
        return value
    return to_number(a_number(value.strip() if isinstance(value, str) else value))


@define("length", "How many characters, elements or keys there are.")
def length(env: Env, value: Json) -> int:
    if not isinstance(value, str | list | dict):
        raise needs("text, a list or an object", value)
    return len(value)


@define("raw", "Sets the value into Markdown or HTML without escaping it.")
def raw(env: Env, value: Json, *, format: Format) -> Json:
    return value if format == "text" else Markup(as_text(value))
