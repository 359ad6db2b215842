"""Loop and Batch, and the nodes that steer a loop from inside."""

from deertrail.coze import kinds
from deertrail.coze.canvas import BRANCH, ERROR_OUTPUTS, Node, reach
from deertrail.coze.forms import Exit, Form, Piece, converts, graph_edge, graph_node, single
from deertrail.coze.loose import by_name, content_of, text_at
from deertrail.coze.reader import Reader, assignments, lists_of, variable_after, variables_of
from deertrail.coze.terms import Expr, Term, data, expr, status, written
from deertrail.graph.expressions.syntax import shorten
from deertrail.jsontext import Json

_BATCH_SIZE, _CONCURRENCY = 100, 10


class _Repeating(Form):
    def output(self, node: Node, name: str) -> Term:
        if variable := _variable_read(node, _declared_outputs(node).get(name)):
            return data(node.id, "vars", *variable)
        results = data(node.id, "results").pipe("pluck", name)
        return results.pipe("flatten") if node.type == kinds.LOOP else results


@converts(kinds.LOOP)
class Loop(_Repeating):
    def build(self, at: Reader) -> Piece:
        body = _body(at)
        config = _passes(at)
        match text_at(at.fields, "loopType"):
            case "infinite":
                return _endless(at, body, config)
            case "count":
                count = at.input(at.fields.get("loopCount"), "The number of passes").term
                items = expr(count).coerced("integer").default(0).then("range")
            case _:
                items = _items(at)
        return _foreach(at, body, {"items": written(items), "parallelism": 1} | config)


@converts(kinds.BATCH)
class Batch(_Repeating):
    def build(self, at: Reader) -> Piece:
        size = _setting(at, "batchSize", "The batch size", _BATCH_SIZE)
        lanes = _setting(at, "concurrentSize", "The concurrency", _CONCURRENCY)
        if not isinstance(lanes, Expr):
            lanes = min(lanes, at.resources.limits.max_parallelism)
        items = _items(at).then("at_most", size, f'the batch size of "{shorten(at.node.title)}"')
        return _foreach(at, _body(at), {"items": written(items), "parallelism": written(lanes)} | _collect(at))


def _setting(at: Reader, key: str, what: str, otherwise: int) -> Term:
    """Zero means the default."""
    given = at.input(at.fields[key], what).term if at.fields.get(key) else 0
    if isinstance(given, Expr):
        number = given.coerced("integer")
        return number.then("is", "in", [0, None]).then("if", otherwise, number)
    return given if type(given) is int and given > 0 else otherwise


def _items(at: Reader) -> Expr:
    inputs = at.inputs()
    lists = {name: inputs[name].term for name in lists_of(at.node)}
    lists = {name: term.default([]) if isinstance(term, Expr) else term or [] for name, term in lists.items()}
    if not lists:
        at.todo("There is no list to go through. Add an input that is one.")
    return expr(*lists.values()) if len(lists) == 1 else expr(lists).then("zip")


def _body(at: Reader) -> Piece:
    if at.node.parent and not any(node.is_per_item for node in at.node.body):
        at.todo("Coze cannot have a Loop or a Batch inside another. Move the inner one to a sub-workflow.")
    if not at.node.first_in_body:
        at.todo("Nothing is connected inside the body. Lead an edge from its start to a node.")
    return at.conversion.build_body(at.node)


def _foreach(at: Reader, body: Piece, config: dict[str, Json]) -> Piece:
    """A foreach starts the nodes that have no edge in, so the body's start is kept only if that is not enough."""
    nodes, edges = body.nodes, body.edges
    if not any(node.sources for node in at.node.first_in_body):
        nodes, edges = nodes[1:], [edge for edge in edges if edge["source"] != body.entry]
    return single(at.id, "foreach", config | {"body": {"nodes": nodes, "edges": edges}})


