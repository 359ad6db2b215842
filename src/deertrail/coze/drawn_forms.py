"""A graph's node in one of Coze's forms, where the form can show what the node does."""

import json
from collections.abc import Callable
from typing import NamedTuple

from deertrail import jsontext
from deertrail.coze import kinds
from deertrail.coze.canvas import literal
from deertrail.coze.loose import dig, object_at, objects_at, text_at
from deertrail.coze.nodes.code import PLAIN_MARK
from deertrail.coze.resources import model_number
from deertrail.coze.terms import Expr, Term, inline, is_constant, joined
from deertrail.coze.variables import declarations_of
from deertrail.graph.expressions.syntax import Expression, Path, Template, parse_template
from deertrail.jsontext import Json

Refer = Callable[[Expression], dict[str, Json] | None]
"""Gives Coze's reference for an expression that only reads a scalar whose type is known."""

_LITERAL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "float", dict: "object"}
_OPERATORS = {"eq": 1, "ne": 2, "contains": 7, "not_contains": 8, "empty": 9, "not_empty": 10}
_OPERATORS |= {"gt": 13, "gte": 14, "lt": 15, "lte": 16}
_HTTP_OUTPUTS = {"body": {"type": "string"}, "statusCode": {"type": "integer"}, "headers": {"type": "string"}}


class Drawn(NamedTuple):
    type: str
    fields: dict[str, Json]
    outputs: list[dict[str, Json]]
    ports: dict[str, str]
    """Coze's name for each of the node's named ports."""


class _DoesNotFitError(Exception):
    pass


def in_form(node: dict[str, Json], refer: Refer) -> Drawn | None:
    draw = _FORMS.get(text_at(node, "type"))
    try:
        return draw(object_at(node, "config"), refer) if draw else None
    except _DoesNotFitError:
        return None


def as_inputs(values: dict[str, Json], refer: Refer) -> list[dict[str, Json]]:
    return [{"name": name, "input": _input(value, refer)} for name, value in values.items()]


def _require(holds: object) -> None:
    if not holds:
        raise _DoesNotFitError


def _template(value: Json) -> Template:
    try:
        _require(isinstance(value, str))
        return parse_template(value)
    except ValueError:
        raise _DoesNotFitError from None


def _filled(template: Template, values: list[Term]) -> list[Term]:
    return [part for pair in zip(template.wording, [*values, ""], strict=True) for part in pair]


def _term(value: Json) -> Term:
    if isinstance(value, dict):
        return {key: _term(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_term, value))
    try:
        template = _template(value)
    except _DoesNotFitError:
        return value
    values = [Expr(each.source[2:-2].strip(), settled=True) for each in template.expressions]
    return values[0] if template.is_one_expression else joined(*_filled(template, values))


def _plain_input(value: Json, refer: Refer) -> dict[str, Json] | None:
    term = _term(value)
    if is_constant(term) and (kind := _LITERAL_TYPES.get(type(term))):
        return literal(kind, jsontext.dumps(term) if kind == "object" else term)
    is_one = isinstance(term, Expr) and (template := _template(value)).is_one_expression
    return refer(template.expressions[0]) if is_one else None


def _input(value: Json, refer: Refer) -> dict[str, Json]:
    return _plain_input(value, refer) or literal("string", f"={{{{ {inline(_term(value))} }}}}")


def _an_object(config: dict[str, Json], key: str) -> dict[str, Json]:
    _require(isinstance(config.get(key) or {}, dict))
    return object_at(config, key)


def _llm(config: dict[str, Json], refer: Refer) -> Drawn:
    _require(config.get("responseMode") != "json")
    model, sources = text_at(config, "model"), dict[str, str]()
    settings = {
        "modelType": literal("integer", str(model_number(model) if model else 0)),
        "modleName": literal("string", model),
        "responseFormat": literal("integer", "0"),
        "prompt": literal("string", _with_names(config.get("promptTemplate"), sources)),
        "systemPrompt": literal("string", _with_names(config.get("systemPrompt") or "", sources)),
    }
    listed = [{"name": name, "input": each} for name, each in settings.items()]
    fields = {"inputParameters": as_inputs(sources, refer), "llmParam": listed}
    return Drawn(kinds.LLM, fields, [{"type": "string", "name": "output"}], {})


