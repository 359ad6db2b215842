"""The use cases of Coze's page. They translate, and leave permissions, the revision lock and audit to the services."""

import asyncio
from dataclasses import dataclass

import msgspec

from deertrail import jsontext
from deertrail.coze.deriving import derive
from deertrail.coze.to_canvas import first_canvas, to_canvas
from deertrail.errors import Code, WorkflowError
from deertrail.graph.files import parse_graph
from deertrail.graph.hashing import graph_hash
from deertrail.jsontext import Json
from deertrail.services import authoring
from deertrail.services.access import Actor, workflow_for
from deertrail.services.authoring import WorkflowDetail
from deertrail.services.deps import Deps
from deertrail.store import workflows
from deertrail.store.workflows import Draft, Workflow


class Stored(msgspec.Struct):
    """What is kept beside a draft that Coze's page saved last."""

    text: str
    author_id: str
    since: int
    """The revision from which every save has been this author's, through this page."""
    original: dict[str, Json] | None = None
    """The graph that the canvas was first drawn from, if it was made elsewhere."""
    flow_mode: int = 0
    icon_uri: str = ""


class UnreadableCanvasError(WorkflowError):
    """The text is not a JSON object."""


@dataclass(frozen=True)
class Opened:
    workflow: Workflow
    revision: int
    stored: Stored
    may_edit: bool
    is_published_as_it_is: bool


def _stored(draft: Draft) -> Stored | None:
    return None if draft.canvas is None else msgspec.convert(draft.canvas, Stored)


async def _stored_or_drawn(draft: Draft) -> Stored:
    return _stored(draft) or Stored(await asyncio.to_thread(drawn, draft.graph), "", draft.revision)


def _original(draft: Draft) -> dict[str, Json] | None:
    return stored.original if (stored := _stored(draft)) else draft.graph


async def _parse(deps: Deps, text: str) -> dict[str, Json]:
    """Repeated keys are refused: the text is kept as it is, and must not hold what the checks cannot see."""
    try:
        return await asyncio.to_thread(
            parse_graph, text.encode(), "canvas.json", deps.settings.limits.max_request_bytes
        )
    except WorkflowError as error:
        raise UnreadableCanvasError(error.code, error.message) from None


async def create(
    deps: Deps,
    actor: Actor,
    name: str,
    description: str,
    canvas: dict[str, Json] | None = None,
    flow_mode: int = 0,
    icon_uri: str = "",
) -> tuple[WorkflowDetail, list[tuple[str, str]]]:
    """Returns the workflow, and the conversion's notes by node id."""
    actor.require_unconfined()
    canvas = canvas or first_canvas()
    converted = await derive(deps, actor, canvas, None)
    stored = Stored(jsontext.dumps(canvas), actor.id, 1, None, flow_mode, icon_uri)
    created = await authoring.create(deps, actor, name, description, converted.graph, msgspec.to_builtins(stored))
    return created, converted.notes


async def open_canvas(deps: Deps, actor: Actor, id: str) -> Opened:
    workflow = await workflow_for(deps, actor, id, "view")
    draft = await deps.store.read(workflows.get_draft, id)
    stored = await _stored_or_drawn(draft)
    latest = (
        await deps.store.read(workflows.get_version, workflow.latest_version_id) if workflow.latest_version_id else None
    )
    is_published = latest is not None and latest.graph_hash == await asyncio.to_thread(graph_hash, draft.graph)
    may_edit = "edit" in actor.permissions_on(workflow) and workflow.status != "archived"
    return Opened(workflow, draft.revision, stored, may_edit, is_published)


def drawn(graph: dict[str, Json]) -> str:
    return jsontext.dumps(to_canvas(graph).canvas)


async def save(deps: Deps, actor: Actor, id: str, commit_id: str, text: str | None) -> None:
    """The page does not queue its autosaves, so a stale commit id counts if every later save is the caller's."""
    await workflow_for(deps, actor, id, "edit")
    if text is None:
        return
    canvas = await _parse(deps, text)
    draft = await deps.store.read(workflows.get_draft, id)
    since = _own_since(draft, actor, commit_id)
    original = _original(draft)
    graph = (await derive(deps, actor, canvas, original)).graph
    last = _stored(draft) or Stored("", "", 0)
    stored = msgspec.structs.replace(last, text=text, author_id=actor.id, since=since, original=original)
    while True:
        try:
            await authoring.save_draft(deps, actor, id, draft.revision, graph, msgspec.to_builtins(stored))
        except WorkflowError as error:
            if error.code != Code.DRAFT_CONFLICT:
                raise
            overtaken = draft.revision
            draft = await deps.store.read(workflows.get_draft, id)
            _own_since(draft, actor, str(overtaken))
        else:
            return


def _own_since(draft: Draft, actor: Actor, commit_id: str) -> int:
    """Raises a conflict if anyone else, or any other editor, has changed the draft after that commit."""
    stored = _stored(draft)
    is_own = stored is not None and stored.author_id == actor.id
    since = min(stored.since, draft.revision) if stored and is_own else draft.revision
    if commit_id.isascii() and commit_id.isdigit() and len(commit_id) < 12:
        is_current = since <= int(commit_id) <= draft.revision
    else:
        is_current = not commit_id and (is_own or draft.revision == 1)
    if not is_current:
        message = "The workflow has been changed since this page loaded it, so nothing was saved. Reload the page."
        raise WorkflowError(Code.DRAFT_CONFLICT, message, details={"currentRevision": draft.revision})
    return since


async def check(deps: Deps, actor: Actor, id: str, text: str | None) -> tuple[Workflow, list[tuple[str | None, str]]]:
    """The issues of a canvas, or else of the draft, by the id of the node on the canvas."""
    workflow = await workflow_for(deps, actor, id, "view")
    draft = await deps.store.read(workflows.get_draft, id)
    canvas = await _parse(deps, text or (await _stored_or_drawn(draft)).text)
    converted = await derive(deps, actor, canvas, _original(draft))
    issues = (await authoring.validate(deps, actor, id, converted.graph)).issues
    return workflow, [(converted.owners.get(issue.node_id or ""), issue.message) for issue in issues]
