"""Installs the sample shop and the two reports. What is there already, edited or not, is left as it is."""

import asyncio
from pathlib import Path

from deertrail.errors import Code, WorkflowError
from deertrail.services import authoring, catalogue, data_sources, run_views, starting, users
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.examples import examples
from deertrail.services.local import LocalRun
from deertrail.services.sample_shop import create_shop
from deertrail.store.paging import PageRequest

USER_ID = "demo"
SOURCE_ID = "ds_sample_shop"
"""Fixed, so that the example files run as they are."""

_MANY = PageRequest(1000)


class Demo:
    def __init__(self, deps: Deps, actor: Actor) -> None:
        self._deps = deps
        self.actor = actor
        self.folder = deps.settings.home.resolve() / "demo"

    async def install_shop(self) -> None:
        path = self.folder / "shop.db"
        if not await asyncio.to_thread(path.exists):
            await asyncio.to_thread(create_shop, path)
        connection = {"connection": {"path": str(path)}}
        if (source := await self._deps.store.find_source(SOURCE_ID)) is None:
            about = "A made-up tea shop's orders of 2025: regions, products, orders and order_items."
            fields = {"name": "Sample shop 示例商店", "description": about, "kind": "sqlite", "scope": "global"}
            await data_sources.create(self._deps, self.actor, fields | connection, SOURCE_ID)
        elif (old := source.config["connection"].get("path")) and not await asyncio.to_thread(Path(old).exists):
            await data_sources.update(self._deps, self.actor, SOURCE_ID, connection)  # The home folder has moved.

    async def install_example(self, id: str) -> authoring.WorkflowSummary:
        deps, actor, example = self._deps, self.actor, examples()[id]
        lists = [await authoring.list_all(deps, actor, status, example.name, _MANY) for status in (None, "archived")]
        ours = [
            each for found in lists for each in found.items if (each.name, each.owner_id) == (example.name, USER_ID)
        ]
        workflow = min(ours, key=lambda each: each.created_at, default=None)
        workflow = workflow or await authoring.create(deps, actor, example.name, example.description, example.graph)
        if workflow.status == "draft":
            await authoring.publish(deps, actor, workflow.id, "As installed by the demo")
        return await authoring.get(deps, actor, workflow.id)

    async def has_model(self) -> bool:
        return bool((await catalogue.models(self._deps, self.actor)).items)

    async def earlier_run(self, workflow: authoring.WorkflowSummary) -> LocalRun | None:
        """The demo user's first run of it that completed, or is still going, and has not lost its files."""
        for summary in reversed((await run_views.list_for(self._deps, self.actor, workflow.id, None, _MANY)).items):
            if summary.user_id == USER_ID and summary.version_id == workflow.latest_version_id:
                run = LocalRun(self._deps, self.actor, summary.id)
                if summary.status in ("queued", "running") or (summary.status == "completed" and await run.files()):
                    return run
        return None

    async def start(self, workflow: authoring.WorkflowSummary) -> LocalRun:
        run, _ = await starting.start(self._deps, self.actor, workflow.id, {})
        return LocalRun(self._deps, self.actor, run.id)


async def open_demo(deps: Deps) -> Demo:
    if await deps.store.find_user(USER_ID) is None:
        await users.create(deps, USER_ID, users.UserChanges(admin=True))
    user = await users.existing_user(deps, USER_ID)
    if user.disabled or not user.admin:
        message = f'The user "{USER_ID}" is disabled, or is no admin. Give the demo a DEERTRAIL_HOME of its own.'
        raise WorkflowError(Code.STATE_CONFLICT, message)
    return Demo(deps, Actor(user))