def _with_names(text: Json, sources: dict[str, str]) -> str:
    """The template in Coze's dialect. `sources` gathers the expression behind each name."""
    template, placeholders = _template(text), []
    for expression in template.expressions:
        steps = expression.head.steps if isinstance(expression.head, Path) else ()
        name = next((key for key in map(str, reversed(steps)) if key.isascii() and key.isidentifier()), "value")
        while sources.setdefault(name, expression.source) != expression.source:
            name += f"_{len(sources)}"
        placeholders.append(f"{{{{{name}}}}}")
    return "".join(_filled(template, placeholders))


def _code(config: dict[str, Json], refer: Refer) -> Drawn:
    _require(isinstance(source := config.get("source"), str) and not source.startswith(kinds.KEPT_MARK))
    inputs = as_inputs(_an_object(config, "inputs"), refer)
    return Drawn(kinds.CODE, {"inputParameters": inputs, "language": 3, "code": f"{source}\n{PLAIN_MARK}"}, [], {})


def _selector(config: dict[str, Json], refer: Refer) -> Drawn:
    branches = objects_at(config, "branches")
    ports = {text_at(each, "port"): f"true_{index}" if index else "true" for index, each in enumerate(branches)}
    _require(branches == config.get("branches") and len(ports) == len(branches) and not ports.keys() & {"", "else"})
    _require(branches and config.get("mode", "first") == "first")
    listed = [{"condition": _condition(object_at(each, "when"), refer)} for each in branches]
    return Drawn(kinds.SELECTOR, {"branches": listed}, [], ports | {"else": "false"})


def _condition(when: dict[str, Json], refer: Refer) -> dict[str, Json]:
    word = next((each for each in ("any", "all") if each in when), None)
    clauses = []
    for clause in objects_at(when, word) if word else [when]:
        left, operator = _plain_input(clause.get("left"), refer), text_at(clause, "op")
        _require(dig(left, "value", "type") == "ref" and operator in _OPERATORS)
        clauses.append({"operator": _OPERATORS[operator], "left": {"input": left}})
        if "empty" not in operator:
            _require(right := _plain_input(clause.get("right"), refer))
            clauses[-1]["right"] = {"input": right}
    _require(clauses)
    return {"logic": 1 if word == "any" else 2, "conditions": clauses}


def _http(config: dict[str, Json], refer: Refer) -> Drawn:
    body: dict[str, Json] = {"bodyType": "EMPTY", "bodyData": {}}
    for kind, value in _an_object(config, "body").items():
        if kind == "json":
            body = {"bodyType": "JSON", "bodyData": {"json": _json_text(value, refer)}}
        elif kind == "text":
            body = {"bodyType": "RAW_TEXT", "bodyData": {"rawText": _with_paths(value, refer)}}
        else:
            _require(kind == "form" and isinstance(value, dict))
            body = {"bodyType": "FORM_URLENCODED", "bodyData": {"formURLEncoded": as_inputs(value, refer)}}
    fields = {
        "apiInfo": {"method": text_at(config, "method") or "GET", "url": _with_paths(config.get("url"), refer)},
        "params": as_inputs(_an_object(config, "query"), refer),
        "headers": as_inputs(_an_object(config, "headers"), refer),
        "body": body,
        "auth": {"authOpen": False, "authType": "BEARER_AUTH", "authData": {"customData": {"addTo": "header"}}},
        "setting": {"timeout": 120, "retryTimes": 0},
    }
    return Drawn(kinds.HTTP, fields, declarations_of({"properties": _HTTP_OUTPUTS}), {})


def _with_paths(text: Json, refer: Refer) -> str:
    """The template in the HTTP node's dialect."""
    template = _template(text)
    read = [object_at(refer(each), "value", "content") for each in template.expressions]
    _require(all(read))
    return "".join(_filled(template, [f"{{{{block_output_{each['blockID']}.{each['name']}}}}}" for each in read]))


def _json_text(value: Json, refer: Refer) -> str:
    if isinstance(value, dict):
        _require(not any("{{" in key for key in value))
        return "{" + ", ".join(f"{jsontext.dumps(key)}: {_json_text(each, refer)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(_json_text(each, refer) for each in value)}]"
    if not isinstance(value, str):
        return json.dumps(value)
    text = _with_paths(value, refer)
    return jsontext.dumps(text) if dig(_plain_input(value, refer), "type") in (None, "string") else text


_FORMS = {"agent": _llm, "code": _code, "condition": _selector, "http": _http}
