from collections.abc import Sequence
from typing import Any, Self

from pydantic import model_validator

from deertrail.engine.nodes import Frame, PureNode, Runnable, Work, WorkNode
from deertrail.graph.expressions import Format, Text, Value, values_read
from deertrail.graph.nodetype import NodeConfig
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register


class TransformConfig(NodeConfig):
    values: Value | None = None
    """Any JSON, with expressions in its strings. It becomes the node's data."""
    template: Text | None = None
    """A text with expressions. The node's data is `{text}`."""
    format: Format = "text"
    """How values are set into the template: `markdown` and `html` escape each one unless it is `raw`."""
    show_to_runner: bool = False
    """Whether the template's text is also sent, as a message in mid-run, to whoever started the run."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.values is None) == (self.template is None):
            raise ValueError('Give either "values" or "template".')
        if self.show_to_runner and self.template is None:
            raise ValueError('"showToRunner" sends a text. Give a "template".')
        return self


@register
class Transform(PureNode[TransformConfig]):
    """Reshapes data, or fills in a text template."""

    type = "transform"
    title = "Transform"
    category = "data"
    config_model = TransformConfig

    def variant(self, config: TransformConfig) -> Runnable[TransformConfig]:
        return _Message() if config.show_to_runner else self

    def compute(self, config: TransformConfig, frame: Frame, sources: Sequence[str]) -> tuple[Json, NodeResult]:
        if config.template is not None:
            text = config.template.text(frame, config.format)
            return values_read(config.template.references(), frame), NodeResult({"text": text})
        assert config.values is not None
        values = config.values.render(frame)
        return {"values": values}, NodeResult(values)


class _Message(WorkNode[TransformConfig]):
    def prepare(self, config: TransformConfig, frame: Frame) -> dict[str, Json]:
        assert config.template is not None
        return {"text": config.template.text(frame, config.format)}

    async def perform(self, config: TransformConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        work.say(inputs["text"])
        return NodeResult({"text": inputs["text"]})

    def shows_text_to_runner(self, config: TransformConfig) -> bool:
        return True