def _endless(at: Reader, body: Piece, config: dict[str, Json]) -> Piece:
    if "while" not in config:
        at.todo("An infinite loop needs a Break in its body. Add one.")
    config |= {"bodyEntry": body.entry, "maxIterations": at.resources.limits.max_loop_iterations}
    # The edge from the body's start keeps the loop going whichever branches were taken.
    returns = [graph_edge(exit, at.id) for exit in (Exit(body.entry), *body.exits.values())]
    edges = [*body.edges, *returns, graph_edge(Exit(at.id, "continue"), body.entry)]
    return Piece([*body.nodes, graph_node(at.id, "loop", config)], {"": Exit(at.id, "done")}, edges)


def _passes(at: Reader) -> dict[str, Json]:
    in_order = list(reversed(reach(at.node.first_in_body, lambda node: node.targets)))
    config = _collect(at)
    if initial := at.inputs("variableParameters"):
        config["variables"] = {
            name: written({"initial": each.term, "next": variable_after(at.node, name, in_order)})
            for name, each in initial.items()
        }
    if breaks := [node for node in in_order if node.type == kinds.BREAK]:
        config["while"] = {
            "all": [{"left": written(status(node.id)), "op": "eq", "right": "skipped"} for node in breaks]
        }
    return config


def _collect(at: Reader) -> dict[str, Json]:
    """A Loop collects a list of one value or of none, so as to leave out the passes in which a node did not run."""
    loop = at.node
    after_pass = Reader(at.conversion, Node(loop.id, loop.type, loop.title, {}, [], {}, loop))
    after_pass.todos = at.todos
    collected = {}
    for name, raw in _declared_outputs(loop).items():
        if not _variable_read(loop, raw):
            value = after_pass.referred(raw, f'The output "{shorten(name)}"')
            collected[name] = value if loop.type == kinds.BATCH else _if_it_ran(at, content_of(raw), value)
    return {"collect": written(collected)} if collected else {}


def _if_it_ran(at: Reader, reference: Json, value: Term) -> Term:
    canvas = at.conversion.canvas
    source = canvas.by_id.get(text_at(reference, "blockID"))
    if source is None or source is at.node or not (source in canvas.skippable or source.on_error == BRANCH):
        return [value]
    needs_success = source.on_error == BRANCH and text_at(reference, "name").split(".")[0] not in ERROR_OUTPUTS
    return (
        status(source.id)
        .then("is", *(("eq", "completed") if needs_success else ("ne", "skipped")))
        .then("if", [value], [])
    )


def _declared_outputs(loop: Node) -> dict[str, Json]:
    return by_name(loop.declarations)


def _variable_read(loop: Node, raw: Json) -> list[str]:
    """The path to a loop variable or a part of one. Empty if the output reads something else."""
    keys = text_at(content_of(raw), "name").split(".")
    return keys if text_at(content_of(raw), "blockID") == loop.id and keys[0] in variables_of(loop) else []


@converts(kinds.BREAK, kinds.CONTINUE)
class Jump(Form):
    """Does nothing itself: the loop goes on while every Break was skipped."""

    ends_path = True

    def build(self, at: Reader) -> Piece:
        _loop_around(at)
        return single(at.id, "transform", {"values": {}})


@converts(kinds.ASSIGN)
class Assign(Form):
    """Its data is the new values, which later nodes and the loop's `next` read in place of the variables."""

    def build(self, at: Reader) -> Piece:
        loop = _loop_around(at)
        values = {}
        for name, raw in assignments(at.node).items():
            if loop and name not in variables_of(loop):
                at.todo(f'"{loop.title}" has no variable "{shorten(name)}". Choose one of its variables.')
            values[name] = at.input(raw, f'The new value of "{shorten(name)}"', fill=False).term
        return single(at.id, "transform", {"values": written(values)})


def _loop_around(at: Reader) -> Node | None:
    if at.node.parent and at.node.parent.type == kinds.LOOP:
        return at.node.parent
    at.todo("This node works only inside a Loop. Move it into one, or remove it.")
    return None
