import pytest
import pytest_asyncio

from deertrail.connectors import Connectors
from deertrail.engine.nodes import File
from deertrail.graph.expressions.columns import Column
from deertrail.nodes.document import DocumentJob, DocumentWriter
from deertrail.nodes.extract import FileReader, ReadOptions
from deertrail.settings import Settings


@pytest.fixture
def write():
    async def write(format, content, columns=(), timezone="UTC"):
        writer = await Connectors(Settings()).use(DocumentWriter)
        job = DocumentJob(format, "报告", content, [Column.model_validate(each) for each in columns], timezone)
        return await writer.write(job)

    return write


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def read():
    by_limit = {}

    async def read(name, content, max_result_bytes=None, **options):
        settings = Settings(limits={"max_result_bytes": max_result_bytes}) if max_result_bytes else Settings()
        reader = await by_limit.setdefault(max_result_bytes, Connectors(settings)).use(FileReader)
        content = content.encode() if isinstance(content, str) else content
        return await reader.read(File(name, "application/octet-stream", content), ReadOptions(**options))

    yield read
    for connectors in by_limit.values():
        await connectors.aclose()
