"""The JSON Schema of graph files, for editors. It knows each config's shape; only validation knows the rest."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from deertrail.graph.models import Body, Graph
from deertrail.graph.nodetype import NodeType
from deertrail.graph.plan import FOREACH
from deertrail.jsontext import Json


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def file_schema(types: Mapping[str, NodeType[Any]]) -> dict[str, Json]:
    models = [Graph, Body, *(kind.config_model for kind in types.values())]
    found, shared = models_json_schema([(model, "validation") for model in models], schema_generator=_Untitled)
    parts: dict[str, Json] = shared["$defs"]

    def part(model: Any) -> dict[str, Json]:
        described: dict[str, Json] = parts[found[model, "validation"]["$ref"].rpartition("/")[2]]
        return described

    graph = part(Graph)
    node = parts[graph["properties"]["nodes"]["items"]["$ref"].rpartition("/")[2]]
    node["properties"]["type"] = {
        "anyOf": [{"const": name, "description": inspect.getdoc(kind) or ""} for name, kind in types.items()]
    }
    node["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": {
                "properties": {"config": found[kind.config_model, "validation"]},
                "required": ["config"] if part(kind.config_model).get("required") else [],
            },
        }
        for name, kind in types.items()
    ]
    body = part(types[FOREACH].config_model)["properties"]["body"]
    body |= found[Body, "validation"]
    graph["required"] = ["nodes", "edges"]
    graph["properties"]["schemaVersion"] = {"enum": ["1.0", 1.0]}  # YAML reads an unquoted 1.0 as a number.
    head = {"$schema": GenerateJsonSchema.schema_dialect, "title": "deertrail graph"}
    return graph | head | {"$defs": {name: each for name, each in parts.items() if each is not graph}}
