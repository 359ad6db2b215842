"""A place in a run, for rendering expressions without an engine."""

from dataclasses import dataclass, field

import pytest
from hypothesis import settings

from deertrail.errors import WorkflowError
from deertrail.graph.expressions import Value

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@dataclass
class Place:
    inputs: object = field(default_factory=dict)
    nodes: dict = field(default_factory=dict)
    loops: dict = field(default_factory=dict)
    run: dict = field(default_factory=lambda: {"id": "r1", "startedAt": "2025-08-19T16:30:00Z"})
    timezone: str = "UTC"
    max_bytes: int = 1_000_000

    def node(self, id):
        return self.nodes.get(id)

    def loop(self, id):
        return self.loops.get(id)


def through(filters, x, **place):
    """`x` after the filters."""
    return Value(f"{{{{ inputs.x | {filters} }}}}").render(Place({"x": x}, **place))


def error_of(action, *arguments, **keywords):
    with pytest.raises(WorkflowError) as caught:
        action(*arguments, **keywords)
    return caught.value
