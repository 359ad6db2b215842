"""Reading and formatting dates and times."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from deertrail.graph.expressions.kinds import MismatchError, a_text, needs
from deertrail.jsontext import Json

_EXPECTED = 'an ISO 8601 date such as "2025-08-19" or "2025-08-19T08:30:00Z"'
_DIRECTIVE = re.compile(r"%(-?)(.?)", re.DOTALL)
_DIRECTIVES = "aAbBdfFGHIjmMpSTuUVwWyYzZ%"
_LETTERS = {
    "YYYY": "%Y",
    "yyyy": "%Y",
    "YY": "%y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "DD": "%d",
    "dd": "%d",
    "D": "%-d",
    "d": "%-d",
    "HH": "%H",
    "H": "%-H",
    "mm": "%M",
    "ss": "%S",
}
_LETTER_RUN = re.compile(r"([A-Za-z])\1*")


def read_moment(value: Json, timezone: str) -> date:
    """A date, or a datetime. One that names its zone is moved to `timezone`; one that does not is taken to be there."""
    try:
        if type(value) in (int, float):
            return datetime.fromtimestamp(value, ZoneInfo(timezone))
        if isinstance(value, str):
            if len(value) <= len("2025-08-19"):
                return date.fromisoformat(f"{value}-01" if len(value) == len("2025-08") else value)
            moment = datetime.fromisoformat(value)
            return moment.astimezone(ZoneInfo(timezone)) if moment.tzinfo else moment
    except (ValueError, OverflowError, OSError):
        got = "other text" if isinstance(value, str) else "a number too large to be seconds since 1970"
        raise MismatchError(f"needs {_EXPECTED}, but got {got}") from None
    raise needs(_EXPECTED, value)


def as_datetime(moment: date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, datetime.min.time())


def date_pattern(value: Json) -> str:
    """A checked strftime pattern, from either `%Y-%m-%d` or `YYYY-MM-DD`."""
    pattern = a_text(value)
    if len(pattern) > 200:
        raise MismatchError("needs a pattern of at most 200 characters")
    if "%" not in pattern:
        pattern = _spell_with_percent(pattern)
    for match in _DIRECTIVE.finditer(pattern):
        if not match[2] or match[2] not in _DIRECTIVES:
            raise MismatchError(f'does not know "{match[0]}". Use {" ".join(f"%{each}" for each in _DIRECTIVES)}')
    return pattern


def format_moment(moment: date, pattern: str, timezone: str) -> str:
    full = as_datetime(moment)
    if not full.tzinfo and "z" in pattern.lower():
        full = full.replace(tzinfo=ZoneInfo(timezone))

    if pattern.isascii() and pattern.isprintable() and "%-" not in pattern:
        return full.strftime(pattern)

    def fill(match: re.Match[str]) -> str:  # one at a time, since platforms differ on all the rest
        text = full.strftime(f"%{match[2]}")
        return (text.lstrip("0") or "0") if match[1] else text

    return _DIRECTIVE.sub(fill, pattern)


def _spell_with_percent(pattern: str) -> str:
    runs = {match[0] for match in _LETTER_RUN.finditer(pattern)}
    if runs & {"YYYY", "yyyy", "YY", "yy"} and not runs & {"MMMM", "MMM", "MM", "M"}:
        pattern = pattern.replace("mm", "MM", 1)  # spreadsheets write the month of yyyy-mm-dd in lower case
    if not runs or runs - _LETTERS.keys() - {"T"}:
        raise MismatchError('needs a pattern such as "%Y-%m-%d %H:%M" or "YYYY-MM-DD HH:mm"')
    return _LETTER_RUN.sub(lambda match: _LETTERS.get(match[0], match[0]), pattern)
