"""The Selector. Both sides of a clause have declared types, so Coze's quirks are settled here and not in a run."""

from deertrail.coze import kinds
from deertrail.coze.forms import Exit, Form, Piece, converts, graph_node
from deertrail.coze.loose import dig, number_at, objects_at
from deertrail.coze.reader import Input, Reader
from deertrail.coze.terms import Expr, Term, expr, written
from deertrail.coze.variables import ANY
from deertrail.jsontext import Json

Test = bool | dict[str, Json]

_OR = 1
_EQUAL, _NOT_EQUAL, _CONTAINS, _NOT_CONTAINS, _EMPTY, _NOT_EMPTY, _TRUE, _FALSE = 1, 2, 7, 8, 9, 10, 11, 12
_LENGTHS = {3: "gt", 4: "gte", 5: "lt", 6: "lte"}
_ORDERS = {13: "gt", 14: "gte", 15: "lt", 16: "lte"}
_NUMBERS = ("integer", "float")
_ALSO_EMPTY: dict[str, list[Json]] = {
    "string": ["None"],
    "integer": [0],
    "float": [0],
    "boolean": [False],
    ANY: ["None", False],
}


@converts(kinds.SELECTOR)
class Selector(Form):
    def build(self, at: Reader) -> Piece:
        own_names = at.resources.port_names.get(at.id, {})
        branches, exits = [], {}
        for index, raw in enumerate(objects_at(at.fields, "branches")):
            theirs = f"true_{index}" if index else "true"
            port = own_names.get(theirs) or theirs + "_" * (theirs in own_names.values())
            branches.append({"port": port, "when": _as_condition(_branch(at, raw, index))})
            exits[theirs] = Exit(at.id, port)
        return Piece([graph_node(at.id, "condition", {"branches": branches})], exits | {"false": Exit(at.id, "else")})


def _branch(at: Reader, raw: Json, index: int) -> Test:
    what = f"A condition of branch {index + 1}"
    clauses = [_clause(at, clause, what) for clause in objects_at(raw, "condition", "conditions")]
    if not clauses:
        at.todo(f"Branch {index + 1} has no condition. Add one.")
    return _any(*clauses) if number_at(raw, "condition", "logic") == _OR else _all(*clauses)


def _clause(at: Reader, raw: Json, what: str) -> Test:
    operator = number_at(raw, "operator")
    left = at.input(dig(raw, "left", "input"), f"{what}, on its left,", fill=False)
    if operator in (_EMPTY, _NOT_EMPTY):
        others = _ALSO_EMPTY.get(left.variable.type, [])
        empty = _any({"left": written(left.term), "op": "empty"}, *(_is(left.term, "eq", each) for each in others))
        return empty if operator == _EMPTY else _not(empty)
    if operator in (_TRUE, _FALSE):
        holds = _is(left.term, "eq", True) if _fits(left, "boolean") else _refuse(what, "a boolean", left)
        return holds if operator == _TRUE else _not(holds)
    right = at.input(dig(raw, "right", "input"), f"{what}, on its right,", fill=False)
    if operator in (_EQUAL, _NOT_EQUAL):
        return _equal(left, right, what) if operator == _EQUAL else _not(_equal(left, right, what))
    if operator in _LENGTHS:
        return _length(left, _LENGTHS[operator], right, what)
    if operator in (_CONTAINS, _NOT_CONTAINS):
        holds = _contains(left, right, what)
        return _all(_present(left), holds if operator == _CONTAINS else _not(holds))
    if operator in _ORDERS:
        return _order(left, _ORDERS[operator], right, what)
    at.todo(f"{what} has no operator. Choose one.")
    return False


def _equal(left: Input, right: Input, what: str) -> Test:
    type = left.variable.type
    if type == ANY or (type not in ("list", "object") and _fits(right, type)):
        return _is(left.term, "eq", right.term)
    both_null = _all(_not(_present(left)), _not(_present(right)))
    if type == "string":
        return both_null
    return _any(both_null, _refuse(what, "two texts, booleans, integers or floats", left, right))


def _length(left: Input, operator: str, right: Input, what: str) -> Test:
    if not (_fits(left, "string", "list") and _fits(right, "integer")):
        needed = "a text or a list, and an integer"
        return _any(_all(_present(left), _failure(what, needed, left, right)), _is(0, operator, right.term))
    length = expr(left.term).pipe("byte_length" if left.variable.type == "string" else "length")
    return _is(length.default(0), operator, right.term)


def _contains(left: Input, right: Input, what: str) -> Test:
    if left.variable.type == "list":
        element = left.variable.at([0]).type
        return (element == ANY or _fits(right, element)) and _is(left.term, "contains", right.term)
    if left.variable.type == ANY or (_fits(left, "string", "object") and _fits(right, "string")):
        return _is(left.term, "contains", right.term)
    return _failure(what, "a list, or a text or an object with a text", left, right)


def _order(left: Input, operator: str, right: Input, what: str) -> Test:
    """Null is below every number, and equal to null."""
    if operator in ("lt", "lte"):
        return _not(_order(left, "gte" if operator == "lt" else "gt", right, what))
    are_numbers = _fits(left, *_NUMBERS) and _fits(right, *_NUMBERS)
    holds = _is(left.term, operator, right.term) if are_numbers else _failure(what, "two numbers", left, right)
    if operator == "gt":
        return _all(_present(left), _any(_not(_present(right)), holds))
    return _any(_not(_present(right)), _all(_present(left), holds))


def _fits(side: Input, *types: str) -> bool:
    return side.variable.type in (*types, ANY)


def _refuse(what: str, needed: str, *sides: Input) -> Test:
    """Fails the node, unless a side is null."""
    return _all(*map(_present, sides), _failure(what, needed, *sides))


def _failure(what: str, needed: str, *sides: Input) -> Test:
    found = " and ".join(side.variable.type for side in sides)
    return _is(expr(f"{what} needs {needed}, but has {found}.").then("fail"), "eq", True)


def _present(side: Input) -> Test:
    if isinstance(side.term, Expr):
        return _is(side.term, "ne", None)
    return side.term is not None


def _is(left: Term, operator: str, right: Term) -> Test:
    return {"left": written(left), "op": operator, "right": written(right)}


def _not(test: Test) -> Test:
    return not test if isinstance(test, bool) else test.get("not") or {"not": test}


def _all(*tests: Test) -> Test:
    return _combined("all", tests, neutral=True)


def _any(*tests: Test) -> Test:
    return _combined("any", tests, neutral=False)


def _combined(word: str, tests: tuple[Test, ...], *, neutral: bool) -> Test:
    parts = [test for test in tests if test is not neutral]
    if not parts:
        return neutral
    return parts[0] if len(parts) == 1 or isinstance(parts[0], bool) else {word: list(map(_as_condition, parts))}


def _as_condition(test: Test) -> dict[str, Json]:
    return {"all" if test else "any": []} if isinstance(test, bool) else test
