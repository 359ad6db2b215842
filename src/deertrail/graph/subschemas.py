"""Finding the parts of a JSON Schema that apply to a part of a value."""

from collections.abc import Callable
from functools import cached_property, partial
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
            found += _prefix(schema)[step : step + 1] or ([items] if isinstance(items, dict) else [])
    return found


class Spots:
    """For one walk through a value. The rows of a list share their schemas, which are therefore worked out once."""

    def __init__(self, root: Json, matters: Callable[[Json], bool], alternatives: bool) -> None:
        self._applying = partial(applying, root=root, alternatives=alternatives)
        self._matters = matters
        self._known: dict[tuple[int, ...], Spot | None] = {}

    def at(self, schemas: list[Json]) -> "Spot | None":
        """None if none of the schemas matters."""
        if (key := tuple(map(id, schemas))) not in self._known:
            self._known[key] = Spot(self._applying(schemas), self) if any(map(self._matters, schemas)) else None
        return self._known[key]


class Spot:
    """The schemas that apply at a place in a value."""

    def __init__(self, schemas: list[dict[str, Json]], spots: Spots) -> None:
        self.schemas = schemas
        self._spots = spots
        self._prefix_length = max((len(_prefix(schema)) for schema in schemas), default=0)
        self._children: dict[str | int, Spot | None] = {}

    def child(self, step: str | int) -> "Spot | None":
        if isinstance(step, int) and step > self._prefix_length:
            step = self._prefix_length
        if step not in self._children:
            self._children[step] = self._spots.at(children(self.schemas, step))
        return self._children[step]

    @cached_property
    def defaults(self) -> dict[str, list[dict[str, Json]]]:
        """For each declared property that has a default, the schemas that give one."""
        spots = {key: self.child(key) for schema in self.schemas for key in schema.get("properties", ())}
        givers = {key: [each for each in spot.schemas if "default" in each] for key, spot in spots.items() if spot}
        return {key: schemas for key, schemas in givers.items() if schemas}


def _prefix(schema: dict[str, Json]) -> list[Json]:
    items = schema.get("items")
    return items if isinstance(items, list) else listed(schema.get("prefixItems"))


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _matches(pattern: str, key: str) -> bool:
    import jsonschema_rs

    return jsonschema_rs.is_valid({"pattern": pattern}, key, pattern_options=jsonschema_rs.RegexOptions())
