"""The engine's host in a worker: the recorder, with the lease, the connectors, data sources and files."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from deertrail.connectors import Connectors
from deertrail.engine.nodes import DataSource, File, PortT
from deertrail.engine.records import Execution, Program
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.jsontext import Json
from deertrail.masking import Masker
from deertrail.settings import Settings
from deertrail.store.artifacts import Artifact, artifact_of_run, new_artifact
from deertrail.store.data_sources import usable
from deertrail.store.database import DatabaseDownError
from deertrail.store.handle import Store
from deertrail.store.journal import RETRY_SECONDS, RunLog
from deertrail.worker.programs import Programs
from deertrail.worker.recorder import Recorder

MAX_BACKLOG = 2000
SOURCE_SECONDS = 1
"""How long a run goes on using a data source before it looks for a change to it."""

T = TypeVar("T")


async def _once_up(look_up: Callable[[], Awaitable[T]]) -> T:
    """An outage of the product's own database is not the node's failure. The node's timeout bounds the wait."""
    while True:
        try:
            return await look_up()
        except DatabaseDownError:
            await asyncio.sleep(RETRY_SECONDS)


@dataclass(frozen=True)
class Resources:
    """What everything in a process shares."""

    settings: Settings
    store: Store
    connectors: Connectors
    programs: Programs
    masker: Masker

    async def source(self, id: str, publisher_id: str) -> DataSource:
        record, publisher = await self.store.find_source_with_user((id, publisher_id))
        return usable(record, id, publisher).opened(self.store.cipher)


class RunHost(Recorder):
    def __init__(
        self,
        resources: Resources,
        log: RunLog,
        lease_holds: Callable[[], bool],
        artifacts: list[Artifact],
        refused_calls: Collection[tuple[Program, Program]],
    ) -> None:
        super().__init__(log, resources.settings.limits, resources.masker)
        self.artifacts = artifacts
        self._resources = resources
        self._store = resources.store
        self._lease_holds = lease_holds
        self._refused_calls = refused_calls
        self._sources: dict[tuple[str, str], tuple[float, DataSource]] = {}

    async def committed(self) -> None:
        await self._log.flushed()
        # This ends when the lease is renewed, or when the run is stopped and the waiting task with it.
        while self._log.halt or not self._lease_holds():  # noqa: ASYNC110 - the lease is renewed on another thread
            await asyncio.sleep(0.05)

    async def breathe(self) -> None:
        if self._log.backlog > MAX_BACKLOG:
            await self._log.flushed()

    def check_call(self, caller: Program, child: Program) -> None:
        if (caller, child) in self._refused_calls:
            message = f'"{caller.publisher_id}", who published this version, may no longer run its sub-workflow.'
            raise WorkflowError(Code.FORBIDDEN, message)

    async def use(self, port: type[PortT]) -> PortT:
        return await self._resources.connectors.use(port)

    async def source(self, id: str, publisher_id: str) -> DataSource:
        good_until, source = self._sources.get((id, publisher_id), (0, None))
        if source is None or time.monotonic() > good_until:
            source = await _once_up(lambda: self._resources.source(id, publisher_id))
            self._sources[id, publisher_id] = time.monotonic() + SOURCE_SECONDS, source
            if self._log.halt or not self._lease_holds():
                await self.committed()  # The look-up may have outlasted the lease, and an effect comes next.
        return source

    async def save_file(self, execution: Execution, file: File) -> dict[str, Json]:
        artifact = new_artifact(self._run.owner_id, file.name, file.mime_type, len(file.content))
        if len(self.artifacts) >= self.limits.max_artifacts:
            raise self.limits.exceeded("max_artifacts", "The run would have more files")
        if sum(each.size for each in self.artifacts) + artifact.size > self.limits.max_artifact_bytes:
            raise self.limits.exceeded("max_artifact_bytes", "The run's files would have more bytes")
        self.artifacts.append(artifact)
        try:
            await self._store.blobs.put(artifact.id, io.BytesIO(file.content))
        except BaseException:
            self.artifacts.remove(artifact)
            raise
        self.artifact_created(execution, artifact)
        return artifact.to_json()

    async def open_file(self, artifact: Json, max_bytes: int | None) -> File:
        id = artifact.get("artifactId") if isinstance(artifact, dict) else None
        if not isinstance(id, str):
            message = "This needs a file: a document's data, one of a node's artifacts, or an input with format: file."
            raise WorkflowError(Code.TYPE_MISMATCH, message)
        own = next((each for each in self.artifacts if each.id == id), None)
        found = own or await _once_up(lambda: self._store.lookup(artifact_of_run, self._run.id, id))
        if found is None:
            message = 'The file is not part of this run. An input brings one in if its schema says "format": "file".'
            raise WorkflowError(Code.NOT_FOUND, message)
        if max_bytes is not None and found.size > max_bytes:
            raise over_limit(f'"{found.name}" has more bytes', max_bytes, "the node that reads it")
        chunks = [chunk async for chunk in await self._store.blobs.stream(found.id)]
        return File(found.name, found.mime_type, b"".join(chunks))
