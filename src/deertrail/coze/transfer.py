"""Bringing a workflow in from a file, and writing one out."""

import asyncio
import json
import re
from typing import Literal

import yaml

from deertrail import jsontext
from deertrail.coze import editing
from deertrail.coze.canvas import is_canvas
from deertrail.coze.loose import text_at
from deertrail.errors import Code, WorkflowError
from deertrail.graph.issues import Issue
from deertrail.jsontext import Json
from deertrail.services import authoring
from deertrail.services.access import Actor
from deertrail.services.authoring import WorkflowDetail
from deertrail.services.deps import Deps
from deertrail.services.replies import Reply

Format = Literal["json", "yaml", "coze"]

_MAX_NAME, _MAX_DESCRIPTION = 200, 10_000
_PLAIN = re.compile(r"(?!(?i:true|false|null)\Z)[^\W\d][\w -]*")


class Note(Reply):
    node_id: str
    message: str


class Imported(WorkflowDetail):
    issues: list[Issue]
    """What keeps the draft from being published."""
    notes: list[Note]
    """Where a converted canvas differs from what it was in Coze."""


async def import_workflow(
    deps: Deps, actor: Actor, document: dict[str, Json], name: str | None, fallback_name: str = "Imported workflow"
) -> Imported:
    """`document` is a graph or a Coze canvas."""
    if not isinstance(document.get("nodes"), list):
        message = 'This is neither a graph nor a Coze canvas: it has no list of "nodes".'
        raise WorkflowError(Code.GRAPH_INVALID, message)
    name = ((name or "").strip() or text_at(document, "name").strip() or fallback_name)[:_MAX_NAME]
    description = text_at(document, "description")[:_MAX_DESCRIPTION]
    if is_canvas(document):
        workflow, notes = await editing.create(deps, actor, name, description, document)
    else:
        workflow, notes = await authoring.create(deps, actor, name, description, document), []
    issues = (await authoring.validate(deps, actor, workflow.id)).issues
    return Imported(**dict(workflow), issues=issues, notes=[Note(node_id=id, message=text) for id, text in notes])


async def export_workflow(deps: Deps, actor: Actor, id: str, version: str | None, format: Format) -> str:
    """The draft, or a version. Neither can hold a secret: graphs name data sources only by id."""
    if format == "coze" and version is None:
        document = jsontext.parse((await editing.open_canvas(deps, actor, id)).stored.text)
    else:
        found = await (authoring.get_version(deps, actor, id, version) if version else authoring.get(deps, actor, id))
        document = jsontext.decode(editing.drawn(found.graph)) if format == "coze" else found.graph
    return await asyncio.to_thread(_as_yaml if format == "yaml" else _as_json, document)


def _as_json(document: Json) -> str:
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes whatever any version of YAML might read as something other than this text."""
        if re.search("[\x85\u2028\u2029]", data):
            style: str | None = '"'
        else:
            style = "|" if "\n" in data else None if _PLAIN.fullmatch(data) else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _as_yaml(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
