"""Reads one node's inputs as terms, with Coze's coercion and zero values, and notes what is left to do."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from deertrail import jsontext
from deertrail.coze import kinds
from deertrail.coze.canvas import BRANCH, ERROR_OUTPUTS, FAIL, FALL_BACK, Canvas, Node, reach
from deertrail.coze.forms import Piece, form_of
from deertrail.coze.loose import by_name, content_of, dig, number_at, object_at, objects_at, text_at
from deertrail.coze.resources import Resources
from deertrail.coze.terms import Expr, Term, data, expr, inline, path, status, written
from deertrail.coze.variables import ANY, JSON_TYPES, Variable, an_object, read_variable, unknown_types
from deertrail.errors import suggest
from deertrail.graph.expressions.syntax import parse_template, shorten
from deertrail.jsontext import Json

_ERROR_BODY = "{errorMessage: message, errorCode: code}"


class Input(NamedTuple):
    term: Term
    variable: Variable


@dataclass
class Conversion:
    """What all the nodes of one canvas share."""

    canvas: Canvas
    resources: Resources
    build_body: Callable[[Node], Piece]
    notes: list[tuple[str, str]] = field(default_factory=list)
    """What the author should know but need not fix, by node id."""
    size: int = 0
    """How much has been written for references and placeholders, each of which may repeat something large."""


class Reader:
    def __init__(self, conversion: Conversion, node: Node) -> None:
        self.conversion, self.node = conversion, node
        self.id, self.fields, self.resources = node.id, node.inputs, conversion.resources
        self.todos: list[str] = []
        self.notes: list[str] = []

    def todo(self, message: str) -> None:
        if message not in self.todos:
            self.todos.append(message)

    def note(self, message: str) -> None:
        self.notes.append(message)
        self.conversion.notes.append((self.id, message))

    def counted(self, term: Term) -> Term:
        self.conversion.size += len(inline(term))
        if self.conversion.size > self.resources.limits.max_request_bytes:
            raise self.resources.limits.exceeded("max_request_bytes", "The canvas's graph would have more bytes")
        return term

    def inputs(self, key: str = "inputParameters", *, fill: bool = True) -> dict[str, Input]:
        for name in (named := by_name(self.fields, key)):
            if not (name.isascii() and name.replace("$", "_").isidentifier()):
                self.todo(f'The name "{shorten(name)}" is not an identifier. Use letters, digits and "_".')
        return {name: self.input(raw, f'The input "{shorten(name)}"', fill=fill) for name, raw in named.items()}

    def terms(self, *, fill: bool = True) -> dict[str, Term]:
        return {name: each.term for name, each in self.inputs(fill=fill).items()}

    def only_input(self, name: str) -> Input:
        if name not in (inputs := self.inputs()):
            self.todo(f'The input "{name}" is missing. Add it.')
        return inputs.get(name, Input("", Variable("string")))

    def input(self, raw: Json, what: str, *, fill: bool = True) -> Input:
        """`what` names the input at the start of a sentence. With `fill`, a null scalar becomes its type's zero."""
        self.check_types(raw)
        variable = read_variable(raw)
        term: Term
        match text_at(raw, "value", "type"):
            case "object_ref":
                fields = by_name(raw, "schema").items()
                term = {name: self.input(inner, f'{what}, at "{name}",', fill=False).term for name, inner in fields}
            case "literal" if own := _own_expression(content_of(raw)):
                return Input(own, Variable())
            case "literal":
                term = self._literal(content_of(raw), variable, what)
            case _:
                term = self.referred(raw, what)
                term = term.coerced(variable.shape) if isinstance(term, Expr) else term
        return Input(filled(term, variable) if fill else term, variable)

    def check_types(self, raw: Json) -> None:
        if type := next(unknown_types(raw), None):
            self.todo(f'"{shorten(type)}" is not a type of variable.{suggest(type, JSON_TYPES)}')

    def referred(self, raw: Json, what: str) -> Term:
        content = object_at(raw, "value", "content")
        if text_at(content, "source").startswith("global_variable"):
            self.no_globals(what)
        elif not (node_id := text_at(content, "blockID")):
            self.todo(f"{what} has no value yet. Choose one, or remove it.")
        else:
            name = text_at(content, "name")
            return self.reference(node_id, name.split(".") if name else [], what)
        return None

    def no_globals(self, what: str) -> None:
        self.todo(f"{what} reads a Coze global variable, which has no counterpart here. Make it an input of Start.")

    def reference(self, node_id: str, keys: list[str], what: str) -> Term:
        canvas = self.conversion.canvas
        source = canvas.by_id.get(node_id)
        if source is None or not (source in canvas.connected or node_id in self.resources.own_nodes):
            state = "is not connected to Start" if source else "is not on the canvas"
            self.todo(f'{what} reads the node "{source.title if source else node_id}", which {state}. Choose another.')
            return None
        if source in self._within and keys:
            return self.counted(self._of_this_pass(source, keys, what))
        if not keys:
            names = [*source.outputs, *(ERROR_OUTPUTS if source.on_error != FAIL else ())]
            return self.counted({name: _output(source, name) for name in names})
        term = _output(source, keys[0])
        if term is None:
            return None
        part = _part(expr(term), source.outputs.get(keys[0], Variable()), keys[1:])
        return self.counted(replace(part, skipped_with=source.id if source in canvas.skippable else None))

    def _of_this_pass(self, loop: Node, keys: list[str], what: str) -> Term:
        name, *rest = keys
        lists = lists_of(loop)
        if name in (variables := variables_of(loop)):
            return _part(variable_after(loop, name, self._upstream), read_variable(variables[name]), rest)
        if name in lists:
            item = path("loops", loop.id, "item", *([name] if len(lists) > 1 else []))
            element = read_variable(lists[name]).at([0])
            return _part(item.known(element.shape), element, rest)
        if name == "index":
            return path("loops", loop.id, "index", shape="integer", settled=True)
        self.todo(f'{what} reads "{shorten(name)}", which "{loop.title}" does not give its body. Choose another.')
        return None

    @cached_property
    def _within(self) -> list[Node]:
        """The Loops and Batches around the node. There are two if it is in batch mode inside a body."""
        return list(reach([self.node], lambda node: [node.parent] if node.parent else []))[:-1]

    @cached_property
    def _upstream(self) -> list[Node]:
        drawn = self.node.parent if self.node.is_per_item and self.node.parent else self.node
        return list(reach(drawn.sources, lambda node: node.sources))

    def _literal(self, content: Json, variable: Variable, what: str) -> Term:
        if content is None and variable.type in ("string", ANY):
            return ""
        value = variable.convert(content)
        if value is None or (value == [] and content != [] and "".join(str(content).split()) != "[]"):
            self.todo(f"{what} is not a valid {variable.type}. Correct it.")
        return value

    def error_settings(self, as_data: Callable[[dict[str, Json]], Json] = dict) -> dict[str, Json]:
        """`as_data` turns Coze's outputs into the data that the graph's node would have had."""
        if self.node.on_error == BRANCH:
            return {"onError": "branch"}
        if self.node.on_error != FALL_BACK:
            return {}
        try:
            given = jsontext.parse(text_at(self.fields, "settingOnError", "dataOnErr"))
        except ValueError:
            given = None
        if not isinstance(given, dict):
            self.todo("The content to return on an error is not a JSON object. Correct it.")
            return {}
        if self.node.is_per_item and (items := objects_at(given, "outputList")):
            given = items[0]
        return {"onError": "continue", "fallback": written(as_data(an_object(self.node.outputs).convert(given)))}

    def attempts(self) -> dict[str, Json]:
        """Coze tries again after any error, at once, and has one timeout for all attempts."""
        limits = self.resources.limits
        seconds = min(number_at(self.fields, "settingOnError", "timeoutMs") / 1000, limits.max_run_seconds)
        retry = self.retry(number_at(self.fields, "settingOnError", "retryTimes"), "any")
        if seconds <= 0:
            return {"retry": retry}
        return {"timeoutSeconds": seconds, "retry": retry | ({"withinSeconds": seconds} if "on" in retry else {})}

    def retry(self, times: int, on: Json) -> dict[str, Json]:
        attempts = min(times + 1, self.resources.limits.max_attempts)
        return {"maxAttempts": attempts, "backoffSeconds": 0, "on": on} if attempts > 1 else {"maxAttempts": 1}


