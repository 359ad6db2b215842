"""Filters for lists."""

from functools import cmp_to_key
from typing import Any

from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.graph.expressions.decimals import a_whole_number, as_decimal
from deertrail.graph.expressions.escaping import Format, Markup, as_text, escape
from deertrail.graph.expressions.filters.definition import define, template_text, wording
from deertrail.graph.expressions.kinds import (
    MismatchError,
    a_list,
    a_text,
    any_value,
    check_size,
    elements_of,
    needs,
    size_of,
)
from deertrail.graph.expressions.meter import metered
from deertrail.graph.expressions.operators import ABSENT, UNARY, an_operator, comparable, comparison, equal
from deertrail.graph.expressions.references import Evaluate, suggest_key, walk
from deertrail.graph.results import Env
from deertrail.jsontext import Json


def _a_size(value: Json) -> int:
    if (size := a_whole_number(value)) < 1:
        raise MismatchError("needs a size of 1 or more")
    return size


def _is_descending(value: Json) -> bool:
    if value not in ("asc", "desc"):
        raise MismatchError('needs the direction "asc" or "desc"')
    return bool(value == "desc")


def _fields(rows: Json, key: str, optional: bool = False) -> list[Json]:
    """Each row's value at a key, or else at the path that the key spells with dots."""
    steps = tuple(key.split("."))
    fields: list[Json] = []
    for row in elements_of(rows):
        if not isinstance(row, dict):
            raise needs("an object in every element", row)
        field = row[key] if key in row else walk(row, steps, None if optional else ABSENT)
        if field is ABSENT:
            message = f'Element [{len(fields)}] of the list has no key "{key[:100]}".{suggest_key(key, row)}'
            raise WorkflowError(Code.REFERENCE_MISSING, message)
        fields.append(field)
    return fields


@define("join(sep)", "The elements as one text, with sep between them.", wording)
def join(env: Env, value: Json, separator: str = "", *, format: Format) -> str:
    texts = list(map(as_text, elements_of(value)))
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
    return [inner for element in elements_of(value) for inner in (element if isinstance(element, list) else (element,))]


@define("pluck(key)", "The list of each object's value at the key.", a_text)
def pluck(env: Env, value: Json, key: str) -> list[Json]:
    return _fields(value, key)


@define("take(n)", "The first n elements.", a_whole_number)
def take(env: Env, value: Json, count: int) -> list[Json]:
    return a_list(value)[: max(count, 0)]


@define("at_most(n, setting)", "The list, which fails the node if it has more than n elements.", a_whole_number, a_text)
def at_most(env: Env, value: Json, most: int, setting: str = "the filter at_most") -> Json:
    if len(a_list(value)) > most:
        raise over_limit(f"The list has {len(value):,} elements, more", most, setting)
    return value


@define("index_of(x)", "The place of the first element that equals x, from 0, or else -1.", any_value)
def index_of(env: Env, value: Json, wanted: Json) -> int:
    return next((at for at, element in enumerate(elements_of(value)) if equal(element, wanted)), -1)


@define("range", "The list of the whole numbers from 0 up to, but without, this one.")
def range_(env: Env, value: Json) -> list[int]:
    count = max(a_whole_number(value), 0)
    check_size(count * len(str(count)), env)
    return list(range(count))


@define("zip", "An object of lists as a list of objects, as long as the shortest.")
def zip_(env: Env, value: Json) -> list[Json]:
    if not isinstance(value, dict):
        raise needs("an object of lists", value)
    columns = list(map(elements_of, value.values()))
    check_size(min(map(len, columns), default=0) * sum(len(key) + len('"":0,') for key in value), env)
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=False)]


@define("concat(x)", "The list followed by the elements of the list x.", a_list)
def concat(env: Env, value: Json, more: list[Json]) -> list[Json]:
    check_size(size_of(a_list(value)) + size_of(more) - len("[]"), env)
    return [*value, *more]


@define(
    "where(key, op, x)", "The objects whose key compares with x as a condition would.", a_text, an_operator, any_value
)
def where(env: Env, value: Json, key: str, operator: str, right: Json = ABSENT) -> list[Json]:
    holds = comparison(operator, right)
    fields = _fields(value, key, optional=operator in UNARY)
    return [row for row, field in zip(value, fields, strict=True) if holds(field, right)]


@define(
    'sort_by(key, "desc")', 'The objects in order of their key: "asc" (the default) or "desc".', a_text, _is_descending
)
def sort_by(env: Env, value: Json, key: str, descending: bool = False) -> list[Json]:
    keys = _sort_keys(_fields(value, key))
    return [value[at] for at in sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)]


def _sort_keys(fields: list[Json]) -> list[Any]:
    if (kinds := set(map(type, fields))) in ({int}, {float}):
        return fields
    numbers = list(map(as_decimal, fields))
    spelled = sum(number is not None for number in numbers)
    if spelled == len(fields):
        # No stream moves during a sort. Floats sort several times as fast, and alike unless two texts round to one.
        if kinds == {str} and len(set(nearest := list(map(float, fields)))) == len(set(fields)):
            return nearest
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
    for item in elements_of(value):
        text = render(env, item)
        check_size(size := size + len(text) + len('"",'), env)
        texts.append(text if format == "text" else Markup(text))
    return texts
