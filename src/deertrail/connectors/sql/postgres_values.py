"""Values to and from PostgreSQL, which travel as the server's own text so that no digit, zone or type is lost."""

import base64
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from deertrail import jsontext
from deertrail.connectors.sql.binding import members
from deertrail.connectors.sql.errors import bad_parameter
from deertrail.connectors.sql.rows import Convert, from_bytes, from_float, from_json
from deertrail.connectors.sql.statement import Slot, Statement
from deertrail.jsontext import Json

_TRUTHS = dict.fromkeys(("t", "true", "y", "yes", "on", "1"), True) | dict.fromkeys(
    ("f", "false", "n", "no", "off", "0"), False
)
_BINARY_PARSERS: dict[str, tuple[Convert, str]] = {
    "bool": (lambda text: _TRUTHS[text.strip().lower()], "true or false"),
    "bytea": (lambda text: base64.b64decode(text, validate=True), "base64"),
    "float8": (float, "a number"),
    **dict.fromkeys(("int2", "int4", "int8"), (int, "a whole number")),
}
_TEXTS = ("text", "varchar", "bpchar", "name", "unknown")
LEFT_TO_DRIVER = {*_BINARY_PARSERS, *_TEXTS}
"""The types that the driver reads exactly, and faster than their text."""


def _with_minutes(text: str) -> str:
    return f"{text}:00" if text[-3] in "+-" else text


CONVERTERS: dict[str, Convert] = {
    "bytea": from_bytes,
    "float4": lambda text: from_float(float(text)),
    "float8": from_float,
    "json": from_json,
    "jsonb": from_json,
    "oid": int,
    "timestamp": lambda text: text.replace(" ", "T", 1),
    "timestamptz": lambda text: _with_minutes(text.replace(" ", "T", 1)),
    "timetz": _with_minutes,
}


@dataclass(frozen=True)
class Bound:
    sql: str
    arguments: list[tuple[Slot, Json]]
    """What goes in `$1`, `$2` and so on."""


def bind(statement: Statement, parameters: Mapping[str, Json], *, shared: bool, as_text: Collection[int]) -> Bound:
    """Types each parameter as its literal would be: a number or a boolean by its value, and text by its place.

    So each place has a number of its own, unless `shared`. `as_text` are the numbers whose place implies no type.
    """
    pieces: list[str] = []
    arguments: list[tuple[Slot, Json]] = []
    numbers: dict[object, int] = {}
    for index, part in enumerate(statement.parts):
        if isinstance(part, str):
            pieces.append(part)
            continue
        value = members(part, parameters[part.name]) if part.membership else parameters[part.name]
        number = numbers.setdefault(part if shared else index, len(numbers) + 1)
        if number > len(arguments):
            arguments.append((part, value))
        type_name = _type_of(value, part) or ("text" if number in as_text or part.context == "is" else None)
        mark = f"CAST(${number} AS {type_name})" if type_name else f"${number}"
        pieces.append({None: f" {mark} ", "IN": f" = ANY ({mark})", "NOT IN": f" <> ALL ({mark})"}[part.membership])
    return Bound("".join(pieces), arguments)


def _type_of(value: Json, slot: Slot) -> str | None:
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        return "int4" if -(2**31) <= value < 2**31 else "int8" if -(2**63) <= value < 2**63 else "numeric"
    if isinstance(value, float):
        return "float8" if slot.context == "select" else "numeric"
    if isinstance(value, list) and (slot.membership or slot.context == "unnest"):
        types = {_type_of(item, slot) for item in value if item is not None}
        if types and types <= {"int4", "int8", "numeric"}:
            return f"{max(filter(None, types))}[]"
        return None if slot.membership else "text[]"
    return "jsonb" if isinstance(value, list | dict) and slot.context == "select" else None


def encode(slot: Slot, value: Json, type_name: str) -> object:
    """The value as the driver must be given it, for the type that the server has settled on."""
    if value is None:
        return None
    if type_name in _BINARY_PARSERS:
        parse, wanted = _BINARY_PARSERS[type_name]
        try:
            return parse(value if isinstance(value, str) else jsontext.dumps(value))
        except (ValueError, KeyError):
            raise bad_parameter(slot.name, f"must be {wanted} where the statement uses it") from None
    if isinstance(value, list) and type_name not in (*_TEXTS, "json", "jsonb"):
        text = array(value)
    else:
        text = value if isinstance(value, str) else jsontext.dumps(value)
    if "\0" in text:
        raise bad_parameter(slot.name, "holds a NUL character, which PostgreSQL's text cannot")
    return text


def array(value: Json) -> str:
    if isinstance(value, list):
        return f"{{{','.join(map(array, value))}}}"
    if value is None:
        return "NULL"
    text = value if isinstance(value, str) else jsontext.dumps(value)
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