def filled(term: Term, variable: Variable) -> Term:
    if variable.zero is None or (isinstance(term, Expr) and term.settled and "|" not in term.code):
        return term
    return term.default(variable.zero) if isinstance(term, Expr) else variable.zero if term is None else term


def variables_of(loop: Node) -> dict[str, Json]:
    return by_name(loop.inputs, "variableParameters") if loop.type == kinds.LOOP else {}


def lists_of(loop: Node) -> dict[str, Json]:
    """The inputs that a Loop or a Batch goes through."""
    if loop.type == kinds.LOOP and text_at(loop.inputs, "loopType") != "array":
        return {}
    return {name: raw for name, raw in by_name(loop.inputs, "inputParameters").items() if dig(raw, "type") == "list"}


def assignments(node: Node) -> dict[str, Json]:
    """What a Set variable node gives each variable."""
    pairs = objects_at(node.inputs, "inputParameters") if node.type == kinds.ASSIGN else []
    return {text_at(content_of(pair.get("left")), "name"): pair.get("right") for pair in pairs}


def variable_after(loop: Node, name: str, earlier: list[Node]) -> Expr:
    """A loop variable as the last of these nodes to set it has left it."""
    holders = [data(node.id) for node in reversed(earlier) if name in assignments(node)]
    code = " | ".join(
        f"default({holder.code})" if at else holder.code
        for at, holder in enumerate([*holders, path("loops", loop.id, "vars")])
    )
    return Expr(code).field([name])


def _part(whole: Expr, variable: Variable, keys: list[str]) -> Expr:
    steps = variable.drilled(keys)
    return whole.field(keys) if steps == keys else whole.pipe("get", steps, None)


def _output(node: Node, name: str) -> Term:
    if name == "isSuccess" and name not in node.outputs:
        return expr({"completed": True, "failed": False}).then("get", status(node.id), None, shape="boolean")
    if name == "errorBody" and name not in node.outputs:
        shape = {"errorMessage": "string", "errorCode": "string"}
        return path("nodes", node.id, "error").pipe("query", _ERROR_BODY, shape=shape)
    return form_of(node).output(node, name)


def _own_expression(content: Json) -> Expr | None:
    """A literal such as `={{ nodes.a.data | table }}` is an expression of the graph format."""
    if not (isinstance(content, str) and content.startswith("={{")):
        return None
    try:
        is_one = parse_template(content[1:]).is_one_expression
    except ValueError:
        return None
    return Expr(content.removeprefix("={{").removesuffix("}}").strip(), settled=True) if is_one else None
