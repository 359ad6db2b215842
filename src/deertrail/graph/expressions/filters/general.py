"""Filters for any value."""

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.coercion import Coercion, Shape, read_shape
from deertrail.graph.expressions.decimals import a_number, to_number
from deertrail.graph.expressions.escaping import Format, Markup, as_json, as_sorted_json, as_text
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import MismatchError, a_text, any_value, check_size, kind_of, needs
from deertrail.graph.expressions.operators import ABSENT
from deertrail.graph.results import Env
from deertrail.jsontext import Json


def _is_sorted(value: Json) -> bool:
    if value != "sorted":
        raise MismatchError('takes only the argument "sorted"')
    return True


def _steps(value: Json) -> list[str | int]:
    steps = value if isinstance(value, list) else [value]
    if not all(isinstance(step, str) or type(step) is int for step in steps):
        raise needs("a key, an index or a list of them", value)
    return steps


@define("default(x)", "x if the value is missing, skipped or null.", any_value)
def default(env: Env, value: Json, fallback: Json) -> Json:
    """The compiler does the same in line, so that the fallback is read only if it is needed."""
    return fallback if value is None else value


@define("json", "The value as compact JSON text.")
def json(env: Env, value: Json) -> str:
    encoded = as_json(value)
    check_size(len(encoded), env)
    return encoded.decode()


@define("parse_json(x)", "The value that a JSON text holds; x, if given, for text that is not JSON.", any_value)
def parse_json(env: Env, value: Json, otherwise: Json = ABSENT) -> Json:
    text = str(a_text(value))
    try:
        return jsontext.parse(text)
    except ValueError as wrong:
        if otherwise is ABSENT:
            raise MismatchError(f"needs valid JSON: {wrong}") from None
        return otherwise


@define(
    "get(path, x)", "The part at a key, an index or a list of them; x, if given, for a missing key.", _steps, any_value
)
def get(env: Env, value: Json, steps: list[str | int], otherwise: Json = ABSENT) -> Json:
    for step in steps:
        if isinstance(step, str):
            found = isinstance(value, dict) and step in value
        else:
            found = isinstance(value, list) and -len(value) <= step < len(value)
            if not found and (value is None or isinstance(value, list)):
                whole = "null" if value is None else f"a list of length {len(value)}"
                raise WorkflowError(Code.REFERENCE_MISSING, f"There is no element [{step}] in {whole}.")
        if found:
            value = value[step]
        elif otherwise is ABSENT:
            raise WorkflowError(Code.REFERENCE_MISSING, f'There is no "{str(step)[:100]}" in {kind_of(value)}.')
        else:
            return otherwise
    return value


@define("coerce(shape)", 'The value, leniently converted to a shape such as "integer" or ["string"].', read_shape)
def coerce(env: Env, value: Json, shape: Shape) -> Json:
    return Coercion(env.max_bytes).convert(value, shape)


@define("text", 'The value as text: null as nothing, lists and objects as JSON; "sorted" orders keys.', _is_sorted)
def text(env: Env, value: Json, is_sorted: bool = False) -> str:
    return as_sorted_json(value).decode() if is_sorted and isinstance(value, list | dict) else as_text(value)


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
