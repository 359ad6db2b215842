"""Writes the files of `document` nodes."""

import asyncio

import msgspec

from deertrail import jsontext
from deertrail.connectors import Connectors
from deertrail.connectors.documents.page import write_page
from deertrail.connectors.documents.rows import write_rows
from deertrail.connectors.documents.word import write_word
from deertrail.nodes.document import DocumentJob


class Documents:
    def __init__(self, connectors: Connectors) -> None:
        self._limits = connectors.settings.limits

    async def write(self, job: DocumentJob) -> bytes:
        return await asyncio.to_thread(self._write, job)

    def _write(self, job: DocumentJob) -> bytes:
        match job.format:
            case "docx":
                return write_word(job.content, job.title)
            case "html":
                return write_page(job.content, job.title)
            case "markdown":
                return str(job.content).encode()
            case "json":
                return msgspec.json.format(jsontext.encode(job.content)) + b"\n"
            case "csv" | "xlsx":
                return write_rows(job, self._limits)
