"""One module a node type: its config, ports, checks and work."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

from deertrail.engine.nodes import Runnable

NodeClassT = TypeVar("NodeClassT", bound=type[Runnable[Any]])

_registered: dict[str, Runnable[Any]] = {}


def register(node_class: NodeClassT) -> NodeClassT:
    if node_class.type in _registered:
        raise ValueError(f'The node type "{node_class.type}" is registered twice.')
    _registered[node_class.type] = node_class()
    return node_class


@cache
def node_types() -> Mapping[str, Runnable[Any]]:
    """The types in this package, and those of any package with a `deertrail.nodes` entry point."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    for entry_point in entry_points(group=__name__):
        entry_point.load()
    return _registered
