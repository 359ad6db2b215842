"""One small shop on each kind of database, read through the connector."""

import socket
import sqlite3
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import pytest

from deertrail.connectors import Connectors
from deertrail.engine.nodes import DataSource
from deertrail.nodes.sql_read import SqlReader
from deertrail.settings import Settings
from tests.kit.databases import fresh_database, run_sql

KINDS = ["sqlite", "postgres", "mysql"]
SHOP = [
    "CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(40), country VARCHAR(20))",
    (
        "INSERT INTO customer VALUES (1, 'Ann', 'ann@secret.example', 'DE'), (2, '李雷', 'li@secret.example', 'CN'),"
        " (3, 'x, y', NULL, 'DE'), (4, '', 'zed@secret.example', NULL)"
    ),
    "CREATE TABLE sale (sale_id INT PRIMARY KEY, id INT, total DECIMAL(10, 2), sold_on DATE)",
    "INSERT INTO sale VALUES (1, 1, 10.50, '2025-01-15'), (2, 1, 20.25, '2025-02-01'), (3, 2, 5.00, '2025-02-20')",
    "CREATE TABLE supplier (supplier_id INT PRIMARY KEY, email VARCHAR(40))",
    "INSERT INTO supplier VALUES (1, 'desk@open.example')",
    "CREATE TABLE payroll (person VARCHAR(20), pay INT)",
    "INSERT INTO payroll VALUES ('secret', 1)",
    "CREATE TABLE digit (d INT)",
    "INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
]


@dataclass
class Database:
    kind: str
    place: str

    def run(self, *statements):
        if self.kind != "sqlite":
            return run_sql(self.place, *statements)
        with closing(sqlite3.connect(self.place, isolation_level=None)) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]

    def body(self, **policy):
        """What an admin would register."""
        if self.kind == "sqlite":
            return {"kind": "sqlite", "connection": {"path": self.place}, **policy}
        url = urlsplit(self.place)
        connection = {"host": url.hostname, "port": url.port, "database": url.path[1:], "user": url.username}
        password = {"password": unquote(url.password)} if url.password else {}
        return {"kind": self.kind, **password, **policy, "connection": connection | policy.get("connection", {})}

    def source(self, **policy):
        config = self.body(**policy)
        secrets = {"password": config.pop("password")} if "password" in config else {}
        return DataSource(uuid4().hex, "shop", self.kind, 1, 1, config, secrets)


@contextmanager
def _shop(kind, folder):
    with nullcontext(str(folder / "shop.db")) if kind == "sqlite" else fresh_database(kind) as place:
        database = Database(kind, place)
        database.run(*SHOP)
        yield database


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    """Gives the shop of a kind. Tests may add tables of their own to it, and change nothing else."""
    made = {}
    with ExitStack() as stack:

        def get(kind):
            if kind not in made:
                made[kind] = stack.enter_context(_shop(kind, tmp_path_factory.mktemp("shop")))
            return made[kind]

        yield get


@pytest.fixture(params=KINDS)
def shop(request, shops):
    return shops(request.param)


@pytest.fixture(params=KINDS[1:])
def server(request, shops):
    return shops(request.param)


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield {"host": "127.0.0.1", "port": unheard.getsockname()[1]}


@pytest.fixture
async def reader_with(tmp_path):
    made = []

    async def make(**settings):
        made.append(Connectors(Settings(**{"home": tmp_path / "home", "database_url": None, **settings})))
        return await made[-1].use(SqlReader)

    yield make
    for connectors in made:
        await connectors.aclose()


@pytest.fixture
async def reader(reader_with):
    return await reader_with()
