"""What a sandbox answers, as a value or as an error for the user. A reply is as untrusted as the code."""

import asyncio
from dataclasses import dataclass

from deertrail import jsontext
from deertrail.errors import Code, NoAnswerError, WorkflowError
from deertrail.jsontext import Json
from deertrail.settings.limits import Limits
from deertrail.settings.sandbox import SandboxSettings

_INLINE_BYTES = 128 * 1024
_MESSAGE_CHARACTERS = 1000


class KilledError(NoAnswerError):
    """The sandbox's process ended without a word, perhaps through no fault of the code."""

    def __init__(self, cause: str) -> None:
        super().__init__(Code.CODE_FAILED, f"The sandbox stopped before the code had finished: {cause}", retryable=True)


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    line: int | None = None

    def error(self, settings: SandboxSettings, hint: str = "") -> WorkflowError:
        name, message = _short(self.type), _short(self.message)
        text = name + (f" at line {self.line}" if self.line else "") + (f": {message}" if message else "")
        if hint := self._limit_hint(settings) or hint:
            text = f"{text.rstrip('.')}. {hint}"
        return WorkflowError(Code.CODE_FAILED, text, details={"exception": name, "line": self.line})

    def _limit_hint(self, settings: SandboxSettings) -> str:
        if self.type.endswith("MemoryError"):
            return settings.exceeded("max_memory_bytes", "The code needs more bytes of memory").message
        if any(sign in self.message for sign in ("No space left on device", "disk write limit")):
            return settings.exceeded("max_disk_bytes", "The code writes more bytes").message
        if self.type == "BlockingIOError" or "can't start new thread" in self.message:
            return settings.exceeded("max_processes", "The code starts more processes and threads").message
        if "suspension limit" in self.message:
            return settings.exceeded("max_file_operations", "The code reads, writes or sleeps more times").message
        return ""


async def read_value(kind: str, text: bytes, limits: Limits) -> dict[str, Json]:
    """Reads what `guest.entry.call` returned."""
    if kind == "oversized" or len(text) > limits.max_result_bytes:
        raise limits.exceeded("max_result_bytes", "The code's result has more bytes")
    if kind != "value":
        raise WorkflowError(Code.CODE_FAILED, _short(text.decode(errors="replace")))
    try:
        if len(text) <= _INLINE_BYTES:
            value = jsontext.parse(text, limits.max_json_depth)
        else:
            value = await asyncio.to_thread(jsontext.parse, text, limits.max_json_depth)
    except ValueError as error:
        raise WorkflowError(Code.CODE_FAILED, f"The code's result cannot be kept: {error}.") from None
    if not isinstance(value, dict):
        raise WorkflowError(Code.CODE_FAILED, "The code's result is not an object.")
    return value


def out_of_cpu(settings: SandboxSettings) -> WorkflowError:
    return settings.exceeded("max_cpu_seconds", "The code computed for more seconds")


def _short(text: str) -> str:
    return jsontext.clean_text(text if len(text) <= _MESSAGE_CHARACTERS else f"{text[:_MESSAGE_CHARACTERS]}…")
