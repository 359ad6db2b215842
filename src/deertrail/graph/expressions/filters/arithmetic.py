"""Filters for numbers. They work in decimal, and give decimal text back if they were given any."""

import decimal
from collections.abc import Callable
from decimal import Decimal
from functools import reduce

from deertrail.graph.expressions import decimals
from deertrail.graph.expressions.decimals import EXACT, a_number, decimal_places
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import MismatchError, elements_of
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_QUOTIENT_DIGITS = 28


def _operand(value: Json) -> tuple[Decimal, bool]:
    return a_number(value), isinstance(value, str)


def _result(number: Decimal, as_text: bool) -> Json:
    return decimals.to_text(number) if as_text else decimals.to_number(number)


def _define_operation(usage: str, description: str, operate: Callable[[Decimal, Decimal], Decimal]) -> None:
    @define(usage, description, _operand)
    def apply(env: Env, value: Json, operand: tuple[Decimal, bool]) -> Json:
        return _result(operate(a_number(value), operand[0]), isinstance(value, str) or operand[1])


def _divide(dividend: Decimal, divisor: Decimal) -> Decimal:
    if not divisor:
        raise MismatchError("cannot divide by zero. Test the divisor in a condition first")
    # A quotient that ends at all does so within this many digits.
    room = decimal.Context(prec=len(dividend.as_tuple().digits) + 4 * len(divisor.as_tuple().digits))
    quotient = room.divide(dividend, divisor)
    if not room.flags[decimal.Inexact]:
        return quotient
    digits = _QUOTIENT_DIGITS + max(quotient.adjusted(), 0)
    return decimal.Context(prec=digits, rounding=decimal.ROUND_HALF_UP).divide(dividend, divisor)


_define_operation("add(x)", "The number plus x.", EXACT.add)
_define_operation("sub(x)", "The number minus x.", EXACT.subtract)
_define_operation("mul(x)", "The number times x.", EXACT.multiply)
_define_operation("div(x)", "The number divided by x.", _divide)


@define("round(n)", "The number rounded half up to n decimal places (0 if left out).", decimal_places)
def round_half_up(env: Env, value: Json, places: int = 0) -> Json:
    return _result(decimals.rounded(a_number(value), places), isinstance(value, str))


@define("percent(n)", 'A share as text with n decimal places: 0.256 is "25.6%" with n = 1.', decimal_places)
def percent(env: Env, value: Json, places: int = 0) -> str:
    return decimals.format_percent(a_number(value), places)


@define("format_number(n)", 'The number as text with commas and n decimal places: "1,234.50".', decimal_places)
def format_number(env: Env, value: Json, places: int | None = None) -> str:
    return decimals.format_number(a_number(value), places)


@define("sum", "The total of a list of numbers.")
def total(env: Env, value: Json) -> Json:
    kinds = set(map(type, elements_of(value)))
    number = Decimal(sum(value)) if kinds <= {int} else reduce(EXACT.add, map(a_number, value))
    return _result(number, not kinds <= {int, float})
