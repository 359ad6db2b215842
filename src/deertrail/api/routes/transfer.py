import asyncio

from deertrail.api.routes.workflows import Name
from deertrail.api.routing import WORKFLOWS, Call, new_router
from deertrail.coze.transfer import Imported, import_workflow
from deertrail.graph.files import parse_graph
from deertrail.graph.strict import Strict

router = new_router(WORKFLOWS, "workflows")


class WorkflowFile(Strict):
    name: Name | None = None
    """By default, the graph's own."""
    text: str
    """A graph as JSON or YAML, or a Coze canvas."""


@router.post("/import", status_code=201, name="import_workflow")
async def import_text(call: Call, body: WorkflowFile) -> Imported:
    """Makes a workflow with the text as its draft, and says what needs attention."""
    call.actor.require_unconfined()
    most = call.deps.settings.limits.max_request_bytes
    document = await asyncio.to_thread(parse_graph, body.text.lstrip("\ufeff").encode(), "The text", most)
    return await import_workflow(call.deps, call.actor, document, body.name)
