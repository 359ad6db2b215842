"""Lenient conversion of a value to a shape, for data from systems that are loose about types.

A shape is the name of a type, `[shape]` for a list, or `{"key": shape}` for an object, where `"key!"` is required.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from deertrail import jsontext
from deertrail.errors import over_limit, suggest
from deertrail.graph.expressions.escaping import as_text
from deertrail.graph.expressions.kinds import MismatchError, elements_of, size_of
from deertrail.graph.expressions.operators import is_empty
from deertrail.jsontext import Json

_FAILED: Any = object()
_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_BOOLEANS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_EXACT = 2**53
_SIZE_SETTING = "DEERTRAIL_LIMITS__MAX_RESULT_BYTES"


@dataclass(frozen=True)
class Shape:
    type: str = "any"
    element: "Shape | None" = None
    fields: dict[str, "Shape"] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    closed: bool = False
    """Whether keys other than `fields` are dropped."""
    default: Json = None


def read_shape(written: Json) -> Shape:
    if isinstance(written, dict):
        fields = {key.removesuffix("!"): read_shape(inner) for key, inner in written.items()}
        return Shape("object", fields=fields, required=frozenset(key[:-1] for key in written if key.endswith("!")))
    if isinstance(written, list) and len(written) <= 1:
        return Shape("array", read_shape(written[0]) if written else None)
    if isinstance(written, str) and written in _TYPES:
        return Shape(written)
    hint = suggest(written, _TYPES) if isinstance(written, str) else ""
    raise MismatchError(f'needs a shape: a type such as "integer", [shape] or {{"key": shape}}.{hint}')


def shape_of_schema(schema: Json) -> Shape:
    """Only what a JSON Schema says directly, with one type apart from null, is converted."""
    if not isinstance(schema, dict):
        return Shape()
    declared = schema.get("type", [])
    types = [name for name in ([declared] if isinstance(declared, str) else declared) if name != "null"]
    return Shape(
        types[0] if len(types) == 1 and schema.get("format") != "file" else "any",
        shape_of_schema(schema.get("items")),
        {name: shape_of_schema(inner) for name, inner in schema.get("properties", {}).items()},
        frozenset(schema.get("required", ())),
        schema.get("additionalProperties") is False,
        schema.get("default"),
    )


@dataclass
class Coercion:
    """Converts one value."""

    max_bytes: int
    keeps_misfits: bool = False
    """Leave what cannot be converted as it is, for a schema to refuse."""
    demands: bool = True
    """Raise MismatchError for a missing required key, rather than leave it missing."""
    _added_bytes: int = 0

    def convert(self, value: Json, shape: Shape) -> Json:
        converted = self._attempt(value, shape)
        if converted is not _FAILED:
            return converted
        return value if self.keeps_misfits else [] if shape.type == "array" else None

    def _attempt(self, value: Json, shape: Shape) -> Json:
        if value is None:
            return None
        converted = _TYPES[shape.type](value)
        if converted is _FAILED or converted is None:
            return converted
        if shape.type == "array" and shape.element:
            return self._elements(elements_of(converted), shape.element)
        return self._fields(converted, shape) if shape.type == "object" else converted

    def _elements(self, values: list[Json], shape: Shape) -> list[Json]:
        if self.keeps_misfits or shape.type == "object":
            return [self.convert(value, shape) for value in values]
        return [converted for value in values if (converted := self._attempt(value, shape)) is not _FAILED]

    def _fields(self, given: dict[str, Json], shape: Shape) -> dict[str, Json]:
        result = {key: value for key, value in given.items() if key in shape.fields} if shape.closed else dict(given)
        for key, inner in shape.fields.items():
            if key in given:
                value = self.convert(given[key], inner)
                result[key] = inner.default if inner.default is not None and is_empty(value) else value
            elif key not in shape.required:
                result[key] = _absent(inner)
                self._count(len(key) + max(size_of(result[key]), len('"":null')))
            elif self.demands:
                raise MismatchError(f'needs the key "{key}", which is missing')
        return result

    def _count(self, size: int) -> None:
        """A long list of empty objects would otherwise grow without bound."""
        self._added_bytes += size
        if self._added_bytes > self.max_bytes:
            raise over_limit("Filling in missing keys adds more bytes", self.max_bytes, _SIZE_SETTING)


def _absent(shape: Shape) -> Json:
    if shape.default is None and shape.fields:
        return {key: _absent(inner) for key, inner in shape.fields.items()}
    return shape.default


def _to_text(value: Json) -> str:
    return format(Decimal(repr(value)).normalize(), "f") if type(value) is float else as_text(value)


def _to_integer(value: Json) -> Json:
    if type(value) in (int, float) or (isinstance(value, str) and _INTEGER.fullmatch(value)):
        return int(value)
    return _FAILED


def _to_number(value: Json) -> Json:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = int(value) if _INTEGER.fullmatch(value) else float(value)
    if type(value) is float and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < _EXACT else value
    return value if type(value) is int else _FAILED


def _to_boolean(value: Json) -> Json:
    if isinstance(value, str):
        return _BOOLEANS.get(value.lower(), _FAILED)
    return value if type(value) is bool else _FAILED


def _to_container(kind: type) -> Callable[[Json], Json]:
    def convert(value: Json) -> Json:
        if isinstance(value, str):
            try:
                value = jsontext.parse(str(value))
            except ValueError:
                return _FAILED
        return value if value is None or isinstance(value, kind) else _FAILED

    return convert


_TYPES: dict[str, Callable[[Json], Json]] = {
    "string": _to_text,
    "integer": _to_integer,
    "number": _to_number,
    "boolean": _to_boolean,
    "object": _to_container(dict),
    "array": _to_container(list),
    "any": lambda value: value,
}
