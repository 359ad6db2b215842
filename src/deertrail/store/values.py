"""Stores a large value once, however many nodes pass it on, and for all the retries and forks of its run.

A packed value is the JSON text `[value]`, or `[value, links]` with null wherever a large part was taken out. Each link
is `[place, hash, size]`. Links are kept beside the value, so nothing that a user writes can be taken for one.
"""

import hashlib
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, select

from deertrail import jsontext
from deertrail.jsontext import Json
from deertrail.settings.limits import MB, Limits
from deertrail.store.direct import INSERT, Executor
from deertrail.store.tables import large_values

LARGE_BYTES = 4096
PART_CHARS = 1_000_000
"""Keeps each row well under MySQL's packet size."""
_MAX_PARTS_WALKED = 256

Place = tuple[str | int, ...]


class Packer:
    """Knows a large value by its identity, so passing one on costs nothing, not even its encoding."""

    def __init__(self, family_id: str, limits: Limits, add_row: Callable[[tuple[Any, ...]], None]) -> None:
        self._family_id = family_id
        self._limits = limits
        self._add_row = add_row
        self._known: LRUCache[int, tuple[Json, str, int]] | None = None
        self._links: list[tuple[Place, str, int]] = []
        self._linked_bytes = 0
        self._room = 0

    def pack(self, value: Json, what: str) -> tuple[str, int]:
        """The packed text, and the size of the whole value. `what` is the subject of a limit's error."""
        self._linked_bytes = 0
        try:
            if self._known is None and len(encoded := jsontext.encode(value)) < LARGE_BYTES:
                self._check(value, encoded, what)
                return f"[{encoded.decode()}]", len(encoded)
            self._links, self._room = [], _MAX_PARTS_WALKED
            skeleton = self._split(value, (), what)
            encoded = jsontext.encode([skeleton, self._links] if self._links else [skeleton])
        except RecursionError:
            raise self._limits.exceeded("max_json_depth", f"{what} has more levels") from None
        self._check(skeleton, encoded, what)
        return encoded.decode(), len(encoded) + self._linked_bytes

    def remember(self, value: Json, hash: str, size: int) -> None:
        if self._known is None:
            self._known = LRUCache(max(64 * MB, 2 * self._limits.max_result_bytes), lambda known: known[2])
        if size <= self._known.maxsize:
            self._known[id(value)] = value, hash, size

    def _check(self, value: Json, encoded: bytes, what: str) -> None:
        if len(encoded) + self._linked_bytes > self._limits.max_result_bytes:
            raise self._limits.exceeded("max_result_bytes", f"{what} has more bytes")
        deepest = self._limits.max_json_depth
        if len(encoded) > 2 * deepest and jsontext.depth_exceeds(value, deepest, encoded):
            raise self._limits.exceeded("max_json_depth", f"{what} has more levels")

    def _split(self, value: Json, place: Place, what: str) -> Json:
        if not isinstance(value, dict | list | str) or (isinstance(value, str) and len(value) < LARGE_BYTES // 4):
            return value
        if self._known and id(value) in self._known:
            _, hash, size = self._known[id(value)]
        else:
            if not isinstance(value, str) and len(value) <= min(self._room, 64) and len(place) < 8:
                self._room -= len(value)
                links_before = len(self._links)
                parts = value.items() if isinstance(value, dict) else enumerate(value)
                split = {step: self._split(part, (*place, step), what) for step, part in parts}
                if len(self._links) > links_before:
                    return split if isinstance(value, dict) else list(split.values())
            if (size := len(encoded := jsontext.encode(value))) < LARGE_BYTES:
                return value
            self._check(value, encoded, what)
            hash = self._store(encoded)
            self.remember(value, hash, size)
        self._links.append((place, hash, size))
        self._linked_bytes += size
        return None

    def _store(self, encoded: bytes) -> str:
        hash, text = hashlib.sha256(encoded).hexdigest(), encoded.decode()
        for part, start in enumerate(range(0, len(text), PART_CHARS)):
            self._add_row((self._family_id, hash, part, text[start : start + PART_CHARS]))
        return hash


class Unpacker:
    """Takes packed texts first, so that their large values can be fetched together, and each just once."""

    def __init__(self, family_id: str, texts: Iterable[str | None]) -> None:
        self._family_id = family_id
        self._packed = {text: jsontext.decode(text) for text in texts if text is not None}
        self.wanted = {hash for packed in self._packed.values() if packed[1:] for _, hash, _ in packed[1]}
        self.large: dict[str, tuple[Json, int]] = {}

    def fetch(self, connection: Connection) -> "Unpacker":
        hashes = sorted(self.wanted)
        for start in range(0, len(hashes), 500):
            rows = connection.execute(
                select(large_values.c.hash, large_values.c.body)
                .where(
                    large_values.c.family_id == self._family_id, large_values.c.hash.in_(hashes[start : start + 500])
                )
                .order_by(large_values.c.hash, large_values.c.part)
            )
            for hash, parts in groupby(rows, lambda row: row[0]):
                encoded = "".join(part[1] for part in parts).encode()
                self.large[hash] = jsontext.decode(encoded), len(encoded)
        return self

    def unpack(self, text: str | None) -> Json:
        if text is None:
            return None
        packed = self._packed[text]
        for place, hash, _ in packed.pop() if packed[1:] else ():
            holder, steps = packed, [0, *place]
            for step in steps[:-1]:
                holder = holder[step]
            holder[steps[-1]] = self.large[hash][0]
        return packed[0]


def whole_size(text: str) -> int:
    packed = jsontext.decode(text)
    return len(text) + sum(size for _, _, size in (packed[1] if packed[1:] else ()))


def insert_rows(connection: Executor, rows: list[tuple[Any, ...]]) -> None:
    """For values packed outside the journal. The rows of a new family cannot be there already."""
    if rows:
        names = large_values.columns.keys()
        connection.execute(INSERT[large_values], [dict(zip(names, row, strict=True)) for row in dict.fromkeys(rows)])
