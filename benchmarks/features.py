"""Times each node type and data feature at two sizes, and how long the server's event loop is held up meanwhile."""

import multiprocessing
import socket
import sys
import time
from contextlib import closing, contextmanager
from functools import partial
from urllib.parse import urlsplit

import uvloop

from benchmarks import feature_cases as cases
from benchmarks.feature_bench import Bench
from benchmarks.ours import serving
from tests.kit.model import ScriptedModel
from tests.kit.waiting import eventually

PING_SECONDS = 0.005
ENOUGH_SECONDS, MOST_ROUNDS = 0.25, 5

LINES = 'split("\\n") | length'
FORMATTED = 'table(["customer", {"key": "total", "format": "#,##0.00"}, {"key": "day", "format": "date:%d/%m/%Y"}])'
EACH = 'each("{{ item.id }}: {{ item.total | mul(2) }}") | join("\\n")'
FILTERS = [
    ("`table`", "table", f"{LINES} | sub(2)"),
    ("`table`, with formats", FORMATTED, f"{LINES} | sub(2)"),
    ("`each`, `join`", EACH, LINES),
    ("`where`, `sort_by`", 'where("total", "gte", 0) | sort_by("total")', "length"),
    ("`query`", 'query("[?share >= `0`].{id: id, who: customer}")', "length"),
    ("`json`, `parse_json`, `coerce`", 'json | parse_json | coerce([{"id": "string", "total": "number"}])', "length"),
]
FEATURES = [
    ("`sql_read`, of a SQLite file", 100_000, "rows", cases.query),
    *((f"… then {title}", 100_000, "rows", partial(cases.filtering, *rest)) for title, *rest in FILTERS),
    ("… then `condition`, `merge`", 100_000, "rows", cases.branching),
    ("… then `human_input`, answered", 100_000, "rows", cases.asking),
    ("… then `foreach`, calling a `subworkflow` with all the rows", 1_000, "rows", cases.calling),
    ("… then a `loop` that carries the rows, a pass for each", 1_000, "rows", cases.looping),
    *((f"… then `code`, on {name}", 100_000, "rows", partial(cases.coding, name)) for name in ("monty", "cpython")),
    *(
        (f"… then `document`: {format}", 20_000, "rows", partial(cases.writing, format))
        for format in ("csv", "xlsx", "markdown", "html", "docx")
    ),
    ("`document`: docx, from prose", 2_000, "sections", cases.prose),
    ("`extract`: csv", 20_000, "rows", partial(cases.reading, "csv", "rows | length")),
    ("`extract`: xlsx", 20_000, "rows", partial(cases.reading, "xlsx", "rows | length")),
    ("`extract`: docx", 5_000, "rows", partial(cases.reading, "docx", f"text | {LINES} | sub(4)")),
    ("`extract`: pdf", 1_000, "pages", partial(cases.reading, "pdf", 'text | split("\\n\\n") | length')),
    ("`agent`: text", 20_000, "tokens", partial(cases.answering, lambda size, _: "x" * size, "answer")),
    ("`agent`: JSON", 10_000, "rows", partial(cases.answering, cases.in_json, "rows", **cases.JSON_MODE)),
    ("`agent`: tool calls", 100, "rounds", partial(cases.answering, cases.with_tools, "answer")),
    ("A file, uploaded and downloaded", 50, "MB", cases.moving),
    ("A run's inputs, given a schema's defaults", 50_000, "rows", cases.giving),
    ("A node's record, listed", 100_000, "rows", cases.listing),
]


def ping(url, longest):
    with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port)) as server:
        while True:
            sent = time.perf_counter()
            server.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            while not (received := server.recv(4096)).endswith(b"}"):
                assert received
            longest.value = max(longest.value, time.perf_counter() - sent)
            time.sleep(PING_SECONDS)


@contextmanager
def pinging(url):
    """Gives the longest wait for the health route, as seen from a process that the client's own work cannot delay."""
    context = multiprocessing.get_context("spawn")
    longest = context.RawValue("d")
    process = context.Process(target=ping, args=(url, longest), daemon=True)
    process.start()
    try:
        eventually(lambda: longest.value)
        yield longest
    finally:
        process.kill()


def best_of(action, longest):
    """The least time and the least stall of a few rounds; slow features get one."""
    times, stalls = [], []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_ROUNDS:
        longest.value, started = 0, time.perf_counter()
        check = action()
        times.append(time.perf_counter() - started)
        time.sleep(2 * PING_SECONDS)  # For the last ping to come back.
        stalls.append(longest.value)
        check()
    return min(times), min(stalls)


async def measure(store, outside_url, words=("",)):
    print(f"\n| Feature, on {store} | Full size | A tenth | Full | Longest stall |\n|---|---|--:|--:|--:|")
    with closing(ScriptedModel()) as model:
        async with serving(store, model.origin, agents__max_tool_rounds=100) as server:
            bench = Bench(server.api, server.site.folder, model)
            with pinging(server.api.url) as longest:
                for title, size, unit, prepare in FEATURES:
                    if any(word in title for word in words):
                        prepare(bench, 2)()()  # Loads the connector.
                        small, _ = best_of(prepare(bench, size // 10), longest)
                        large, stall = best_of(prepare(bench, size), longest)
                        figures = " | ".join(f"{seconds * 1000:,.0f} ms" for seconds in (small, large, stall))
                        print(f"| {title} | {size:,} {unit} | {figures} |", flush=True)


if __name__ == "__main__":  # For some of them: python -m benchmarks.features table xlsx
    uvloop.run(measure("sqlite", None, sys.argv[1:] or [""]))
