"""Reading JSON that may be half-finished: whatever is absent, or of the wrong type, reads as empty."""

import re

from deertrail.jsontext import Json


def dig(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def object_at(value: Json, *keys: str) -> dict[str, Json]:
    return found if isinstance(found := dig(value, *keys), dict) else {}


def objects_at(value: Json, *keys: str) -> list[dict[str, Json]]:
    found = dig(value, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def text_at(value: Json, *keys: str) -> str:
    """Ids are sometimes written as numbers."""
    return str(found) if type(found := dig(value, *keys)) in (str, int) else ""


def number_at(value: Json, *keys: str) -> int:
    found = dig(value, *keys)
    is_number = type(found) in (int, float) or (isinstance(found, str) and re.fullmatch(r"-?[0-9]{1,18}", found))
    return int(found) if is_number and abs(int(found)) < 2**63 else 0


def by_name(value: Json, *keys: str) -> dict[str, Json]:
    """A list of `{name, input}` as the inputs by name."""
    return {text_at(each, "name"): each.get("input") for each in objects_at(value, *keys)}


def content_of(input: Json) -> Json:
    return dig(input, "value", "content")


def is_position(value: Json) -> bool:
    return all(type(place := dig(value, axis)) in (int, float) and abs(place) < 1e9 for axis in "xy")
