"""The files that go into a sandbox, and those that come out."""

import asyncio
import mimetypes
import os
import re
import shutil
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager
from pathlib import Path

from deertrail.connectors.sandbox.janitor import Janitor
from deertrail.engine.nodes import File
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import clean_text
from deertrail.settings import Settings

_NAME_BYTES = 200

# Python knows these only if the host has a mime.types file, and slim images have none.
_OFFICE = "application/vnd.openxmlformats-officedocument"
mimetypes.add_type(f"{_OFFICE}.spreadsheetml.sheet", ".xlsx")
mimetypes.add_type(f"{_OFFICE}.wordprocessingml.document", ".docx")
mimetypes.add_type("text/markdown", ".md")


class Workspaces:
    """A private folder on the host for each call, made and removed off the event loop."""

    def __init__(self, janitor: Janitor) -> None:
        self._janitor = janitor
        self._threads = ThreadPoolExecutor(4, "sandbox-files")

    @asynccontextmanager
    async def open(self, files: Sequence[File], furnish: Callable[[Path], None]) -> AsyncIterator[Path]:
        """The folder has `inputs`, with the files, and whatever `furnish` adds."""
        folder = self._janitor.new_folder()
        made = self._threads.submit(_make, folder, files, furnish)
        try:
            try:
                await asyncio.wrap_future(made)
            except OSError as error:
                message = f"The sandbox's files could not be set up: {error.strerror}. Check the worker's TMPDIR."
                raise WorkflowError(Code.UNAVAILABLE, message, retryable=True) from error
            yield folder
        finally:
            self._threads.submit(_remove, folder, made)

    def close(self) -> None:
        self._threads.shutdown()


def _make(folder: Path, files: Sequence[File], furnish: Callable[[Path], None]) -> None:
    folder.mkdir(0o700)
    (folder / "inputs").mkdir()
    taken: set[str] = set()
    for file in files:
        (folder / "inputs" / _free_name(file.name, taken)).write_bytes(file.content)
    furnish(folder)


def _remove(folder: Path, made: Future[None]) -> None:
    if not made.cancelled():
        wait([made])
    shutil.rmtree(folder, ignore_errors=True)


def _free_name(wanted: str, taken: set[str]) -> str:
    """A plain file name; the second `a.csv` is `a_2.csv`."""
    safe = re.sub(r"[/\\:\x00-\x1f]" if os.name == "nt" else r"[/\\\x00-\x1f]", "_", clean_text(wanted))
    safe = safe.encode()[-_NAME_BYTES:].decode(errors="ignore")
    name = first = Path(safe if safe.strip(". ") else "file")
    count = 1
    while name.name.casefold() in taken:
        count += 1
        name = first.with_stem(f"{first.stem}_{count}")
    taken.add(name.name.casefold())
    return name.name


async def collect_outputs(folder: Path, settings: Settings) -> list[File]:
    """Reads /outputs. Nothing may still be running that could change it."""
    try:
        with os.scandir(folder) as entries:
            if not any(entries):
                return []
        return await asyncio.to_thread(_read_outputs, folder, settings)
    except OSError as error:
        raise WorkflowError(Code.CODE_FAILED, f"A file in /outputs cannot be read: {error.strerror}.") from None


def _read_outputs(folder: Path, settings: Settings) -> list[File]:
    paths, size = [], 0
    for path, status in _walk(folder):
        if not stat.S_ISREG(status.st_mode):
            name = clean_text(path.relative_to(folder).as_posix())
            message = f"/outputs/{name} is a link or a special file. Write ordinary files there."
            raise WorkflowError(Code.CODE_FAILED, message)
        paths.append(path)
        size += status.st_size  # which sparse and hard-linked files can push past the folder's capacity
        if len(paths) > settings.limits.max_artifacts:
            raise settings.limits.exceeded("max_artifacts", "/outputs has more files")
        if size > settings.sandbox.max_disk_bytes:
            raise settings.sandbox.exceeded("max_disk_bytes", "The files in /outputs have more bytes")
    taken: set[str] = set()
    names = {path: _free_name(path.relative_to(folder).as_posix(), taken) for path in sorted(paths)}
    return [
        File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", path.read_bytes())
        for path, name in names.items()
    ]


def _walk(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Everything under the folder but folders, with no link followed."""
    folders = [folder]
    while folders:
        for path in folders.pop().iterdir():
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                folders.append(path)
            else:
                yield path, status
