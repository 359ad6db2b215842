"""JSON Schemas, for inputs, outputs, forms and agents' answers."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import unquote

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.compiled import Compiled, SourceError
from deertrail.graph.expressions.decimals import as_decimal, to_number
from deertrail.graph.expressions.references import walk
from deertrail.graph.expressions.syntax import shorten
from deertrail.graph.strict import Place, spell
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

MAX_FIELDS = 10
"""How many bad fields one error names."""

_LIST_ALL_BYTES = 50_000  # the library gathers every error before it gives the first, so larger values get only that
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FILE = {"format": "file", "required": ["artifactId"], "properties": {"artifactId": {"type": "string"}}}
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_ALTERNATIVES = ("anyOf", "oneOf", "then", "else")
_INNER_SCHEMAS = (*_ALTERNATIVES, "allOf", "items", "prefixItems", "additionalProperties")


class Schema(Compiled):
    __slots__ = ("_has_defaults", "_has_files", "_schema", "_validator")
    json_schema: ClassVar[dict[str, Json]] = {"type": "object", "x-schema": True}

    def __init__(self, source: Json) -> None:
        if not isinstance(source, dict):
            raise SourceError([((), 'A schema is an object, such as {"type": "object", "properties": {…}}.')])
        super().__init__(source)
        self._has_defaults = self._has_files = False
        self._schema = self._prepare(source)
        self._validator = _compile(self._schema) if source else None

    def check(self, value: Json, code: Code, what: str) -> None:
        """`what` is the subject of the message, such as "The input"."""
        if self._validator is None or self._validator.is_valid(value):
            return
        found = (field for error in _errors(self._validator, value) for field in self._explain(error, value))
        fields = list(islice(found, MAX_FIELDS + 1))
        listed = " ".join(f"{field['path'] or 'It'} {field['message']}" for field in fields[:MAX_FIELDS])
        more = " There are more." if len(fields) > MAX_FIELDS else ""
        message = f"{what[:1].upper()}{what[1:]} does not match its schema: {listed}{more}"
        raise WorkflowError(code, message, details={"fields": fields[:MAX_FIELDS]})

    def with_defaults(self, value: Json) -> Json:
        """The value with the default of each absent property. The value given is not changed."""
        return self._fill(value, [self._schema]) if self._has_defaults else value

    def files(self, value: Json) -> Iterator[tuple[Place, Json]]:
        """The artifact objects at the fields that have `format: file`."""
        return self._files(value, [self._schema], ()) if self._has_files else iter(())

    def from_text(self, name: str, text: str) -> Json:
        """The property `name` from text that a person typed. Text stays text wherever the schema allows it."""
        schemas = self._applying(_children(self._applying([self._schema]), name))
        types = _declared_types(schemas)
        if not types or "string" in types or any(schema.get("format") == "file" for schema in schemas):
            return text
        for wanted in types:
            with suppress(ValueError, WorkflowError):
                return _convert(text.strip(), wanted)
        hint = " Write it as JSON." if {"array", "object"} & set(types) else ""
        raise ValueError(f'The input "{name}" should be of type {" or ".join(types)}.{hint}')

    def _prepare(self, schema: Json) -> Json:
        """A copy in which each `format: file` field describes the artifact object, whatever type it declared."""
        if isinstance(schema, list):
            return [self._prepare(part) for part in schema]
        if not isinstance(schema, dict):
            return schema
        self._has_defaults |= "default" in schema
        if schema.get("format") == "file":
            self._has_files = True
            types = _listed(schema.get("type"))
            if "array" in types:
                return {**schema, "format": "", "items": {**_FILE, "type": "object"}}
            return {**schema, **_FILE, "type": ["object", "null"] if "null" in types else "object"}
        prepared = dict(schema)
        for key, inner in schema.items():
            if key in _NAMED_SCHEMAS and isinstance(inner, dict):
                prepared[key] = {name: self._prepare(part) for name, part in inner.items()}
            elif key in _INNER_SCHEMAS:
                prepared[key] = self._prepare(inner)
        return prepared

    def _applying(self, schemas: list[Json], alternatives: bool = True) -> list[dict[str, Json]]:
        """The schemas, with those that they bring to bear on the same value."""
        found: dict[int, dict[str, Json]] = {}
        waiting = list(schemas)
        for schema in waiting:
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                for key in ("allOf", *_ALTERNATIVES) if alternatives else ("allOf",):
                    waiting += _listed(schema.get(key))
                if str(reference := schema.get("$ref")).startswith("#"):
                    waiting.append(self._pointed_at(str(reference)))
        return list(found.values())

    def _pointed_at(self, pointer: str) -> Json:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in unquote(pointer).split("/")[1:]]
        schema = self._schema if steps or pointer == "#" else None
        for step in steps:
            schema = walk(schema, (int(step) if isinstance(schema, list) and step.isdecimal() else step,), None)
        return schema

    def _fill(self, value: Json, schemas: list[Json], defaulted: frozenset[int] = frozenset()) -> Json:
        if not schemas or not isinstance(value, dict | list):
            return value
        schemas = self._applying(schemas, alternatives=False)
        if isinstance(value, list):
            return [self._fill(element, _children(schemas, at), defaulted) for at, element in enumerate(value)]
        filled = {key: self._fill(inner, _children(schemas, key), defaulted) for key, inner in value.items()}
        for key in (key for schema in schemas for key in schema.get("properties", ()) if key not in filled):
            inner = self._applying(_children(schemas, key), alternatives=False)
            # A recursive schema's default is not filled in again inside itself.
            if giver := next((each for each in inner if "default" in each and id(each) not in defaulted), None):
                filled[key] = self._fill(giver["default"], inner, defaulted | {id(giver)})
        return filled

    def _files(self, value: Json, schemas: list[Json], place: Place) -> Iterator[tuple[Place, Json]]:
        if not schemas or not isinstance(value, dict | list):
            return
        schemas = self._applying(schemas)
        if isinstance(value, dict) and "artifactId" in value and any(each.get("format") == "file" for each in schemas):
            yield place, value
            return
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from self._files(inner, _children(schemas, step), (*place, step))

    def _schemas_at(self, place: Place) -> list[dict[str, Json]]:
        schemas = self._applying([self._schema])
        for step in place:
            schemas = self._applying(_children(schemas, step))
        return schemas

    def _expected(self, place: Place) -> str:
        schemas = self._schemas_at(place)
        if any(schema.get("format") == "file" for schema in schemas):
            return "file (an uploaded file's object, with its artifactId)"
        return " or ".join(_declared_types(schemas))

    def _explain(self, error: "ValidationError", value: Json) -> Iterator[dict[str, Json]]:
        place, kind, facts = tuple(error.instance_path), error.kind.name, error.kind.as_dict()

        def field(place: Place, message: str) -> dict[str, Json]:
            return {"path": shorten(spell(place)), "message": message, "expected": self._expected(place) or None}

        if kind == "required":
            place = (*place, facts["property"])
            expected = self._expected(place)
            yield field(place, f"is required, of type {expected}." if expected else "is required.")
        elif kind in ("additionalProperties", "unevaluatedProperties"):
            known = [name for schema in self._schemas_at(place) for name in schema.get("properties", ())]
            for key in facts["unexpected"]:
                yield field((*place, key), f"is not a known field.{suggest(key, known)}")
        elif branches := [errors for errors in facts.get("context", ()) if not _is_other_type(errors, place)]:
            if kind == "oneOf" and not all(branches):
                yield field(place, "matches more than one of the schemas in oneOf.")
            for inner in min(branches, key=len):
                yield from self._explain(inner, value)
        elif kind in ("type", "anyOf", "oneOf"):
            expected = self._expected(place) or " or ".join(facts.get("types", ()))
            yield field(place, f"should be of type {expected}, not {_TYPES.get(type(walk(value, place)))}.")
        else:
            yield field(place, _requirement(error))


def _compile(schema: dict[str, Json]) -> "Validator":
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(schema, offline=True, mask="", pattern_options=jsonschema_rs.RegexOptions())
    except jsonschema_rs.ValidationError as invalid:
        place = tuple(invalid.instance_path)
        raise SourceError([(place, _schema_fault(invalid, place, walk(schema, place, None)))]) from None
    except ValueError as invalid:
        raise SourceError([((), f"This is not a valid JSON Schema: {shorten(str(invalid))}.")]) from None


def _schema_fault(error: "ValidationError", place: Place, found: Json) -> str:
    if error.kind.name == "$ref":
        return f'A $ref or $schema cannot be followed: {error.message[:300]}. Keep definitions in the schema, under "$defs".'
    if place[-1:] == ("type",) and isinstance(found, str):
        return f'Unknown type "{shorten(found)}".{suggest(found, _TYPES.values())}'
    if place[-1:] == ("required",):
        return 'In a schema, "required" is a list of names, beside "properties".'
    if error.kind.as_dict().get("format") == "regex":
        return "This is not a valid pattern. Look-around and back-references are not supported."
    return f"In a JSON Schema, this {_requirement(error)}"


def _errors(validator: "Validator", value: Json) -> Iterator["ValidationError"]:
    import jsonschema_rs

    if len(jsontext.encode(value)) <= _LIST_ALL_BYTES:
        yield from validator.iter_errors(value)
        return
    try:
        validator.validate(value)
    except jsonschema_rs.ValidationError as first:
        yield first


def _requirement(error: "ValidationError") -> str:
    """What the error says of the value, which the library has masked as empty text."""
    if error.kind.name == "enum":
        return f"should be one of {shorten(jsontext.dumps(error.kind.as_dict()['options']))}."
    if error.kind.name == "falseSchema":
        return "is not allowed."
    if error.kind.name == "const":
        return f"should be {shorten(jsontext.dumps(error.kind.value))}."
    said = shorten(error.message)
    return f"{said.strip()}." if said.startswith(" ") else f'does not meet its "{error.kind.name}".'


def _is_other_type(errors: list["ValidationError"], place: Place) -> bool:
    return any(error.kind.name == "type" and tuple(error.instance_path) == place for error in errors)


def _children(schemas: list[dict[str, Json]], step: str | int) -> list[Json]:
    """The schemas of one property or element."""
    children = []
    for schema in schemas:
        if isinstance(step, str):
            others = schema.get("additionalProperties")
            children += _listed(schema.get("properties", {}).get(step, _pattern_schemas(schema, step) or others))
        else:
            items = schema.get("items")
            prefix = items if isinstance(items, list) else schema.get("prefixItems", [])
            children += prefix[step : step + 1] or ([items] if isinstance(items, dict) else [])
    return children


def _pattern_schemas(schema: dict[str, Json], key: str) -> list[Json]:
    patterns = schema.get("patternProperties", {})
    return [inner for pattern, inner in patterns.items() if _compile({"pattern": pattern}).is_valid(key)]


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _declared_types(schemas: list[dict[str, Json]]) -> list[str]:
    names = []
    for schema in schemas:
        names += _listed(schema.get("type")) or [_TYPES[type(option)] for option in schema.get("enum", ())]
    return list(dict.fromkeys(names))


def _convert(text: str, wanted: str) -> Json:
    if wanted == "boolean" and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    number = as_decimal(text)
    value = jsontext.parse(text) if number is None else to_number(number)
    found = _TYPES[type(value)]
    if wanted != found and (wanted, found) != ("number", "integer"):
        raise ValueError(wanted)
    return value
