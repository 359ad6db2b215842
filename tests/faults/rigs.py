"""Real workers with faults built in. A rig patches the worker's own process, so the product has no fault points."""

import asyncio
import itertools
import os
import signal
import sys
import threading
import time
from collections import Counter

import asyncpg.prepared_stmt

import deertrail.connectors.http  # noqa: F401 - loaded once, before the fork
from deertrail.cli.process import load_settings, run_async
from deertrail.nodes import node_types
from deertrail.services.deps import running
from deertrail.store import claims, tables, transitions
from deertrail.store.database import Database, DatabaseDownError
from deertrail.store.dialects import mysql
from deertrail.store.dialects.mysql import MySql
from deertrail.store.dialects.postgres import Postgres
from deertrail.store.dialects.server import DatabaseServer
from deertrail.store.dialects.sqlite import Sqlite
from deertrail.worker import worker

node_types()

FREEZE_SIGNAL = signal.SIGUSR1


def work(env, log, rigs, succeeds_the_dead, ready):
    """What `deertrail worker` does. Each rig is a function with its arguments."""
    os.environ.clear()
    os.environ.update(env)
    os.chdir(log.parent)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    for rig, *arguments in rigs:
        rig(*arguments)

    async def main():
        async with running(load_settings(), worker=True) as deps:
            if succeeds_the_dead:
                await deps.store.write(_let_leases_lapse)
            ready.value = os.getpid()
            await asyncio.Event().wait()

    try:
        run_async(main())
    except DatabaseDownError as down:  # It cannot start without its database, and its supervisor tries again.
        time.sleep(0.2)
        sys.exit(down.message)


def _let_leases_lapse(connection):
    """Saves the wait. A lone worker's own lease is in no danger, since nobody acts on it."""
    connection.execute(tables.workers.update().values(lease_until=0))


def brisk():
    worker.POLL_SECONDS, worker.STRAY_SECONDS = 0.02, 0.1


def _around_commits(around):
    """`await around(name, commit)` stands in for each commit that is made for a run."""
    write = Database.write

    async def rigged_write(self, query, /, *args, **kwargs):
        def commit():
            return write(self, query, *args, **kwargs)

        for_a_run = query is claims.claim or query.__module__ == transitions.__name__
        return await (around(query.__name__, commit) if for_a_run else commit())

    def rigged(append):
        return lambda self, batches: around("append", lambda: append(self, batches))

    Database.write = rigged_write
    for kind in (Sqlite, Postgres, MySql):
        kind.append = rigged(kind.append)


def crash_at_point(countdown):
    """There is a point just before each commit, and one just after. The worker dies where the countdown ends."""

    def pass_point():
        if countdown.value:
            countdown.value -= 1
            if not countdown.value:
                os._exit(1)

    async def around(name, commit):
        pass_point()
        result = await commit()
        pass_point()
        return result

    _around_commits(around)


def lose_acknowledgements(lost):
    """Every other commit of each kind happens, and is reported as failed."""
    made = Counter()

    async def around(name, commit):
        if result := await commit():
            made[name] += 1
            if made[name] % 2 or name == "append":  # A batch that is sent again commits nothing.
                lost.value += 1
                raise DatabaseDownError(ConnectionResetError())
        return result

    _around_commits(around)


def fail_source_lookups(count):
    """The database is away for the first few look-ups of a data source."""
    calls = itertools.count()

    def rigged(find):
        async def rigged_find(self, query, /, *args, **kwargs):
            if query.__name__ == "sources_by_id" and next(calls) < count:
                raise DatabaseDownError(ConnectionResetError())
            return await find(self, query, *args, **kwargs)

        return rigged_find

    for kind in (Sqlite, Postgres, MySql):
        kind.find = rigged(kind.find)


def give_up_on_silence_after(seconds):
    mysql.SILENCE_SECONDS, connect = seconds, asyncpg.connect
    asyncpg.connect = lambda *args, **options: connect(*args, **options | {"command_timeout": seconds})


def obey_inputs():
    """A transform kills the worker if the run has the input `kill`, and computes for `spin` seconds."""
    kind = type(node_types()["transform"])
    compute = kind.compute

    def rigged_compute(self, config, frame, sources):
        if frame.inputs.get("kill"):
            os._exit(1)
        until = time.monotonic() + frame.inputs.get("spin", 0)
        while time.monotonic() < until:
            pass
        return compute(self, config, frame, sources)

    kind.compute = rigged_compute


def leak_cancellation():
    """An http node ends in a CancelledError that nobody asked for, as a library's fault can make it."""

    async def perform(*_):
        raise asyncio.CancelledError

    type(node_types()["http"]).perform = perform


def freeze_in_transaction(armed=False):
    """After FREEZE_SIGNAL, the worker stops itself with its next transaction written but not committed."""
    wanted = threading.Event()
    signal.signal(FREEZE_SIGNAL, lambda *_: wanted.set())
    if armed:
        wanted.set()

    def rigged(write):
        def rigged_write(self, query):
            def query_and_freeze(connection):
                result = query(connection)
                if result and wanted.is_set() and threading.current_thread() is threading.main_thread():
                    wanted.clear()
                    os.kill(os.getpid(), signal.SIGSTOP)
                return result

            return write(self, query_and_freeze)

        return rigged_write

    for kind in (Sqlite, DatabaseServer):
        kind._write = rigged(kind._write)


def freeze_in_statement():
    """The worker stops itself in its first claim, after PostgreSQL has parsed a statement and before it runs it."""
    statement, first = asyncpg.prepared_stmt.PreparedStatement, itertools.count()
    fetch = statement.fetch

    def rigged_fetch(self, *args, **kwargs):
        if self.get_query().startswith("UPDATE runs") and not next(first):
            os.kill(os.getpid(), signal.SIGSTOP)
        return fetch(self, *args, **kwargs)

    statement.fetch = rigged_fetch
