"""Finding the parts of a JSON Schema that apply to a part of a value."""

from collections.abc import Callable
from urllib.parse import unquote

from deertrail.graph.expressions.references import walk
from deertrail.jsontext import Json

ALTERNATIVES = ("anyOf", "oneOf", "then", "else")

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_INNER = (*ALTERNATIVES, "allOf", "items", "prefixItems", "additionalProperties")


def rewritten(schema: Json, rewrite: Callable[[dict[str, Json]], dict[str, Json]]) -> Json:
    """A copy with `rewrite` applied to every schema in it, innermost first."""
    if isinstance(schema, list):
        return [rewritten(part, rewrite) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, inner in schema.items():
        if key in _BY_NAME and isinstance(inner, dict):
            copy[key] = {name: rewritten(part, rewrite) for name, part in inner.items()}
        elif key in _INNER:
            copy[key] = rewritten(inner, rewrite)
    return rewrite(copy)


def brought_in(schema: dict[str, Json], root: Json, keywords: tuple[str, ...]) -> list[dict[str, Json]]:
    """The schemas that these keywords, and `$ref`, apply to the same value."""
    parts = [part for keyword in keywords for part in listed(schema.get(keyword))]
    pointer = schema.get("$ref")
    if isinstance(pointer, str) and pointer.partition("/")[0] == "#":
        target = root
        for escaped in unquote(pointer).split("/")[1:]:
            step = escaped.replace("~1", "/").replace("~0", "~")
            target = walk(target, (int(step) if isinstance(target, list) and step.isdecimal() else step,), None)
        parts.append(target)
    return [part for part in parts if isinstance(part, dict)]


def applying(schemas: list[Json], root: Json, alternatives: bool = True) -> list[dict[str, Json]]:
    """The schemas, with all those that they bring to bear on the same value."""
    found: dict[int, dict[str, Json]] = {}
    waiting = list(schemas)
    for schema in waiting:
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += brought_in(schema, root, ("allOf", *ALTERNATIVES) if alternatives else ("allOf",))
    return list(found.values())


def children(schemas: list[dict[str, Json]], step: str | int) -> list[Json]:
    """The schemas of one property or element."""
    found = []
    for schema in schemas:
        if isinstance(step, str):
            matching = [
                inner for pattern, inner in schema.get("patternProperties", {}).items() if _matches(pattern, step)
            ]
            found += listed(schema.get("properties", {}).get(step)) + matching or listed(
                schema.get("additionalProperties")
            )
        else:
            items = schema.get("items")
            prefix = items if isinstance(items, list) else schema.get("prefixItems", [])
            found += prefix[step : step + 1] or ([items] if isinstance(items, dict) else [])
    return found


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _matches(pattern: str, key: str) -> bool:
    import jsonschema_rs

    return jsonschema_rs.is_valid({"pattern": pattern}, key, pattern_options=jsonschema_rs.RegexOptions())
