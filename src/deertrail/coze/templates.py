"""Coze's two dialects of `{{ }}`: one names the node's own inputs, and the HTTP node's names other nodes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from deertrail.coze.reader import Input, Reader, filled
from deertrail.coze.terms import Expr, Joined, Term, expr, joined, status
from deertrail.coze.variables import ANY, JSON_TYPES, Variable
from deertrail.graph.expressions.syntax import shorten

PLACEHOLDER = re.compile(r"\{\{\s*+([^}]{1,1000}+)\}\}")
_SEGMENT = re.compile(r"([^\[]*+)((?:\[[0-9]{1,9}\])*+)")
_SCALARS = ("string", "integer", "float", "boolean")


class Placeholder(NamedTuple):
    name: str

    def __str__(self) -> str:
        return f"{{{{{self.name}}}}}"

    def steps(self) -> list[str | int]:
        """Empty if it is not a path."""
        steps: list[str | int] = []
        for segment in self.name.split("."):
            if not (match := _SEGMENT.fullmatch(segment)):
                return []
            steps += [match[1]] if match[1] or not match[2] else []
            steps += map(int, re.findall("[0-9]+", match[2]))
        return steps


def split(template: str) -> Iterator[str | Placeholder]:
    for at, part in enumerate(PLACEHOLDER.split(template)):
        if part:
            yield Placeholder(part) if at % 2 else part


def render(at: Reader, template: str, inputs: dict[str, Input], list_separator: str | None = None) -> str | Joined:
    """With a separator, lists are joined rather than written as JSON."""
    parts = split(template)
    return joined(
        *(each if isinstance(each, str) else at.counted(_as_text(each, inputs, list_separator)) for each in parts)
    )


def look_up(placeholder: Placeholder, inputs: dict[str, Input]) -> Input | None:
    """None if it names nothing, so that it stays in the text."""
    root, *steps = placeholder.steps() or [0]
    if root not in inputs:
        return None
    term, variable = inputs[str(root)]
    variable = variable.at(steps)
    while steps and isinstance(term, dict):
        if steps[0] not in term:
            return None
        term = term[steps.pop(0)]
    return Input(expr(term).then("get", steps, str(placeholder)) if steps else term, variable)


def _as_text(placeholder: Placeholder, inputs: dict[str, Input], list_separator: str | None) -> Term:
    if (found := look_up(placeholder, inputs)) is None:
        return str(placeholder)
    term, variable = found
    skipped_with = term.skipped_with if isinstance(term, Expr) else None
    if variable.type in ("list", ANY) and list_separator is not None:
        term = expr([term]).then("flatten").then("join", list_separator, shape="string")
    else:
        term = as_pasted(found)
    is_empty_anyway = len(placeholder.steps()) == 1 and not (variable.zero is not None and variable.zero != "")
    if skipped_with and not is_empty_anyway:
        return status(skipped_with).then("is", "eq", "skipped").then("if", "", term)
    return term


def as_pasted(given: Input) -> Term:
    """Containers as JSON with sorted keys, and floats with no exponent."""
    if given.variable.type == "float":
        return expr(given.term).then("coerce", "string").then("text", shape="string")
    if given.variable.type in _SCALARS:
        return given.term
    return expr(given.term).then("text", "sorted", shape="string")


def node_output(at: Reader, placeholder: Placeholder, what: str) -> Input | None:
    """The HTTP node's `{{block_output_<node>.<path>}}`."""
    what = f"{what}, at {shorten(str(placeholder))},"
    if placeholder.name.startswith("global_variable_"):
        at.no_globals(what)
        return Input("", Variable("string"))
    root, *steps = placeholder.steps() or [""]
    if not str(root).startswith("block_output_") or not steps:
        return None
    first_index = next((place for place, step in enumerate(steps) if isinstance(step, int)), len(steps))
    term = at.reference(str(root).removeprefix("block_output_"), list(map(str, steps[:first_index])), what)
    if rest := steps[first_index:]:
        return Input(expr(term).then("get", rest, str(placeholder)), Variable())
    shape = expr(term).shape
    variable = Variable(next((name for name in _SCALARS if JSON_TYPES[name] == shape), ANY))
    return Input(filled(term, variable), variable)
