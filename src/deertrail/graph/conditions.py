"""Conditions: comparisons, combined with `all`, `any` and `not`."""

from collections.abc import Callable
from typing import ClassVar

from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.compiled import SourceError
from deertrail.graph.expressions.escaping import as_text
from deertrail.graph.expressions.kinds import MismatchError
from deertrail.graph.expressions.operators import OPERATORS, UNARY, operator_hint
from deertrail.graph.expressions.syntax import shorten
from deertrail.graph.expressions.values import Referring, Value, references_in
from deertrail.graph.results import Env
from deertrail.graph.strict import Place
from deertrail.jsontext import Json

Test = Callable[[Env], bool]

_COMPARISON = ("left", "op", "right")
_COMBINATIONS = ("all", "any", "not")
_SHAPES = 'A condition is {"left", "op", "right"}, {"all": […]}, {"any": […]} or {"not": …}.'


class Condition(Referring):
    __slots__ = ("_problems", "holds")
    json_schema: ClassVar[dict[str, Json]] = {"type": "object", "x-condition": True, "x-operators": list(OPERATORS)}

    def __init__(self, source: Json) -> None:
        super().__init__(source)
        self.placed_references = []
        self._problems: list[tuple[Place, str]] = []
        self.holds: Test = self._compile(source, ())
        """Stops at the first part that decides."""
        if self._problems:
            raise SourceError(self._problems)

    def _compile(self, source: Json, place: Place) -> Test:
        if not isinstance(source, dict):
            return self._refuse(place, _SHAPES)
        known = _COMPARISON + _COMBINATIONS
        if unknown := [key for key in source if key not in known]:
            self._problems += [((*place, key), f'Unknown key "{key}".{suggest(key, known)}') for key in unknown]
            return _never
        word = next((key for key in source if key in _COMBINATIONS), None)
        if word is None:
            return self._comparison(source, place)
        if len(source) > 1:
            return self._refuse(place, f'"{word}" cannot have other keys beside it. {_SHAPES}')
        if word == "not":
            test = self._compile(source[word], (*place, word))
            return lambda env: not test(env)
        if not isinstance(source[word], list):
            return self._refuse((*place, word), "This should be a list of conditions.")
        tests = [self._compile(part, (*place, word, at)) for at, part in enumerate(source[word])]
        combine = all if word == "all" else any
        return lambda env: combine(test(env) for test in tests)

    def _comparison(self, source: dict[str, Json], place: Place) -> Test:
        name = source.get("op")
        if absent := [key for key in (_COMPARISON[:2] if name in UNARY else _COMPARISON) if key not in source]:
            return self._refuse((*place, absent[0]), f"This is required. {_SHAPES}")
        left = self._side(source["left"], (*place, "left"), optional=name in UNARY)
        right = self._side(None if name in UNARY else source["right"], (*place, "right"), optional=False)
        if not isinstance(name, str) or name not in OPERATORS:
            return self._refuse((*place, "op"), f'Unknown operator "{shorten(as_text(name))}".{operator_hint(name)}')
        operator = OPERATORS[name]

        def test(env: Env) -> bool:
            try:
                return operator(left.render(env), right.render(env))
            except MismatchError as wrong:
                shown = f"{shorten(as_text(left.source))} {name} {shorten(as_text(right.source))}"
                raise WorkflowError(Code.TYPE_MISMATCH, f"In the condition {shown}: `{name}` {wrong}.") from None

        return test

    def _side(self, source: Json, place: Place, optional: bool) -> Value:
        try:
            value = Value(source, optional)
        except SourceError as wrong:
            self._problems += [(place + inner, text) for inner, text in wrong.problems]
            return Value(None)
        self.placed_references += references_in(value, place)
        return value

    def _refuse(self, place: Place, message: str) -> Test:
        self._problems.append((place, message))
        return _never


def _never(env: Env) -> bool:
    return False
