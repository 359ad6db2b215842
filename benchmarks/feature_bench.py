"""What the features are timed on: a table of sales, and runs whose results are checked."""

import io
import json
import random
import sqlite3
import zipfile
from contextlib import closing
from functools import cache, partial

from tests.kit.client import body_of
from tests.kit.graphs import node

JSON_BODY = {"Content-Type": "application/json"}
BODIES = ("word/document.xml", "xl/worksheets/sheet1.xml")


@cache
def sales(count):
    pick = random.Random(1)
    names = ["Ann Lee", "O'Neil & Sons", "华东贸易", "Müller_GmbH", "Bo"]
    return [
        {
            "id": id,
            "customer": f"{pick.choice(names)} {pick.randrange(5000)}",
            "total": f"{pick.randrange(10**6) / 100:.2f}",
            "day": f"{pick.randint(2020, 2025)}-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}",
            "share": pick.randrange(1000) / 1000,
        }
        for id in range(count)
    ]


class Bench:
    def __init__(self, api, folder, model):
        self.api, self.model = api, model
        with closing(sqlite3.connect(folder / "sales.db")) as database, database:
            database.execute("CREATE TABLE sale (id INT, customer TEXT, total TEXT, day TEXT, share REAL)")
            database.executemany("INSERT INTO sale VALUES (:id, :customer, :total, :day, :share)", sales(100_000))
        self.source = api.add_source(kind="sqlite", connection={"path": str(folder / "sales.db")})

    def query(self, size):
        return node("q", "sql_read", dataSourceId=self.source, statement=f"SELECT * FROM sale LIMIT {size}")

    def running(self, graph, expected, **inputs):
        """The action of one run. `expected` is its output, or a test of the run."""
        url, body = f"{self.api.publish(graph)['workflowId']}/runs?wait=60", json.dumps({"inputs": inputs})

        def check(response):
            run = body_of(response)
            assert not run["error"], run["error"]
            assert expected(run) if callable(expected) else run["output"] == expected, run["output"]

        return lambda: partial(check, self.api.post(url, content=body, headers=JSON_BODY))

    def last_bytes(self, run):
        """The end of the text in the file that the run made."""
        [content] = self.api.files(run).values()
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            content = archive.read(next(name for name in archive.namelist() if name in BODIES))
        return content[-3000:]
