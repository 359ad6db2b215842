"""JSON Schemas, for inputs, outputs, forms and agents' answers."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.compiled import Compiled, SourceError
from deertrail.graph.expressions.coercion import Coercion, shape_of_schema
from deertrail.graph.expressions.decimals import as_decimal, to_number
from deertrail.graph.expressions.references import walk
from deertrail.graph.expressions.syntax import shorten
from deertrail.graph.strict import Place, spell
from deertrail.graph.subschemas import ALTERNATIVES, Spot, Spots, applying, brought_in, children, listed, rewritten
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
_CONTAINERS = frozenset((dict, list))
_MAX_PARTS = 10_000
_MAX_FILLED_BYTES = 32 * 1024 * 1024
COERCE = "x-coerce"
"""At a schema's root, converts values leniently: `true` refuses what cannot be converted, `"or-null"` nulls it."""


class Schema(Compiled):
    __slots__ = ("_schema", "_shape", "_validator", "_words")
    json_schema: ClassVar[dict[str, Json]] = {"type": "object", "x-schema": True}

    def __init__(self, source: Json) -> None:
        if not isinstance(source, dict):
            raise SourceError([((), 'A schema is an object, such as {"type": "object", "properties": {…}}.')])
        super().__init__(source)
        self._words: dict[tuple[int, bytes], bool] = {}
        self._schema = rewritten(source, _describe_file)
        _refuse_multiplying(self._schema)
        self._validator = _compile(self._schema) if source else None
        if source.get(COERCE, False) not in (True, False, "or-null"):
            raise SourceError([((COERCE,), 'This should be true, false or "or-null".')])
        self._shape = shape_of_schema(source) if source.get(COERCE) else None

    def check(self, value: Json, code: Code, what: str) -> None:
        """`what` is the subject of the message, such as "The input"."""
        if self._validator is None or self._validator.is_valid(value):
            return
        if self._shape and self._validator.is_valid(value := self.with_defaults(value)):
            return
        found = (field for error in self._errors(self._validator, value) for field in self._explain(error, value))
        fields = list(islice(found, MAX_FIELDS + 1))
        named = " ".join(f"{field['path'] or 'It'} {field['message']}" for field in fields[:MAX_FIELDS])
        more = " There are more." if len(fields) > MAX_FIELDS else ""
        message = f"{what[:1].upper()}{what[1:]} does not match its schema: {named}{more}"
        raise WorkflowError(code, message, details={"fields": fields[:MAX_FIELDS]})

    def with_defaults(self, value: Json) -> Json:
        """The value with the default of each absent property. The value given is not changed."""
        if self._shape:
            coercion = Coercion(_MAX_FILLED_BYTES, keeps_misfits=self.source[COERCE] != "or-null", demands=False)
            return coercion.convert(value, self._shape) if isinstance(value, dict) else value
        return _fill(value, self._root(b'"default"', alternatives=False))

    def files(self, value: Json) -> Iterator[tuple[Place, Json]]:
        """The artifact objects at the fields that have `format: file`."""
        return _files(value, self._root(b'"file"', alternatives=True), ())

    def from_text(self, name: str, text: str) -> Json:
        """The property `name` from text that a person typed. Text stays text wherever the schema allows it."""
        schemas = self._applying(children(self._applying([self._schema]), name))
        types = _declared_types(schemas)
        if not types or "string" in types or any(schema.get("format") == "file" for schema in schemas):
            return text
        for wanted in types:
            with suppress(ValueError, WorkflowError):
                return _convert(text.strip(), wanted)
        hint = " Write it as JSON." if {"array", "object"} & set(types) else ""
        raise ValueError(f'The input "{name}" should be of type {" or ".join(types)}.{hint}')

    def _applying(self, schemas: list[Json]) -> list[dict[str, Json]]:
        return applying(schemas, self._schema)

    def _root(self, word: bytes, alternatives: bool) -> Spot | None:
        """Leaves out the parts of a value where no schema has the word, which spares walking them."""
        if not self._may_hold(word, self._schema):
            return None
        return Spots(self._schema, partial(self._may_hold, word), alternatives).at([self._schema])

    def _may_hold(self, word: bytes, schema: Json) -> bool:
        if (id(schema), word) not in self._words:
            text = jsontext.encode(schema)
            refers = schema is not self._schema and b'"$ref"' in text
            self._words[id(schema), word] = word in text or refers
        return self._words[id(schema), word]

    def _schemas_at(self, place: Place) -> list[dict[str, Json]]:
        schemas = self._applying([self._schema])
        for step in place:
            schemas = self._applying(children(schemas, step))
        return schemas

    def _expected(self, place: Place) -> str:
        schemas = self._schemas_at(place)
        if any(schema.get("format") == "file" for schema in schemas):
            return "file (an uploaded file's object, with its artifactId)"
        return " or ".join(_declared_types(schemas))

    def _errors(self, validator: "Validator", value: Json) -> Iterator["ValidationError"]:
        if len(jsontext.encode(value)) <= _LIST_ALL_BYTES:
            return validator.iter_errors(value)
        with suppress(SourceError):  # a $ref may point into an alternative
            validator = _compile(rewritten(self._schema, _without_choices))
        return _first_error(validator, value)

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


