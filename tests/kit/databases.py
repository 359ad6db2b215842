"""Fresh databases on real PostgreSQL and MySQL servers, named by TEST_POSTGRES_URL and TEST_MYSQL_URL."""

import asyncio
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import pytest

from tests.kit.needs import missing

SERVERS = {
    "postgres": os.environ.get("TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres"),
    "mysql": os.environ.get("TEST_MYSQL_URL", "mysql://root@127.0.0.1:3306"),
}
_TITLES = {"postgres": "PostgreSQL", "mysql": "MySQL or MariaDB"}
_PORTS = {"postgres": 5432, "mysql": 3306}


def run_sql(url, *statements):
    """Runs the statements in turn, each committed, and returns the last one's rows. Works in async tests too."""
    run = _on_mysql if url.startswith("mysql") else _on_postgres
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: asyncio.run(run(url, statements))).result()


@contextmanager
def fresh_database(kind):
    """Makes a database on the "postgres" or "mysql" server, yields its URL, and drops it."""
    server = urlsplit(SERVERS[kind])
    try:
        socket.create_connection((server.hostname, server.port or _PORTS[kind]), timeout=10).close()
    except OSError:
        missing(_TITLES[kind])
    name = f"deertrail_test_{uuid4().hex[:12]}"
    postgres = kind == "postgres"
    options = "TEMPLATE template0 ENCODING 'UTF8'" if postgres else "CHARACTER SET utf8mb4"
    run_sql(SERVERS[kind], f"CREATE DATABASE {name} {options}")
    try:
        yield server._replace(path=f"/{name}").geturl()
    finally:
        run_sql(SERVERS[kind], f"DROP DATABASE {name}{' WITH (FORCE)' if postgres else ''}")


@pytest.fixture
def postgres_database():
    with fresh_database("postgres") as url:
        yield url


@pytest.fixture
def mysql_database():
    with fresh_database("mysql") as url:
        yield url


async def _on_postgres(url, statements):
    import asyncpg

    connection = await asyncpg.connect(url, database=urlsplit(url).path[1:] or "postgres")
    try:
        results = [await connection.fetch(statement) for statement in statements]
        return [tuple(row) for row in results[-1]]
    finally:
        await connection.close()


async def _on_mysql(url, statements):
    import asyncmy

    parts = urlsplit(url)
    connection = await asyncmy.connect(
        host=parts.hostname,
        port=parts.port or _PORTS["mysql"],
        user=unquote(parts.username),
        password=unquote(parts.password or ""),
        database=parts.path[1:] or None,
        autocommit=True,
        allow_public_key_retrieval=True,
    )
    async with connection, connection.cursor() as cursor:
        for statement in statements:
            await cursor.execute(statement)
        return list(await cursor.fetchall())
