"""The Code node. Its `main(args)` is wrapped in a `main(inputs)` without moving any of the author's lines."""

import ast
import builtins
import re
from collections.abc import Iterator

from deertrail.coze import kinds
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Form, Piece, converts, declared, single
from deertrail.coze.loose import number_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.terms import Term, data, written
from deertrail.coze.variables import an_object
from deertrail.jsontext import Json, dumps

ADAPTER_MARK = "# Lets main take the inputs as args.params."
PLAIN_MARK = "# deertrail: main takes the inputs as a dict. Keep this line."

_PYTHON = 3
_PROVIDED = {name: f"import {name}" for name in ("asyncio", "json", "sys")} | {
    "Args": "Args = dict",
    "Output": "Output = dict",
}
_ADAPTER = f"""

{ADAPTER_MARK}
class _Arguments:
    def __init__(self, params):
        self.params = params


_own_main = main


async def main(inputs):
    result = _own_main(_Arguments(inputs))
    if type(result).__name__ == "coroutine":
        result = await result
"""
_DEMAND = """

def _demand(value, shape):
    if isinstance(value, list) and isinstance(shape, list) and shape:
        for element in value:
            _demand(element, shape[0])
    elif isinstance(value, dict) and isinstance(shape, dict):
        for key in shape:
            name = key.rstrip("!")
            if name != key and name not in value:
                raise ValueError("main did not return the required output " + name)
            _demand(value.get(name), shape[key])
"""


@converts(kinds.CODE)
class Code(Form):
    def build(self, at: Reader) -> Piece:
        from deertrail.connectors.sandbox import outline

        source = text_at(at.fields, "code")
        if number_at(at.fields, "language") != _PYTHON:
            at.todo("Only Python can be run. Choose Python as the language, and rewrite the code in it.")
            source = _set_aside(source)
        elif source.rstrip().endswith(PLAIN_MARK):
            source = source.rstrip().removesuffix(PLAIN_MARK).removesuffix("\n")
        elif (tree := outline.parse(source)) is None or {"main", "*"} & outline.bound_names(tree, top_level=True):
            source = _adapted(source, tree, an_object(at.node.outputs).demanding_shape)
        else:
            at.todo("The code defines no main. Add: async def main(args: Args) -> Output:")
            source = _set_aside(source)
        config = {"source": source, "inputs": written(at.terms())}
        return single(at.id, "code", config | at.attempts() | at.error_settings())

    def output(self, node: Node, name: str) -> Term:
        return declared(data(node.id), node.outputs, name)


def _set_aside(source: str) -> str:
    """Keeps the text for whoever rewrites it, in a form that draws no further issues."""
    commented = "".join(f"# {line}\n" for line in source.splitlines())
    return f"{commented}\n\ndef main(inputs):\n    raise NotImplementedError\n"


def _adapted(source: str, tree: ast.Module | None, shape: Json) -> str:
    """`tree` is None for code that this Python cannot read, which the runtime then judges."""
    from deertrail.connectors.sandbox import outline

    if tree is None:
        names, unknown = list(_PROVIDED), []
    else:
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        names = sorted((used & _PROVIDED.keys()) - outline.bound_names(tree, top_level=True))
        unknown = sorted(used - outline.bound_names(tree) - _PROVIDED.keys() - vars(builtins).keys())
    adapted = _providing(source, tree, "; ".join(_PROVIDED[name] for name in names)) + "\n" + _ADAPTER
    if '!":' in dumps(shape):
        adapted += f"    _demand(result, {shape!r})\n    return result\n{_DEMAND}"
    else:
        adapted += "    return result\n"
    if unknown:
        reason = (
            "As in Coze, an undefined name fails when its line is reached, and does not keep the code from publishing."
        )
        adapted += f"\n\n# {reason}\nif False:\n    {' = '.join(unknown)} = None\n"
    return adapted


def _providing(source: str, tree: ast.Module | None, definitions: str) -> str:
    """Puts the definitions on a line that is already there, as early as Python's grammar allows."""
    if not definitions:
        return source
    if tree is None:
        return f"{source}\n{definitions}"
    lines = [line.encode() for line in re.split(r"\r\n?|\n", source)]
    futures = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    if not futures and lines[0].lstrip()[:1] in (b"", b"#"):
        return f"{definitions}  {source}"
    host = futures[-1] if futures else next((each for each in tree.body if not _is_compound(each)), None)
    before = tree.body[: tree.body.index(host)] if host else tree.body
    annotations, needed_at_once = _early_uses(before)
    if needed_at_once:
        return f"{definitions}\n{source}"
    edits = [(*place, b'"') for name in annotations for place in _ends(name)]
    if host:
        edits.append(
            (*_ends(host)[1], f"; {definitions}".encode())
            if futures
            else (*_ends(host)[0], f"{definitions}; ".encode())
        )
    for line, column, inserted in sorted(edits, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + inserted + lines[line - 1][column:]
    return b"\n".join(lines).decode() + ("" if host else f"\n{definitions}")


def _is_compound(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _ends(node: ast.expr | ast.stmt) -> list[tuple[int, int]]:
    return [(node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)]


def _early_uses(statements: list[ast.stmt]) -> tuple[list[ast.expr], bool]:
    """The provided names that these statements read as they are loaded: annotations, and whether there are others."""
    loaded = [node for statement in statements for node in _loaded(statement)]
    annotations = {getattr(node, key, None) for node in loaded for key in ("annotation", "returns")}
    uses: list[ast.expr] = [node for node in loaded if isinstance(node, ast.Name) and node.id in _PROVIDED]
    return uses, not annotations.issuperset(uses)


def _loaded(statement: ast.AST) -> Iterator[ast.AST]:
    waiting = [statement]
    for node in waiting:
        yield node
        later = node.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else []
        waiting += [child for child in ast.iter_child_nodes(node) if not (later and isinstance(child, ast.stmt))]
