"""Keeps credentials out of graphs, which are versioned, exported and shown to every reader."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal
from urllib.parse import unquote

from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.syntax import Constant, Expression, parse_template, shorten
from deertrail.graph.hashing import body_of, walk_nodes, without
from deertrail.graph.strict import Place, spell
from deertrail.jsontext import Json

Where = Literal["header", "query", "body"]

_COMPUTED = "\ufffc"
"""Stands for an expression, whose value is not in the graph."""

_SECRET_NAME = re.compile(
    r"(?:authorization|authentication|password|passwd|passphrase|secret|密码|密钥"
    r"|(?:api|app|auth|access|secret|private|subscription|functions|license|master)key"
    r"|(?:api|auth|access|refresh|bearer|session|security|secret|private|bot)token)\Z|\A(?:pwd|jwt)\Z"
)
_MAYBE_SECRET: dict[Where, re.Pattern[str]] = {
    "header": re.compile(r"(?<!page)(?<!next)(?<!continuation)(?<!idempotency)(?<!request)(?:token|auth)\Z"),
    "query": re.compile(r"\A(?:token|auth|key|sig|ak|sk|(?:x|xamz|xgoog|xoss|xtos|q)?signature)\Z"),
    "body": re.compile(r"\A(?:token|auth)\Z"),
}
_SCHEME = re.compile(r"\A\s*+(?:bearer|basic|token|apikey|bot)(?:\s++|\Z)", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[*x.…]*+|<[^<>]*+>|\$?\{\w++\}|(?-i:\$[A-Z_]++)|your[a-z _-]*+|none|null|true|false", re.IGNORECASE
)
_EXAMPLE_PASSWORDS = ("password", "pass", "passwd", "pwd", "secret", "密码", "%s")
_HARMLESS_COOKIE = re.compile(
    r"lang|language|locale|theme|currency|country|region|tz|timezone|.*consent", re.IGNORECASE
)

_KEY_SHAPES = {
    "a private key": r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]++: [^\n]{0,80}+){0,20}+[A-Za-z0-9+/]{16}",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{30})",
    "a Slack token": r"\bxox[abprs]-[0-9]{6,}+-[\w-]{10}|hooks\.slack\.com/services/T\w++/B\w++/\w{20}",
    "a JSON Web Token": r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{8}",
    "an API key": r"\b(?:AIza[\w-]{35}|[sr]k_live_\w{16}|glpat-[\w-]{20}|pat_[A-Za-z0-9]{40}|hf_[A-Za-z0-9]{34})",
}
_KEYS = {kind: re.compile(shape, re.ASCII) for kind, shape in _KEY_SHAPES.items()}
_KEY_STARTS = re.compile("PRIVATE KEY|AKIA|ASIA|gh[pousr]_|pat[_-]|xox|slack|eyJ|AIza|k_live|hf_|sk-|://|=")
_SHORTEST = len("x://u:p@h")
_SK_KEY = re.compile(r"(?<![\w-])sk-([\w-]{20,}+)", re.ASCII)
_URL_PASSWORD = re.compile(r"://[^\s/?#:\"']*+:([^\s/?#@\"']++)@")
_CONNECTION = re.compile(r"\b(?:server|host|data source|user id|uid|dsn)=[^;\n]{1,200}+;|\bjdbc:", re.IGNORECASE)
_CONNECTION_PASSWORD = re.compile(r"[;?&] ?(?:password|pwd)=([^;&\s\"']++)", re.IGNORECASE)
_FORM_FIELD = re.compile(r"(?<![^?&])([\w.%-]++)=([^&#]*+)")
_JSON_FIELD = re.compile(r'"([\w.-]++)"\s*+:\s*+"([^"]*+)"')
_BEARER = re.compile(r"\bBearer ([A-Za-z0-9._~+/-]{16,}+)")
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([\w-]{1,80}+)\\?["']?\]? *+[:=：] *+(\\?["']|)([A-Za-z0-9!#$%&*+./=?@^_~-]{6,}+)(?=\2)(?![(\[])"""
)
_IDENTIFIER = re.compile(r"[A-Za-z]++[_.][A-Za-z_.]++")


