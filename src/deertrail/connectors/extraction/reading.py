"""One file being read, with its limits and the ways to refuse it."""

from dataclasses import dataclass, field
from typing import ClassVar

from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.nodes.extract import ReadOptions

_SETTING = "DEERTRAIL_LIMITS__MAX_RESULT_BYTES"
_GB = 1024**3


@dataclass
class Reading:
    FILE_FACTOR: ClassVar[int] = 8
    """A file may unpack to this many times the size of a result, since markup and pictures are most of it."""

    name: str
    mime_type: str
    content: bytes = field(repr=False)
    options: ReadOptions
    max_result_bytes: int
    warnings: list[str] = field(default_factory=list)

    @property
    def max_memory(self) -> int:
        return max(2 * _GB, 64 * self.max_result_bytes)

    def refuse(self, why: str) -> WorkflowError:
        """`why` goes on from the file's name: the cause, then the remedy."""
        return WorkflowError(Code.INPUT_INVALID, f'"{self.name}" {why}')

    def damaged(self, sign: str) -> WorkflowError:
        return self.refuse(f"is damaged or incomplete ({sign}). Open it, save it again and upload the new copy.")

    def encrypted(self) -> WorkflowError:
        return self.refuse("is encrypted with a password. Save a copy without the password and upload that.")

    def out_of_memory(self) -> WorkflowError:
        what = f'The reader of "{self.name}" stopped: the file is damaged, or needs more bytes of memory'
        return over_limit(what, self.max_memory, f"{_SETTING} (64 times that, and at least 2 GB)")

    def check_result_size(self, size: int, unit: str = "bytes of text") -> None:
        if size > self.max_result_bytes:
            raise over_limit(f'"{self.name}" holds more {unit}', self.max_result_bytes, _SETTING)

    def check_unpacked_size(self, size: int) -> None:
        if size > (limit := self.max_result_bytes * self.FILE_FACTOR):
            raise over_limit(
                f'"{self.name}" unpacks to more bytes', limit, f"{_SETTING} ({self.FILE_FACTOR} times that)"
            )
