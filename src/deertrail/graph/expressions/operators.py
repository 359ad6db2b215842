"""How values compare, in conditions and in the filters `where` and `sort_by`."""

import operator
from collections.abc import Callable
from typing import Any

from deertrail.errors import suggest
from deertrail.graph.expressions.decimals import as_decimal
from deertrail.graph.expressions.escaping import as_text
from deertrail.graph.expressions.kinds import MismatchError, a_text, elements_of, kind_of, needs
from deertrail.jsontext import Json

Operator = Callable[[Json, Json], bool]

ABSENT: Any = object()
"""An argument that was not given."""

_NUMBERS = (int, float)
_EXACT_FLOATS = 2**53


def equal(left: Json, right: Json) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    if type(left) is not type(right):
        number = as_decimal(left)
        return number is not None and number == as_decimal(right)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, elements_of(left), right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(value, right[key]) for key, value in left.items())
    return bool(left == right)


def comparable(left: Json, right: Json) -> tuple[Any, Any]:
    """The two values in a form that Python orders rightly."""
    # A large float counts as the digits that JSON shows, which are not its exact value.
    if type(left) in _NUMBERS and type(right) in _NUMBERS and (type(left) is type(right) or abs(left) < _EXACT_FLOATS):
        return left, right
    numbers = as_decimal(left), as_decimal(right)
    if numbers[0] is not None and numbers[1] is not None:
        return numbers
    if isinstance(left, str) and isinstance(right, str):
        return left, right
    raise MismatchError(f"cannot order {kind_of(left)} against {kind_of(right)}. Only numbers and texts have an order")


def contains(whole: Json, part: Json) -> bool:
    if isinstance(whole, list):
        return any(equal(element, part) for element in elements_of(whole))
    if isinstance(whole, str | dict):
        return _text(part) in whole
    raise needs("text, a list or an object to look in", whole)


def is_empty(value: Json) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def _text(value: Json) -> str:
    if isinstance(value, str) or type(value) in (int, float):
        return as_text(value)
    raise needs("text", value)


def _ordering(holds: Callable[[Any, Any], bool]) -> Operator:
    return lambda left, right: holds(*comparable(left, right))


OPERATORS: dict[str, Operator] = {
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "gt": _ordering(operator.gt),
    "gte": _ordering(operator.ge),
    "lt": _ordering(operator.lt),
    "lte": _ordering(operator.le),
    "contains": contains,
    "not_contains": lambda left, right: not contains(left, right),
    "in": lambda left, right: contains(right, left),
    "starts_with": lambda left, right: _text(left).startswith(_text(right)),
    "ends_with": lambda left, right: _text(left).endswith(_text(right)),
    "empty": lambda left, _: is_empty(left),
    "not_empty": lambda left, _: not is_empty(left),
}
UNARY = ("empty", "not_empty")

_SYMBOLS = {"==": "eq", "=": "eq", "!=": "ne", "<>": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


def operator_hint(name: Json) -> str:
    """What to say after "unknown operator"."""
    word = as_text(name)
    return suggest(_SYMBOLS.get(word, word), OPERATORS)


def an_operator(value: Json) -> str:
    if a_text(value) not in OPERATORS:
        raise MismatchError(f"does not know this operator.{operator_hint(value)}")
    return str(value)


def comparison(name: str, right: Json) -> Operator:
    """The operator that a filter was given, which must come with a right side unless it is unary."""
    if right is ABSENT and name not in UNARY:
        raise MismatchError(f'needs a value to compare with, after "{name}"')
    return OPERATORS[name]
