"""Tells a client how its run is getting on, from the events that it may see."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

from deertrail.api.routing import Call
from deertrail.errors import WorkflowError
from deertrail.services import streams
from deertrail.services.streams import Envelope

Notify = Callable[[int, str], Awaitable[None]]

AT_ONCE = 20
PAUSE_SECONDS = 0.2
"""Of a run that is busier than this allows, only the latest events are told."""

_WORDING = {
    "run.created": "Run {run} was created",
    "node.started": "{path} started",
    "node.progress": "{path}: {message}",
    "node.tool.started": "{path} is calling {name}",
    "node.completed": "{path} completed",
    "node.failed": "{path} failed",
    "run.awaiting_input": "{path} is waiting for a person",
    "run.completed": "Run {run} completed",
    "run.failed": "Run {run} failed",
    "run.cancelled": "Run {run} was cancelled",
}


class Progress:
    """The number sent is the event's `seq`. A graph may branch and loop, so there is no total."""

    def __init__(self, call: Call, run_id: str, after: int, notify: Notify | None) -> None:
        self._call, self._run_id, self._after, self._notify = call, run_id, after, notify

    @asynccontextmanager
    async def live(self) -> AsyncIterator[None]:
        if self._notify is None:
            yield
            return
        following = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    async def catch_up(self, last_seq: int) -> None:
        if self._notify and last_seq > self._after:
            after = max(self._after, last_seq - AT_ONCE)
            with suppress(WorkflowError):  # The result matters more.
                events, _ = await streams.page(self._call.deps, self._call.actor, self._run_id, after, last_seq - after)
                await self._tell(events)

    async def _follow(self) -> None:
        call = self._call
        if deliveries := await streams.follow(call.deps, call.actor, self._run_id, self._after, call.identify):
            async with aclosing(deliveries):
                async for delivery in deliveries:
                    await self._tell(delivery.events)
                    await asyncio.sleep(PAUSE_SECONDS)

    async def _tell(self, events: Sequence[Envelope]) -> None:
        assert self._notify
        for event in [each for each in events if each.type in _WORDING][-AT_ONCE:]:
            self._after = event.seq
            said = event.data.get("message") or event.data.get("phase") or "working"
            facts = {"run": event.run_id, "path": event.path, "message": said, "name": event.data.get("name")}
            await self._notify(event.seq, _WORDING[event.type].format_map(facts))
