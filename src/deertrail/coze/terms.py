"""Builds expressions. A term is JSON in which any part, a key included, may be an `Expr`."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeAlias

from deertrail.graph.expressions import as_text
from deertrail.jsontext import Json, dumps

Term: TypeAlias = Any

_PLAIN_STEP = re.compile(r"[A-Za-z0-9_-]+")
_BRACES = re.compile(r"\{\{+")
_BRACES_BEFORE_EXPRESSION = re.compile(r"\{\{+|\{\Z")


@dataclass(frozen=True, eq=False)
class Expr:
    code: str
    shape: Json = None
    """What the value is known to fit, unless it is null."""
    settled: bool = False
    """Whether it is never missing. Otherwise a closing `default` is owed, which null and missing values skip to."""
    skipped_with: str | None = None
    """The node that it is read from, if that may have been skipped."""

    def pipe(self, name: str, *arguments: Term, shape: Json = None) -> "Expr":
        """Adds a filter that null passes over."""
        return Expr(f"{self.code} | {_call(name, arguments)}", shape, False, self.skipped_with)

    def then(self, name: str, *arguments: Term, shape: Json = None) -> "Expr":
        """Adds a filter that sees null, as long as no `default` is added after it."""
        return Expr(f"{inline(self)} | {_call(name, arguments)}", shape, True, self.skipped_with)

    def default(self, fallback: Term) -> "Expr":
        return Expr(f"{self.code} | default({inline(fallback)})", self.shape, True, self.skipped_with)

    def coerced(self, shape: Json) -> "Expr":
        fits = shape in (self.shape, "any") or (self.shape, shape) == ("integer", "number")
        return self if fits else self.pipe("coerce", shape, shape=shape)

    def known(self, shape: Json) -> "Expr":
        return replace(self, shape=shape)

    def field(self, keys: list[str]) -> "Expr":
        """Null if it is not there."""
        if not keys:
            return self
        shape = self.shape
        for key in keys:
            shape = shape.get(key) if isinstance(shape, dict) else None
        if "|" in self.code or self.settled:
            return self.pipe("get", keys[0] if len(keys) == 1 else keys, None, shape=shape)
        return Expr(self.code + _steps(keys), shape, False, self.skipped_with)


@dataclass(frozen=True, eq=False)
class Joined(Expr):
    parts: tuple[str | Expr, ...] = ()


def path(root: str, *keys: str, shape: Json = None, settled: bool = False) -> Expr:
    return Expr(root + _steps(list(keys)), shape, settled)


def data(node_id: str, *keys: str, shape: Json = None) -> Expr:
    return path("nodes", node_id, "data", *keys, shape=shape)


def status(node_id: str) -> Expr:
    return path("nodes", node_id, "status", settled=True)


def expr(term: Term) -> Expr:
    return term if isinstance(term, Expr) else Expr(inline(term), settled=True)


def joined(*terms: Term) -> str | Joined:
    """The terms as one text."""
    parts: list[str | Expr] = []
    pieces = (part for term in terms for part in (term.parts if isinstance(term, Joined) else [term]))
    for is_fixed, run in groupby(pieces, is_constant):
        if not is_fixed:
            parts += map(expr, run)
        elif text := "".join(map(as_text, run)):
            parts.append(text)
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return Joined(f"{inline(parts)} | join", "string", True, None, tuple(parts))


def is_constant(term: Term) -> bool:
    if isinstance(term, dict):
        return all(map(is_constant, (*term, *term.values())))
    return all(map(is_constant, term)) if isinstance(term, list) else not isinstance(term, Expr)


def inline(term: Term) -> str:
    """The term as it is written inside `{{ }}`."""
    if isinstance(term, Expr):
        return term.code if term.settled else f"{term.code} | default(null)"
    if isinstance(term, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(value)}" for key, value in term.items()) + "}"
    return f"[{', '.join(map(inline, term))}]" if isinstance(term, list) else dumps(term)


def written(term: Term) -> Json:
    """The term as it is written in a node's config."""
    if isinstance(term, Joined):
        return _written_text(term.parts)
    if isinstance(term, str):
        return _BRACES.sub(_quote_braces, term)
    if isinstance(term, list):
        return list(map(written, term))
    if isinstance(term, dict) and all(isinstance(key, str) for key in term):
        return {key: written(value) for key, value in term.items()}
    return f"{{{{ {inline(term)} }}}}" if isinstance(term, Expr | dict) else term


def _written_text(parts: tuple[str | Expr, ...]) -> str:
    if len(parts) == 1 and isinstance(only := parts[0], Expr):  # A lone expression would keep its type.
        is_text = only.shape == "string" and only.settled and not only.code.endswith("null)")
        return str(written(only if is_text else only.then("text")))
    return "".join(
        _BRACES_BEFORE_EXPRESSION.sub(_quote_braces, part) if isinstance(part, str) else written(part) for part in parts
    )


def _quote_braces(braces: re.Match[str]) -> str:
    return f'{{{{ "{braces[0]}" }}}}'


def _call(name: str, arguments: tuple[Term, ...]) -> str:
    return f"{name}({', '.join(map(inline, arguments))})" if arguments else name


def _steps(keys: list[str]) -> str:
    return "".join(f".{key}" if _PLAIN_STEP.fullmatch(key) else f"[{dumps(key)}]" for key in keys)
