"""The work that every engine is given. A step adds 1 to a number: by itself if pure, or else by a POST."""

from dataclasses import dataclass

AGENTS, TOKENS = 20, 500
STREAMING = f"{AGENTS} agents streaming {TOKENS} tokens each"
STREAMED_TEXT = "".join(f"{index} " for index in range(TOKENS))


@dataclass(frozen=True)
class Workload:
    title: str
    effect: bool
    steps: int
    target: float
    fan_out: bool = False
    runs: int = 1
    at_once: int = 1

    @property
    def expected(self):
        """The result of a run that starts from 0. In a fan-out, step i is given i, and the join adds them up."""
        return self.steps * (self.steps + 1) // 2 if self.fan_out else self.steps

    @property
    def rounds(self):
        """In one turn."""
        return 1 if self.runs > 1 else 3


WORKLOADS = [
    Workload("200 runs of 10 effect steps, 50 at once", True, 10, 5, runs=200, at_once=50),
    Workload("one chain of 100 effect steps", True, 100, 2),
    Workload("100 effect steps in parallel, then a join", True, 100, 3, fan_out=True),
    Workload("200 runs of 10 pure steps, 50 at once", False, 10, 10, runs=200, at_once=50),
    Workload("one chain of 100 pure steps", False, 100, 8),
    Workload("100 pure steps in parallel, then a join", False, 100, 4, fan_out=True),
]
