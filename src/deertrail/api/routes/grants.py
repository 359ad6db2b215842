from typing import Annotated

from pydantic import Field

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.graph.strict import Strict
from deertrail.services import grants
from deertrail.services.grants import Grant
from deertrail.services.replies import Listing
from deertrail.store.permissions import Permission

router = new_router(f"{WORKFLOWS}/{{workflow_id}}/grants", "grants")


class GrantChange(Strict):
    permissions: Annotated[list[Permission], Field(max_length=20)]
    """They replace the earlier ones. Any of them includes `view`, and an empty list revokes the grant."""


@router.get("")
async def list_grants(call: Call, workflow_id: str, page: Paging) -> Listing[Grant]:
    return await grants.list_all(call.deps, call.actor, workflow_id, page)


@router.put("/{subject:path}")
async def set_grant(call: Call, workflow_id: str, subject: str, body: GrantChange) -> Grant:
    """`subject` is a user's id or `group:<name>`. For the workflow's owner and admins."""
    return await grants.put(call.deps, call.actor, workflow_id, subject, body.permissions)


@router.delete("/{subject:path}", status_code=204)
async def revoke_grant(call: Call, workflow_id: str, subject: str) -> None:
    """The streams that the subject has open end too."""
    await grants.put(call.deps, call.actor, workflow_id, subject, [])
