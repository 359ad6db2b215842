"""This process's counts. They are plain numbers until a scrape, since prometheus_client's own take a lock each time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prometheus_client import Metric

_BOUNDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 86_400)
_BOUNDS_MS = [round(seconds * 1000) for seconds in _BOUNDS]

_kept: list["Count | Durations"] = []


class Count:
    def __init__(self, name: str, help: str, *labels: str) -> None:
        self._name, self._help, self._labels = f"deertrail_{name}", help, labels
        self._totals: defaultdict[tuple[str, ...], float] = defaultdict(float, {} if labels else {(): 0})
        _kept.append(self)

    def add(self, *labels: str, by: float = 1) -> None:
        self._totals[labels] += by

    def family(self) -> "Metric":
        from prometheus_client.core import CounterMetricFamily

        family = CounterMetricFamily(self._name, self._help, labels=self._labels)
        for labels, total in self._totals.items():
            family.add_metric(labels, total)
        return family


class Durations:
    def __init__(self, name: str, help: str, *labels: str) -> None:
        self._name, self._help, self._labels = f"deertrail_{name}", help, labels
        self._series: defaultdict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * (len(_BOUNDS_MS) + 2))
        """A count for each bound and one for what is above them all, then the sum."""
        _kept.append(self)

    def observe(self, labels: tuple[str, ...], millis: int) -> None:
        series = self._series[labels]
        series[bisect_left(_BOUNDS_MS, millis)] += 1
        series[-1] += millis

    def family(self) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        family = HistogramMetricFamily(self._name, self._help, labels=self._labels)
        bounds = [*(str(bound / 1000) for bound in _BOUNDS_MS), "+Inf"]
        for labels, (*counts, millis) in self._series.items():
            family.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), millis / 1000)
        return family


RUN_SECONDS = Durations("run_duration_seconds", "Runs that ended, by the time from their creation.", "status")
NODE_SECONDS = Durations("node_duration_seconds", "Node attempts that ended, by their time.", "type", "status")
NODE_ERRORS = Count("node_errors", "Node attempts that failed.", "type", "code")
STREAM_RECONNECTS = Count("stream_reconnects", "Event streams that were opened with a cursor.")
STREAM_REPLAYED = Count("stream_replayed_events", "Events that streams had to catch up on when they opened.")
CLAIMS = Count("claims", "Times that this worker took a run.")
LEASES_EXPIRED = Count("leases_expired", "Runs that this worker found without their worker.")
DUPLICATES = Count("duplicates_prevented", "Times that work was kept from being done twice.", "by")
SQL_QUERIES = Count("sql_queries", "Queries of sql_read nodes, as `completed` or by their error's code.", "status")
SQL_ROWS = Count("sql_rows", "Rows that sql_read nodes were given.")
HTTP_REQUESTS = Count("http_requests", "Requests of http nodes, by the answer's status, or `none`.", "status")
SANDBOX_TIMEOUTS = Count("sandbox_timeouts", "Attempts of code nodes that ran out of time.")
TOKENS = Count("llm_tokens", "Tokens that agent nodes used.", "direction")
COST = Count("llm_cost_usd", "What those tokens cost, where the price is known.")

_stream_lags: set[Callable[[], int]] = set()


def stream_opened(after: int, last_seq: int) -> None:
    STREAM_RECONNECTS.add(by=after > 0)
    STREAM_REPLAYED.add(by=max(last_seq - after, 0))


@contextmanager
def streaming(lag: Callable[[], int]) -> Iterator[None]:
    _stream_lags.add(lag)
    try:
        yield
    finally:
        _stream_lags.remove(lag)


class _Scrape:
    def __init__(self, runs: Mapping[str, int], workers: int) -> None:
        self._runs, self._workers = runs, workers

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import PROCESS_COLLECTOR
        from prometheus_client.core import GaugeMetricFamily as Gauge

        runs = Gauge("deertrail_runs", "Runs that have not ended, in the whole installation.", labels=["status"])
        for status, count in self._runs.items():
            runs.add_metric([status], count)
        yield runs
        yield Gauge("deertrail_workers", "Workers that hold a lease, in the whole installation.", self._workers)
        yield Gauge("deertrail_streams", "Event streams that are open.", len(_stream_lags))
        lag = max([0, *(lag() for lag in _stream_lags)])
        yield Gauge("deertrail_stream_lag_events", "How far the slowest open stream is behind its run.", lag)
        yield from (each.family() for each in _kept)
        yield from PROCESS_COLLECTOR.collect()


def exposition(runs: Mapping[str, int], workers: int) -> bytes:
    """In Prometheus's text format."""
    from prometheus_client import generate_latest

    return generate_latest(_Scrape(runs, workers))
