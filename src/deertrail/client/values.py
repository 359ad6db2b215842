"""What callers hand over, as the API takes it."""

import json
import os
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

from deertrail import jsontext
from deertrail.client.records import Artifact
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json

Graph: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
"""A graph, or the path of its JSON or YAML file."""
Upload: TypeAlias = Callable[[Path], dict[str, Json]]


def graph_json(graph: Graph) -> dict[str, Json]:
    if not isinstance(graph, str | os.PathLike):
        return object_json(graph, "The graph")
    from deertrail.graph.files import read_graph

    return read_graph(Path(graph))


def object_json(values: Mapping[str, Any] | None, what: str, upload: Upload | None = None) -> dict[str, Json]:
    """A path is uploaded, a date becomes ISO 8601 and a Decimal its digits."""

    def convert(value: object) -> Json:
        if isinstance(value, Path) and upload:
            return upload(value)
        if isinstance(value, Artifact):
            return value.to_json()
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, Decimal) and value.is_finite():
            return f"{value:f}"
        if isinstance(value, Mapping):
            return dict(value)
        raise ValueError(f"JSON cannot hold this {type(value).__name__}")

    if not isinstance(values, Mapping | None):
        raise WorkflowError(Code.INPUT_INVALID, f"{what} must be a dict, not a {type(values).__name__}.")
    try:
        converted: dict[str, Json] = jsontext.parse(json.dumps(values or {}, default=convert))
    except (ValueError, TypeError, RecursionError) as unfit:
        raise WorkflowError(Code.INPUT_INVALID, f"{what} cannot be sent: {unfit}.") from None
    return converted
