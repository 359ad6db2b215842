"""A process's way to the database."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

from deertrail.connectors.blobs import open_blobs
from deertrail.settings import Settings
from deertrail.store import data_sources, runs, triggers, users, workflows
from deertrail.store.cipher import Cipher
from deertrail.store.data_sources import SourceRecord
from deertrail.store.dialects import open_database
from deertrail.store.grouping import Grouper, finder
from deertrail.store.hub import Hub
from deertrail.store.migrations import migrate
from deertrail.store.permissions import User
from deertrail.store.triggers import Trigger
from deertrail.store.workflows import Workflow


class Store:
    def __init__(self, settings: Settings) -> None:
        self.database = database = open_database(settings)
        self.read, self.lookup, self.write = database.read, database.lookup, database.write
        self.hub = Hub(database)
        self.blobs = open_blobs(settings)
        self.cipher = Cipher(settings)
        self.find_token = finder(database, users.tokens_by_hash)
        self.find_user = finder(database, users.users_by_id)
        self.find_run = finder(database, runs.runs_by_id)
        self.find_source = finder(database, data_sources.sources_by_id)
        self.note_firing = Grouper[tuple[Trigger, str], None](
            lambda fired: self.write(triggers.note_firings, fired)
        ).submit
        self.find_source_with_user = Grouper(self._find_sources_with_users).submit
        self._workflow_finder = Grouper(self._find_workflows)

    def find_workflow(self, id: str, user: User) -> Awaitable[Workflow | None]:
        """With that user's grants."""
        return self._workflow_finder.submit((id, user))

    async def _find_workflows(self, wanted: list[tuple[str, User]]) -> list[Workflow | None]:
        ids, subjects = {id for id, _ in wanted}, {subject for _, user in wanted for subject in user.subjects}
        found = await self.database.find(workflows.workflows_by_id, list(ids), list(subjects))
        return [found.get(id) for id, _ in wanted]

    async def _find_sources_with_users(
        self, wanted: list[tuple[str, str]]
    ) -> list[tuple[SourceRecord | None, User | None]]:
        sources, found = await asyncio.gather(
            self.database.find(data_sources.sources_by_id, list({id for id, _ in wanted})),
            self.database.find(users.users_by_id, list({id for _, id in wanted})),
        )
        return [(sources.get(source_id), found.get(user_id)) for source_id, user_id in wanted]


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    store = Store(settings)
    try:
        await migrate(store.database)
        following = asyncio.create_task(store.hub.follow_other_processes())
        try:
            yield store
        finally:
            following.cancel()
            await asyncio.wait([following])
    finally:
        await store.database.aclose()
