"""One interface to SQLite, PostgreSQL and MySQL. Queries are plain functions of a SQLAlchemy connection."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, text

from deertrail.errors import Code, WorkflowError
from deertrail.store.batch import Batch
from deertrail.store.direct import Executor

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[Connection, P], T]
DirectQuery = Callable[Concatenate[Executor, P], T]


class DatabaseDownError(WorkflowError):
    """The database could not be reached, was busy or is full. A write may or may not have happened."""

    def __init__(self, cause: BaseException) -> None:
        reason = type(getattr(cause, "orig", None) or cause).__name__
        super().__init__(Code.UNAVAILABLE, f"The database is not available ({reason}). Try again.", retryable=True)


class Database(ABC):
    @abstractmethod
    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Each statement sees what was committed before it."""

    async def lookup(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A read of a few small rows by key, which is quicker done than handed to a thread."""
        return await self.read(query, *args, **kwargs)

    async def find(self, query: DirectQuery[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A `lookup` on the path of every request. See `store.direct`."""
        return await self.read(query, *args, **kwargs)

    async def write(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """One transaction, which is seen through even if the caller is cancelled. `query` may be run again."""
        return await _seen_through(self._write(lambda connection: query(connection, *args, **kwargs)))

    async def write_directly(self, query: DirectQuery[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A `write` on the path of every run."""
        return await _seen_through(self._write_directly(lambda executor: query(executor, *args, **kwargs)))

    @abstractmethod
    async def _write(self, query: Callable[[Connection], T]) -> T: ...

    async def _write_directly(self, query: Callable[[Executor], T]) -> T:
        return await self._write(query)

    @abstractmethod
    async def append(self, batches: Sequence[Batch]) -> dict[str, int]:
        """Commits the batches that pass their fences, and gives each such run's new `last_seq`."""

    @abstractmethod
    async def change_schema(self, change: Callable[[Connection], None]) -> None:
        """Runs `change` while no other process does."""

    async def listen(self, wake_up: Callable[[], None]) -> None:  # noqa: B027 - only PostgreSQL can
        """Calls `wake_up` after another process's `wake_others`, until cancelled. Polling covers what it misses."""

    @abstractmethod
    async def aclose(self) -> None: ...


def _seen_through(write: Coroutine[Any, Any, T]) -> Awaitable[T]:
    writing = asyncio.create_task(write)
    writing.add_done_callback(lambda done: done.cancelled() or done.exception())  # The caller may have gone.
    return asyncio.shield(writing)


CHANNEL = "deertrail"
_NOTIFY = text(f"NOTIFY {CHANNEL}")


def wake_others(connection: Executor) -> None:
    """Tells other processes, once this transaction commits, that there is something to look at."""
    if connection.dialect.name == "postgresql":
        connection.execute(_NOTIFY, {})
