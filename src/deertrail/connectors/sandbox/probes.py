"""Finds what Monty lacks. Each thing that the code relies on becomes a harmless snippet, and Monty itself is asked."""

import ast
import builtins
import datetime
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from deertrail.connectors.sandbox.outline import bound_names, needed

USE_CPYTHON = 'For full Python, set "runtime" to "cpython".'

# Methods can only be found by calling them. With this many arguments, one that exists does nothing.
_CALL = "(*[None] * 20)"
_ORDINARY_TYPES = (str, bytes, int, float, list, tuple, dict, set, datetime.datetime, datetime.timedelta)

PROBE_SETUP = """
import collections, datetime, decimal, hashlib, pathlib, random, re

SAMPLES = [
    "", b"", 1, 1.0, 1j, [], (), {}, set(), str, bytes, int, float, dict,
    collections.Counter(), collections.deque(), decimal.Decimal(1), hashlib.sha256(), pathlib.Path("/"),
    random.Random(), re.compile(""), re.match("", ""), datetime.date.today(), datetime.datetime.now(),
    datetime.timedelta(), datetime.timezone.utc, datetime.date, datetime.datetime, datetime.time,
]

def works(snippet, strict):
    for sample in SAMPLES if snippet.startswith("sample.") else [None]:
        try:
            exec(snippet, {"sample": sample})
        except (ImportError, NameError, AttributeError):
            continue
        except Exception:
            return not strict
        return True
    return False
"""


@dataclass(frozen=True)
class Probe:
    line: int
    complaint: str
    """Holds `{line}`."""
    snippet: str
    strict: bool = False
    """Whether any exception is a failure, rather than only one that says that something is missing."""


def probes_for(tree: ast.Module, own_modules: set[str]) -> list[Probe]:
    """The first probe of each kind, in the order of the code. `own_modules` come with the code, and are not tried."""
    reader = _Reader(tree, own_modules)
    probes: dict[str, Probe] = {}
    for node in needed(tree):
        for probe in reader.read(node):
            probes.setdefault(probe.snippet, probe)
    return sorted(probes.values(), key=lambda probe: probe.line)


class _Reader:
    def __init__(self, tree: ast.Module, own_modules: set[str]) -> None:
        self._own_modules = own_modules
        self._bound = bound_names(tree)
        nodes = list(ast.walk(tree))
        self._called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        self._own_attributes = {
            node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        imports = [
            (alias.asname or alias.name.partition(".")[0], statement)
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias, statement in self._single_imports(node)
        ]
        assigned = {node.arg for node in nodes if isinstance(node, ast.arg)}
        assigned |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        self._caught = {node.name for node in nodes if isinstance(node, ast.ExceptHandler)} - assigned
        meanings = Counter(name for name, _ in set(imports))
        self._imports = {name: statement for name, statement in imports if name not in assigned and meanings[name] == 1}

    def read(self, node: ast.AST) -> Iterator[Probe]:
        match node:
            case ast.Import() | ast.ImportFrom():
                for _, statement in self._single_imports(node):
                    yield _lacks(node, f'"{statement}"', statement)
            case ast.Name(id=name, ctx=ast.Load()) if name not in self._bound and not name.startswith("__"):
                if hasattr(builtins, name):
                    yield _lacks(node, f'"{name}"', name)
                elif "*" not in self._bound:
                    yield Probe(node.lineno, f'NameError at line {{line}}: "{name}" is not defined.', name)
            case ast.Attribute(ctx=ast.Load()):
                yield from self._attribute(node)
            case ast.ClassDef():
                for base in node.bases:
                    if known := self._resolve(base):
                        snippet = f"{known[0]}\nclass Probe({known[1]}): pass"
                        yield _lacks(node, f'a class that inherits from "{known[1]}"', snippet, strict=True)
            case ast.Call(ast.Name(id="next"), [ast.GeneratorExp(), *_]):
                yield _lacks(node, "next(x for …) without iter(…)", "next(x for x in [1])", strict=True)
            case ast.Raise(ast.Call(ast.Name(id=name), given)) if name not in self._bound and self._not_one_text(given):
                yield _lacks(node, "an exception made from anything but one text", "ValueError(1, 2)", strict=True)

    def _not_one_text(self, arguments: list[ast.expr]) -> bool:
        match arguments:
            case [_, _, *_] | [ast.Dict() | ast.List() | ast.Tuple() | ast.Constant(int() | float())]:
                return True
            case [ast.Name(id=name)]:
                return name in self._caught
        return False

    def _attribute(self, node: ast.Attribute) -> Iterator[Probe]:
        called = id(node) in self._called
        if known := self._resolve(node):
            setup, path = known
            # If the import itself fails, that is reported once.
            snippet = f"try:\n  {setup}\nexcept ImportError: pass\nelse:\n  {path}{_CALL if called else ''}"
            yield _lacks(node, f'"{path}"', snippet)
        elif (
            called
            and not self._own_modules
            and node.attr not in self._bound | self._own_attributes
            and not node.attr.startswith("__")
            and any(hasattr(kind, node.attr) for kind in _ORDINARY_TYPES)
        ):
            yield _lacks(node, f'the method "{node.attr}"', f"sample.{node.attr}{_CALL}")

    def _resolve(self, node: ast.expr) -> tuple[str, str] | None:
        """For a dotted name that starts at an import or a built-in: the statement that it needs, and its text."""
        steps = []
        while isinstance(node, ast.Attribute):
            steps.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        path = ".".join([node.id, *reversed(steps)])
        if node.id in self._imports:
            return self._imports[node.id], path
        return ("pass", path) if node.id not in self._bound and hasattr(builtins, node.id) else None

    def _single_imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, statement = alias.name, f"import {ast.unparse(alias)}"
            else:
                module = "." * node.level + (node.module or "")
                statement = f"from {module} import {ast.unparse(alias)}"
            if module.partition(".")[0] not in self._own_modules:
                yield alias, statement


def _lacks(node: ast.expr | ast.stmt, what: str, snippet: str, *, strict: bool = False) -> Probe:
    return Probe(node.lineno, f"Monty cannot run {what} at line {{line}}. {USE_CPYTHON}", snippet, strict)
