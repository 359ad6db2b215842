"""How a filter is defined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from deertrail.graph.expressions.kinds import a_text
from deertrail.jsontext import Json

Reader = Callable[[Json], Any]
"""Checks and converts an argument: once for a literal, and at each use for a reference. Raises MismatchError."""

Apply = TypeVar("Apply", bound=Callable[..., Json])


@dataclass(frozen=True)
class Filter:
    usage: str
    description: str
    apply: Callable[..., Json]
    readers: tuple[Reader, ...]
    required: int
    takes_format: bool


DEFINITIONS: dict[str, Filter] = {}


def define(usage: str, description: str, *readers: Reader) -> Callable[[Apply], Apply]:
    """Registers `apply(env, value, *arguments)`, with a reader for each argument.

    An argument with a default is optional. A keyword-only `format` receives the template's format.
    """

    def register(apply: Apply) -> Apply:
        required = len(readers) - len(apply.__defaults__ or ())
        takes_format = apply.__code__.co_kwonlyargcount > 0
        DEFINITIONS[usage.partition("(")[0]] = Filter(usage, description, apply, readers, required, takes_format)
        return apply

    return register


def wording(value: Json) -> str:
    """Text that, if it is a literal, is the author's own markup in a Markdown or HTML template."""
    return a_text(value)


def deferred(value: Json) -> Json:
    """An argument that may not be needed. The filter receives a function that reads it."""
    return value


def template_text(value: Json) -> str:
    """A literal template. The filter receives it compiled, as a function of the env and the item."""
    return a_text(value)
