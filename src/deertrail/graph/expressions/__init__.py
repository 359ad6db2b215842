"""`{{ … }}` expressions: compiled once, when a graph is read, and rendered against a place in a run."""

from deertrail.graph.expressions.escaping import Format, as_text
from deertrail.graph.expressions.filters import FILTERS
from deertrail.graph.expressions.meter import LongWorkError, briefly
from deertrail.graph.expressions.references import Reference, values_read
from deertrail.graph.expressions.values import Text, Value, references_in

__all__ = [
    "FILTERS",
    "Format",
    "LongWorkError",
    "Reference",
    "Text",
    "Value",
    "as_text",
    "briefly",
    "references_in",
    "values_read",
]
