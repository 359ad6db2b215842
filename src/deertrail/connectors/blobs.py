"""Where artifacts' bytes are kept. A blob's name is its artifact's id, never anything that a user wrote."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO, Protocol

from deertrail.errors import Code, WorkflowError, not_found
from deertrail.settings import Settings

CHUNK_BYTES = 1024 * 1024
_BUCKET_FAULTS = {
    "FileNotFoundError": "its bucket does not exist",
    "PermissionDeniedError": "it refuses the credentials",
    "UnauthenticatedError": "it refuses the credentials",
}

log = logging.getLogger(__name__)


class Blobs(Protocol):
    async def put(self, id: str, content: BinaryIO) -> None:
        """Returns once the blob is durable."""

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        """Fails now, not in mid-stream, if the blob is not there."""

    async def delete(self, id: str) -> None: ...


def open_blobs(settings: Settings) -> Blobs:
    return BucketBlobs(settings.artifacts_url) if settings.artifacts_url else FolderBlobs(settings.home / "artifacts")


@contextmanager
def _explained(wanted_id: str | None = None, library_fault: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (OSError, library_fault) as fault:
        if wanted_id and isinstance(fault, FileNotFoundError):
            raise not_found("file", wanted_id) from None
        log.warning("The artifact store failed: %s", str(fault).partition("\n")[0])
        reason = getattr(fault, "strerror", None) or _BUCKET_FAULTS.get(type(fault).__name__, "it cannot be reached")
        message = f"The artifact store failed: {reason}. The server's log has the details."
        raise WorkflowError(Code.UNAVAILABLE, message, retryable=True) from fault


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, id: str, content: BinaryIO) -> None:
        with _explained():
            await asyncio.to_thread(self._write, self._path(id), content)

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        with _explained(id):
            return _chunks(await asyncio.to_thread(self._path(id).open, "rb"))

    async def delete(self, id: str) -> None:
        with _explained():
            await asyncio.to_thread(self._path(id).unlink, missing_ok=True)

    def _path(self, id: str) -> Path:
        return self._folder / id[-2:] / id

    def _write(self, path: Path, content: BinaryIO) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            path.unlink(missing_ok=True)  # No record will name it, so it would keep a full disk full.
            raise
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
        try:
            self._store = from_url(
                url,
                # Plain HTTP is used only for an endpoint that says http://. The library's 30 s for a whole request
                # would cut a large download short, so it is silence that is limited.
                client_options={"allow_http": True, "timeout": "24h", "read_timeout": "60s"},
                retry_config={"max_retries": 10, "backoff": {"max_backoff": timedelta(seconds=1)}},
            )
        except (BaseError, ValueError):
            message = "DEERTRAIL_ARTIFACTS_URL must look like s3://bucket/prefix, and the AWS_… variables be valid."
            raise WorkflowError(Code.INPUT_INVALID, message) from None
        self._fault = BaseError

    async def put(self, id: str, content: BinaryIO) -> None:
        with _explained(None, self._fault):
            await self._store.put_async(id, content)

    async def stream(self, id: str) -> AsyncIterator[bytes]:
        with _explained(id, self._fault):
            found = await self._store.get_async(id)

        async def chunks() -> AsyncIterator[bytes]:
            with _explained(id, self._fault):
                async for chunk in found.stream(CHUNK_BYTES):
                    yield bytes(chunk)

        return chunks()

    async def delete(self, id: str) -> None:
        with _explained(None, self._fault), suppress(FileNotFoundError):
            await self._store.delete_async(id)
