"""A run's events, as one reader may see them: a page of them, or all of them as they happen."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from functools import cache
from weakref import WeakKeyDictionary

import msgspec

from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.monitoring import metrics
from deertrail.services.access import Actor, RunAccess, run_for
from deertrail.services.deps import Deps
from deertrail.services.run_views import node_run_id
from deertrail.store.columns import iso
from deertrail.store.events import Chunk, News, chunks_after, decode_chunk
from deertrail.store.hub import Watch
from deertrail.store.runs import ENDED

HEARTBEAT_SECONDS = 15
RECHECK_SECONDS = 2


class Envelope(msgspec.Struct, rename="camel", gc=False):
    schema_version: str
    run_id: str
    workflow_id: str
    version_id: str
    seq: int
    type: str
    node_id: str | None
    node_run_id: str | None
    path: str | None
    timestamp: str
    data: dict[str, Json]


class Delivery(msgspec.Struct, gc=False):
    """Events that follow each other. Readers who see the same share one, so nobody may change them."""

    events: list[Envelope]
    seen: dict[str, bool]
    """For each audience that they name, whether its part is shown."""
    encoded: bytes = b""
    """Left by the first reader to send them."""


_HEARTBEAT = Delivery([], {})
_latest_deliveries = WeakKeyDictionary[Watch, Delivery]()


class _Reader:
    def __init__(self, deps: Deps, access: RunAccess, after: int) -> None:
        self._store = deps.store
        self.after = after
        self.renew(access)

    def renew(self, access: RunAccess) -> None:
        if access.run.events_expired:
            message = "The run's events have expired and were deleted. Its result and its nodes can still be read."
            raise WorkflowError(Code.EVENTS_EXPIRED, message)
        self._run = access.run
        self._sees = cache(access.viewer.sees)

    async def from_database(self) -> Delivery:
        return self._follow_on(await self._store.read(chunks_after, self._run.id, self.after))

    def from_ring(self, watch: Watch) -> Delivery | None:
        if (latest := _latest_deliveries.get(watch)) and self._can_share(latest):
            self.after = latest.events[-1].seq
            return latest
        if not (delivery := self._follow_on(watch.chunks_after(self.after))).events:
            return None
        _latest_deliveries[watch] = delivery
        return delivery

    def _can_share(self, delivery: Delivery) -> bool:
        comes_next = delivery.events[0].seq == self.after + 1
        return comes_next and all(self._sees(audience) == seen for audience, seen in delivery.seen.items())

    def _follow_on(self, chunks: Iterable[Chunk]) -> Delivery:
        """The events that come next, up to the first gap."""
        run, envelopes, seen = self._run, [], {}
        for chunk in chunks:
            if chunk.last_seq <= self.after:
                continue
            events, new = decode_chunk(chunk.body), chunk.last_seq - self.after
            if new > len(events):
                break
            for seq, event in enumerate(events[-new:], self.after + 1):
                data = event.public
                for audience, shown, otherwise in event.guarded:
                    seen[audience] = self._sees(audience)
                    data.update(shown if seen[audience] else {**(otherwise or {}), "withheld": True})
                ids = (event.node_id, node_run_id(run.id, event.number), event.path)
                envelopes.append(
                    Envelope("1.0", run.id, run.workflow_id, run.version_id, seq, event.type, *ids, iso(event.at), data)
                )
            self.after = chunk.last_seq
        return Delivery(envelopes, seen)


async def page(deps: Deps, actor: Actor, run_id: str, after: int, limit: int) -> tuple[list[Envelope], bool]:
    """The events after that `seq`, and whether there are more already."""
    access = await run_for(deps, actor, run_id)
    reader = _Reader(deps, access, after)
    envelopes: list[Envelope] = []
    while len(envelopes) < limit and reader.after < access.run.last_seq:
        if not (more := (await reader.from_database()).events):
            break
        envelopes += more
    return envelopes[:limit], after + limit < max(access.run.last_seq, reader.after)


async def follow(
    deps: Deps, actor: Actor, run_id: str, after: int, identify_again: Callable[[], Awaitable[Actor]] | None = None
) -> AsyncGenerator[Delivery] | None:
    """Replays, then goes live, and ends after the terminal event. None if the reader is past that already.

    An empty delivery stands for a heartbeat. The reader pulls, so a slow one holds only the one that it is being sent.
    """
    access = await run_for(deps, actor, run_id)
    reader = _Reader(deps, access, after)
    if access.run.status in ENDED and after >= access.run.last_seq:
        return None
    metrics.stream_opened(after, access.run.last_seq)

    async def recheck(watch: Watch) -> None:
        latest = await run_for(deps, await identify_again() if identify_again else actor, run_id)
        reader.renew(latest)
        if latest.run.last_seq > watch.last_seq:
            watch.learn(News(run_id, latest.run.last_seq, latest.run.status))

    return _stream(deps, run_id, reader, recheck)


async def _stream(
    deps: Deps, run_id: str, reader: _Reader, recheck: Callable[[Watch], Awaitable[None]]
) -> AsyncGenerator[Delivery]:
    hub, clock = deps.store.hub, asyncio.get_running_loop().time
    check_due, changes_seen, heartbeat_due = 0.0, hub.access_changes, clock() + HEARTBEAT_SECONDS
    with hub.watching(run_id) as watch, metrics.streaming(lambda: watch.last_seq - reader.after):
        while not hub.closing and not (watch.status in ENDED and reader.after >= watch.last_seq):
            delivery = _HEARTBEAT
            try:
                if clock() >= check_due or changes_seen != hub.access_changes:
                    # Rounded, so that the checks of many readers fall together and share their queries.
                    check_due, changes_seen = round(clock() + RECHECK_SECONDS, 1), hub.access_changes
                    await recheck(watch)
                if reader.after < watch.last_seq:
                    delivery = reader.from_ring(watch) or await reader.from_database()
            except WorkflowError:
                return  # The reader reconnects, and is then told why.
            if delivery.events or clock() >= heartbeat_due:
                yield delivery
                heartbeat_due = clock() + HEARTBEAT_SECONDS
            else:
                await watch.changed(min(check_due, heartbeat_due))
