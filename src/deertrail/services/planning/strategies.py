"""The ways of arranging agents that the model may name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from deertrail.graph.plan import CONTINUE
from deertrail.nodes.loop import DONE
from deertrail.services.planning.sketch import Cast, Exit, Sketch, answer_of, section

MOST_ROLES = 8
REVIEW_PASSES = 3

_VERDICT = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "feedback": {"type": "string", "description": "What must change. Empty if the draft is approved."},
    },
    "required": ["approved", "feedback"],
}


@dataclass(frozen=True)
class Strategy:
    description: str
    """For the model: when it fits, and how it reads the list of roles."""
    fewest_roles: int
    arrange: Callable[[Sketch, Exit, Sequence[Cast]], tuple[Exit, str]]
    """Adds its nodes after the exit given. Returns its own exit, and the agent whose answer is the result."""


def _material(sources: Sequence[Exit]) -> list[str]:
    return [section("material", answer_of(source.node_id)) for source in sources]


def _chain(sketch: Sketch, start: Exit, roles: Sequence[Cast]) -> list[Exit]:
    steps: list[Exit] = []
    for number, role in enumerate(roles, 1):
        steps.append(sketch.ask(f"step_{number}", role, steps[-1:] or [start], _material(steps)))
    return steps


def _pipeline(sketch: Sketch, start: Exit, roles: Sequence[Cast]) -> tuple[Exit, str]:
    last = _chain(sketch, start, roles)[-1]
    return last, last.node_id


def _parallel_research(sketch: Sketch, start: Exit, roles: Sequence[Cast]) -> tuple[Exit, str]:
    branches = [sketch.ask(f"research_{number}", role, [start], []) for number, role in enumerate(roles[:-1], 1)]
    synthesis = sketch.ask("synthesis", roles[-1], branches, _material(branches))
    return synthesis, synthesis.node_id


def _review_loop(sketch: Sketch, start: Exit, roles: Sequence[Cast]) -> tuple[Exit, str]:
    steps = _chain(sketch, start, roles[:-2])
    revising = [
        section("previous_draft", "{{ loops.revise.vars.draft }}"),
        section("reviewer_feedback", "{{ loops.revise.vars.feedback }}"),
    ]
    write = sketch.ask("write", roles[-2], steps[-1:] or [start], [*_material(steps), *revising])
    reading = [*_material(steps), section("draft", answer_of("write"))]
    review = sketch.ask("review", roles[-1], [write], reading, responseMode="json", responseSchema=_VERDICT)
    variables = {
        "draft": {"initial": "(none yet)", "next": answer_of("write")},
        "feedback": {"initial": "(none yet)", "next": "{{ nodes.review.data.feedback }}"},
    }
    refused = {"while": {"left": "{{ nodes.review.data.approved }}", "op": "eq", "right": False}}
    sketch.add(
        "revise", "loop", [review], "", bodyEntry="write", maxIterations=REVIEW_PASSES, variables=variables, **refused
    )
    sketch.join(Exit("revise", CONTINUE), "write")
    return Exit("revise", DONE), "write"


STRATEGIES = {
    "pipeline": Strategy(
        "The roles work one after another, and each reads what those before it wrote. The last gives the result.",
        1,
        _pipeline,
    ),
    "parallel_research": Strategy(
        "Every role but the last works at the same time, each on a side of its own. "
        "The last role brings their findings together into the result.",
        3,
        _parallel_research,
    ),
    "review_loop": Strategy(
        "The last role but one writes the result, and the last role reviews it and sends it back until it is good. "
        "Any roles before those two prepare material, one after another.",
        2,
        _review_loop,
    ),
}
