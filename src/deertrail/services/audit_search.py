"""Searching the audit trail."""

from typing import Any

from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply, Time, listing
from deertrail.store import audit
from deertrail.store.paging import PageRequest


class AuditRecord(Reply):
    id: str
    created_at: Time
    actor_id: str
    """`(system)` for the command line, and for what nobody asked for."""
    action: str
    workflow_id: str | None
    run_id: str | None
    summary: dict[str, Any]
    """Names, hashes and counts, never secrets or row data."""


async def search(deps: Deps, actor: Actor, wanted: audit.Search, request: PageRequest) -> Listing[AuditRecord]:
    actor.require_admin()
    page = await deps.store.read(audit.search, wanted, request)
    return listing(Listing[AuditRecord], page, AuditRecord.model_validate)
