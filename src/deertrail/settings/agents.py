from pathlib import Path

from pydantic import AnyHttpUrl, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from deertrail.errors import WorkflowError, over_limit
from deertrail.settings.section import Section


class Price(Section):
    """US dollars for a million tokens."""

    input_per_million: NonNegativeFloat
    output_per_million: NonNegativeFloat
    input_cache_hit_per_million: NonNegativeFloat | None = None


class AgentSettings(Section):
    """Where agents, skills and models are defined, and what one agent node may use."""

    folder: Path | None = None
    """Holds `config.yaml`, `extensions_config.json`, `agents/` and `skills/`. By default, the home folder."""
    prices: dict[str, Price] = {}
    """Prices by model name. They win over a model's own `pricing` and over the bundled list."""
    json_retries: NonNegativeInt = 2
    """How often an agent in JSON mode is asked again after a reply that does not fit."""
    max_tool_rounds: PositiveInt = 50
    """How many rounds of tool calls an agent may make for one reply."""
    max_tool_result_chars: PositiveInt = 100_000
    """How much of a tool's result the model is shown. It is told when there was more."""
    max_attachment_bytes: PositiveInt = 20 * 1024 * 1024
    """How large one node's attachments may be in all."""
    planner_seconds: PositiveFloat = 300
    """How long the planner's model may take over its reply."""

    def exceeded(self, name: str, what: str) -> WorkflowError:
        """The error for the limit `name`; `what` reads like "The attachments have more bytes"."""
        return over_limit(what, getattr(self, name), f"DEERTRAIL_AGENTS__{name.upper()}")


class DeerFlowSettings(Section):
    """A DeerFlow installation to work beside."""

    root: Path | None = None
    """The installation's folder, whose models, agents, skills and MCP servers are then read as they stand."""
    url: AnyHttpUrl | None = None
    """The Gateway's address. With `internal_token`, agent nodes run on the Gateway."""
    internal_token: SecretStr | None = None
    """The Gateway's DEER_FLOW_INTERNAL_AUTH_TOKEN."""
    recursion_limit: PositiveInt = 1000
    """How many graph steps the Gateway gives one reply. A round of tool calls takes about twelve."""
    keep_threads: bool = False
    """Leave each node's thread on the Gateway, where the run's user can read its prompt and reasoning."""