def _fill(value: Json, spot: Spot | None, defaulted: frozenset[int] = frozenset()) -> Json:
    if spot is None or type(value) not in _CONTAINERS:
        return value
    filled = value.copy()
    for step, inner in _containers_in(value):
        filled[step] = _fill(inner, spot.child(step), defaulted)
    for key, givers in spot.defaults.items() if isinstance(filled, dict) else ():
        for giver in givers:
            # A recursive schema's default is not filled in again inside itself.
            if key not in filled and id(giver) not in defaulted:
                filled[key] = _fill(giver["default"], spot.child(key), defaulted | {id(giver)})
    return filled


def _files(value: Json, spot: Spot | None, place: Place) -> Iterator[tuple[Place, Json]]:
    if spot is None or type(value) not in _CONTAINERS:
        return
    if isinstance(value, dict) and "artifactId" in value and any(each.get("format") == "file" for each in spot.schemas):
        yield place, value
        return
    for step, inner in _containers_in(value):
        yield from _files(inner, spot.child(step), (*place, step))


def _containers_in(value: Json) -> list[tuple[Any, Json]]:
    if isinstance(value, dict) and _CONTAINERS.isdisjoint(map(type, value.values())):
        return []
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [part for part in parts if type(part[1]) in _CONTAINERS]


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
        return f'A $ref or $schema cannot be followed: {error.message[:300]}. Keep definitions under "$defs".'
    if place[-1:] == ("type",) and isinstance(found, str):
        return f'Unknown type "{shorten(found)}".{suggest(found, _TYPES.values())}'
    if place[-1:] == ("required",):
        return 'In a schema, "required" is a list of names, beside "properties".'
    if error.kind.as_dict().get("format") == "regex":
        return "This is not a valid pattern. Look-around and back-references are not supported."
    return f"In a JSON Schema, this {_requirement(error)}"


def _describe_file(schema: dict[str, Json]) -> dict[str, Json]:
    """A `format: file` field holds the artifact object, whatever type it declared."""
    if schema.get("format") != "file":
        return schema
    types = listed(schema.get("type"))
    if "array" in types:
        return {**schema, "format": "", "items": {**_FILE, "type": "object"}}
    return {**schema, **_FILE, "type": ["object", "null"] if "null" in types else "object"}


def _refuse_multiplying(root: dict[str, Json]) -> None:
    """Definitions that each use the last one twice would take exponential time to check."""
    counts: dict[int, int] = {}

    def count(schema: dict[str, Json]) -> int:
        if id(schema) not in counts:
            counts[id(schema)] = 1
            counts[id(schema)] += sum(map(count, brought_in(schema, root, ("allOf", "if", "not", *ALTERNATIVES))))
        return counts[id(schema)]

    targets: list[dict[str, Json]] = []

    def note_target(schema: dict[str, Json]) -> dict[str, Json]:
        targets.extend(brought_in(schema, root, ()))
        return schema

    rewritten(root, note_target)
    try:
        too_many = any(count(target) > _MAX_PARTS for target in targets)
    except RecursionError:
        too_many = True
    if too_many:
        raise SourceError([((), f"Its $refs apply too many schemas to one value (over {_MAX_PARTS:,}). Simplify it.")])


def _without_choices(schema: dict[str, Json]) -> dict[str, Json]:
    """The same rules, in a form whose failure does not gather every error of every alternative."""
    for keyword in ("anyOf", "oneOf"):
        if branches := schema.pop(keyword, None):
            others = [each for each in branches if each != {"type": "null"}]
            is_nullable = len(others) == 1 < len(branches)
            choice = (
                {"if": {"type": "null"}, "else": others[0]} if is_nullable else {"not": {"not": {keyword: branches}}}
            )
            schema["allOf"] = [*schema.get("allOf", ()), choice]
    return schema


def _first_error(validator: "Validator", value: Json) -> Iterator["ValidationError"]:
    import jsonschema_rs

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
    if error.kind.name == "not":
        return "is none of the values that the schema allows."
    if error.kind.name == "const":
        return f"should be {shorten(jsontext.dumps(error.kind.value))}."
    said = shorten(error.message)
    return f"{said.strip()}." if said.startswith(" ") else f'does not meet its "{error.kind.name}".'


def _is_other_type(errors: list["ValidationError"], place: Place) -> bool:
    return any(error.kind.name == "type" and tuple(error.instance_path) == place for error in errors)


def _declared_types(schemas: list[dict[str, Json]]) -> list[str]:
    names = []
    for schema in schemas:
        names += listed(schema.get("type")) or [_TYPES[type(option)] for option in schema.get("enum", ())]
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
