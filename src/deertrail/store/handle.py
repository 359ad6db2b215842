"""A process's way to the database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from deertrail.connectors.blobs import open_blobs
from deertrail.settings import Settings
from deertrail.store import data_sources, runs, users, workflows
from deertrail.store.cipher import Cipher
from deertrail.store.dialects import open_database
from deertrail.store.grouping import finder
from deertrail.store.hub import Hub
from deertrail.store.migrations import migrate


class Store:
    def __init__(self, settings: Settings) -> None:
        self.database = database = open_database(settings)
        self.read, self.lookup, self.write = database.read, database.lookup, database.write
        self.hub = Hub(database)
        self.blobs = open_blobs(settings)
        self.cipher = Cipher(settings)
        self.find_token = finder(database, users.tokens_by_hash)
        self.find_user = finder(database, users.users_by_id)
        self.find_workflow = finder(database, workflows.workflows_by_id)
        self.find_run = finder(database, runs.runs_by_id)
        self.find_source = finder(database, data_sources.sources_by_id)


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
