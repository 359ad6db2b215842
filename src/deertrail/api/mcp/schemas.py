"""A workflow's schemas, as those of a tool."""

import re

from deertrail.graph.schemas import COERCE
from deertrail.graph.subschemas import listed, rewritten
from deertrail.jsontext import Json

_FILE = {"type": "object", "properties": {"artifactId": {"type": "string"}}, "required": ["artifactId"]}
_FILE_HINT = "A file: the object that upload_file gives, or one of a run's files."
_SHAPE_WORDS = frozenset(
    (
        "title",
        "description",
        "type",
        "enum",
        "const",
        "properties",
        "required",
        "anyOf",
        "allOf",
        "$defs",
        "definitions",
    )
)
_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
_OBJECTS = {"type": "array", "items": {"type": "object"}}


def of_arguments(input_schema: dict[str, Json]) -> dict[str, Json]:
    schema: dict[str, Json] = rewritten(input_schema, _with_file_spelt_out)
    schema.pop(COERCE, None)
    return {"properties": {}} | schema | {"type": "object"}


def of_result(output_schema: dict[str, Json]) -> dict[str, Json]:
    """A call may end before its run does, so the output is one field of a report on the run."""
    # An output that is only convertible to its schema is not promised to fit it.
    output = {} if output_schema.get(COERCE) else rewritten(output_schema, _shape_only)
    fields = {
        "runId": {"type": "string"},
        "status": {"type": "string"},
        "output": output,
        "files": _OBJECTS,
        "questions": _OBJECTS,
        "error": {"type": "object"},
        "next": {"type": "string"},
    }
    return {"type": "object", "properties": fields, "required": ["runId", "status"]}


def _with_file_spelt_out(schema: dict[str, Json]) -> dict[str, Json]:
    """`format: file` is ours alone, and such a field holds an object whatever type it declares."""
    if schema.get("format") != "file":
        return schema
    declared = listed(schema.get("type"))
    shape = {"type": "array", "items": _FILE} if "array" in declared else _FILE
    return {
        **({"title": schema["title"]} if "title" in schema else {}),
        "description": f"{schema.get('description', '')} {_FILE_HINT}".strip(),
        **shape,
        **({"type": [shape["type"], "null"]} if "null" in declared else {}),
    }


def _shape_only(schema: dict[str, Json]) -> dict[str, Json]:
    """Clients check results again, each with its own patterns and formats, and throw away what they refuse."""
    schema = _with_file_spelt_out(schema)
    shape = {word: value for word, value in schema.items() if word in _SHAPE_WORDS}
    if "oneOf" in schema:
        shape.setdefault("anyOf", schema["oneOf"])
    if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
        shape["items"] = schema["items"]
    if "additionalProperties" in schema and "patternProperties" not in schema:
        shape["additionalProperties"] = schema["additionalProperties"]
    if _DEFINITION.fullmatch(schema.get("$ref", "")):
        shape["$ref"] = f"#/properties/output{schema['$ref'][1:]}"
    return shape
