"""The connections to one data source."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from deertrail.connectors.sql.errors import UnreachableError, timed_out
from deertrail.connectors.sql.session import Session, Target
from deertrail.errors import WorkflowError


class Pool:
    def __init__(
        self, target: Target, connect: Callable[[], Awaitable[Session]], closing: set[asyncio.Task[None]]
    ) -> None:
        """`closing` gathers the tasks that close connections, so that no query waits for one."""
        self._target = target
        self._connect = connect
        self._closing = closing
        self._turns = asyncio.Semaphore(target.settings.sql.pool_size)
        self._idle: dict[Session, asyncio.TimerHandle] = {}
        self._is_retired = False

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """A read-only transaction, which is stopped on the server if it is cancelled or runs out of time."""
        async with self._turns:
            session = await self._begin()
            try:
                # The server's own timeout starts afresh with each batch of rows, and cannot end a dead connection.
                async with asyncio.timeout(self._target.timeout_ms / 1000):
                    yield session
            except TimeoutError:
                raise timed_out(self._target.timeout_ms) from None
            finally:
                await self._release(session)

    def retire(self) -> None:
        self._is_retired = True
        for session in list(self._idle):
            self._discard(session)

    async def _begin(self) -> Session:
        while self._idle:
            session, timer = self._idle.popitem()
            timer.cancel()
            # The server may have dropped it meanwhile, which is no failure of this query.
            with suppress(WorkflowError):
                return await self._start(session)
            for other in list(self._idle):
                self._discard(other)
        return await self._start(await self._connect())

    async def _start(self, session: Session) -> Session:
        try:
            async with asyncio.timeout(self._target.settings.sql.connect_timeout_seconds):
                await session.begin()
        except BaseException as error:
            self._discard(session)
            if isinstance(error, TimeoutError):
                raise UnreachableError(error) from None
            raise
        return session

    async def _release(self, session: Session) -> None:
        is_reusable = False
        try:
            if session.is_clean:
                with suppress(WorkflowError, TimeoutError):
                    async with asyncio.timeout(self._target.settings.sql.connect_timeout_seconds):
                        await session.end()
                    is_reusable = not self._is_retired
        finally:
            if is_reusable:
                wait = self._target.settings.sql.idle_seconds
                self._idle[session] = asyncio.get_running_loop().call_later(wait, self._discard, session)
            else:
                self._discard(session)

    def _discard(self, session: Session) -> None:
        if timer := self._idle.pop(session, None):
            timer.cancel()
        task = asyncio.create_task(session.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
