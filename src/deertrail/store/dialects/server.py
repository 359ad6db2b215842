"""What PostgreSQL and MySQL share: pools, and trying again after a dropped connection or a deadlock."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import URL, Connection
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from deertrail.store.database import Database, DatabaseDownError, P, Query, T

TRIES = 3


class Progress:
    """How far a trip got."""

    connected = False
    """Whatever a driver raises while it connects, the statement is not to blame."""
    committing = False
    """A commit that fails may still have happened."""


class DatabaseServer(Database):
    _readers: AsyncEngine
    _writers: AsyncEngine

    @staticmethod
    def _engine(url: URL, isolation_level: str, **options: Any) -> AsyncEngine:
        # No overflow: such a connection would be closed after each use, and opened again for the next.
        defaults: dict[str, Any] = {"pool_size": 8, "max_overflow": 0, "pool_use_lifo": True, "hide_parameters": True}
        # Closing a connection rolls back what is open. The pool's own rollback would be one more trip for each write.
        defaults["pool_reset_on_return"] = None
        return create_async_engine(url, isolation_level=isolation_level, **defaults | options)

    @abstractmethod
    def _will_pass(self, fault: BaseException) -> bool:
        """Whether a driver's error is about the server's state, and not about the statement."""

    def _is_down(self, fault: Exception) -> bool:
        if isinstance(fault, OSError | PoolTimeoutError) or getattr(fault, "connection_invalidated", False):
            return True
        return self._will_pass(getattr(fault, "orig", None) or fault)

    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._readers, lambda connection: query(connection, *args, **kwargs))

    async def _write(self, query: Callable[[Connection], T]) -> T:
        return await self._run(self._writers, query)

    async def _run(self, engine: AsyncEngine, query: Callable[[Connection], T]) -> T:
        async def trip(progress: Progress) -> T:
            async with engine.connect() as connection:
                progress.connected = True
                try:
                    result = await connection.run_sync(query)
                    if engine is self._writers:
                        progress.committing = True
                        await connection.commit()
                finally:
                    # Closing would roll back too, but no timeout can end that on a connection that has gone silent.
                    await connection.rollback()
            return result

        return await self._persist(trip)

    async def _persist(self, trip: Callable[[Progress], Awaitable[T]]) -> T:
        tries_left = TRIES
        while True:
            tries_left, progress = tries_left - 1, Progress()
            try:
                return await trip(progress)
            except Exception as fault:
                if progress.connected and not self._is_down(fault):
                    raise
                if progress.committing or not tries_left or isinstance(fault, TimeoutError | PoolTimeoutError):
                    raise DatabaseDownError(fault) from fault

    async def aclose(self) -> None:
        await self._readers.dispose()
        await self._writers.dispose()
