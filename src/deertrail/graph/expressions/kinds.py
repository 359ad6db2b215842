"""Checks of a value's kind and size. Messages name the kind and never the value, which may be private."""

from deertrail.errors import WorkflowError, over_limit
from deertrail.graph.expressions.escaping import as_json
from deertrail.graph.expressions.meter import expect_work
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_KINDS = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "an object"}


class MismatchError(ValueError):
    """A value that cannot be used. The message completes a sentence that starts with the filter or the operator."""


def kind_of(value: Json) -> str:
    return _KINDS.get(type(value), "text")


def needs(expected: str, value: Json) -> MismatchError:
    return MismatchError(f"needs {expected}, but got {kind_of(value)}")


def any_value(value: Json) -> Json:
    return value


def a_text(value: Json) -> str:
    if not isinstance(value, str):
        raise needs("text", value)
    return value


def a_list(value: Json) -> list[Json]:
    if not isinstance(value, list):
        raise needs("a list", value)
    return value


def elements_of(value: Json) -> list[Json]:
    """A list that is about to be gone through."""
    expect_work(len(elements := a_list(value)))
    return elements


def size_of(value: Json) -> int:
    """About as many bytes as the value has in JSON, and never more."""
    if isinstance(value, str):
        return len(value)
    return len(as_json(value)) if isinstance(value, list | dict) else 1


def too_large(env: Env) -> WorkflowError:
    return over_limit("An expression builds more bytes", env.max_bytes, "DEERTRAIL_LIMITS__MAX_RESULT_BYTES")


def check_size(size: int, env: Env) -> None:
    if size > env.max_bytes:
        raise too_large(env)
