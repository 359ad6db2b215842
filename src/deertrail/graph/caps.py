"""How the system's limits cap a graph's own settings."""

from pydantic.alias_generators import to_camel

from deertrail.graph.models import GraphSettings
from deertrail.settings.limits import Limits

CAPS = {
    "run_timeout_seconds": "max_run_seconds",
    "node_timeout_seconds": "max_run_seconds",
    "max_steps": "max_steps",
    "max_loop_iterations": "max_loop_iterations",
    "max_parallelism": "max_parallelism",
    "max_tokens": "max_tokens",
    "max_cost_usd": "max_cost_usd",
}
"""Each graph setting, and the system limit that caps it."""


def capped(settings: GraphSettings, limits: Limits) -> GraphSettings:
    lower = {
        field: limit
        for field, name in CAPS.items()
        if (limit := getattr(limits, name)) is not None and ((own := getattr(settings, field)) is None or own > limit)
    }
    return settings.model_copy(update=lower) if lower else settings


def where_to_raise(field: str, settings: GraphSettings, limits: Limits) -> str:
    """The graph's setting, unless that is at the system's limit already."""
    if getattr(settings, field) == getattr(limits, CAPS[field]):
        return limits.variable(CAPS[field])
    return f"settings.{to_camel(field)}"
