"""Turns parsed templates into closures."""

from collections.abc import Callable
from functools import partial

from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.expressions.escaping import Format, Markup, as_text, escapers
from deertrail.graph.expressions.filters import DEFINITIONS
from deertrail.graph.expressions.filters.definition import Filter, Reader, deferred, template_text, wording
from deertrail.graph.expressions.kinds import MismatchError, check_size, kind_of, size_of, too_large
from deertrail.graph.expressions.meter import expect_work, metered, steps_for
from deertrail.graph.expressions.references import Evaluate, Reference, check_path, compile_path
from deertrail.graph.expressions.syntax import Built, Call, Constant, Expression, Path, Template, parse_template
from deertrail.graph.results import Env
from deertrail.jsontext import Json

_MAX_EACH_DEPTH = 5
_BYTES_A_STEP = 100


def constant(value: Json) -> Evaluate:
    return lambda env, item: value


class Compiler:
    """Compiles for one output format, and gathers the references that it meets. Raises ValueError."""

    def __init__(self, format: Format = "text") -> None:
        self.format = format
        self.references: list[Reference] = []
        self._each_depth = 0

    def value(self, template: Template, optional: bool = False) -> Evaluate:
        """A lone expression keeps its type."""
        return self.expression(template.expressions[0], optional) if template.is_one_expression else self.text(template)

    def text(self, template: Template) -> Evaluate:
        evaluators = [self.expression(expression) for expression in template.expressions]
        first, *rest = template.wording
        escapes = escapers(template.wording, self.format, whole=not self._each_depth)
        slots = list(zip(evaluators, escapes, rest, strict=True))
        fixed_size = sum(map(len, template.wording))
        is_markdown = self.format == "markdown"

        def render(env: Env, item: Json) -> str:
            room = env.max_bytes - fixed_size
            pieces = [first]
            for evaluate, escape, after in slots:
                text = as_text(evaluate(env, item))
                if type(text) is not Markup and len(text) <= room:
                    if is_markdown:
                        expect_work(steps_for(text))
                    text = escape(text)
                if (room := room - len(text)) < 0:
                    raise too_large(env)
                pieces += text, after
            return "".join(pieces)

        return render

    def expression(self, expression: Expression, optional: bool = False) -> Evaluate:
        """With `optional`, a missing value is null, as it is before a `default`."""
        try:
            return self._piped(expression, optional)
        except ValueError as wrong:
            raise ValueError(f"In {expression.text}: {wrong}") from None

    def _piped(self, expression: Expression, optional: bool = False) -> Evaluate:
        calls = expression.calls
        last_default = max((at for at, call in enumerate(calls) if call.name == "default"), default=-1)
        evaluate = self._operand(expression.head, optional or last_default >= 0)
        for at, call in enumerate(calls):
            evaluate = self._call(evaluate, call, expression.text, optional or at < last_default)
        return evaluate

    def _built(self, built: Built) -> Evaluate:
        parts = [self._piped(part) for part in (*(built.keys or ()), *built.values)]
        in_each = self._each_depth > 0

        def build(env: Env, item: Json) -> Json:
            values, size = [], 0
            for part in parts:
                values.append(value := part(env, item))
                check_size(size := size + size_of(value), env)
            if in_each:
                metered(env).spend(len(values) + size // _BYTES_A_STEP)
            if built.keys is None:
                return values
            return dict(zip(map(_a_key, values[: len(built.keys)]), values[len(built.keys) :], strict=True))

        return build

    def _operand(self, operand: Constant | Path | Built, optional: bool = False) -> Evaluate:
        if isinstance(operand, Constant):
            return constant(operand.value)
        if isinstance(operand, Built):
            return self._built(operand)
        check_path(operand, in_each=self._each_depth > 0)
        if operand.root != "item":
            self.references.append(Reference(operand.root, operand.steps, operand.text, optional))
        return compile_path(operand, optional)

    def _call(self, source: Evaluate, call: Call, text: str, optional: bool) -> Evaluate:
        definition = _look_up(call)
        if call.name == "default":
            fallback = self._piped(call.arguments[0], optional and not call.arguments[0].calls)
            return lambda env, item: fallback(env, item) if (value := source(env, item)) is None else value
        try:
            arguments = [self._argument(*pair) for pair in zip(call.arguments, definition.readers, strict=False)]
        except MismatchError as wrong:
            raise ValueError(_sentence(call.name, wrong)) from None
        apply = partial(definition.apply, format=self.format) if definition.takes_format else definition.apply
        if self._each_depth and call.name != "length":
            apply = partial(_apply_metered, apply)

        def evaluate(env: Env, item: Json) -> Json:
            value = source(env, item)
            if value is None and optional:
                return None
            try:
                return apply(env, value, *[argument(env, item) for argument in arguments])
            except MismatchError as wrong:
                message = f"In {text}: {_sentence(call.name, wrong)}"
                raise WorkflowError(Code.TYPE_MISMATCH, message, details={"expression": text}) from None

        return evaluate

    def _argument(self, argument: Expression, reader: Reader) -> Evaluate:
        operand = argument.plain
        if reader is template_text:
            return constant(self._each_template(operand))
        if reader is deferred:
            return partial(partial, self._piped(argument))
        if not isinstance(operand, Constant):
            read = self._piped(argument)
            return lambda env, item: reader(read(env, item))
        value = reader(operand.value)
        return constant(Markup(value) if reader is wording and self.format != "text" else value)

    def _each_template(self, operand: Constant | Path | Built | None) -> Evaluate:
        if not isinstance(operand, Constant):
            raise MismatchError("needs a quoted template, since a value is never read as one")
        if self._each_depth == _MAX_EACH_DEPTH:
            raise MismatchError(f"can be nested only {_MAX_EACH_DEPTH} deep")
        self._each_depth += 1
        try:
            return self.text(parse_template(template_text(operand.value)))
        finally:
            self._each_depth -= 1


def _a_key(value: Json) -> str:
    if not isinstance(value, str):
        raise WorkflowError(Code.TYPE_MISMATCH, f"An object's key must be text, and this one is {kind_of(value)}.")
    return str(value)


def _apply_metered(apply: Callable[..., Json], env: Env, *operands: Json) -> Json:
    result = apply(env, *operands)
    metered(env).spend(sum(map(steps_for, (*operands, result))))
    return result


def _look_up(call: Call) -> Filter:
    definition = DEFINITIONS.get(call.name)
    if definition is None:
        hint = suggest(call.name, DEFINITIONS) or f" Use one of: {', '.join(DEFINITIONS)}."
        raise ValueError(f'Unknown filter "{call.name}".{hint}')
    most = len(definition.readers)
    if not definition.required <= len(call.arguments) <= most:
        count = f"{most}" if definition.required == most else f"{definition.required} to {most}"
        noun = "argument" if count == "1" else "arguments"
        raise ValueError(f"`{call.name}` takes {count} {noun}, not {len(call.arguments)}. Write {definition.usage}.")
    return definition


def _sentence(name: str, wrong: MismatchError) -> str:
    return f"`{name}` {wrong}" + ("" if str(wrong).endswith((".", "?")) else ".")
