"""The `query` filter: JMESPath, kept from ordering decimal text as text and from growing without bound."""

import math
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import Options, TreeInterpreter

from deertrail.errors import suggest
from deertrail.graph.expressions.decimals import as_decimal, to_number
from deertrail.graph.expressions.escaping import as_json
from deertrail.graph.expressions.filters.definition import define
from deertrail.graph.expressions.kinds import MismatchError, a_text, check_size, size_of
from deertrail.graph.expressions.meter import metered
from deertrail.graph.results import Env
from deertrail.jsontext import Json, clean, depth_exceeds

Tree = dict[str, Any]

_FUNCTIONS: dict[str, Any] = Functions.FUNCTION_TABLE
_TAKE_KEYS = ("sort_by", "max_by", "min_by")


def _a_query(value: Json) -> Tree:
    try:
        tree: Tree = jmespath.compile(str(a_text(value))).parsed  # type: ignore[assignment]
        if depth_exceeds(tree, 200):
            raise RecursionError
        _check(tree, None)
    except MismatchError:
        raise
    except ValueError as wrong:
        raise MismatchError(f"needs valid JMESPath: {str(wrong).splitlines()[0].rstrip(':')[:200]}") from None
    except RecursionError:
        raise MismatchError("needs JMESPath that is less deeply nested") from None
    return tree


def _check(tree: Tree, function: str | None) -> None:
    """Finds, before a run, what the library would find only during one, or let through."""
    if tree["type"] in ("literal", "key_val_pair"):
        tree["value"] = clean(tree["value"])
    if tree["type"] == "expref" and function not in (*_TAKE_KEYS, "map"):
        raise MismatchError('takes "&" only in sort_by, max_by, min_by and map')
    name = tree["value"] if tree["type"] == "function_expression" else None
    if name is not None and name not in _FUNCTIONS:
        raise MismatchError(f'has no function "{name}".{suggest(name, _FUNCTIONS)}')
    for child in tree["children"]:
        if isinstance(child, dict):
            _check(child, name)


def _refuse_decimal_text(values: list[Json]) -> None:
    texts = [value for value in values if isinstance(value, str)]
    if texts and all(as_decimal(value) is not None for value in values):
        raise MismatchError(
            'would order decimal text as text, with "9" after "10". '
            "Use the filters `sort_by` and `where`, or to_number(…) in the query"
        )


class _Functions(Functions):
    def __init__(self, env: Env) -> None:
        self._env = env

    def call_function(self, function_name: str, resolved_args: Any) -> Json:
        first = resolved_args[0] if resolved_args else None
        if function_name in ("sort", "max", "min") and isinstance(first, list):
            _refuse_decimal_text(first)
        elif function_name in _TAKE_KEYS and isinstance(first, list) and len(resolved_args) == 2:
            key = resolved_args[1]
            _refuse_decimal_text([key.visit(key.expression, element) for element in first])
        elif function_name == "join" and len(resolved_args) == 2:
            check_size(len(first or "") * (len(resolved_args[1] or "") - 1), self._env)
        elif function_name == "to_number" and isinstance(first, str):
            number = as_decimal(first.strip())
            return None if number is None else to_number(number)
        elif function_name == "to_string" and len(resolved_args) == 1 and not isinstance(first, str):
            return as_json(first).decode()  # the library would write non-ASCII characters as escapes
        result = super().call_function(function_name, resolved_args)
        if isinstance(result, float) and not math.isfinite(result):
            raise OverflowError
        return result


class _Interpreter(TreeInterpreter):
    """Counts its steps, and the bytes of everything that can repeat a value."""

    def __init__(self, env: Env) -> None:
        super().__init__(Options(custom_functions=_Functions(env)))
        self._env = env
        self._built = 0
        self._spend = metered(env).spend
        self.COMPARATOR_FUNC = {  # type: ignore[misc]
            name: compare if name in ("eq", "ne") else _guarded(compare)
            for name, compare in TreeInterpreter.COMPARATOR_FUNC.items()
        }

    def visit(self, node: Tree, value: Json) -> Json:  # type: ignore[override]
        kind = node["type"]
        self._spend(1)
        if kind == "field":
            return value.get(node["value"]) if isinstance(value, dict) else None
        result = getattr(self, f"visit_{kind}")(node, value)
        if kind in ("multi_select_list", "multi_select_dict") and result:
            for part in result.values() if isinstance(result, dict) else result:
                self._count(part)
            self._count(list(result) if isinstance(result, dict) else None)
        elif kind == "literal" or (kind == "function_expression" and isinstance(result, str)):
            self._count(result)
        elif kind == "flatten" and result:
            self._spend(len(result))
        return result

    def _count(self, value: Json) -> None:
        self._built += size_of(value)
        check_size(self._built // 2, self._env)  # a result's parts are counted again at each level that holds them


def _guarded(compare: Any) -> Any:
    def ordered(left: Json, right: Json) -> Json:
        _refuse_decimal_text([left, right])
        return compare(left, right)

    return ordered


@define('query("JMESPath")', "What a JMESPath expression picks from the value.", _a_query)
def query(env: Env, value: Json, tree: Tree) -> Json:
    try:
        return _Interpreter(env).visit(tree, value)
    except MismatchError:
        raise
    except JMESPathTypeError as wrong:  # its own message quotes the data
        expected = " or ".join(wrong.expected_types)
        advice = ". For decimal text, use the filter `sum`" if wrong.function_name == "sum" else ""
        raise MismatchError(f"gave {wrong.function_name}() a value that is not {expected}{advice}") from None
    except JMESPathError as wrong:
        raise MismatchError(f"failed: {wrong}") from None
    except OverflowError:
        raise MismatchError("gives a number too large for JSON") from None
    except (TypeError, ValueError, AttributeError, RecursionError):
        raise MismatchError("met values that it cannot compare or combine") from None
