from collections.abc import Sequence
from typing import Literal

from deertrail.engine.nodes import Frame, PureNode
from deertrail.errors import Code, WorkflowError
from deertrail.graph.nodetype import NodeConfig
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register


class MergeConfig(NodeConfig):
    strategy: Literal["all", "any_success", "first_success"] = "all"
    """`all` fails if a source failed; `any_success` keeps those that succeeded; `first_success` keeps the first that
    did, in edge order."""


@register
class Merge(PureNode[MergeConfig]):
    """Gathers the data of the branches that ran."""

    type = "merge"
    title = "Merge"
    category = "flow"
    config_model = MergeConfig

    def tolerates_failed_sources(self, config: MergeConfig) -> bool:
        return config.strategy != "all"

    def compute(self, config: MergeConfig, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        results = {id: result for id in sources if (result := frame.node(id))}
        succeeded = {id: result.data for id, result in results.items() if result.status == "completed"}
        failed = {id: result.error["code"] for id, result in results.items() if result.error}
        if failed if config.strategy == "all" else not succeeded:
            named = ", ".join(f'"{id}" ({code})' for id, code in failed.items())
            message = (
                f"The merge ({config.strategy}) cannot go on, because these sources failed: {named or 'none ran'}."
            )
            raise WorkflowError(Code.MERGE_FAILED, message, details={"failed": list(failed)})
        data = next(iter(succeeded.values())) if config.strategy == "first_success" else succeeded
        return {"sources": {id: result.status for id, result in results.items()}}, NodeResult(data)
