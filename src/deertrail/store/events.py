"""A run's event log. What only some readers may see is stored apart from the rest of each event."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, select

from deertrail import jsontext
from deertrail.jsontext import Json
from deertrail.masking import abridge
from deertrail.store.columns import now
from deertrail.store.permissions import RUNNER, SENSITIVE
from deertrail.store.tables import events

CHUNK_EVENTS = 128
CHUNK_BYTES = 256 * 1024
ERROR_BYTES = 16 * 1024

Guarded = tuple[str, dict[str, Json], dict[str, Json] | None]
"""An audience, what it is shown, and what other readers get instead."""


class Event(msgspec.Struct, array_like=True, gc=False):
    type: str
    at: int
    public: dict[str, Json]
    guarded: Sequence[Guarded] = ()
    node_id: str | None = None
    path: str | None = None
    number: int | None = None
    """Its execution's."""


class Chunk(msgspec.Struct, gc=False):
    last_seq: int
    body: str


class News(NamedTuple):
    """What a commit did to a run. Without chunks, readers fetch the events themselves."""

    run_id: str
    last_seq: int
    status: str
    chunks: Sequence[Chunk] = ()


decode_chunk = msgspec.json.Decoder(list[Event]).decode


def encode_chunks(batch: Sequence[Event], after: int = 0) -> list[tuple[int, str]]:
    """Each chunk comes with the number of events that follow it."""
    if len(batch) <= CHUNK_EVENTS:
        body = jsontext.encode(batch)
        if len(body) <= CHUNK_BYTES or len(batch) == 1:
            return [(after, body.decode())] if batch else []
    half = len(batch) // 2
    return encode_chunks(batch[:half], after + len(batch) - half) + encode_chunks(batch[half:], after)


def run_event(type: str, public: dict[str, Json], for_runner: dict[str, Json] | None = None) -> Event:
    return Event(type, now(), public, [(RUNNER, for_runner, None)] if for_runner else ())


def preview(name: str, value: Json, max_bytes: int, where: str) -> dict[str, Json]:
    """`where` is the route that has the whole value."""
    short, cut = abridge(value, max_bytes)
    return {name: short, "truncated": True, "href": where} if cut else {name: value}


def public_error(error: dict[str, Any]) -> dict[str, Any]:
    """A message or its details may quote what passed between nodes."""
    message = "The details of this error are shown to those who have view_sensitive_output."
    return error | {"message": message, "details": {}}


def guarded_error(error: dict[str, Any], audience: str = SENSITIVE) -> Guarded:
    bounded = {name: abridge(error[name], ERROR_BYTES)[0] for name in ("message", "details")}
    return audience, {"error": error | bounded}, {"error": public_error(error)}


_AFTER = (
    select(events.c.last_seq, events.c.body)
    .where(events.c.run_id == bindparam("run_id"), events.c.last_seq > bindparam("seq"))
    .order_by(events.c.last_seq)
    .limit(16)
)


def chunks_after(connection: Connection, run_id: str, seq: int) -> list[Chunk]:
    """The next few chunks that hold events after `seq`."""
    return [Chunk(*row) for row in connection.execute(_AFTER, {"run_id": run_id, "seq": seq})]
