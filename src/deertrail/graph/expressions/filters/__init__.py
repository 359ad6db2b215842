"""The filters. To add one, write a function under `@define` in the module of its subject."""

from deertrail.graph.expressions.filters import arithmetic, choices, dates, general, lists, query, tables, texts  # noqa: F401
from deertrail.graph.expressions.filters.definition import DEFINITIONS

FILTERS = {name: f"{each.usage}: {each.description}" for name, each in DEFINITIONS.items()}
"""Each filter's name with one line about it, for editors."""

__all__ = ["DEFINITIONS", "FILTERS"]
