from deertrail.api.routing import Call, OpenRoute, new_router
from deertrail.errors import Code, WorkflowError
from deertrail.services.replies import Reply

router = new_router("", "health", OpenRoute)


class Health(Reply):
    status: str = "ok"


@router.get("/healthz")
async def is_alive() -> Health:
    return Health()


@router.get("/readyz")
async def is_ready(call: Call) -> Health:
    """Whether the database answers and this process's worker, if it has one, holds its lease."""
    await call.deps.store.find_user("")
    if call.deps.worker and not call.deps.worker.is_ready:
        raise WorkflowError(Code.UNAVAILABLE, "The worker is stopping, or cannot renew its lease.", retryable=True)
    return Health()
