from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Header, Query, Response

from deertrail import jsontext
from deertrail.api import sse
from deertrail.api.event_models import EventPage
from deertrail.api.routing import WORKFLOWS, Call, new_router
from deertrail.services import streams

router = new_router(f"{WORKFLOWS}/runs/{{run_id}}", "events")

AfterSeq = Annotated[int, Query(ge=0, lt=2**31, description="Only events with a higher `seq`.")]
_EVENT_FRAMES = {
    "itemSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "event": {"type": "string"},
            "data": {
                "type": "string",
                "contentMediaType": "application/json",
                "contentSchema": {"$ref": "#/components/schemas/RunEvent"},
            },
        },
    },
}


@router.get("/events", response_model=EventPage)
async def list_events(
    call: Call,
    run_id: str,
    after_seq: AfterSeq = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 500,
    cursor: Annotated[int, Query(ge=0, lt=2**31, description="A `nextCursor`, in place of `after_seq`.")] = 0,
) -> Response:
    after_seq = cursor or after_seq
    events, more = await streams.page(call.deps, call.actor, run_id, after_seq, limit)
    body = {"items": events, "nextCursor": str(after_seq + len(events)) if more else None}
    return Response(jsontext.encode(body), media_type="application/json")


@router.get(
    "/stream",
    response_class=Response,
    responses={
        200: {
            "description": "Each frame has `id` (the `seq`), `event` and `data`.",
            "content": {"text/event-stream": _EVENT_FRAMES},
        },
        204: {"description": "The run has ended, and the reader has had every event."},
    },
)
async def stream_events(
    call: Call, run_id: str, after_seq: AfterSeq = 0, last_event_id: Annotated[str, Header()] = ""
) -> Response:
    """Replays the events, goes live, and closes after the last. A valid `Last-Event-ID` wins over `after_seq`."""
    if last_event_id.isascii() and last_event_id.isdigit() and len(last_event_id) < 10:
        after_seq = int(last_event_id)
    deliveries = await streams.follow(call.deps, call.actor, run_id, after_seq, call.identify)
    return Response(status_code=204) if deliveries is None else sse.EventStream(_frames(deliveries))


async def _frames(deliveries: AsyncGenerator[streams.Delivery]) -> AsyncIterator[bytes]:
    async with aclosing(deliveries):
        async for each in deliveries:
            each.encoded = each.encoded or b"".join([sse.frame(event.type, event, event.seq) for event in each.events])
            yield each.encoded or sse.HEARTBEAT
