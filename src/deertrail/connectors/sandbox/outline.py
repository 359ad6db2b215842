"""What can be read off code without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

from deertrail.graph.nodetype import Problem

_NO_MAIN = "The code defines no main. Add: def main(inputs):"
_FILE_NAME = "<code-node>"
warnings.filterwarnings("ignore", module=_FILE_NAME)  # such as for "\d", which is not the worker's to log

_CATCH_ALL = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}


def parse(source: str) -> ast.Module | None:
    """None for code that this Python cannot read. The runtime, which may be newer, has the last word on syntax."""
    try:
        return ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def problem(message: str) -> Problem:
    return Problem(message, ("source",))


def check_main(source: str, tree: ast.Module | None) -> Iterator[Problem]:
    if not tree:
        if not re.search(r"\bmain\b", source):
            yield problem(_NO_MAIN)
        return
    definitions = [
        node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "main"
    ]
    if not definitions:
        if not {"main", "*"} & bound_names(tree, top_level=True):
            yield problem(_NO_MAIN)
        return
    main = definitions[-1]
    positional = len(main.args.posonlyargs) + len(main.args.args)
    fits = (positional or main.args.vararg) and positional - len(main.args.defaults) <= 1 and all(main.args.kw_defaults)
    if not fits and not main.decorator_list:
        yield problem(f"main, at line {main.lineno}, must take one argument, the inputs. Write: def main(inputs):")


def bound_names(tree: ast.Module, *, top_level: bool = False) -> set[str]:
    """Every name that the code gives a meaning, in any scope or only outside functions and classes."""
    names: set[str] = set()
    nodes: list[ast.AST] = [tree]
    while nodes:
        match node := nodes.pop():
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case _ if isinstance(defined := getattr(node, "name", None), str):
                names.add(defined)
        if not (top_level and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)):
            nodes.extend(ast.iter_child_nodes(node))
    return names


def needed(tree: ast.Module) -> Iterator[ast.AST]:
    """The nodes that have to work: not annotations, nor what is never run, nor what has a fallback of its own."""
    nodes: list[ast.AST] = [tree]
    while nodes:
        yield (node := nodes.pop())
        skipped = [getattr(node, "annotation", None), getattr(node, "returns", None)]
        if isinstance(node, ast.Try | ast.If) and _body_is_optional(node):
            skipped += node.body
        left_out = set(map(id, skipped))
        nodes.extend(reversed([child for child in ast.iter_child_nodes(node) if id(child) not in left_out]))


def _body_is_optional(node: ast.Try | ast.If) -> bool:
    match node:
        case ast.Try():
            caught = (part for handler in node.handlers if handler.type for part in ast.walk(handler.type))
            return any(isinstance(part, ast.Name) and part.id in _CATCH_ALL for part in caught)
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            return True
        case ast.If(test=ast.Compare(ast.Name(id="__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return True
    return False


def imported_packages(tree: ast.Module) -> dict[str, int]:
    """The top-level name of each module that the code needs, with the line that first imports it."""
    lines: dict[str, int] = {}
    for node in needed(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                lines.setdefault(alias.name.partition(".")[0], node.lineno)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            lines.setdefault(node.module.partition(".")[0], node.lineno)
    return lines
