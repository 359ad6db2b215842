"""References: what they may name, how they are read, and why one was not found."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.expressions.kinds import kind_of
from deertrail.graph.expressions.syntax import Path, shorten
from deertrail.graph.results import READABLE_PARTS, Env
from deertrail.graph.strict import Place, spell
from deertrail.jsontext import Json

ROOTS = ("inputs", "nodes", "loops", "run")
LOOP_PARTS = ("index", "vars", "item")
RUN_FIELDS = ("id", "workflowId", "userId", "startedAt", "scheduledAt")

Evaluate = Callable[[Env, Json], Json]
"""Takes the place in the run and, inside an `each` template, the item."""

_MISSING: Any = object()


@dataclass(frozen=True, slots=True)
class Reference:
    root: str
    steps: Place
    text: str
    optional: bool = False
    """Whether a `default` or an `empty` test deals with its absence."""


def check_path(path: Path, in_each: bool) -> None:
    root, steps = path.root, path.steps
    if root == "item":
        if not in_each:
            raise ValueError('"item" exists only inside an `each` template. In a foreach, write loops.<id>.item.')
    elif root not in ROOTS:
        raise ValueError(
            f'A reference cannot start with "{root}".{suggest(root, (*ROOTS, "item") if in_each else ROOTS)}'
        )
    elif root == "run":
        _check_part(steps[:1], RUN_FIELDS, "The run")
    elif root != "inputs":
        if not steps or not isinstance(steps[0], str):
            raise ValueError(f'"{root}" must be followed by an id, as in {root}.<id>.')
        if root == "nodes":
            _check_part(steps[1:2], READABLE_PARTS, "A node", f" Its result is under nodes.{steps[0]}.data.")
        else:
            _check_part(steps[1:2], LOOP_PARTS, "A loop", f" Its variables are under loops.{steps[0]}.vars.")


def _check_part(steps: Place, known: tuple[str, ...], owner: str, advice: str = "") -> None:
    if steps and steps[0] not in known:
        raise ValueError(f'{owner} has no "{steps[0]}".{suggest(str(steps[0]), known)}{advice}')


def compile_path(path: Path | Reference, optional: bool) -> Evaluate:
    """A missing value is null if it is optional, and otherwise an error."""
    start, steps = _start(path)

    def read(env: Env, item: Json) -> Json:
        value = walk(start(env, item), steps)
        if value is not _MISSING:
            return value
        if optional:
            return None
        raise _missing(path, env, item)

    return read


def values_read(references: Iterable[Reference], env: Env) -> dict[str, Json]:
    """The value of each reference that has one, by its text."""
    values = {}
    for reference in references:
        start, steps = _start(reference)
        if (value := walk(start(env, None), steps)) is not _MISSING:
            values[reference.text] = value
    return values


def walk(value: Json, steps: Place, otherwise: Json = _MISSING) -> Json:
    try:
        for step in steps:
            if isinstance(value, str):
                return otherwise
            value = value[step]
    except (LookupError, TypeError):
        return otherwise
    return value


def _start(path: Path | Reference) -> tuple[Evaluate, Place]:
    """How to get the JSON that a reference looks into, and the steps that are left from there."""
    steps = path.steps
    if path.root == "inputs":
        return lambda env, _: env.inputs, steps
    if path.root == "item":
        return lambda _, item: item, steps
    if path.root == "run":
        return lambda env, _: dict(env.run), steps
    name = str(steps[0])
    if path.root == "loops":
        return lambda env, _: _as_json(env.loop(name)), steps[1:]
    part = str(steps[1]) if len(steps) > 1 else None

    def read_node(env: Env, _: Json) -> Json:
        result = env.node(name)
        if result is None or (part == "data" and result.status == "skipped"):
            return _MISSING
        return getattr(result, part) if part else {each: getattr(result, each) for each in READABLE_PARTS}

    return read_node, steps[2:]


def _as_json(loop: Mapping[str, Json] | None) -> Json:
    return _MISSING if loop is None else dict(loop)


def _missing(path: Path | Reference, env: Env, item: Json) -> WorkflowError:
    message = f"{shorten(path.text)} has no value: {_why(path, env, item)} If that is expected, add `| default(…)`."
    return WorkflowError(Code.REFERENCE_MISSING, message, details={"reference": path.text})


def _why(path: Path | Reference, env: Env, item: Json) -> str:
    start, steps = _start(path)
    value = start(env, item)
    result = env.node(str(path.steps[0])) if path.root == "nodes" else None
    if value is _MISSING:
        if path.root == "loops":
            return f'this is not inside a loop "{path.steps[0]}".'
        return f'the node "{path.steps[0]}" {"was skipped" if result else "has not run"}.'
    if value is None and result and result.status == "failed":
        return f'the node "{path.steps[0]}" failed.'
    at = 0
    while (inner := walk(value, steps[at : at + 1])) is not _MISSING:
        value, at = inner, at + 1
    return _why_no_step(spell((path.root, *path.steps[: len(path.steps) - len(steps) + at])), value, steps[at])


def _why_no_step(owner: str, value: Json, step: str | int) -> str:
    if isinstance(value, dict) and isinstance(step, str):
        return f'{owner} has no key "{step}".{suggest_key(step, value)}'
    if isinstance(value, list):
        if isinstance(step, int):
            return f"{owner} is a list of length {len(value)}."
        return f"{owner} is a list, not an object. Pick an element with [0], or count them with `| length`."
    advice = " If it holds JSON, read it with `| parse_json`." if isinstance(value, str) else ""
    return f"{owner} is {kind_of(value)}, not {'a list' if isinstance(step, int) else 'an object'}.{advice}"


def suggest_key(key: str, keys: Iterable[str]) -> str:
    return suggest(key, (each for each in islice(keys, 1000) if len(each) <= 100))
