"""Config fields that hold expressions."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import BaseModel

from deertrail.graph.compiled import Compiled, SourceError
from deertrail.graph.expressions.compiler import Compiler, constant
from deertrail.graph.expressions.escaping import Format
from deertrail.graph.expressions.kinds import check_size, kind_of, size_of
from deertrail.graph.expressions.references import Evaluate, Reference
from deertrail.graph.expressions.syntax import Path, parse_template
from deertrail.graph.results import Env
from deertrail.graph.strict import Place
from deertrail.jsontext import Json


class Referring(Compiled):
    """A field that reads from the run."""

    __slots__ = ("placed_references",)
    placed_references: list[tuple[Place, Reference]]

    def references(self) -> list[Reference]:
        return [reference for _, reference in self.placed_references]


class Value(Referring):
    """Any JSON whose strings may hold `{{ }}`. With `optional`, a lone expression that is missing gives null."""

    __slots__ = ("_evaluate", "is_constant")
    json_schema: ClassVar[dict[str, Json]] = {"x-expression": True}

    def __init__(self, source: Json, optional: bool = False) -> None:
        super().__init__(source)
        structure = _Structure(optional)
        evaluate = structure.compile(source)
        self.placed_references = structure.references
        self.is_constant = evaluate is None
        self._evaluate = evaluate or constant(source)

    def render(self, env: Env) -> Json:
        """The result shares its parts with the source and the run: never change it."""
        return self._evaluate(env, None)

    def listed(self, env: Env) -> list[Json]:
        """One thing or many. Lists may nest, as in `["{{ inputs.doc }}", "{{ nodes.a.artifacts }}"]`; null is none."""
        return list(_things(self.render(env)))


def _things(value: Json) -> Iterator[Json]:
    if isinstance(value, list):
        for element in value:
            yield from _things(element)
    elif value is not None:
        yield value


class Text(Value):
    """A string that may hold `{{ }}`."""

    __slots__ = ("_pieces", "_renderers", "_template")
    json_schema: ClassVar[dict[str, Json]] = {"type": "string", "x-expression": True}

    def __init__(self, source: Json) -> None:
        if not isinstance(source, str):
            raise SourceError([((), f"This should be text, not {kind_of(source)}. Put it in quotes.")])
        super().__init__(source)
        self._template = parse_template(source)
        self._renderers: dict[Format, Evaluate] = {}
        self._pieces: list[Evaluate] | None = None

    @property
    def is_one_expression(self) -> bool:
        return self._template.is_one_expression

    def text(self, env: Env, format: Format = "text") -> str:
        """Always a string. Markdown and HTML escape every value that is not `raw`."""
        render = self._renderers.get(format)
        if render is None:
            render = self._renderers[format] = Compiler(format).text(self._template)
        return str(render(env, None))

    def pieces(self, env: Env) -> Iterator[tuple[bool, Json]]:
        """In order, `(False, wording)` and `(True, value)`, for a caller with escaping of its own."""
        if self._pieces is None:
            self._pieces = [Compiler().expression(expression) for expression in self._template.expressions]
        size = 0
        for wording, evaluate in zip(self._template.wording, [*self._pieces, None], strict=True):
            if wording:
                yield False, wording
            if evaluate:
                value = evaluate(env, None)
                check_size(size := size + size_of(value), env)
                yield True, value


def references_in(obj: object, place: Place = ()) -> Iterator[tuple[Place, Reference]]:
    """Every reference in a model, dict or list, with the place of the string that holds it."""
    if isinstance(obj, Referring):
        for inner, reference in obj.placed_references:
            yield place + inner, reference
    elif isinstance(obj, BaseModel):
        for name, field in type(obj).model_fields.items():
            if (value := getattr(obj, name)) is not None:
                yield from references_in(value, (*place, field.alias or name))
    elif isinstance(obj, dict | list | tuple):
        for step, value in obj.items() if isinstance(obj, dict) else enumerate(obj):
            yield from references_in(value, (*place, step))


class _Structure:
    """Compiles the strings of a JSON value, and a way to put their values where they stood."""

    def __init__(self, optional: bool) -> None:
        self.references: list[tuple[Place, Reference]] = []
        self._optional = optional
        self._leaves: list[Evaluate] = []
        self._problems: list[tuple[Place, str]] = []
        self._passed_on: list[tuple[tuple[str, ...], int]] = []
        """The path and the number of each leaf that is a bare reference to the inputs, a node or the run."""

    def compile(self, source: Json) -> Evaluate | None:
        """None if the source holds no expression."""
        build = self._builder(source, ())
        if self._problems:
            raise SourceError(self._problems)
        leaves = self._leaves
        if build is None or isinstance(source, str):
            return leaves[0] if leaves else None
        exempt = self._separate_parts()
        if len(leaves) in (1, len(exempt)):
            return lambda env, item: build(env, [leaf(env, item) for leaf in leaves])

        def measured(env: Env, item: Json) -> Json:
            values, size = [], 0
            for at, leaf in enumerate(leaves):
                values.append(value := leaf(env, item))
                if at not in exempt:
                    check_size(size := size + size_of(value), env)
            return build(env, values)

        return measured

    def _separate_parts(self) -> set[int]:
        """Leaves that pass on separate parts of the run make nothing larger than it holds: no need to measure them."""
        separate: set[int] = set()
        outer: tuple[str, ...] = ("",)
        for path, at in sorted(self._passed_on):
            if path[: len(outer)] != outer:
                separate.add(at)
                outer = path
        return separate

    def _builder(self, source: Json, place: Place) -> Evaluate | None:
        """The builder takes the values of all the leaves where an expression takes the item."""
        if isinstance(source, str):
            return self._leaf(source, place) if "{{" in source else None
        if not isinstance(source, dict | list):
            return None
        children = source.items() if isinstance(source, dict) else enumerate(source)
        holes = [(step, build) for step, child in children if (build := self._builder(child, (*place, step)))]

        def fill(env: Env, values: Json) -> Json:
            filled = source.copy()
            for step, build in holes:
                filled[step] = build(env, values)
            return filled

        return fill if holes else None

    def _leaf(self, source: str, place: Place) -> Evaluate | None:
        compiler = Compiler()
        try:
            template = parse_template(source)
            self._leaves.append(compiler.value(template, self._optional))
        except ValueError as wrong:
            self._problems.append((place, str(wrong)))
            return None
        self.references += [(place, reference) for reference in compiler.references]
        at = len(self._leaves) - 1
        plain = template.expressions[0].plain if template.is_one_expression else None
        if isinstance(plain, Path) and plain.root != "loops":
            self._passed_on.append(((plain.root, *map(repr, plain.steps)), at))
        return lambda _, values: values[at]
