"""Prints the tables of docs/performance.md."""

import argparse
import os
from functools import partial

import uvloop

from benchmarks import features, growth, interfaces, load, side_by_side, sql_read
from benchmarks.outside import outside

PARTS = {
    "peers": side_by_side.compare,
    "alone": partial(side_by_side.compare, modules=()),
    "growth": growth.measure,
    "load": load.measure,
    "query": sql_read.measure,
    "features": features.measure,
    "interfaces": interfaces.measure,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", default=[part for part in PARTS if part != "alone"], help=f"any of: {', '.join(PARTS)}"
)
parser.add_argument("--store", action="append", choices=["sqlite", "postgres", "mysql"])
arguments = parser.parse_args()
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package does not compile itself at each start.
with outside() as outside_url:
    for part in arguments.parts:
        for store in arguments.store or ["sqlite", "postgres"]:
            uvloop.run(PARTS[part](store, outside_url))
