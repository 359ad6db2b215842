"""The HTTP node. Coze pastes values into the URL and the JSON as text; here each stays a value."""

import re

from deertrail import jsontext
from deertrail.coze import kinds, templates
from deertrail.coze.canvas import FAIL, Node
from deertrail.coze.forms import Exit, Form, Piece, converts, graph_edge, graph_node
from deertrail.coze.loose import by_name, dig, number_at, object_at, objects_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.templates import Placeholder
from deertrail.coze.terms import Expr, Joined, Term, data, expr, joined, path, written
from deertrail.errors import Code
from deertrail.graph.expressions.syntax import shorten
from deertrail.jsontext import Json

_OUTPUTS = {"body": "body", "statusCode": "status", "headers": "headers"}
_SET_BY_THE_CONNECTION = ("host", "content-length", "connection", "transfer-encoding")
_TRANSPORT_ERRORS = [Code.HTTP_FAILED.value, Code.TIMEOUT.value]
_STRING_OR_PLACEHOLDER = re.compile(r'"(?:[^"\\]|\\.)*+"|\{\{(?!\{)\s*+([^}]{1,1000}+)\}\}', re.DOTALL)


@converts(kinds.HTTP)
class Http(Form):
    def build(self, at: Reader) -> Piece:
        request = _Request(at)
        on_error = at.error_settings(lambda given: {ours: given.get(theirs) for theirs, ours in _OUTPUTS.items()})
        node = graph_node(at.id, "http", request.config() | _attempts(at) | on_error)
        nodes = [*request.downloads, node]
        edges = [graph_edge(Exit(each["id"]), nodes[index + 1]["id"]) for index, each in enumerate(request.downloads)]
        return Piece(nodes, {"": Exit(at.id)}, edges)

    def output(self, node: Node, name: str) -> Term:
        if name == "statusCode":
            return data(node.id, "status", shape="integer")
        return data(node.id, name).pipe("text", shape="string") if name in _OUTPUTS else None


def _attempts(at: Reader) -> dict[str, Json]:
    """The node's own retries cover only transport errors, and its error settings may add more for any error."""
    config = at.attempts()
    if "on" not in config["retry"]:
        config["retry"] = at.retry(number_at(at.fields, "setting", "retryTimes"), _TRANSPORT_ERRORS)
        if "on" in config["retry"] and "timeoutSeconds" in config:
            config["retry"]["withinSeconds"] = config["timeoutSeconds"]
    if (seconds := number_at(at.fields, "setting", "timeout")) > 0:
        config["timeoutSeconds"] = min(seconds, config.get("timeoutSeconds", at.resources.limits.max_run_seconds))
    return config


