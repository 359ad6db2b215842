"""A document's parts: read from templates, and zipped."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

_LEVEL = 3  # Twice as quick as zlib's default, for a slightly larger file.
_PIECE_CHARACTERS = 256 * 1024


@cache
def template(name: str) -> str:
    return (files(__package__) / "parts" / name).read_text(encoding="utf-8")


def pack(parts: Iterable[tuple[str, Iterable[str]]]) -> bytes:
    """A part is packed as it is written, since its XML is many times the size of its text."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive:
        for path, xml in parts:
            with archive.open(path, "w") as part:
                for piece in gathered(xml):
                    part.write(piece.encode())
    return buffer.getvalue()


def gathered(texts: Iterable[str]) -> Iterator[str]:
    """The same text in larger pieces."""
    waiting, size = [], 0
    for text in texts:
        waiting.append(text)
        if (size := size + len(text)) >= _PIECE_CHARACTERS:
            yield "".join(waiting)
            waiting, size = [], 0
    yield "".join(waiting)
