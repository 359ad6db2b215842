"""What a node leaves behind, and what expressions can read."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

import msgspec

from deertrail.jsontext import Json

READABLE_PARTS = ("data", "artifacts", "messages", "metadata", "warnings", "status", "error")


class NodeResult(msgspec.Struct, gc=False):
    """Never changed once it is returned: later nodes and the store share its values."""

    data: Json = None
    messages: list[Json] = []
    artifacts: list[Json] = []
    metadata: dict[str, Json] = {}
    warnings: list[str] = []
    status: Literal["completed", "failed", "skipped"] = "completed"
    error: dict[str, Any] | None = None
    ports: tuple[str | None, ...] = (None,)
    """The ports whose edges are active. `None` stands for edges with no port."""


SKIPPED = NodeResult(status="skipped", ports=())


class Env(Protocol):
    """The roots of an expression, as seen from one place in a run."""

    @property
    def inputs(self) -> Json: ...

    @property
    def run(self) -> Mapping[str, Json]: ...

    @property
    def timezone(self) -> str: ...

    @property
    def max_bytes(self) -> int:
        """No expression may build a value larger than this (DEERTRAIL_LIMITS__MAX_RESULT_BYTES)."""

    def node(self, id: str) -> NodeResult | None: ...

    def loop(self, id: str) -> Mapping[str, Json] | None:
        """`index`, `vars` and, in a `foreach`, `item`."""