class _Request:
    def __init__(self, at: Reader) -> None:
        self._at = at
        self.downloads: list[dict[str, Json]] = []

    def config(self) -> dict[str, Json]:
        at = self._at
        url = self._text(text_at(at.fields, "apiInfo", "url").strip(), "The URL")
        if not url:
            at.todo("There is no URL. Write one.")
        config = self._call(text_at(at.fields, "apiInfo", "method").upper() or "GET", url, "text")
        headers = self._fields("The header", at.fields, "headers")
        parts = {
            "query": self._fields("The parameter", at.fields, "params"),
            "headers": {name: term for name, term in headers.items() if name.lower() not in _SET_BY_THE_CONNECTION},
            "body": self._body(),
        }
        if dig(at.fields, "auth", "authOpen") is True:
            self._authenticate(parts)
        return config | {key: written(part) for key, part in parts.items() if part}

    def _call(self, method: str, url: str | Expr, response_type: str) -> dict[str, Json]:
        config = {"method": method, "url": _written_url(url), "responseType": response_type, "followRedirects": True}
        start = url.parts[0] if isinstance(url, Joined) else url
        if isinstance(start, str) and (source := self._at.resources.api(method, start, is_whole=start is url)):
            config["credentialRef"] = source.id
            self._at.note(f'The request is sent with the credentials of the data source "{source.id}".')
        return config

    def _fields(self, what: str, holder: Json, *keys: str) -> dict[str, Term]:
        fields = {}
        for name, raw in by_name(holder, *keys).items():
            if name:  # The form starts with an empty row.
                term, variable = self._at.input(raw, f'{what} "{shorten(name)}"')
                fields[name] = self._download(term) if variable.is_file and keys[0] == "formData" else term
        return fields

    def _authenticate(self, parts: dict[str, dict[Term, Term]]) -> None:
        at, given = self._at, object_at(self._at.fields, "auth", "authData")
        kind = text_at(at.fields, "auth", "authType")
        keys = ("bearerTokenData",) if kind == "BEARER_AUTH" else ("customData", "data")
        entries = objects_at(given, *keys) if kind in ("BEARER_AUTH", "CUSTOM_AUTH") else []
        values = [at.input(entry.get("input"), "The authentication").term for entry in entries]
        if kind == "BEARER_AUTH" and values:
            parts["headers"]["Authorization"] = joined("Bearer ", values[0])
        elif kind == "CUSTOM_AUTH" and len(values) > 1:
            parts["query" if text_at(given, "customData", "addTo") == "query" else "headers"][joined(values[0])] = (
                values[1]
            )
        else:
            at.todo("The authentication is incomplete. Turn it off, and register a data source for this API.")

    def _body(self) -> dict[str, Term]:
        given = object_at(self._at.fields, "body", "bodyData")
        match text_at(self._at.fields, "body", "bodyType"):
            case "JSON" if text_at(given, "json").strip():
                return {"json": self._json(text_at(given, "json"))}
            case "RAW_TEXT":
                return {"text": self._text(text_at(given, "rawText"), "The body")}
            case "FORM_URLENCODED":
                return {"form": self._fields("The field", given, "formURLEncoded")}
            case "FORM_DATA":
                return {"multipart": self._fields("The field", given, "formData", "data")}
            case "BINARY":
                return {"file": self._download(self._at.input(dig(given, "binary", "fileURL"), "The file").term)}
        return {}

    def _download(self, url: Term) -> Expr:
        """Coze's files are URLs. If a download fails, so does the request that needs it, under its own settings."""
        id = f"{self._at.id}-file-{len(self.downloads) + 1}"
        on_error = {} if self._at.node.on_error == FAIL else {"onError": "continue"}
        self.downloads.append(graph_node(id, "http", self._call("GET", joined(url), "file") | on_error))
        return path("nodes", id, "data", "body", settled=True)

    def _text(self, template: str, what: str) -> str | Joined:
        parts: list[Term] = []
        for part in templates.split(template):
            found = templates.node_output(self._at, part, what) if isinstance(part, Placeholder) else None
            parts.append(templates.as_pasted(found) if found else str(part))
        return joined(*parts)

    def _json(self, template: str) -> Term:
        """Placeholders outside strings are put in strings of their own, so that the rest can be parsed."""
        mark = "\0"
        while "\\u0000" * len(mark) in template:
            mark += mark

        def quote(found: re.Match[str]) -> str:
            return jsontext.dumps(mark + found[1]) if found[1] else found[0]

        # A global variable's name has quotes of its own.
        for name in re.findall(r"\{\{(global_variable_[^}]{1,1000}+)\}\}", template):
            templates.node_output(self._at, Placeholder(name), "The body")
            template = template.replace(f"{{{{{name}}}}}", "null")
        try:
            return self._filled(jsontext.parse(_STRING_OR_PLACEHOLDER.sub(quote, template)), mark)
        except ValueError:
            self._at.todo("The JSON body is not valid JSON, with a value in the place of each variable. Correct it.")
            return {}

    def _filled(self, value: Json, mark: str) -> Term:
        if isinstance(value, dict):
            return {joined(self._filled(key, mark)): self._filled(inner, mark) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._filled(inner, mark) for inner in value]
        if not isinstance(value, str):
            return value
        if not value.startswith(mark):
            return self._text(value, "The body")
        found = templates.node_output(self._at, Placeholder(value.removeprefix(mark)), "The body")
        if found is None:
            raise ValueError(value)
        # Text that is JSON stands for that one value, as it would if it were pasted.
        return expr(found.term).then("parse_json", found.term) if found.variable.type == "string" else found.term


def _written_url(url: str | Expr) -> Json:
    """The http node encodes the values of a URL that starts with its scheme. A value at the start is itself a URL."""
    if not isinstance(url, Joined) or isinstance(url.parts[0], str) or len(url.parts) == 1:
        return written(url)
    parts: list[str | Expr] = [url.parts[0]]
    place = "path"
    for part in url.parts[1:]:
        place = "query" if isinstance(part, str) and "?" in part else place
        parts.append(part if isinstance(part, str) else part.then("url_encode", place))
    return written(expr(parts).then("join"))
