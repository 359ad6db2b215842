"""SQLite, in WAL with full synchronisation.

A write's statements run on the event loop, where they only touch the page cache; on a thread, each would wait for
the GIL again. Its commit, which waits for the disk, runs on a thread, so a slow disk stalls no stream. The exception is
a small write on a disk that has lately been quick: the hand-over would take longer than the commit.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import OperationalError

from deertrail.store.batch import Batch, StatementWriter, standard_conflict_clause
from deertrail.store.database import Database, DatabaseDownError, DirectQuery, P, Query, T
from deertrail.store.direct import Direct, Executor

BUSY_SECONDS = 30
READERS = 4
QUICK_COMMIT_SECONDS = 0.001

_writer = StatementWriter("?", '"', standard_conflict_clause)
_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PROTOCOL,
}


def _code(fault: BaseException) -> int:
    return int(getattr(getattr(fault, "orig", fault), "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OperationalError) as fault:
        if _code(fault) in _PASSING:
            raise DatabaseDownError(fault) from fault
        raise


def _direct(connection: Connection) -> Direct:
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    return Direct(connection.dialect, lambda sql, values: driver.execute(sql, values).fetchall(), driver.executemany)


class Sqlite(Database):
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=READERS + 2,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        self._turn = asyncio.Lock()
        self._commit_seconds = QUICK_COMMIT_SECONDS
        """What the slowest recent commit took. It is halved with each one since."""
        self._committer = ThreadPoolExecutor(1, "sqlite-commit")
        self._readers = ThreadPoolExecutor(READERS, "sqlite-read")

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        connection = sqlite3.connect(self._path, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None)
        connection.execute("PRAGMA synchronous = FULL")
        for _ in range(100):  # The change to WAL fails at once, without waiting, if another process is making it too.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as fault:
                if _code(fault) != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.05)
        return connection

    @cached_property
    def _looking(self) -> Connection:
        return self._engine.connect()

    @cached_property
    def _finding(self) -> Direct:
        return _direct(self._looking)

    @cached_property
    def _writing(self) -> Connection:
        connection = self._engine.connect()
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        connection.exec_driver_sql("PRAGMA cache_size = -16000")
        connection.exec_driver_sql("PRAGMA wal_autocheckpoint = 4000")  # Commits rewrite the same few pages.
        return connection

    @cached_property
    def _driver(self) -> sqlite3.Connection:
        return cast(sqlite3.Connection, self._writing.connection.driver_connection)

    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with _explained(), self._engine.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def lookup(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with _explained():
            return query(self._looking, *args, **kwargs)

    async def find(self, query: DirectQuery[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with _explained():
            return query(self._finding, *args, **kwargs)

    async def _write_directly(self, query: Callable[[Executor], T]) -> T:
        return await self._write(lambda connection: query(_direct(connection)))

    async def _write(self, query: Callable[[Connection], T]) -> T:
        async with self._turn:
            try:
                await self._begin()
                began = time.perf_counter()
                result = query(self._writing)
                # The time that the statements took tells how much there is to commit.
                if max(time.perf_counter() - began, self._commit_seconds) < QUICK_COMMIT_SECONDS:
                    self._commit()
                else:
                    await asyncio.get_running_loop().run_in_executor(self._committer, self._commit)
            except BaseException:
                if "_driver" in self.__dict__:  # Or else it could not even be opened.
                    with suppress(sqlite3.Error):
                        self._driver.rollback()
                with _explained():
                    raise
        return result

    def _commit(self) -> None:
        began = time.perf_counter()
        self._driver.commit()
        self._commit_seconds = max(time.perf_counter() - began, self._commit_seconds / 2)

    async def _begin(self) -> None:
        deadline, pause = time.monotonic() + BUSY_SECONDS, 0.001
        while True:
            try:
                self._driver.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as fault:
                if _code(fault) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(pause := min(pause * 1.2, 0.01))
            else:
                return

    async def append(self, batches: Sequence[Batch]) -> dict[str, int]:
        return await self._write(lambda _: _writer.write(self._driver.cursor(), batches))

    async def change_schema(self, change: Callable[[Connection], None]) -> None:
        await self._write(change)

    async def aclose(self) -> None:
        async with self._turn:
            self._readers.shutdown()
            self._committer.shutdown()
            self.__dict__.pop("_finding", None)
            for name in ("_looking", "_writing"):
                if name in self.__dict__:
                    self.__dict__.pop(name).close()
            self._engine.dispose()