def refuse_literal_credentials(graph: dict[str, Json]) -> None:
    anywhere = next(_in_texts(graph, ()), None)
    for node in walk_nodes(graph):
        own = {**node, "config": without(node["config"], "body")} if body_of(node) else node
        for place, kind in chain(_in_fields(own), _in_texts(own, ()) if anywhere else ()):
            raise _refusal(place, kind, shown(node.get("id")))
    if anywhere:
        raise _refusal(*anywhere, None)


def _word(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def names_a_secret(name: str) -> bool:
    """Whether a field of this name, such as "api_key" or "dbPassword", holds a credential."""
    return bool(_SECRET_NAME.search(word := _word(name))) or word == "token"


def is_literal_credential(name: str, value: Json, where: Where = "body") -> bool:
    """Whether a request's header, query parameter or body field is, by its name, a secret written out."""
    if type(value) not in (str, int):
        return False
    word = _word(name)
    if word == "cookie":
        cookies = (part.strip().partition("=") for part in _literal(str(value)).split(";") if where == "header")
        return any(_is_written_out(text or key) and not _HARMLESS_COOKIE.fullmatch(key) for key, _, text in cookies)
    certain = _SECRET_NAME.search(word)
    if not (certain or _MAYBE_SECRET[where].search(word)):
        return False
    text = _SCHEME.sub("", _literal(str(value))).strip()
    if not _is_written_out(text):
        return False
    if certain or where == "header":
        return True
    if word == "key":
        return _looks_random(text, 12)
    # A "token" may also be a word, or a coin's symbol or address.
    return (len(text) >= 12 or _looks_random(text, 6)) and not text.startswith("0x")


def credential_in_text(text: str) -> str | None:
    """The kind of credential that any text unmistakably holds, such as "a private key"."""
    if len(text) < _SHORTEST or not _KEY_STARTS.search(text):
        return None
    for kind, shape in _KEYS.items():
        if shape.search(text):
            return kind
    if any(re.search("[A-Za-z0-9]{16}", key) and not _PLACEHOLDER.fullmatch(key) for key in _SK_KEY.findall(text)):
        return "an API key"
    literal = _literal(text)
    passwords = _URL_PASSWORD.findall(literal)
    if _CONNECTION.search(literal):
        passwords += _CONNECTION_PASSWORD.findall(literal)
    if any(_is_written_out(password) and password.lower() not in _EXAMPLE_PASSWORDS for password in passwords):
        return "a password in a URL or connection string"
    return None


def credential_in_url(url: str) -> str | None:
    """The same for a URL that is to be requested, whose query counts too."""
    literal = _literal(url)
    if any(map(_is_written_out, _URL_PASSWORD.findall(literal))):
        return "a password in a URL"
    for name, value in _FORM_FIELD.findall(literal):
        if is_literal_credential(unquote(name), unquote(value), "query"):
            return f'a credential in the parameter "{shown(name)}"'
    return credential_in_text(url)


def credential_in_body(text: str) -> bool:
    """Whether a request's body, written as JSON or as a form, has a secret field."""
    literal = _literal(text)
    return any(is_literal_credential(*field) for field in _FORM_FIELD.findall(literal) + _JSON_FIELD.findall(literal))


def credential_in_prose(text: str, *, is_code: bool = False) -> str | None:
    """Also finds what a prompt, a note or code gives a secret's name to. In code, only quoted text is a value."""
    if kind := credential_in_text(text):
        return kind
    if any(_looks_random(token, 16) for token in _BEARER.findall(text)):
        return "a bearer token"
    for name, quote, value in _ASSIGNMENT.findall(text):
        is_a_word = (
            value.rstrip(".!?").isalpha()
            and not _looks_random(value, 12)
            and not (quote and is_code and len(value) >= 8)
        )
        is_a_name = _SECRET_NAME.search(re.sub(r"[\W_]", "", value.lower())) or _IDENTIFIER.fullmatch(value)
        if (quote or not is_code) and not (is_a_word or is_a_name) and is_literal_credential(name, value):
            return "a credential"
    return None


def _in_fields(node: dict[str, Json]) -> Iterator[tuple[Place, str]]:
    config = node.get("config")
    for key, value in config.items() if isinstance(config, dict) else ():
        place = ("config", key)
        if node.get("type") == "http" and key in ("headers", "query", "body"):
            yield from _in_named(value, place, "header" if key == "headers" else key)
        elif key in ("auth", "connection") or not isinstance(value, dict | list):
            yield from _in_named(value, place, "body")
        if key == "url" and isinstance(value, str) and (kind := credential_in_url(value)):
            yield place, kind


def _in_named(value: Json, place: Place, where: Where, name: str | None = None) -> Iterator[tuple[Place, str]]:
    name = str(place[-1]) if name is None else name
    if isinstance(value, dict):
        for key, inner in value.items():
            label = value.get("name", value.get("key")) if key == "value" else None  # {"name": …, "value": …}
            yield from _in_named(inner, (*place, key), where, label if isinstance(label, str) else key)
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from _in_named(inner, (*place, at), where, name)
    elif is_literal_credential(name, value, where) or (
        place == ("config", "body", "text") and isinstance(value, str) and credential_in_body(value)
    ):
        yield place, "a credential"


def _in_texts(value: Json, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        if kind := credential_in_text(value):
            yield place, kind
        elif place[-3::2] == ("properties", "default") and is_literal_credential(str(place[-2]), value):
            yield place, "a credential"
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(step, str) and (kind := credential_in_text(step)):
                yield place, kind
            yield from _in_texts(inner, (*place, step))


def _literal(text: str) -> str:
    """The text with each expression replaced by the literal that it may give, or else by a mark."""
    if "{{" not in text:
        return text
    try:
        template = parse_template(text)
    except ValueError:  # half-typed, or in another tool's syntax
        return re.sub(r"\{\{[^{}]*+(?:\}\})?", _COMPUTED, text)
    values = [*map(_literal_of, template.expressions), ""]
    return "".join(wording + value for wording, value in zip(template.wording, values, strict=True))


def _literal_of(expression: Expression) -> str:
    fallbacks = [argument.head for call in expression.calls if call.name == "default" for argument in call.arguments]
    for operand in (expression.head, *fallbacks):
        if isinstance(operand, Constant) and isinstance(operand.value, str) and len(operand.value) >= 8:
            return operand.value
    return _COMPUTED


def _is_written_out(text: str) -> bool:
    return _COMPUTED not in text and not _PLACEHOLDER.fullmatch(text)


def _looks_random(text: str, length: int) -> bool:
    """Whether it has a long enough run that mixes digits with letters, or the two cases as words never do."""
    return any(
        len(run) >= length and not run.isdigit() and (not run.isalpha() or len(re.findall("[a-z][A-Z]", run)) > 4)
        for run in re.findall("[A-Za-z0-9]+", text)
    )


def shown(name: Json) -> str:
    """A name as a refusal may show it."""
    text = str(name)
    return "…" if credential_in_text(text) else shorten(text)


def _refusal(place: Place, kind: str, node_id: str | None) -> WorkflowError:
    field = spell([step if isinstance(step, int) else shown(step) for step in place])
    owner = "The graph" if node_id is None else f'The node "{node_id}"'
    return WorkflowError(
        Code.GRAPH_INVALID,
        f"{owner} holds {kind}{f' at {field}' if field else ''}, where every reader of the graph would see it. "
        "Store it in a data source (POST /api/workflows/data-sources), which keeps it encrypted, "
        'and name that in the node: "dataSourceId": "<its id>", or "credentialRef" for a whole URL.',
        node_id=node_id,
        details={"field": field},
    )
