"""The nodes that only reshape values: Text, Output, the two JSON nodes and the aggregator."""

from deertrail.coze import kinds, templates
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Form, Piece, converts, single
from deertrail.coze.loose import by_name, content_of, objects_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.terms import Expr, Term, data, expr, written
from deertrail.coze.variables import Variable


class _Reshaping(Form):
    """Its data is Coze's outputs."""

    def values(self, at: Reader) -> dict[str, Term]:
        raise NotImplementedError

    def build(self, at: Reader) -> Piece:
        return single(at.id, "transform", {"values": written(self.values(at))} | at.error_settings())


@converts(kinds.TEXT)
class Text(_Reshaping):
    def values(self, at: Reader) -> dict[str, Term]:
        if text_at(at.fields, "method") == "split":
            return {"output": _split(at)}
        settings = {name: text_at(content_of(raw)) for name, raw in by_name(at.fields, "concatParams").items()}
        if not (template := settings.get("concatResult", "")):
            at.todo("There is no text to join. Write its template.")
        return {"output": templates.render(at, template, at.inputs(), settings.get("arrayItemConcatChar", ""))}

    def output(self, node: Node, name: str) -> Term:
        return data(node.id, name, shape=["string"] if text_at(node.inputs, "method") == "split" else "string")


def _split(at: Reader) -> Expr:
    text = expr(at.only_input("String").term)
    delimiters = Variable("list", Variable("string")).convert(
        content_of(by_name(at.fields, "splitParams").get("delimiters"))
    )
    if not delimiters:
        at.todo("There is no delimiter to split on. Choose one.")
        return text
    if "" not in delimiters:
        return text.then("split", delimiters)
    others = [each for each in delimiters if each]
    return (text.then("split", others).then("join") if others else text).then("characters")


@converts(kinds.MESSAGE)
class Message(Form):
    def build(self, at: Reader) -> Piece:
        text = templates.render(at, text_at(content_of(at.fields.get("content"))), at.inputs())
        return single(at.id, "transform", {"template": written(text), "showToRunner": True})

    def output(self, node: Node, name: str) -> Term:
        return data(node.id, "text", shape="string")


@converts(kinds.TO_JSON)
class ToJson(_Reshaping):
    def values(self, at: Reader) -> dict[str, Term]:
        return {"output": expr(at.only_input("input").term).then("json")}

    def output(self, node: Node, name: str) -> Term:
        return data(node.id, name, shape="string")


@converts(kinds.FROM_JSON)
class FromJson(_Reshaping):
    def values(self, at: Reader) -> dict[str, Term]:
        shape = at.node.outputs.get("output", Variable()).demanding_shape
        return {"output": expr(at.only_input("input").term).then("parse_json").then("coerce", shape)}

    def output(self, node: Node, name: str) -> Term:
        return data(node.id, name, shape=node.outputs.get(name, Variable()).shape)


@converts(kinds.AGGREGATOR)
class Aggregator(_Reshaping):
    def values(self, at: Reader) -> dict[str, Term]:
        values = {}
        for group in objects_at(at.fields, "mergeGroups"):
            name = text_at(group, "name")
            choices = [
                at.input(raw, f'A variable of "{name}"', fill=False).term for raw in objects_at(group, "variables")
            ]
            values[name] = _first_present(choices)
        return values


def _first_present(choices: list[Term]) -> Term:
    if len(choices) < 2:
        return choices[0] if choices else None
    # Halving keeps a long group within what one expression may nest and chain.
    half = len(choices) // 2
    return expr(_first_present(choices[:half])).default(_first_present(choices[half:]))
