from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from deertrail.settings.section import Section

Days = Annotated[float, Field(gt=0, le=36_500)]
_LOWER_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class RetentionSettings(Section):
    """How many days records are kept. Where no period is set, nothing is deleted."""

    events_days: Days | None = None
    """A run's events, from its end. Its result, nodes and files stay."""
    runs_days: Days | None = None
    """A run with all that it holds, from its end. Also uploads and draft snapshots that no run uses."""
    audit_days: Days | None = None
    """Audit records."""
    tokens_days: Days | None = None
    """The hashes of tokens, sessions and tickets, from when they expired."""
    interval_seconds: PositiveFloat = 3600
    """How often each worker looks for what is due."""


class LogSettings(Section):
    """What the log holds. It goes to standard error."""

    level: Annotated[Literal["debug", "info", "warning", "error"], _LOWER_CASE] | None = None
    """By default, `info` for `serve` and `worker`, and `warning` for other commands. `debug` adds every node."""
    format: Annotated[Literal["json", "text"], _LOWER_CASE] | None = None
    """By default, text on a terminal and JSON elsewhere."""
