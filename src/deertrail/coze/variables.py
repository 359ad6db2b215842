"""Coze's variable declarations, as shapes for `coerce` and as JSON Schemas, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from deertrail.coze.loose import dig, number_at, object_at, objects_at, text_at
from deertrail.graph.expressions.coercion import Coercion, read_shape
from deertrail.graph.expressions.operators import is_empty
from deertrail.graph.subschemas import listed
from deertrail.jsontext import Json
from deertrail.settings.limits import MB

ANY = "any"
JSON_TYPES = {name: name for name in ("string", "integer", "boolean", "object")} | {"float": "number", "list": "array"}
_COZE_TYPES = {ours: theirs for theirs, ours in JSON_TYPES.items()}
_ZEROS = {"string": "", "integer": 0, "float": 0, "boolean": False}
_FILE_KINDS = range(1, 13)


@dataclass(frozen=True)
class Variable:
    type: str = ANY
    element: "Variable | None" = None
    fields: dict[str, "Variable"] = field(default_factory=dict)
    required: bool = False
    description: str = ""
    default: Json = None
    is_file: bool = False
    """Whether the text is a file's URL."""

    @property
    def zero(self) -> Json:
        return _ZEROS.get(self.type)

    @cached_property
    def shape(self) -> Json:
        if self.type == "list":
            return [self.element.shape] if self.element else []
        if self.type == "object":
            return {name: inner.shape for name, inner in self.fields.items()}
        return JSON_TYPES.get(self.type, ANY)

    @property
    def demanding_shape(self) -> Json:
        """With the required fields marked."""
        if self.fields:
            return {name + "!" * inner.required: inner.demanding_shape for name, inner in self.fields.items()}
        return [self.element.demanding_shape] if self.element else self.shape

    def drilled(self, keys: list[str]) -> list[str | int]:
        """The steps of a dotted path. Where it goes through a list, it means the first element."""
        steps: list[str | int] = []
        variable = self
        for key in keys:
            further: list[str | int] = [0, key] if variable.type == "list" else [key]
            steps += further
            variable = variable.at(further)
        return steps

    def convert(self, value: Json) -> Json:
        return Coercion(MB).convert(value, read_shape(self.shape))

    def at(self, steps: list[str | int]) -> "Variable":
        found: Variable | None = self
        for step in steps:
            found = found and (found.element if isinstance(step, int) else found.fields.get(step))
        return found or Variable()

    def schema(self, *, closed: bool = False, demanding: bool = True) -> dict[str, Json]:
        """Null fits every type."""
        schema: dict[str, Json] = {} if self.type == ANY else {"type": [JSON_TYPES[self.type], "null"]}
        if self.description:
            schema["description"] = self.description
        if self.element:
            schema["items"] = self.element.schema(closed=closed, demanding=demanding)
        if self.fields:
            fields = self.fields.items()
            schema["properties"] = {name: each.schema(closed=closed, demanding=demanding) for name, each in fields}
            if required := [name for name, each in fields if each.required and demanding]:
                schema["required"] = required
            if closed:
                schema["additionalProperties"] = False
        return schema


def read_variable(raw: Json) -> Variable:
    """Reads a declaration, or the type of an input."""
    type = text_at(raw, "type")
    element = object_at(raw, "schema") if type == "list" else {}
    return Variable(
        type if type in JSON_TYPES else ANY,
        read_variable(element) if element else None,
        read_fields(objects_at(raw, "schema")) if type == "object" else {},
        dig(raw, "required") is True,
        text_at(raw, "description"),
        dig(raw, "defaultValue"),
        type == "string" and number_at(raw, "assistType") in _FILE_KINDS,
    )


def unknown_types(raw: Json) -> Iterator[str]:
    """In a declaration or an input, or in a list of them."""
    for each in listed(raw):
        if (type := text_at(each, "type")) and type not in JSON_TYPES:
            yield type
        yield from unknown_types(dig(each, "input") or dig(each, "schema"))


def read_fields(declarations: list[dict[str, Json]]) -> dict[str, Variable]:
    return {text_at(each, "name"): read_variable(object_at(each, "input") or each) for each in declarations}


def an_object(fields: dict[str, Variable]) -> Variable:
    return Variable("object", fields=fields)


def object_schema(fields: dict[str, Variable], *, closed: bool = False, demanding: bool = True) -> dict[str, Json]:
    schema = {"properties": {}, **an_object(fields).schema(closed=closed, demanding=demanding), "type": "object"}
    for name, variable in fields.items():
        if not is_empty(default := variable.convert(variable.default)):
            schema["properties"][name]["default"] = default
    return schema


def type_in_schema(schema: Json) -> str | None:
    """Coze's name for the one type that a JSON Schema gives."""
    types = [name for name in listed(dig(schema, "type")) if name != "null"]
    is_plain = len(types) == 1 and isinstance(types[0], str) and dig(schema, "format") != "file"
    return _COZE_TYPES.get(types[0]) if is_plain else None


def declarations_of(schema: Json) -> list[dict[str, Json]]:
    required = listed(dig(schema, "required"))
    return [
        {"name": name, "required": name in required, **declaration_of(inner)}
        for name, inner in object_at(schema, "properties").items()
    ]


def declaration_of(schema: Json) -> dict[str, Json]:
    declaration: dict[str, Json] = {"type": type_in_schema(schema) or "string"}
    if declaration["type"] == "list":
        declaration["schema"] = declaration_of(dig(schema, "items"))
    elif declaration["type"] == "object":
        declaration["schema"] = declarations_of(schema)
    if description := text_at(schema, "description"):
        declaration["description"] = description
    if (default := dig(schema, "default")) is not None:
        declaration["defaultValue"] = Variable("string").convert(default) if type(default) in (list, dict) else default
    return declaration
