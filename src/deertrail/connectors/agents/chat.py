"""One call to a chat model: what it takes, what it gives back, and how it is counted."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import unquote

from deertrail import jsontext
from deertrail.connectors.agents.prices import Tokens
from deertrail.connectors.agents.wire import is_transient
from deertrail.connectors.scrub import Scrubber
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.settings.limits import Limits

_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@|://([^/:@\s]+)@")
_URL_QUERY = re.compile(r"[?&]([^=&\s]+)=([^&\s]+)")
_ABOUT_TOOLS = re.compile(r" answered (400|404|422|500|501): .*\b(tools?\b|tool_choice|function.call)", re.IGNORECASE)
_BYTES_A_TOKEN = 4
_IMAGE_TOKENS = 1000
_REMEDIES = {
    401: " Check the key (OPENAI_API_KEY, or the model's api_key).",
    404: " Check the model's name and the server's address, which usually ends in /v1.",
}


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: dict[str, Json] = field(default_factory=dict)
    """What the provider wants sent back with the call, such as Gemini's thought signature."""


@dataclass
class Reply:
    """Filled in as the stream arrives, so that a call which fails halfway can still be counted."""

    on_text: Callable[[str], None]
    limits: Limits
    on_reasoning: Callable[[], None] = lambda: None
    """Called when reasoning arrives apart from the text."""
    calls: list[ToolCall] = field(default_factory=list)
    finish: str | None = None
    tokens: Tokens | None = None
    accepted: bool = False
    """Whether the provider took the request, and so will charge for it."""
    size: int = 0
    message: Any = None
    """The reply as its provider wants it sent back in the next round. It may hold reasoning: never store it."""

    def grow(self, text: str) -> None:
        self.size += len(text) if text.isascii() else len(text.encode())
        if self.size > self.limits.max_result_bytes:
            raise self.limits.exceeded("max_result_bytes", "The model's reply has more bytes")

    def counted(self, messages: Sequence[Any], tools: Sequence[Json]) -> Tokens:
        """The provider's count, or else an estimate."""
        if self.tokens or not self.accepted:
            return self.tokens or Tokens()
        sent = sum(_size(message) for message in messages) + (len(jsontext.encode(tools)) if tools else 0)
        return Tokens(estimate(sent), estimate(self.size))


def estimate(size: int) -> int:
    """About how many tokens that many bytes are."""
    return -(-size // _BYTES_A_TOKEN)


def _size(message: Any) -> int:
    content = (message.get("content") if isinstance(message, dict) else message.content) or ""
    if isinstance(content, str):
        return len(content.encode())
    return sum(
        _IMAGE_TOKENS * _BYTES_A_TOKEN if "image_url" in block else len(jsontext.encode(block)) for block in content
    )


class ChatModel(Protocol):
    async def stream(self, messages: Sequence[Any], tools: Sequence[Json], reply: Reply) -> None:
        """Makes one request, with messages and tools as in Chat Completions. Cancelling closes the connection."""


def secrets_in(settings: Json, name: str = "") -> Iterator[str]:
    """The values under names like `api_key`, and the credentials inside addresses."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from secrets_in(value, str(key))
    elif isinstance(settings, list):
        for before, value in zip([name, *settings], settings, strict=False):
            is_flag = isinstance(before, str) and before.startswith("-")
            yield from secrets_in(value, before if is_flag else name)
    elif isinstance(settings, str):
        if _SECRET_NAME.search(name) and not name.endswith(("_url", "_field")):
            yield settings
        for password in _URL_PASSWORD.findall(settings):
            yield unquote("".join(password))
        yield from (unquote(value) for key, value in _URL_QUERY.findall(settings) if _SECRET_NAME.search(key))
        if settings.startswith("-") and _SECRET_NAME.search((flag := settings.partition("="))[0]):
            yield flag[2]


def refusal(model: str, status: int, complaint: str, retry_after: str | None) -> WorkflowError:
    from_server = f'The server of the model "{model}" answered {status}: {complaint}.'
    return WorkflowError(
        Code.AGENT_FAILED,
        from_server + _REMEDIES.get(status, ""),
        retryable=is_transient(status),
        retry_after=float(retry_after) if retry_after and retry_after.isdecimal() else None,
        details={"status": status},
    )


def refuses_tools(error: WorkflowError) -> bool:
    """Whether a `refusal` is that of a server, or a model, that cannot be offered tools."""
    return bool(_ABOUT_TOOLS.search(error.message))


def scrubber_for(settings: Json) -> Scrubber:
    return Scrubber(secrets_in(settings))
