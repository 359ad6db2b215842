"""Times sql_read's connector beside the bare driver."""

import sqlite3
import tempfile
import time
from contextlib import nullcontext
from urllib.parse import unquote, urlsplit

import asyncmy
import asyncpg

from deertrail.connectors import Connectors
from deertrail.nodes.sql_read import SqlReader
from deertrail.settings import Settings
from tests.kit.databases import fresh_database
from tests.sql.conftest import SHOP, Database

NUMBER = "a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d"
BIG = [
    "CREATE TABLE big (id INT, name VARCHAR(40), price DECIMAL(10, 2), sold TIMESTAMP NULL, score DOUBLE PRECISION)",
    (
        f"INSERT INTO big SELECT {NUMBER}, 'a customer name', ({NUMBER}) * 0.25, '2025-01-02 03:04:05',"
        f" ({NUMBER}) / 3.0 FROM digit a, digit b, digit c, digit d, digit e"
    ),
]
QUERIES = {"100,000 rows": "SELECT * FROM big", "one row": "SELECT * FROM customer WHERE id = 1"}


async def bare_driver(database):
    """A function that fetches every row as a tuple, and what closes its connection."""
    if database.kind == "postgres":
        connection = await asyncpg.connect(database.place)
        return connection.fetch, connection.terminate
    if database.kind == "sqlite":
        connection = sqlite3.connect(database.place)

        async def fetch(sql):
            return connection.execute(sql).fetchall()
    else:
        url = urlsplit(database.place)
        login = {"user": url.username, "password": unquote(url.password or ""), "database": url.path[1:]}
        connection = await asyncmy.connect(host=url.hostname, port=url.port or 3306, autocommit=True, **login)

        async def fetch(sql):
            cursor = connection.cursor()
            await cursor.execute(sql)
            return await cursor.fetchall()

    return fetch, connection.close


async def best_ms(run, *arguments):
    times = []
    for _ in range(15):
        started = time.perf_counter()
        rows = await run(*arguments)
        times.append(time.perf_counter() - started)
        del rows
    return min(times) * 1000


async def measure(kind, _):
    print(f"\n| A query, on {kind} | Driver | `sql_read` | Ratio |\n|---|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        nullcontext(f"{folder}/shop.db") if kind == "sqlite" else fresh_database(kind) as place,
    ):
        connectors, database = Connectors(Settings(home=folder, database_url=None)), Database(kind, place)
        database.run(*SHOP, *BIG)
        reader, source = await connectors.use(SqlReader), database.source()
        fetch, close = await bare_driver(database)
        for title, sql in QUERIES.items():
            bare, ours = await best_ms(fetch, sql), await best_ms(reader.read, source, sql, {})
            rows = (await reader.read(source, sql, {})).rows
            assert [(row["id"], row["name"]) for row in rows] == [(row[0], row[1]) for row in await fetch(sql)]
            print(f"| {title} | {bare:.1f} ms | {ours:.1f} ms | {ours / bare:.2f}x |")
        close()
        await connectors.aclose()
