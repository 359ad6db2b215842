"""Where artifacts' bytes are kept. A blob's name is its artifact's id, never anything that a user wrote."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from deertrail.errors import Code, WorkflowError, not_found
from deertrail.settings import Settings

CHUNK_BYTES = 1024 * 1024


class Blobs(Protocol):
    async def put(self, id: str, content: BinaryIO) -> None:
        """Returns once the blob is durable."""

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        """Fails now, not in mid-stream, if the blob is not there."""

    async def delete(self, id: str) -> None: ...


def open_blobs(settings: Settings) -> Blobs:
    return BucketBlobs(settings.artifacts_url) if settings.artifacts_url else FolderBlobs(settings.home / "artifacts")


@contextmanager
def _explained(id: str, library_fault: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise not_found("file", id) from None
    except (OSError, library_fault) as fault:
        reason = getattr(fault, "strerror", None) or type(fault).__name__
        raise WorkflowError(Code.UNAVAILABLE, f"The artifact store failed: {reason}.", retryable=True) from fault


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, id: str, content: BinaryIO) -> None:
        with _explained(id):
            await asyncio.to_thread(self._write, self._path(id), content)

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        with _explained(id):
            return _chunks(await asyncio.to_thread(self._path(id).open, "rb"))

    async def delete(self, id: str) -> None:
        with _explained(id):
            await asyncio.to_thread(self._path(id).unlink, missing_ok=True)

    def _path(self, id: str) -> Path:
        return self._folder / id[-2:] / id

    def _write(self, path: Path, content: BinaryIO) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        for folder in (path.parent, self._folder) if os.name == "posix" else ():
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk


class BucketBlobs:
    def __init__(self, url: str) -> None:
        try:
            from obstore.exceptions import BaseError
            from obstore.store import from_url
        except ImportError:
            raise WorkflowError(Code.UNAVAILABLE, 'DEERTRAIL_ARTIFACTS_URL needs the extra "s3". Install it.') from None
        self._store = from_url(url)
        self._fault = BaseError

    async def put(self, id: str, content: BinaryIO) -> None:
        with _explained(id, self._fault):
            await self._store.put_async(id, content)

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        with _explained(id, self._fault):
            found = await self._store.get_async(id)
        return (bytes(chunk) async for chunk in found.stream(CHUNK_BYTES))

    async def delete(self, id: str) -> None:
        with _explained(id, self._fault), suppress(FileNotFoundError):
            await self._store.delete_async(id)
