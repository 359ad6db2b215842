"""Chooses the client for a model's `use`. Providers with a protocol of their own come through LangChain."""

import pkgutil
from collections.abc import Sequence
from contextlib import aclosing
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from deertrail import jsontext
from deertrail.connectors.agents import wire
from deertrail.connectors.agents.backend import ConfigError, failure
from deertrail.connectors.agents.chat import ChatModel, Reply, ToolCall, refusal, scrubber_for
from deertrail.connectors.agents.completions import Completions
from deertrail.connectors.agents.prices import Tokens
from deertrail.connectors.agents.profiles import OPENAI, Profile
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_DEEPSEEK = {"deerflow.models.patched_deepseek", "langchain_deepseek"}
_CHAT_COMPLETIONS = _DEEPSEEK | {
    f"deerflow.models.{module}"
    for module in (
        "patched_openai",
        "patched_minimax",
        "patched_mimo",
        "patched_stepfun",
        "vllm_provider",
        "mindie_provider",
    )
}
_CLAUDE = "deerflow.models.claude_provider"
_CLAUDE_ONLY = {"enable_prompt_caching", "prompt_cache_size", "auto_thinking_budget", "retry_max_attempts"}
_EXTRAS = {"langchain_anthropic": "anthropic", "langchain_google_genai": "google", "langchain_ollama": "ollama"}
_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason")
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "safety", "refusal", "recitation", "prohibited_content"}
_NETWORK_FAULTS = {"APIConnectionError", "TransportError", "ConnectionError", "TimeoutError"}


def chat_model(profile: Profile, options: dict[str, Any], pool: wire.Wire) -> ChatModel:
    """May import a provider's package: call it off the event loop."""
    module = profile.use.partition(":")[0]
    if module in _DEEPSEEK and not (options.get("base_url") or options.get("api_base")):
        key = profile.variables.get("DEEPSEEK_API_KEY")
        options = {"api_key": key} | options | {"base_url": "https://api.deepseek.com/v1"}
    try:
        if (profile.use == OPENAI or module in _CHAT_COMPLETIONS) and not options.get("use_responses_api"):
            return Completions(profile.name, options, pool)
        use = OPENAI if module in _CHAT_COMPLETIONS else profile.use
        if module == _CLAUDE:
            use, options = "langchain_anthropic:ChatAnthropic", _for_anthropic(options)
        return _through_langchain(profile.name, use, jsontext.dumps(options))
    except (ValueError, TypeError, AttributeError) as error:
        cause = wire.brief(str(error).split("[type=")[0], scrubber_for(options))
        raise ConfigError(f'The entry of the model "{profile.name}" cannot be used: {cause}.', "model") from None


def _for_anthropic(options: dict[str, Any]) -> dict[str, Any]:
    """DeerFlow's Claude class has keys of its own, and gives thinking most of the reply unless told how much."""
    options = {key: value for key, value in options.items() if key not in _CLAUDE_ONLY}
    if options.get("thinking", {}).get("type") == "enabled":
        options["thinking"] = {"budget_tokens": int(options.get("max_tokens", 8192) * 0.8)} | options["thinking"]
    return options


@lru_cache(maxsize=64)
def _through_langchain(name: str, use: str, options_text: str) -> "_LangChainModel":
    package = use.partition(":")[0].partition(".")[0]
    try:
        model_class = pkgutil.resolve_name(use)
    except ImportError:
        remedy = f'Install deertrail with its "{_EXTRAS[package]}" extra' if package in _EXTRAS else "Install it"
        if package == "deerflow":
            remedy = "Run the agent on DeerFlow's Gateway, or choose another model"
        raise ConfigError(f'The model "{name}" needs {use}, which is not installed. {remedy}.', "model") from None
    options = jsontext.decode(options_text)
    if "max_retries" in model_class.model_fields:
        options["max_retries"] = 0  # The engine is the only layer that retries.
    if "stream_usage" in model_class.model_fields:
        options.setdefault("stream_usage", True)
    if "api_base" in options:
        options.setdefault("base_url", options.pop("api_base"))
    try:
        return _LangChainModel(name, model_class(**options), options)
    except Exception as error:
        raise ValueError(str(error)) from error


class _LangChainModel:
    def __init__(self, name: str, model: "BaseChatModel", options: dict[str, Any]) -> None:
        self._name, self._model, self._scrubber = name, model, scrubber_for(options)

    async def stream(self, messages: Sequence[Any], tools: Sequence[Json], reply: Reply) -> None:
        from langchain_core.messages import AIMessageChunk, message_chunk_to_message
        from langchain_core.messages.ai import add_ai_message_chunks
        from langsmith import tracing_context

        chunks: list[AIMessageChunk] = []
        try:
            model: Any = self._model.bind_tools(tools) if tools else self._model
            with tracing_context(enabled=False):
                async with aclosing(model.astream(messages)) as stream:
                    async for chunk in stream:
                        reply.accepted = True
                        chunks.append(chunk)
                        if text := jsontext.clean_text(str(chunk.text)):
                            reply.grow(text)
                            reply.on_text(text)
        except WorkflowError:
            raise
        except Exception as error:  # noqa: BLE001 - each provider's SDK has its own errors
            raise self._translate(error) from None
        whole = add_ai_message_chunks(*chunks)
        reply.message = message_chunk_to_message(whole)
        reply.finish = finish_reason(whole.response_metadata)
        reply.calls = [
            ToolCall(call["id"] or "", call["name"] or "", call["args"] or "{}") for call in whole.tool_call_chunks
        ]
        if usage := whole.usage_metadata:
            cached = usage.get("input_token_details", {}).get("cache_read") or 0
            reply.tokens = Tokens(usage["input_tokens"], usage["output_tokens"], min(cached, usage["input_tokens"]))
        if not reply.finish:
            raise failure(f'The model "{self._name}" hung up before its reply was complete.', retryable=True)

    def _translate(self, error: Exception) -> WorkflowError:
        said = wire.brief(getattr(error, "body", None) or str(error) or type(error).__name__, self._scrubber)
        for cause in filter(None, (error, error.__cause__)):
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
            if isinstance(status, int) and status >= 400:
                headers = getattr(getattr(cause, "response", None), "headers", {})
                return refusal(self._name, status, said, headers.get("Retry-After"))
        lost = any(kind.__name__ in _NETWORK_FAULTS for kind in type(error).__mro__)
        return failure(f'The call to the model "{self._name}" failed: {said}.', retryable=lost)


def finish_reason(metadata: dict[str, Any]) -> str | None:
    """The reason in a LangChain message's `response_metadata`, in Chat Completions' words."""
    given = (metadata.get("incomplete_details") or {}).get("reason") or next(
        (metadata[key] for key in (*_FINISH_KEYS, "status") if metadata.get(key)), ""
    )
    reason = str(given).lower()
    return "length" if reason in _CUT_OFF else "content_filter" if reason in _FILTERED else reason or None
