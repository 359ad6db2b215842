"""Exact arithmetic on numbers, and on text that spells one."""

import decimal
import math
import re
from decimal import Decimal
from functools import cache

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.kinds import MismatchError, needs
from deertrail.jsontext import Json

MAX_DIGITS = 4000
"""On either side of the point. Python does not read or write integers much longer than this."""

EXACT = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)

_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,4})?")


def as_decimal(value: Json) -> Decimal | None:
    """The number that a value is or spells. A float counts as the digits that JSON shows for it."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value) else None
    if type(value) is float:
        return Decimal(repr(value))
    return Decimal(value) if type(value) is int else None


def a_number(value: Json) -> Decimal:
    if isinstance(value, str) and len(value) > 2 * MAX_DIGITS:
        raise MismatchError(f"needs a number of at most {MAX_DIGITS:,} digits, but got longer text")
    number = as_decimal(value)
    if number is not None:
        return bounded(number)
    if isinstance(value, str):
        raise MismatchError("needs a number, but got text that does not spell one")
    raise needs("a number", value)


def a_whole_number(value: Json) -> int:
    number = a_number(value)
    if number != number.to_integral_value():
        raise MismatchError("needs a whole number, but got a fraction")
    return int(number)


def decimal_places(value: Json) -> int:
    places = a_whole_number(value)
    if abs(places) > 100:
        raise MismatchError("needs a number of decimal places from -100 to 100")
    return places


def bounded(number: Decimal) -> Decimal:
    if abs(number.adjusted()) >= MAX_DIGITS:
        raise _too_long()
    return number


def rounded(number: Decimal, places: int) -> Decimal:
    return EXACT.plus(EXACT.quantize(number, _unit(places)))  # `plus` turns -0.00 into 0.00


@cache
def _unit(places: int) -> Decimal:
    return Decimal((0, (1,), -places))


def to_text(number: Decimal) -> str:
    text = f"{EXACT.plus(bounded(number)):f}"
    if len(text) > 2 * MAX_DIGITS:
        raise _too_long()
    return text


def to_number(number: Decimal) -> int | float:
    if bounded(number) == number.to_integral_value():
        return int(number)
    nearest = float(number)
    if not math.isfinite(nearest):
        raise MismatchError("gives a fraction too large for a JSON number. Work on decimal text, with `text`")
    return nearest


def format_number(number: Decimal, places: int | None, grouped: bool = True) -> str:
    return format(EXACT.plus(number) if places is None else rounded(number, places), ",f" if grouped else "f")


def format_percent(number: Decimal, places: int) -> str:
    return f"{rounded(EXACT.scaleb(number, 2), places):f}%"


def _too_long() -> WorkflowError:
    message = f"A number has more than {MAX_DIGITS:,} digits, the fixed limit for arithmetic. Round it sooner."
    return WorkflowError(Code.LIMIT_EXCEEDED, message, details={"limit": MAX_DIGITS})
