"""The nodes that wait for a person: Input and Question."""

from string import ascii_uppercase

from deertrail.coze import kinds, templates
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Exit, Form, Piece, converts, declared, graph_edge, graph_node, single
from deertrail.coze.loose import dig, number_at, objects_at, text_at
from deertrail.coze.nodes.models import ask, own_instructions, router
from deertrail.coze.reader import Input, Reader
from deertrail.coze.terms import Expr, Term, data, expr, joined, path, written
from deertrail.coze.variables import Variable, an_object, object_schema
from deertrail.graph.schemas import COERCE
from deertrail.jsontext import Json

_RESPONSE = "USER_RESPONSE"
_OTHER = "other"
_ANSWER_FORM = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"], COERCE: True}
_EXTRACT = (
    "You are given a conversation. Put what the user has said under `fields`, and invent nothing. "
    "If the user has not yet given {required}, put one short follow-up question about just that under `question`, "
    "in the user's language. Otherwise leave `question` empty."
)


@converts(kinds.INPUT)
class InputForm(Form):
    def build(self, at: Reader) -> Piece:
        schema = object_schema(at.node.outputs, closed=True) | {"additionalProperties": False, COERCE: "or-null"}
        return single(at.id, "human_input", {"prompt": written(at.node.title), "formSchema": schema})

    def output(self, node: Node, name: str) -> Term:
        return data(node.id, "values", name, shape=node.outputs.get(name, Variable()).shape)


@converts(kinds.QUESTION)
class Question(Form):
    def build(self, at: Reader) -> Piece:
        inputs = at.inputs()
        question = templates.render(at, text_at(at.fields, "question"), inputs)
        if _has_options(at.node):
            return _choosing(at, question, inputs)
        if _extracts(at.node):
            return _extracting(at, question, inputs)
        return Piece([_asking(at.id, question)], {"": Exit(at.id)})

    def output(self, node: Node, name: str) -> Term:
        if name == _RESPONSE:
            return _answer(node.id)
        if _has_options(node):
            return data(f"{node.id}-choice", name, shape="string")
        return declared(data(f"{node.id}-extract", "fields"), node.outputs, name) if _extracts(node) else None


def _has_options(node: Node) -> bool:
    return text_at(node.inputs, "answer_type") == "option"


def _extracts(node: Node) -> bool:
    return dig(node.inputs, "extra_output") is True and bool(node.outputs.keys() - {_RESPONSE})


def _answer(id: str) -> Expr:
    return data(id, "values", "answer", shape="string")


def _asking(id: str, prompt: Term) -> dict[str, Json]:
    return graph_node(id, "human_input", {"prompt": written(prompt), "formSchema": _ANSWER_FORM})


def _options(at: Reader, inputs: dict[str, Input]) -> list[Term] | Expr:
    if text_at(at.fields, "option_type") == "dynamic":
        given = expr(at.input(at.fields.get("dynamic_option"), "The list of options").term).coerced(["string"])
        none = expr("The question has no options to offer.").then("fail")
        return given.then("is", "empty").then("if", none, given.then("take", len(ascii_uppercase)))
    names = [text_at(option, "name") for option in objects_at(at.fields, "options")]
    if not all(names) or not 0 < len(names) <= len(ascii_uppercase):
        at.todo("A question needs 1 to 26 options, none of them empty. Fill them in.")
    return [templates.render(at, name, inputs) for name in names]


def _choosing(at: Reader, question: Term, inputs: dict[str, Input]) -> Piece:
    """An answer that is not one of the options, letter for letter, is put to a model."""
    given = _options(at, inputs)
    options, answer = expr(given), _answer(at.id)
    exact, classify, choice = (f"{at.id}-{step}" for step in ("exact", "classify", "choice"))
    numbered = expr({"number": options.then("length").then("range"), "text": options}).then("zip")
    task = joined(
        "The user's message is a reply to a question with these options:\n",
        numbered.then("each", "{{ item.number }}. {{ item.text }}").then("join", "\n"),
        "\nGive the number of the option that the user means, or -1 if there is none. Write nothing but that number.",
    )
    index = data(classify, "answer").pipe("trim").coerced("integer").default(options.then("index_of", answer))
    is_option = index.then("is", "in", options.then("length").then("range"))
    chosen = {
        "optionId": is_option.then("if", expr(ascii_uppercase).then("characters").then("get", index), _OTHER),
        "optionContent": is_option.then("if", options.then("get", index), answer),
    }
    letter = data(choice, "optionId")
    if isinstance(given, list):
        route = router(f"{at.id}-route", letter, list(ascii_uppercase[: len(given)]))
    else:
        route = router(f"{at.id}-route", letter, [_OTHER], "ne")
    is_exact = written({"left": answer, "op": "in", "right": options})
    nodes = [
        _asking(at.id, joined(question, "\n\n", options.then("each", "- {{ item }}").then("join", "\n"))),
        graph_node(exact, "condition", {"branches": [{"port": "yes", "when": is_exact}]}),
        graph_node(classify, "agent", ask(at, joined("Reply: ", answer), task)),
        graph_node(choice, "transform", {"values": written(chosen)}),
    ]
    steps = [
        (Exit(at.id), exact),
        (Exit(exact, "yes"), choice),
        (Exit(exact, "else"), classify),
        (Exit(classify), choice),
        (Exit(choice), route.entry),
    ]
    return Piece([*nodes, *route.nodes], route.exits, [graph_edge(*step) for step in steps])


def _extracting(at: Reader, question: Term, inputs: dict[str, Input]) -> Piece:
    """A model reads the fields from the answers so far, and asks again while a required one is missing."""
    extract, again = f"{at.id}-extract", f"{at.id}-again"
    asked, earlier = (path("loops", again, "vars", name, settled=True) for name in ("question", "said"))
    said = joined(earlier, "Question: ", asked, "\nUser: ", _answer(at.id), "\n")
    wanted = {name: each for name, each in at.node.outputs.items() if name != _RESPONSE}
    required = ", ".join(name for name, each in wanted.items() if each.required) or "any answer"
    task = _EXTRACT.format(required=required)
    config = ask(at, said, task, own_instructions(at, inputs), fields={})
    reply = {"fields": an_object(wanted), "question": Variable("string")}
    config["responseSchema"] |= object_schema(reply, demanding=False)
    follow_up = data(extract, "question").coerced("string")
    passes = {
        "bodyEntry": at.id,
        "maxIterations": min(max(number_at(at.fields, "limit"), 1), at.resources.limits.max_loop_iterations),
        "variables": written(
            {"question": {"initial": question, "next": follow_up}, "said": {"initial": "", "next": said}}
        ),
        "while": {"left": written(asked), "op": "not_empty"},
    }
    nodes = [_asking(at.id, asked), graph_node(extract, "agent", config), graph_node(again, "loop", passes)]
    steps = [(Exit(at.id), extract), (Exit(extract), again), (Exit(again, "continue"), at.id)]
    return Piece(nodes, {"": Exit(again, "done")}, [graph_edge(*step) for step in steps])
