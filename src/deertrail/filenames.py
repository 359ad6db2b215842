"""Naming a run's files: safely anywhere, and without overwriting on a user's disk."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import clean_text

MAX_NAME_BYTES = 200

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|\u202a-\u202e\u2066-\u2069]')


def safe_name(name: str) -> str:
    """Fit to save under on any system, and to stand in a header. It cannot leave its folder."""
    name = _NOT_IN_A_NAME.sub("_", clean_text(name)).strip(" .") or "file"
    if len(name.encode()) > MAX_NAME_BYTES:
        ending = name[name.rfind(".") :] if "." in name[-12:] else ""
        name = name.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending
    return name


@contextmanager
def new_file(folder: Path, name: str, run_id: str) -> Iterator[BinaryIO]:
    """Never another file, nor outside the folder: a name that is taken gets a number. A failure leaves nothing."""
    wanted = folder / safe_name(name)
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
        message = f"{wanted} cannot be saved: {fault.strerror}. It is kept with the run {run_id}."
        raise WorkflowError(Code.UNAVAILABLE, message) from None


def _create(wanted: Path) -> BinaryIO:
    for number in itertools.count(1):
        try:
            return (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted).open("xb")
        except FileExistsError:
            continue
    raise AssertionError
