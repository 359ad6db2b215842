from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.services import audit_search
from deertrail.services.audit_search import AuditRecord
from deertrail.services.replies import Listing
from deertrail.store.audit import Search

router = new_router(WORKFLOWS, "audit")


def _millis(moment: datetime | None) -> int | None:
    return None if moment is None else round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


@router.get("/audit")
async def search_audit(
    call: Call,
    page: Paging,
    action: Annotated[str, Query(max_length=100, description="As `run.cancel`, or `run` for all of that kind.")] = "",
    actor_id: Annotated[str, Query(alias="actorId", max_length=100)] = "",
    workflow_id: Annotated[str, Query(alias="workflowId", max_length=100)] = "",
    run_id: Annotated[str, Query(alias="runId", max_length=100)] = "",
    since: Annotated[datetime | None, Query(description="From this time on. With no offset, it is UTC.")] = None,
    until: Annotated[datetime | None, Query(description="Before this time.")] = None,
) -> Listing[AuditRecord]:
    """For admins. Newest first."""
    wanted = Search(action, actor_id, workflow_id, run_id, _millis(since), _millis(until))
    return await audit_search.search(call.deps, call.actor, wanted, page)
