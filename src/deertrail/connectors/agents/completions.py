"""A Chat Completions client. It reads the stream itself, at a small part of an SDK's cost for each token."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import uuid4

import aiohttp
from yarl import URL

from deertrail import jsontext
from deertrail.connectors.agents import wire
from deertrail.connectors.agents.backend import ConfigError, failure
from deertrail.connectors.agents.chat import Reply, ToolCall, refusal, scrubber_for
from deertrail.connectors.agents.prices import Tokens
from deertrail.connectors.scrub import Scrubber
from deertrail.jsontext import Json

OPENAI_URL = "https://api.openai.com/v1"

_BODY_OPTIONS = (
    *("model", "temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "service_tier", "verbosity", "thinking"),
)
_REASONING_KEYS = ("reasoning_content", "reasoning")


class Completions:
    def __init__(self, name: str, options: dict[str, Any], pool: wire.Wire) -> None:
        self._name, self._pool = name, pool
        base = options.get("base_url") or options.get("api_base") or options.get("openai_api_base")
        key = options.get("api_key") or options.get("openai_api_key")
        if not base:
            # The environment's key goes only to the environment's server.
            base, key = os.environ.get("OPENAI_BASE_URL"), key or os.environ.get("OPENAI_API_KEY")
        if not (base or key):
            raise ConfigError(f'The model "{name}" has no server. Set OPENAI_BASE_URL, OPENAI_API_KEY or both.')
        self._credentials = {"options": options, "base": base, "key": key}
        self._headers = {"Content-Type": "application/json"}
        try:
            url = URL(str(base or OPENAI_URL).strip())
            if url.scheme not in ("http", "https") or not url.host:
                raise ValueError
        except ValueError:
            raise ConfigError(f'The address of the model "{name}" should look like https://host/v1.') from None
        if url.user:
            self._headers["Authorization"] = aiohttp.encode_basic_auth(url.user, url.password or "")
        elif key:
            self._headers["Authorization"] = f"Bearer {str(key).strip()}"
        path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = (
            url.with_user(None).with_path(path, keep_query=True).update_query(options.get("default_query") or {})
        )
        self._headers |= {str(name): str(value) for name, value in (options.get("default_headers") or {}).items()}
        silence = options.get("timeout") or options.get("request_timeout")
        self._timeout = aiohttp.ClientTimeout(sock_connect=wire.CONNECT_SECONDS, sock_read=silence and float(silence))
        self._body = _body(options, url)

    @cached_property
    def _scrubber(self) -> Scrubber:
        return scrubber_for(self._credentials | {"headers": self._headers})

    async def stream(self, messages: Sequence[Any], tools: Sequence[Json], reply: Reply) -> None:
        body = self._body | {"messages": messages} | ({"tools": tools} if tools else {})
        try:
            async with self._pool.session.post(
                self._url,
                data=aiohttp.BytesPayload(jsontext.encode(body), content_type="application/json"),
                headers=self._headers,
                timeout=self._timeout,
                proxy=wire.proxy_for(self._url),
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    said = await wire.complaint(response, self._scrubber)
                    raise refusal(self._name, response.status, said, response.headers.get("Retry-After"))
                reply.accepted = True
                await self._read(response, reply)
        except wire.NETWORK_FAULTS as fault:
            cause = wire.brief(str(fault) or type(fault).__name__, self._scrubber)
            message = f'The connection to the model "{self._name}" at {self._url.origin()} failed: {cause}.'
            raise failure(message, retryable=not isinstance(fault, aiohttp.ClientSSLError)) from None
        except (ValueError, TypeError, AttributeError, LookupError):
            raise failure(
                f'The server of the model "{self._name}" does not answer in the Chat Completions format. '
                "Check its address, which usually ends in /v1, and its key and headers."
            ) from None

    async def _read(self, response: aiohttp.ClientResponse, reply: Reply) -> None:
        message, limit = _Message(reply), reply.limits.max_result_bytes
        if response.content_type in ("application/json", "text/html"):  # The server ignored `stream`.
            whole = jsontext.parse(await wire.read_up_to(response, limit))
            self._raise_if_error(whole)
            message.add(whole | {"choices": [choice | {"delta": choice["message"]} for choice in whole["choices"]]})
            return message.finish()
        async for batch in wire.events(response, limit):
            for _, data in batch:
                if data == b"[DONE]":
                    return message.finish()
                if data:
                    frame = jsontext.parse(data)
                    self._raise_if_error(frame)
                    message.add(frame)
            message.flush()
        if not reply.finish:
            raise failure(f'The model "{self._name}" hung up before its reply was complete.', retryable=True)
        return message.finish()

    def _raise_if_error(self, frame: Json) -> None:
        """A server that has already sent 200 reports a failure in a frame."""
        if error := frame.get("error"):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            invalid = isinstance(error, dict) and "invalid" in str(error.get("type"))
            status = int(code) if code.isdecimal() and len(code) == 3 else 400 if invalid else 500
            raise refusal(self._name, status, wire.brief(error, self._scrubber), None)


def _body(options: dict[str, Any], url: URL) -> dict[str, Json]:
    body = {key: options[key] for key in _BODY_OPTIONS if key in options} | {"stream": True}
    if url.host == "api.openai.com" and "max_tokens" in body:  # Its reasoning models refuse the older name.
        body["max_completion_tokens"] = body.pop("max_tokens")
    if options.get("stream_usage", True):
        body["stream_options"] = {"include_usage": True}
    return body | (options.get("model_kwargs") or {}) | (options.get("extra_body") or {})


def _is_json(arguments: str) -> bool:
    """Servers refuse a conversation that holds a call whose arguments they cannot read."""
    try:
        jsontext.parse(arguments)
    except ValueError:
        return False
    return True


class _Message:
    """Gathers the frames of one reply."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._text: list[str] = []
        self._flushed = 0
        self._reasoning: dict[str, list[str]] = {}
        self._calls: list[tuple[ToolCall, list[str]]] = []
        self._by_index: dict[Json, tuple[ToolCall, list[str]]] = {}

    def add(self, frame: Json) -> None:
        if (usage := frame.get("usage")) and (usage.get("prompt_tokens") or usage.get("completion_tokens")):
            sent = max(int(usage.get("prompt_tokens") or 0), 0)
            # Some providers leave reasoning out of `completion_tokens`, but not out of the total.
            made = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - sent, 0)
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self._reply.tokens = Tokens(sent, made, min(int(cached), sent))
        for choice in frame.get("choices") or ():
            self._reply.finish = choice.get("finish_reason") or self._reply.finish
            if delta := choice.get("delta"):
                self._add_delta(delta)

    def _add_delta(self, delta: Json) -> None:
        if text := delta.get("content"):
            if not isinstance(text, str):
                text = "".join(block["text"] for block in text if block.get("type") == "text")
            self._reply.grow(text)
            self._text.append(text)
        for key in _REASONING_KEYS:
            if isinstance(thought := delta.get(key), str):
                self._reply.grow(thought)
                if thought:
                    self._reply.on_reasoning()
                self._reasoning.setdefault(key, []).append(thought)
                break
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)

    def _add_call(self, piece: Json) -> None:
        index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        # Some servers give every call the same index, or none.
        if index not in self._by_index or (call_id and function.get("name") and call_id != self._by_index[index][0].id):
            self._by_index[index] = ToolCall(call_id or f"call_{uuid4().hex[:24]}"), []
            self._calls.append(self._by_index[index])
        call, arguments = self._by_index[index]
        call.name = function.get("name") or call.name
        if "extra_content" in piece:
            call.extra["extra_content"] = piece["extra_content"]
        if more := function.get("arguments"):
            arguments.append(more if isinstance(more, str) else jsontext.dumps(more))
            self._reply.grow(arguments[-1])

    def flush(self) -> None:
        if self._flushed < len(self._text):
            fresh, self._flushed = "".join(self._text[self._flushed :]), len(self._text)
            self._reply.on_text(fresh)

    def finish(self) -> None:
        self.flush()
        message: dict[str, Json] = {"role": "assistant", "content": "".join(self._text)}
        for call, arguments in self._calls:
            call.arguments = "".join(arguments) or "{}"
            self._reply.calls.append(call)
            function = {"name": call.name, "arguments": call.arguments if _is_json(call.arguments) else "{}"}
            message.setdefault("tool_calls", []).append(
                {"id": call.id, "type": "function", "function": function, **call.extra}
            )
        if self._calls:  # In thinking mode, some providers refuse a tool's result without the reasoning before it.
            message |= {key: "".join(pieces) for key, pieces in self._reasoning.items()}
        self._reply.message = message
