"""Filters for lists."""

from functools import cmp_to_key
from typing import Any

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.decimals import a_whole_number, as_decimal
from deertrail.graph.expressions.escaping import Format, Markup, as_text, escape
from deertrail.graph.expressions.filters.definition import define, template_text, wording
from deertrail.graph.expressions.kinds import MismatchError, a_list, a_text, any_value, check_size, needs, size_of
from deertrail.graph.expressions.meter import metered
from deertrail.graph.expressions.operators import OPERATORS, UNARY, comparable, operator_hint
from deertrail.graph.expressions.references import Evaluate, suggest_key, walk
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_ABSENT: Any = object()


def _a_size(value: Json) -> int:
    if (size := a_whole_number(value)) < 1:
        raise MismatchError("needs a size of 1 or more")
    return size


def _an_operator(value: Json) -> str:
    if a_text(value) not in OPERATORS:
        raise MismatchError(f"does not know this operator.{operator_hint(value)}")
    return str(value)


def _is_descending(value: Json) -> bool:
    if value not in ("asc", "desc"):
        raise MismatchError('needs the direction "asc" or "desc"')
    return bool(value == "desc")


def _fields(rows: list[Json], key: str, optional: bool = False) -> list[Json]:
    """Each row's value at a key, or else at the path that the key spells with dots."""
    steps = tuple(key.split("."))
    fields: list[Json] = []
    for row in rows:
        if not isinstance(row, dict):
            raise needs("an object in every element", row)
        field = row[key] if key in row else walk(row, steps, None if optional else _ABSENT)
        if field is _ABSENT:
            message = f'Element [{len(fields)}] of the list has no key "{key[:100]}".{suggest_key(key, row)}'
            raise WorkflowError(Code.REFERENCE_MISSING, message)
        fields.append(field)
    return fields


@define("join(sep)", "The elements as one text, with sep between them.", wording)
def join(env: Env, value: Json, separator: str = "", *, format: Format) -> str:
    texts = list(map(as_text, a_list(value)))
    is_markup = format != "text" and Markup in map(type, texts)
    if is_markup:
        texts, separator = [escape(text, format) for text in texts], escape(separator, format)
    check_size(sum(map(len, texts)) + len(separator) * (len(texts) - 1), env)
    return Markup(separator.join(texts)) if is_markup else separator.join(texts)


@define("chunk(n)", "The list cut into lists of n elements.", _a_size)
def chunk(env: Env, value: Json, size: int) -> list[Json]:
    check_size(len(a_list(value)) * 2 + len(value) // size * 2, env)
    return [value[at : at + size] for at in range(0, len(value), size)]


@define("flatten", "The list with each inner list replaced by its elements, one level deep.")
def flatten(env: Env, value: Json) -> list[Json]:
    return [inner for element in a_list(value) for inner in (element if isinstance(element, list) else (element,))]


@define("concat(x)", "The list followed by the elements of the list x.", a_list)
def concat(env: Env, value: Json, more: list[Json]) -> list[Json]:
    check_size(size_of(a_list(value)) + size_of(more) - len("[]"), env)
    return [*value, *more]


@define(
    "where(key, op, x)", "The objects whose key compares with x as a condition would.", a_text, _an_operator, any_value
)
def where(env: Env, value: Json, key: str, operator: str, right: Json = _ABSENT) -> list[Json]:
    if right is _ABSENT and operator not in UNARY:
        raise MismatchError(f'needs a value to compare with, after "{operator}"')
    holds = OPERATORS[operator]
    fields = _fields(a_list(value), key, optional=operator in UNARY)
    return [row for row, field in zip(value, fields, strict=True) if holds(field, right)]


@define(
    'sort_by(key, "desc")', 'The objects in order of their key: "asc" (the default) or "desc".', a_text, _is_descending
)
def sort_by(env: Env, value: Json, key: str, descending: bool = False) -> list[Json]:
    keys = _sort_keys(_fields(a_list(value), key))
    return [value[at] for at in sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)]


def _sort_keys(fields: list[Json]) -> list[Any]:
    if set(map(type, fields)) in ({int}, {float}):
        return fields
    numbers = list(map(as_decimal, fields))
    spelled = sum(number is not None for number in numbers)
    if spelled == len(fields):
        return numbers
    if spelled <= 1 and all(isinstance(field, str) for field in fields):
        return fields
    return list(map(cmp_to_key(_compare), fields))


def _compare(left: Json, right: Json) -> int:
    left, right = comparable(left, right)
    return int(left > right) - int(left < right)


@define('each("- {{ item }}")', "A list of texts: the template filled in for each element, as `item`.", template_text)
def each(env: Env, value: Json, render: Evaluate, *, format: Format) -> list[str]:
    texts, size, env = [], 0, metered(env)
    for item in a_list(value):
        text = render(env, item)
        check_size(size := size + len(text) + len('"",'), env)
        texts.append(text if format == "text" else Markup(text))
    return texts
