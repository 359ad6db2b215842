"""What a tool is, wherever it runs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from deertrail import jsontext
from deertrail.graph.credentials import names_a_secret
from deertrail.jsontext import Json
from deertrail.masking import MASK

BeginEffect = Callable[[], Awaitable[None]]


class ToolError(Exception):
    """A call went wrong in a way that the model is told about, and may put right."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[dict[str, Json], BeginEffect], Awaitable[str]]
    """A tool that changes the outside awaits its second argument just before it does."""
    concurrent: bool = False
    """Whether calls may run side by side."""

    @property
    def spec(self) -> Json:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def summary(text: str) -> Json:
    """A call's arguments or result for an event: as JSON where it is, with its credentials masked."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return _redacted(jsontext.parse(text, jsontext.MAX_DEPTH // 2))
    return jsontext.clean_text(text)


def _redacted(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: MASK if names_a_secret(name) else _redacted(inner) for name, inner in value.items()}
    return [_redacted(item) for item in value] if isinstance(value, list) else value
