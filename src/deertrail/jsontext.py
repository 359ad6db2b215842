"""JSON as the product keeps it: key order and integer digits stay, text is valid Unicode, numbers are finite."""

import json
import math
import re
from itertools import chain
from typing import Any, NoReturn, TypeAlias

import msgspec

Json: TypeAlias = Any

MAX_DEPTH = 100

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode
"""Reads JSON that the product wrote. Anything from outside goes through `parse` or `clean`."""

_CONTAINERS = frozenset((dict, list))
_SURROGATE = re.compile("[\ud800-\udfff]")


def dumps(value: Json) -> str:
    return encode(value).decode()


def parse(text: str | bytes, max_depth: int = MAX_DEPTH) -> Json:
    """Reads JSON from outside. Raises ValueError, with a message for users."""
    try:
        try:
            value = decode(text)
        except (msgspec.DecodeError, UnicodeEncodeError):
            # The standard library reads lone surrogates, and its errors give a line and a column.
            return clean(json.loads(text, parse_constant=_refuse_number), max_depth)
    except RecursionError:
        raise _too_deep(max_depth) from None
    if len(text) > 2 * max_depth and depth_exceeds(value, max_depth, text):
        raise _too_deep(max_depth)
    return value


def clean(value: object, max_depth: int = MAX_DEPTH) -> Json:
    """Makes a Python value from outside safe to store. Raises ValueError if it is not JSON."""

    def visit(item: object, room: int) -> Json:
        if isinstance(item, str):
            return clean_text(item)
        if item is None or isinstance(item, int):
            return item
        if isinstance(item, float):
            return item if math.isfinite(item) else _refuse_number(str(item))
        if not room:
            raise _too_deep(max_depth)
        if isinstance(item, list | tuple):
            return [visit(element, room - 1) for element in item]
        if isinstance(item, dict):
            return {_key(key): visit(element, room - 1) for key, element in item.items()}
        raise ValueError(f"JSON cannot hold a value of type {type(item).__name__}")

    return visit(value, max_depth)


def clean_text(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def depth_exceeds(value: Json, max_depth: int, text: str | bytes | None = None) -> bool:
    """Given the value's JSON text, it stops once too few brackets are left, and so never visits a table's cells."""
    unseen = math.inf
    if text is not None:
        unseen = text.count("[") + text.count("{") if isinstance(text, str) else text.count(b"[") + text.count(b"{")
    containers: list[Json] = [[value]]
    for room in range(max_depth, -1, -1):
        if unseen <= room:
            return False
        inside = chain.from_iterable(each.values() if type(each) is dict else each for each in containers)
        if not (containers := [each for each in inside if type(each) in _CONTAINERS]):
            return False
        unseen -= len(containers)
    return True


def _key(key: object) -> str:
    if isinstance(key, str):
        return clean_text(key)
    if key is None or isinstance(key, int | float):
        return json.dumps(key)
    raise ValueError(f"JSON cannot hold a key of type {type(key).__name__}")


def _refuse_number(name: str) -> NoReturn:
    raise ValueError(f"JSON cannot hold the number {name}")


def _too_deep(max_depth: int) -> ValueError:
    return ValueError(f"JSON is nested more than {max_depth} deep (DEERTRAIL_LIMITS__MAX_JSON_DEPTH)")
