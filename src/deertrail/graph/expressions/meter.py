"""Bounds on an expression's work: what the event loop can afford, and what `each` and `query` may repeat."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from deertrail.errors import over_limit
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_MIN_STEPS = 1_000_000
_CHARACTERS_A_STEP = 100
_BRIEF_ELEMENTS, _BRIEF_STEPS = 2_000, 10_000

_must_be_brief = ContextVar("must_be_brief", default=False)

T = TypeVar("T")


class LongWorkError(Exception):
    """An expression would hold the event loop up. It has changed nothing, so it can be evaluated again on a thread."""


def briefly(work: Callable[..., T], *arguments: Any) -> T:
    """Calls something that evaluates expressions, and raises LongWorkError rather than let one take long."""
    before = _must_be_brief.set(True)
    try:
        return work(*arguments)
    finally:
        _must_be_brief.reset(before)


def expect_work(elements: int) -> None:
    """To be called before going through that many elements in Python."""
    if elements > _BRIEF_ELEMENTS and _must_be_brief.get():
        raise LongWorkError


class Metered:
    """An env that counts steps. Nested filters share the outermost one's count."""

    def __init__(self, env: Env) -> None:
        self.inputs, self.run, self.node, self.loop = env.inputs, env.run, env.node, env.loop
        self.timezone, self.max_bytes = env.timezone, env.max_bytes
        self._max_steps = max(env.max_bytes // 8, _MIN_STEPS)
        self._steps_left = _BRIEF_STEPS if _must_be_brief.get() else self._max_steps

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            if _must_be_brief.get():
                raise LongWorkError
            setting = "DEERTRAIL_LIMITS__MAX_RESULT_BYTES, at a step for every 8 bytes"
            raise over_limit("An expression takes more steps", self._max_steps, setting)


def metered(env: Env) -> Metered:
    return env if isinstance(env, Metered) else Metered(env)


def steps_for(value: Json) -> int:
    """The work of going through a value once."""
    if isinstance(value, str):
        return len(value) // _CHARACTERS_A_STEP
    return len(value) if isinstance(value, list | dict) else 0
