"""What the peers' steps do, with keep-alive connections, and how a peer reports."""

import asyncio
import http.client
import json
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from functools import cache
from urllib.parse import urlsplit

import aiohttp
import uvloop

from tests.kit.databases import run_sql

DATABASE_URL, OUTSIDE_URL = sys.argv[1:3]
SQLITE_PATH = DATABASE_URL.removeprefix("sqlite:///") if DATABASE_URL.startswith("sqlite") else None

_idle_connections = []  # Not a thread's own: LangGraph makes new threads for each run.


@cache
def session():
    return aiohttp.ClientSession(OUTSIDE_URL, connector=aiohttp.TCPConnector(limit=0))


def add_one(n, effect):
    if not effect:
        return n + 1
    try:
        connection = _idle_connections.pop()
    except IndexError:
        connection = http.client.HTTPConnection(urlsplit(OUTSIDE_URL).netloc)
    connection.request("POST", "/add", json.dumps({"n": n}).encode(), {"Content-Type": "application/json"})
    reply = json.load(connection.getresponse())
    _idle_connections.append(connection)
    return reply["n"]


async def add_one_async(n, effect):
    if not effect:
        return n + 1
    async with session().post("/add", json={"n": n}) as reply:
        return (await reply.json())["n"]


async def model_tokens(count):
    async with session().post("/v1/chat/completions", json={"messages": [{"content": str(count)}]}) as reply:
        async for line in reply.content:
            if line.startswith(b"data: {") and (text := json.loads(line[6:])["choices"][0]["delta"].get("content")):
                yield text


def take_turns(prepare):
    """`prepare` yields `{variant: {workload: turn}}`. Prints their names, then times each turn that stdin names."""
    if SQLITE_PATH:
        with closing(sqlite3.connect(SQLITE_PATH)) as database:
            database.execute("PRAGMA journal_mode = WAL")
            assert database.execute("PRAGMA synchronous").fetchone() == (2,), "FULL should be the default"
    else:
        for setting in ("fsync", "synchronous_commit"):
            assert run_sql(DATABASE_URL, f"SHOW {setting}")[0][0] == "on", f"{setting} should be on"

    async def main():
        async with session(), asynccontextmanager(prepare)() as turns:
            print(json.dumps({variant: list(titles) for variant, titles in turns.items()}), flush=True)
            while line := await asyncio.to_thread(sys.stdin.readline):
                variant, title = json.loads(line)
                print(json.dumps(await turns[variant][title]()), flush=True)

    uvloop.run(main())
