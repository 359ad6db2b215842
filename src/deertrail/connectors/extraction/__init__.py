"""Reads files for `extract` nodes."""

import asyncio
import pkgutil
import sys

import anyio
import anyio.to_process

from deertrail.connectors import Connectors
from deertrail.connectors.extraction.kinds import kind_of_file
from deertrail.connectors.extraction.reading import Reading
from deertrail.connectors.extraction.text import read_delimited, read_text
from deertrail.engine.nodes import File
from deertrail.errors import WorkflowError
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes.extract import ReadOptions


class Extraction:
    def __init__(self, connectors: Connectors) -> None:
        self._limits = connectors.settings.limits

    async def read(self, file: File, options: ReadOptions) -> NodeResult:
        reading = Reading(file.name, file.mime_type, file.content, options, self._limits.max_result_bytes)
        kind = await asyncio.to_thread(kind_of_file, reading)
        if kind in ("text", "csv"):
            return await asyncio.to_thread(read_text if kind == "text" else read_delimited, reading)
        # A small file can send a parser off for minutes or gigabytes, and only a process can be stopped.
        try:
            outcome = await anyio.to_process.run_sync(_read_in_process, kind, reading, cancellable=True)
        except anyio.BrokenWorkerProcess:
            raise reading.out_of_memory() from None
        if isinstance(outcome, dict):
            raise WorkflowError.from_json(outcome)
        return outcome


def _read_in_process(kind: str, reading: Reading) -> NodeResult | dict[str, Json]:
    read = pkgutil.resolve_name(f"{__name__}.{kind}:read_{kind}")
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        allowed = reading.max_memory if hard == resource.RLIM_INFINITY else min(reading.max_memory, hard)
        resource.setrlimit(resource.RLIMIT_AS, (allowed, hard))
    try:
        result: NodeResult = read(reading)
    except WorkflowError as refusal:
        return refusal.to_json()
    except MemoryError:
        return reading.out_of_memory().to_json()
    except BaseException as failure:  # noqa: BLE001  Parsers raise anything on a broken file, Rust's panics included.
        return reading.damaged(type(failure).__name__).to_json()
    return result
