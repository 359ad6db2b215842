"""The engine's only way to the world. Records are appended at once, and committed in order soon after."""

from collections.abc import Mapping
from typing import Protocol

from deertrail.engine.nodes import DataSource, File, PortT
from deertrail.engine.records import Execution, Program, Question
from deertrail.jsontext import Json
from deertrail.settings.limits import Limits


class Host(Protocol):
    @property
    def limits(self) -> Limits: ...

    def queued(self, node_id: str, path: str) -> None: ...

    def started(self, execution: Execution, inputs: Json) -> None:
        """Raises a WorkflowError, and records nothing, if the snapshot is over a limit."""

    def changed(self, execution: Execution) -> None: ...

    def ended(self, execution: Execution, *, will_retry: bool = False) -> None:
        """Raises a WorkflowError, and records nothing, if the result is over a limit."""

    def asked(self, execution: Execution, question: Question) -> None: ...

    def said(self, execution: Execution, text: str, *, to_runner: bool) -> None: ...

    def noted(self, execution: Execution, event: str, public: dict[str, Json], private: dict[str, Json]) -> None: ...

    def audit(self, execution: Execution, action: str, summary: Mapping[str, Json]) -> None: ...

    async def committed(self) -> None:
        """Returns once all that was recorded is durable, and only while the run is still this host's to act for."""

    async def breathe(self) -> None:
        """Lets other work run, and holds back a run that records faster than the store can commit."""

    def check_call(self, caller: Program, child: Program) -> None:
        """Raises a WorkflowError if the caller's publisher may no longer run the child."""

    async def use(self, port: type[PortT]) -> PortT: ...

    async def source(self, id: str, publisher_id: str) -> DataSource: ...

    async def save_file(self, execution: Execution, file: File) -> dict[str, Json]: ...

    async def open_file(self, artifact: Json, max_bytes: int | None) -> File: ...
