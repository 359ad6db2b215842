from collections.abc import Sequence

from deertrail.engine.nodes import Frame, PureNode
from deertrail.graph.nodetype import NodeConfig
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register


@register
class Start(PureNode[NodeConfig]):
    """Where a run begins. Its data is the run's inputs, checked against `inputSchema`."""

    type = "start"
    title = "Start"
    category = "flow"
    config_model = NodeConfig

    def compute(self, config: NodeConfig, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        return frame.inputs, NodeResult(frame.inputs)
