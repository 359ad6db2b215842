from collections.abc import Sequence
from itertools import islice
from typing import Literal

from pydantic import Field

from deertrail.engine.nodes import Frame, PureNode
from deertrail.graph.conditions import Condition
from deertrail.graph.expressions import values_read
from deertrail.graph.models import PortName
from deertrail.graph.nodetype import NodeConfig
from deertrail.graph.results import NodeResult
from deertrail.graph.strict import Strict
from deertrail.jsontext import Json
from deertrail.nodes import register

ELSE = "else"


class Branch(Strict):
    port: PortName
    """The port to take."""
    when: Condition


class ConditionConfig(NodeConfig):
    branches: list[Branch] = Field(min_length=1)
    """Tried in order. If none holds, the port `else` is taken."""
    mode: Literal["first", "all"] = "first"
    """Take the first branch that holds, or all that do."""


@register
class Choose(PureNode[ConditionConfig]):
    """Chooses which branches run."""

    type = "condition"
    title = "Condition"
    category = "flow"
    config_model = ConditionConfig
    data_fields = ("ports",)
    fixed_ports = (ELSE,)
    ports_from = "branches"

    def ports(self, config: ConditionConfig) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(branch.port for branch in config.branches), ELSE]))

    def needs_port(self, config: ConditionConfig) -> bool:
        return True

    def compute(self, config: ConditionConfig, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        holding = (branch.port for branch in config.branches if branch.when.holds(frame))
        ports = list(dict.fromkeys(islice(holding, 1 if config.mode == "first" else None))) or [ELSE]
        read = values_read((each for branch in config.branches for each in branch.when.references()), frame)
        return read, NodeResult({"ports": ports}, ports=tuple(ports))
