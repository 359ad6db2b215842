"""The docstrings of a model's fields, as the descriptions in its JSON Schema.

pydantic's `use_attribute_docstrings` reads the source when a class is defined, which took a sixth of the time to start.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """For a model's `json_schema_extra`."""
    docstrings: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if inspect.get_annotations(base).keys() & model.model_fields.keys():
            docstrings |= _docstrings_in(base.__module__).get(base.__qualname__, {})
    properties = schema.get("properties", {})
    for name, field in model.model_fields.items():
        if docstrings.get(name) and (key := field.alias or name) in properties:
            properties[key].setdefault("description", docstrings[name])


@cache
def _docstrings_in(module: str) -> dict[str, dict[str, str]]:
    """By class and field. A field that has none has empty text, so that it does not take the one of a base class."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # It was typed at a prompt, or came without its source.
        return {}
    return {
        name: {
            field.target.id: _text_of(following)
            for field, following in pairwise([*each.body, None])
            if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name)
        }
        for name, each in _classes_in(tree, "")
    }


def _classes_in(parent: ast.AST, prefix: str) -> Iterator[tuple[str, ast.ClassDef]]:
    """With their qualified names."""
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.ClassDef):
            yield prefix + child.name, child
            yield from _classes_in(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _classes_in(child, f"{prefix}{child.name}.<locals>.")
        elif not isinstance(child, ast.expr):
            yield from _classes_in(child, prefix)


def _text_of(statement: ast.stmt | None) -> str:
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return inspect.cleandoc(text)
    return ""
