"""The custom SQL node. Every value is bound as a parameter, and one that only works if pasted in is refused."""

import re

from deertrail.coze import kinds, templates
from deertrail.coze.canvas import Node
from deertrail.coze.forms import Form, Piece, converts, single
from deertrail.coze.loose import objects_at, text_at
from deertrail.coze.reader import Input, Reader
from deertrail.coze.templates import Placeholder
from deertrail.coze.terms import Term, data, expr, written
from deertrail.coze.variables import Variable
from deertrail.graph.expressions.syntax import shorten

_BARE = r"\{\{[^}]{1,1000}+\}\}"
_TOKEN = re.compile(
    r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
    r"""|(?P<quoted>'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+"|`[^`]*+`)"""
    rf"|\bIN\s*+\(\s*+(?P<listed>{_BARE})\s*+\)|(?P<bare>{_BARE})",
    re.DOTALL | re.IGNORECASE,
)
_WANTS_A_VALUE = re.compile(r"(?:[=<>]|\b(?:LIKE|BETWEEN|BETWEEN\s+\S+\s+AND))\s*\Z", re.IGNORECASE)
_WANTS_A_COUNT = re.compile(r"\b(?:LIMIT(?:\s+\S+\s*,)?|OFFSET)\s*\Z", re.IGNORECASE)
_WANTS_A_NAME = re.compile(r"(?:[.]|\b(?:BY|FROM|JOIN))\s*\Z", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "%": "\\%", "_": "\\_"}
_LOOK_BACK = 200


@converts(kinds.SQL)
class Sql(Form):
    def build(self, at: Reader) -> Piece:
        databases = objects_at(at.fields, "databaseInfoList")
        binder = _Binder(at)
        config = {
            "dataSourceId": at.resources.database(text_at(databases[0], "databaseInfoID")) if databases else "",
            "statement": _TOKEN.sub(binder.replace, text_at(at.fields, "sql")),
            "parameters": written(binder.parameters),
        }
        on_error = at.error_settings(lambda given: {"rows": given.get("outputList"), "rowCount": given.get("rowNum")})
        return single(at.id, "sql_read", config | at.attempts() | on_error)

    def output(self, node: Node, name: str) -> Term:
        if name == "rowNum":
            return data(node.id, "rowCount", shape="integer")
        return data(node.id, "rows").coerced(node.outputs.get(name, Variable()).shape) if name == "outputList" else None


class _Binder:
    def __init__(self, at: Reader) -> None:
        self._at = at
        self._inputs = {name: _with_digits_for_booleans(each) for name, each in at.inputs().items()}
        self.parameters: dict[str, Term] = {}

    def replace(self, token: re.Match[str]) -> str:
        if token["quoted"] and templates.PLACEHOLDER.search(token[0]):
            if token[0][0] == "`" and not templates.PLACEHOLDER.fullmatch(token[0][1:-1]):
                return self._refuse(token[0])
            return self._bind(templates.render(self._at, _unquoted(token[0]), self._inputs))
        if not (bare := token["listed"] or token["bare"]):
            return token[0]
        found = templates.look_up(Placeholder(bare[2:-2].lstrip()), self._inputs)
        if found is None:
            self._at.todo(f"The statement has {shorten(bare)}, which is not one of the node's inputs. Correct it.")
            return "NULL"
        if token["listed"] and found.variable.type == "list":
            return f"IN {self._bind(found.term)}"
        before = token.string[max(token.start() - _LOOK_BACK, 0) : token.start()]
        is_number = found.variable.type in ("integer", "float") and not _WANTS_A_NAME.search(before)
        if token["listed"]:
            return f"IN ({self._bind(found.term)})" if is_number else self._refuse(bare)
        if _WANTS_A_COUNT.search(before):
            return self._bind(expr(found.term).then("number"))
        touches_a_word = re.search(r"[\w}]\Z", before) or re.match(
            r"[\w{]", token.string[token.end() : token.end() + 1]
        )
        if touches_a_word or not (is_number or _WANTS_A_VALUE.search(before)):
            return self._refuse(bare)
        return self._bind(found.term)

    def _bind(self, term: Term) -> str:
        self.parameters[name := f"p{len(self.parameters) + 1}"] = self._at.counted(term)
        return f":{name}"

    def _refuse(self, text: str) -> str:
        self._at.todo(
            f"{shorten(text)} would paste text into the statement, and only values can be bound. "
            "Write the SQL out, put a value in single quotes, and give IN an input that is a list."
        )
        return "NULL"


def _with_digits_for_booleans(given: Input) -> Input:
    if given.variable.type != "boolean":
        return given
    return Input(expr(given.term).then("if", 1, 0), Variable("integer"))


def _unquoted(literal: str) -> str:
    quote = literal[0]
    escaped = rf"\\(.)|{quote}{quote}"
    return re.sub(escaped, lambda found: _ESCAPES.get(found[1], found[1] or quote), literal[1:-1], flags=re.DOTALL)
