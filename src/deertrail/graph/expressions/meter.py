"""A bound on the work of filters that repeat other work: `each` and `query`."""

from deertrail.errors import over_limit
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_MIN_STEPS = 1_000_000
_CHARACTERS_A_STEP = 100


class Metered:
    """An env that counts steps. Nested filters share the outermost one's count."""

    def __init__(self, env: Env) -> None:
        self.inputs, self.run, self.node, self.loop = env.inputs, env.run, env.node, env.loop
        self.timezone, self.max_bytes = env.timezone, env.max_bytes
        self._max_steps = self._steps_left = max(env.max_bytes // 8, _MIN_STEPS)

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            setting = "DEERTRAIL_LIMITS__MAX_RESULT_BYTES, at a step for every 8 bytes"
            raise over_limit("An expression takes more steps", self._max_steps, setting)


def metered(env: Env) -> Metered:
    return env if isinstance(env, Metered) else Metered(env)


def steps_for(value: Json) -> int:
    """The work of going through a value once."""
    if isinstance(value, str):
        return len(value) // _CHARACTERS_A_STEP
    return len(value) if isinstance(value, list | dict) else 0
