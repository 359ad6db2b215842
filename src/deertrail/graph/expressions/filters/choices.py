"""Filters that test a value, and choose by the result."""

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.filters.definition import deferred, define
from deertrail.graph.expressions.kinds import a_text, any_value, needs
from deertrail.graph.expressions.operators import ABSENT, an_operator, comparison
from deertrail.graph.results import Env
from deertrail.jsontext import Json


@define("is(op, x)", "Whether the value compares with x as a condition would.", an_operator, any_value)
def is_(env: Env, value: Json, operator: str, right: Json = ABSENT) -> bool:
    return comparison(operator, right)(value, right)


@define("if(a, b)", "a if the value is true, and b if it is false. Only that one is read.", deferred, deferred)
def if_(env: Env, value: Json, when_true: Json, when_false: Json) -> Json:
    if type(value) is not bool:
        raise needs("true or false", value)
    return when_true() if value else when_false()


@define("fail", "Fails the node, with the text as the message.")
def fail(env: Env, value: Json) -> Json:
    raise WorkflowError(Code.TYPE_MISMATCH, str(a_text(value)))
