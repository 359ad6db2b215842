"""Running a graph in this process, with no server. Whoever can open the database is an admin of it anyway."""

import asyncio
import mimetypes
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from sqlalchemy.exc import IntegrityError

from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.services import authoring, checking, files, run_views, starting, steering, streams, users
from deertrail.services.access import Actor
from deertrail.services.checking import Checked
from deertrail.services.deps import Deps, running
from deertrail.settings import Settings
from deertrail.store import audit, workflows
from deertrail.store.columns import now
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import User
from deertrail.store.workflows import Workflow
from deertrail.worker.worker import Worker

USER_ID = "@local"
"""No account can be given this name, so nobody signs up as the built-in admin."""
WORKFLOW_ID = "wf_local"
"""Every graph that is run this way is a snapshot of this one workflow."""


@dataclass(frozen=True)
class LocalRun:
    """One run, in the same JSON as the HTTP API gives."""

    deps: Deps
    actor: Actor
    id: str

    async def events(self) -> AsyncGenerator[list[dict[str, Json]]]:
        """In batches, from the first to the terminal one."""
        after = 0
        while deliveries := await streams.follow(self.deps, self.actor, self.id, after):
            async with aclosing(deliveries):
                async for delivery in deliveries:
                    if events := delivery.events:
                        after = events[-1].seq
                        yield msgspec.to_builtins(events)

    async def detail(self, wait: float = 0) -> dict[str, Json]:
        return (await run_views.get(self.deps, self.actor, self.id, wait)).model_dump(mode="json")

    async def answer(self, token: str, action: str | None, values: dict[str, Json]) -> None:
        await steering.resume(self.deps, self.actor, self.id, token, action, values)

    async def cancel(self) -> None:
        await steering.cancel(self.deps, self.actor, self.id)

    async def files(self) -> list[dict[str, Json]]:
        everything = PageRequest(self.deps.settings.limits.max_artifacts)
        return [
            each.model_dump() for each in (await files.list_for_run(self.deps, self.actor, self.id, everything)).items
        ]

    async def download(self, artifact_id: str) -> AsyncIterator[bytes]:
        return (await files.download(self.deps, self.actor, self.id, artifact_id))[1]

    async def upload(self, path: Path) -> dict[str, Json]:
        return await Local(self.deps, self.actor).upload(path)


@dataclass(frozen=True)
class Local:
    deps: Deps
    actor: Actor

    async def check(self, graph: dict[str, Json]) -> Checked:
        return await checking.check_unsaved(self.deps, self.actor, graph)

    async def upload(self, path: Path) -> dict[str, Json]:
        """Gives the object that a `format: file` input takes."""
        mime_type = mimetypes.guess_type(path.name)[0] or ""
        try:
            with await asyncio.to_thread(path.open, "rb") as content:
                return (await files.upload(self.deps, self.actor, path.name, mime_type, content)).model_dump()
        except OSError as fault:
            raise WorkflowError(Code.INPUT_INVALID, f"{path} cannot be read: {fault.strerror or fault}.") from None

    async def start(self, checked: Checked, inputs: dict[str, Json]) -> LocalRun:
        await self._open_workflow()
        version_id = await checking.store_snapshot(self.deps, self.actor, WORKFLOW_ID, checked)
        run, _ = await starting.start(self.deps, self.actor, WORKFLOW_ID, inputs, version_id=version_id)
        if self.deps.worker and self.deps.worker.only is not None:
            self.deps.worker.only.add(run.id)
            self.deps.stir()
        return LocalRun(self.deps, self.actor, run.id)

    async def _open_workflow(self) -> None:
        workflow = await self.deps.store.find_workflow(WORKFLOW_ID, self.actor.user)
        if workflow is None:
            about = "The runs of graph files, started with `deertrail run`. Each keeps the graph that it ran."
            workflow = Workflow(WORKFLOW_ID, "Local runs", about, USER_ID, "draft", 1, None, 0, now(), now())
            with suppress(IntegrityError):  # Another process was first.
                await self.deps.store.write(workflows.add_workflow, workflow, {"nodes": [], "edges": []}, None)
        elif workflow.status == "archived":
            await authoring.update(self.deps, self.actor, WORKFLOW_ID, archived=False)


async def local_admin(deps: Deps) -> Actor:
    if await deps.store.find_user(USER_ID) is None:
        with suppress(IntegrityError):  # Another process was first.
            await deps.store.write(users.record_new_user, User(USER_ID, True, True, False, [], now()), audit.SYSTEM)
    user = await users.existing_user(deps, USER_ID)
    if user.disabled or not user.admin:
        remedy = f"deertrail user set {USER_ID} --admin --enabled"
        raise WorkflowError(Code.FORBIDDEN, f'Local runs need the built-in admin "{USER_ID}". Restore it: {remedy}')
    return Actor(user)


@asynccontextmanager
async def open_local(settings: Settings, *, executing: bool = True) -> AsyncIterator[Local]:
    """Its worker takes the runs that are started through it, and no others."""
    async with running(settings, worker=False) as deps:
        actor = await local_admin(deps)
        if not executing:
            yield Local(deps, actor)
            return
        worker = Worker(deps, only=set())
        await worker.start()
        try:
            yield Local(replace(deps, worker=worker), actor)
        finally:
            await worker.stop()
