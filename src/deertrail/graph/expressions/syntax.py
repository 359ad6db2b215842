"""Reads a template into its wording and its expressions. Raises ValueError, with a message for users."""

import json
import re
from dataclasses import dataclass
from typing import NoReturn

from deertrail.graph.strict import Place
from deertrail.jsontext import Json, clean

MAX_FILTERS = 50
MAX_NESTING = 30

_SPACE = re.compile(r"\s*")
_NAME = re.compile(r"[\w\-\x80-\U0010ffff]+")
_LITERAL_START = re.compile(r'"|-?[0-9]|(?:true|false|null)\b')
_SINGLE_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_REQUOTED = {"\\'": "'", '"': '\\"'}
_read_json = json.JSONDecoder(strict=False).raw_decode


@dataclass(slots=True)
class Constant:
    value: Json


@dataclass(slots=True)
class Path:
    root: str
    steps: Place
    text: str


@dataclass(slots=True)
class Built:
    """A list or an object that has expressions in it."""

    values: list["Expression"]
    keys: list["Expression"] | None


@dataclass(slots=True)
class Call:
    name: str
    arguments: list["Expression"]


@dataclass(slots=True)
class Expression:
    head: Constant | Path | Built
    calls: list[Call]
    source: str

    @property
    def text(self) -> str:
        """For messages."""
        return shorten(self.source)

    @property
    def plain(self) -> Constant | Path | Built | None:
        """The head, if there are no filters."""
        return None if self.calls else self.head


@dataclass(slots=True)
class Template:
    wording: list[str]
    """The text around the expressions: one piece more than there are of them."""
    expressions: list[Expression]

    @property
    def is_one_expression(self) -> bool:
        return self.wording == ["", ""]


def parse_template(source: str) -> Template:
    template = Template([], [])
    at = 0
    while (start := source.find("{{", at)) >= 0:
        parser = _Parser(source, start)
        template.wording.append(source[at:start])
        template.expressions.append(parser.expression())
        at = parser.at
    template.wording.append(source[at:])
    return template


def shorten(text: str) -> str:
    return text if len(text) <= 120 else f"{text[:119]}…"


class _Parser:
    def __init__(self, source: str, start: int) -> None:
        self.source = source
        self.start = start
        self.at = start + len("{{")
        self._depth = 0

    def expression(self) -> Expression:
        expression = self._piped()
        if not self._take("}}"):
            self._fail('"|" or "}}"', "There are no operators: use a filter, as in `| add(1)`. ")
        expression.source = self.source[self.start : self.at]
        return expression

    def _piped(self) -> Expression:
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._fail(f"at most {MAX_NESTING} levels of nesting")
        start = self.at
        head = self._operand()
        calls = []
        while self._take("|"):
            calls.append(Call(self._name("a filter's name"), self._list(")") if self._take("(") else []))
            if len(calls) > MAX_FILTERS:
                self._fail(f'"}}}}" after at most {MAX_FILTERS} filters')
        self._depth -= 1
        return Expression(head, calls, self.source[start : self.at].strip())

    def _list(self, closer: str, keys: list[Expression] | None = None) -> list[Expression]:
        """Reads on to the closer. With `keys`, each value comes after a key, which is added there."""
        values: list[Expression] = []
        while not self._take(closer):
            if values and not self._take(","):
                self._fail(f'"," or "{closer}"')
            if keys is not None:
                keys.append(self._piped())
                if not self._take(":"):
                    self._fail('":"')
            values.append(self._piped())
        return values

    def _container(self) -> Constant | Built:
        try:
            value, self.at = _read_json(self.source, self.at)
            return Constant(clean(value))
        except json.JSONDecodeError:
            keys: list[Expression] | None = [] if self.source[self.at] == "{" else None
        except (ValueError, RecursionError):
            self._fail("a valid JSON literal")
        self.at += 1
        return Built(self._list("]" if keys is None else "}", keys), keys)

    def _operand(self) -> Constant | Path | Built:
        self._skip_space()
        if self.source.startswith(("[", "{"), self.at):
            return self._container()
        if self.source.startswith("'", self.at) or _LITERAL_START.match(self.source, self.at):
            return Constant(self._literal())
        start = self.at
        root = self._name("a reference, such as inputs.name, or a JSON literal")
        steps: list[str | int] = []
        while self.source.startswith((".", "["), self.at):
            self.at += 1
            steps.append(self._name("a key") if self.source[self.at - 1] == "." else self._index())
        return Path(root, tuple(steps), self.source[start : self.at])

    def _index(self) -> str | int:
        self._skip_space()
        start = self.at
        step = self._literal('a whole number or a quoted key, as in [0] or ["a key"]')
        if type(step) not in (str, int):
            self.at = start
            self._fail("a whole number or a quoted key")
        if not self._take("]"):
            self._fail('"]"')
        return step  # type: ignore[no-any-return]

    def _literal(self, expected: str = "a valid JSON literal") -> Json:
        try:
            if quoted := _SINGLE_QUOTED.match(self.source, self.at):
                inside = re.sub(r'\\.|"', lambda match: _REQUOTED.get(match[0], match[0]), quoted[1])
                value, end = _read_json(f'"{inside}"')[0], quoted.end()
            else:
                value, end = _read_json(self.source, self.at)
            value = clean(value)
        except (ValueError, RecursionError):
            self._fail(expected)
        self.at = end
        return value

    def _name(self, expected: str) -> str:
        self._skip_space()
        name = match[0] if (match := _NAME.match(self.source, self.at)) else ""
        if not name.isascii():  # letters of any script with their marks, but not its punctuation
            name = name[: next((at for at, char in enumerate(name) if not _fits_name(char)), len(name))]
        if not name:
            self._fail(expected)
        self.at += len(name)
        return name

    def _take(self, token: str) -> bool:
        self._skip_space()
        found = self.source.startswith(token, self.at)
        self.at += len(token) if found else 0
        return found

    def _skip_space(self) -> None:
        self.at = _SPACE.match(self.source, self.at).end()  # type: ignore[union-attr]

    def _fail(self, expected: str, advice: str = "") -> NoReturn:
        end = self.source.find("}}", self.at)
        shown = shorten(self.source[self.start : end + 2 if end >= 0 else None])
        found = f'"{self.source[self.at]}"' if self.at < len(self.source) else "the end"
        advice = advice if end >= 0 else 'Close the expression with "}}". '
        advice += 'For two braces as text, write {{ "{{" }}.'
        raise ValueError(f"In {shown}: expected {expected}, but found {found}. {advice}")


def _fits_name(char: str) -> bool:
    return char == "-" or f"_{char}".isidentifier()
