from deertrail.api.routing import WORKFLOWS, Call, new_router
from deertrail.services import examples
from deertrail.services.examples import Example
from deertrail.services.replies import Listing

router = new_router(WORKFLOWS, "catalogue")


@router.get("/examples")
async def list_examples(call: Call) -> Listing[Example]:
    """Graphs to start a workflow from. The two reports read the sample shop, which `deertrail demo` registers."""
    return await examples.list_all(call.actor)
