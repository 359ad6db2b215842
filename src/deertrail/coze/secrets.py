"""Keeps credentials out of canvases. Coze stores them in clear, also in the parts of a form that are switched off."""

import re
from collections.abc import Collection, Iterator

from deertrail.coze import kinds
from deertrail.coze.canvas import raw_nodes
from deertrail.coze.loose import content_of, dig, objects_at, text_at
from deertrail.errors import Code, WorkflowError
from deertrail.graph.credentials import (
    Where,
    credential_in_body,
    credential_in_prose,
    credential_in_text,
    credential_in_url,
    is_literal_credential,
    shown,
)
from deertrail.graph.hashing import without
from deertrail.graph.strict import Place, spell
from deertrail.jsontext import Json

_URL = re.compile(r"https?://[^\s\"'<>]++")
_PLACES: dict[str | int, Where] = {"headers": "header", "authData": "header", "params": "query"}


def refuse_credentials(canvas: dict[str, Json], stored: Json = None) -> None:
    """Texts that are also in `stored` came from a graph, which has had its own check."""
    scanner = _Scanner(canvas, {text for _, text in _texts(stored, ())})
    for node in raw_nodes(canvas):
        for place, kind in scanner.scan({**node, "blocks": None} if node.get("blocks") else node):
            raise _refusal(place, kind, node)
    for place, kind in scanner.scan(_besides_nodes(canvas, "nodes")):
        raise _refusal(place, kind, None)


def _besides_nodes(holder: dict[str, Json], key: str) -> dict[str, Json]:
    """What `raw_nodes` does not reach, in a canvas that is not well formed."""
    listed = holder.get(key)
    if not isinstance(listed, list):
        return holder if key == "nodes" else {key: listed}
    strays = [_besides_nodes(each, "blocks") if isinstance(each, dict) else each for each in listed]
    return (without(holder, key) if key == "nodes" else {}) | {key: strays}


class _Scanner:
    def __init__(self, canvas: dict[str, Json], known: Collection[str]) -> None:
        starts = [node for node in objects_at(canvas, "nodes") if text_at(node, "type") == kinds.START]
        self._defaults = {
            (text_at(node, "id"), text_at(each, "name")): each.get("defaultValue")
            for node in starts
            for each in objects_at(node, "data", "outputs")
        }
        self._known = known

    def scan(self, value: Json) -> Iterator[tuple[Place, str]]:
        yield from self._named(value, (), "body")
        for place, text in _texts(value, ()):
            if text not in self._known and (kind := _in_text(text, place)):
                yield place, kind

    def _named(self, value: Json, place: Place, where: Where) -> Iterator[tuple[Place, str]]:
        if not isinstance(value, dict | list):
            return
        if isinstance(value, dict) and "name" in value:
            name = "authorization" if _is_secret_entry(value, place) else text_at(value, "name")
            content = content_of(value.get("input"))
            default = self._defaults.get((text_at(content, "blockID"), text_at(content, "name")))
            if is_literal_credential(name, default, where):
                yield place, "a credential, through the default value of one of Start's inputs,"
            for each in (content, value.get("defaultValue")):
                if is_literal_credential(name, each, where) and each not in self._known:
                    yield place, "a credential"
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from self._named(inner, (*place, step), _PLACES.get(step, where))


def _is_secret_entry(entry: dict[str, Json], place: Place) -> bool:
    names_it = place[-3:] == ("customData", "data", 0) or entry["name"] == "username"
    return "authData" in place and not names_it


def _texts(value: Json, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(step, str) and len(step) > 16:
                yield place, step
            yield from _texts(inner, (*place, step))


def _in_text(text: str, place: Place) -> str | None:
    key = str(place[-1]) if place else ""
    if "icon" in key.lower():  # Coze signs the URLs of its own icons.
        return credential_in_text(text)
    if "bodyData" in place and credential_in_body(text):
        return "a credential"
    urls = [text] if key == "url" else _URL.findall(text)
    return next(filter(None, map(credential_in_url, urls)), None) or credential_in_prose(text, is_code=key == "code")


def _refusal(place: Place, kind: str, node: dict[str, Json] | None) -> WorkflowError:
    field = spell([step if isinstance(step, int) else shown(step) for step in place])
    owner = f'The node "{shown(dig(node, "data", "nodeMeta", "title") or node.get("id"))}"' if node else "The canvas"
    return WorkflowError(
        Code.GRAPH_INVALID,
        f"{owner} holds {kind} at {field or 'its top'}, where every reader of the workflow would see it, so nothing "
        "was saved. Clear it, even if that part of the form is switched off. An HTTP node gets its credentials from "
        "the data source (POST /api/workflows/data-sources) whose baseUrl its URL starts with.",
        node_id=shown(node.get("id")) if node else None,
        details={"field": field},
    )
