"""Bringing a workflow in from a file, and writing one out."""

import asyncio
from typing import Literal

from deertrail import jsontext
from deertrail.coze import editing
from deertrail.coze.canvas import is_canvas
from deertrail.coze.loose import text_at
from deertrail.errors import Code, WorkflowError
from deertrail.graph.issues import Issue
from deertrail.graph.writing import as_json, as_yaml
from deertrail.jsontext import Json
from deertrail.services import authoring
from deertrail.services.access import Actor
from deertrail.services.authoring import WorkflowDetail
from deertrail.services.deps import Deps
from deertrail.services.replies import Reply

Format = Literal["json", "yaml", "coze"]

_MAX_NAME, _MAX_DESCRIPTION = 200, 10_000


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
    return await asyncio.to_thread(as_yaml if format == "yaml" else as_json, document)
