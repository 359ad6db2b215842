"""Builds whole graphs from the model's choice."""

from dataclasses import dataclass

from deertrail.jsontext import Json
from deertrail.services.planning.choice import Choice, Plan
from deertrail.services.planning.layout import laid_out
from deertrail.services.planning.sketch import INPUT, Exit, Sketch, answer_of
from deertrail.services.planning.strategies import STRATEGIES

MOST_CANDIDATES = 3


@dataclass(frozen=True)
class _Words:
    """The little that the server itself writes for people to read."""

    question: str
    comment: str
    with_approval: tuple[str, str]
    without_approval: tuple[str, str]


_WORDS = {
    "en": _Words(
        "Do you approve this result?",
        "Comment",
        ("{} (with approval)", "The same plan, but a person approves the result."),
        ("{} (without approval)", "The same plan, but nobody has to approve the result."),
    ),
    "zh": _Words(
        "是否批准以下结果？",
        "意见",
        ("{}（含人工审批）", "方案相同，结果需经人工审批。"),
        ("{}（无人工审批）", "方案相同，结果无需人工审批。"),
    ),
}


def _words(choice: Choice) -> _Words:
    return _WORDS.get(choice.language[:2].lower(), _WORDS["en"])


def different_plans(choice: Choice) -> list[Plan]:
    """Two or three. If the model gave only one, the second is the same with its approval added or taken away."""
    plans: dict[object, Plan] = {}
    for plan in choice.plans:
        plans.setdefault((plan.strategy, plan.approval, *((role.agent_id, role.task) for role in plan.roles)), plan)
    first, *others = plans.values()
    if not others:
        title, rationale = _words(choice).without_approval if first.approval else _words(choice).with_approval
        changes = {"approval": not first.approval, "title": title.format(first.title), "rationale": rationale}
        others = [first.model_copy(update=changes)]
    return [first, *others][:MOST_CANDIDATES]


def assemble(choice: Choice, plan: Plan) -> dict[str, Json]:
    sketch = Sketch(choice.goal, has_input=bool(choice.input))
    exit, author = STRATEGIES[plan.strategy].arrange(sketch, sketch.add("start", "start", []), plan.roles)
    outputs: dict[str, Json] = {"result": {"type": "string"}}
    if plan.approval:
        _end_with_approval(sketch, exit, answer_of(author), _words(choice))
        outputs = {
            "result": {"type": ["string", "null"]},
            "approved": {"type": "boolean"},
            "comment": {"type": "string"},
        }
    else:
        sketch.add("output", "output", [exit], values={"result": answer_of(author)})
    inputs = {INPUT: {"type": "string", "title": choice.input, "minLength": 1}} if choice.input else {}
    return {
        "schemaVersion": "1.0",
        "name": plan.title,
        "inputSchema": _object_of(inputs),
        "outputSchema": _object_of(outputs),
        "nodes": laid_out(sketch.nodes, sketch.edges),
        "edges": sketch.edges,
    }


def _end_with_approval(sketch: Sketch, exit: Exit, result: str, words: _Words) -> None:
    form = {"type": "object", "properties": {"comment": {"type": "string", "title": words.comment}}}
    prompt = f"{words.question}\n\n{result}"
    sketch.add("approval", "human_input", [exit], prompt=prompt, formSchema=form, actions=["approve", "reject"])
    comment = '{{ nodes.approval.data.values.comment | default("") }}'
    for id, action, given in (("output", "approve", result), ("rejected", "reject", None)):
        values = {"result": given, "approved": given is not None, "comment": comment}
        sketch.add(id, "output", [Exit("approval", action)], values=values)


def _object_of(properties: dict[str, Json]) -> dict[str, Json]:
    return {"type": "object", "properties": properties, "required": list(properties)}
