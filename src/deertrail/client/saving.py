"""Puts a run's file on the disk."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deertrail.errors import Code, WorkflowError

_LEAVES_THE_FOLDER = re.compile(r"[/\\:\x00-\x1f]")


@contextmanager
def new_file(folder: Path, name: str) -> Iterator[BinaryIO]:
    """Never another file, nor outside the folder: a name that is taken gets a number. A failure leaves nothing."""
    wanted = folder / (_LEAVES_THE_FOLDER.sub("_", name).strip(" .") or "file")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        target = _create(wanted)
        try:
            with target:
                yield target
        except BaseException:
            Path(target.name).unlink()
            raise
    except OSError as fault:
        message = f"{wanted} cannot be saved: {fault.strerror}. It is kept with its run."
        raise WorkflowError(Code.UNAVAILABLE, message) from None


def _create(wanted: Path) -> BinaryIO:
    for number in itertools.count(1):
        try:
            return (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted).open("xb")
        except FileExistsError:
            continue
    raise AssertionError
