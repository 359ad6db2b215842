"""Reads files for `extract` nodes."""

import asyncio

from deertrail.connectors import Connectors
from deertrail.connectors.extraction.kinds import kind_of_file
from deertrail.connectors.extraction.process import ReaderProcesses
from deertrail.connectors.extraction.reading import Reading
from deertrail.connectors.extraction.text import read_delimited, read_text
from deertrail.engine.nodes import File
from deertrail.graph.results import NodeResult
from deertrail.nodes.extract import ReadOptions


class Extraction:
    def __init__(self, connectors: Connectors) -> None:
        self._limits = connectors.settings.limits
        self._processes = ReaderProcesses()

    async def read(self, file: File, options: ReadOptions) -> NodeResult:
        reading = Reading(file.name, file.mime_type, file.content, options, self._limits.max_result_bytes)
        kind = await asyncio.to_thread(kind_of_file, reading)
        if kind in ("text", "csv"):
            return await asyncio.to_thread(read_text if kind == "text" else read_delimited, reading)
        return await self._processes.read(kind, reading)

    async def aclose(self) -> None:
        await self._processes.aclose()
