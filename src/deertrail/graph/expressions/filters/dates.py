"""Filters for dates and times, in the graph's time zone."""

import calendar
from datetime import UTC, date, datetime, timedelta

from deertrail.errors import suggest
from deertrail.graph.expressions.decimals import a_whole_number
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import MismatchError, a_text
from deertrail.graph.expressions.moments import as_datetime, date_pattern, format_moment, read_moment
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNITS = (*_SECONDS, *_DAYS, *_MONTHS)


def _a_unit(value: Json) -> str:
    unit = a_text(value).lower().removesuffix("s")
    if unit not in _UNITS:
        raise MismatchError(f"does not know this unit.{suggest(value, _UNITS)}")
    return unit


def _write(moment: date) -> str:
    if isinstance(moment, datetime) and moment.tzinfo:  # a time that the clocks skipped becomes a real one
        moment = moment.astimezone(UTC).astimezone(moment.tzinfo)
    return moment.isoformat()


def _add(moment: date, count: int, unit: str) -> date:
    if unit in _DAYS:
        return moment + timedelta(days=count * _DAYS[unit])
    if unit in _MONTHS:
        year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS[unit], 12)
        return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))
    start, elapsed = as_datetime(moment), timedelta(seconds=count * _SECONDS[unit])
    return (start.astimezone(UTC) + elapsed).astimezone(start.tzinfo) if start.tzinfo else start + elapsed


def _truncate(moment: date, unit: str) -> date:
    if isinstance(moment, datetime):
        cleared = ("microsecond", "second", "minute", "hour", "fold")[
            : _UNITS.index(unit) + 1 if unit in _SECONDS else 5
        ]
        moment = moment.replace(**dict.fromkeys(cleared, 0))  # type: ignore[arg-type]
    if unit in _MONTHS:
        return moment.replace(month=moment.month - (moment.month - 1) % _MONTHS[unit], day=1)
    return moment - timedelta(days=moment.weekday()) if unit == "week" else moment


@define("date_add(n, unit)", "The date n seconds, minutes, … or years later.", a_whole_number, _a_unit)
def date_add(env: Env, value: Json, count: int, unit: str) -> str:
    moment = read_moment(value, env.timezone)
    try:
        return _write(_add(moment, count, unit))
    except (ValueError, OverflowError):
        raise _out_of_range() from None


@define("date_trunc(unit)", "The start of the date's minute, hour, day, week, month, quarter or year.", _a_unit)
def date_trunc(env: Env, value: Json, unit: str) -> str:
    try:
        return _write(_truncate(read_moment(value, env.timezone), unit))
    except OverflowError:
        raise _out_of_range() from None


@define("format_date(pattern)", 'The date as text, by a pattern such as "%Y-%m-%d".', date_pattern)
def format_date(env: Env, value: Json, pattern: str = "%Y-%m-%d") -> str:
    return format_moment(read_moment(value, env.timezone), pattern, env.timezone)


def _out_of_range() -> MismatchError:
    return MismatchError("gives a date outside the years 1 to 9999")
