from fastapi import Response

from deertrail.api.routing import Call, new_router
from deertrail.services import metrics

router = new_router("", "health")


@router.get(
    "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}
)
async def get_metrics(call: Call) -> Response:
    """In Prometheus's text format. For admins and the group `metrics`."""
    return Response(await metrics.scrape(call.deps, call.actor), media_type="text/plain; version=0.0.4")
