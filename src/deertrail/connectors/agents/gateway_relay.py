"""Turns what a Gateway run streams into deltas, tool events and usage, each once, whatever was lost or repeated."""

from collections.abc import Iterable

from deertrail.connectors.agents.backend import Attempt, failure
from deertrail.connectors.agents.chat import estimate
from deertrail.connectors.agents.prices import Tariff, Tokens
from deertrail.connectors.agents.tool import summary
from deertrail.connectors.agents.voice import ThinkFilter
from deertrail.connectors.scrub import Scrubber
from deertrail.errors import WorkflowError
from deertrail.jsontext import Json

# DeerFlow's tools that only look, or that touch only the thread's own files, which go when the thread does.
_REPEATABLE = {
    *("ls", "glob", "grep", "read_file", "view_image", "list_uploaded_files", "review_skill_package", "tool_search"),
    *("web_search", "web_fetch", "image_search", "present_files", "ask_clarification", "write_todos"),
}
_FILE_WRITERS = {"write_file", "str_replace"}
_THREAD_FILES = "/mnt/user-data/"


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    blocks = ({"type": "text", "text": block} if isinstance(block, str) else block for block in content)
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def broke_off() -> WorkflowError:
    return failure("The Gateway's model broke off in the middle of its answer.", retryable=True)


class Relay:
    def __init__(self, attempt: Attempt, tariff: Tariff | None, scrubber: Scrubber) -> None:
        self._attempt, self._tariff, self._scrubber = attempt, tariff, scrubber
        self.has_heard = False
        self.fallback: Json = None
        """The flags of the text that the Gateway puts in the place of a failed model call."""
        self._streamed: set[str] = set()
        self._message_id: str | None = None
        self._filter = ThinkFilter(self._speak)
        self._said: list[str] = []
        """What has been streamed since the last tool call."""
        self._repeat = ""
        """The part of it that the Gateway, having retried its model, has yet to send again."""
        self._has_hole = False
        self._calls: dict[Json, dict[str, str]] = {}
        self._started: dict[str, str] = {}
        self._finished: set[str] = set()
        self._spent = Tokens()
        self._unreported_bytes = 0
        attempt.voice.next_message()

    @property
    def used_tools(self) -> bool:
        return bool(self._started)

    def has_streamed(self, message: Json) -> bool:
        return message.get("id") in self._streamed

    async def hear(self, event: bytes, data: Json) -> None:
        self.has_heard = True
        if event == b"messages":
            await self._message(data[0], data[1].get("langgraph_node"))
        elif event == b"gap":
            # Nothing more is said until the answer is known: what follows may be the middle of a `<think>` block.
            self._has_hole = True
            self._calls = {}
        elif event == b"custom" and isinstance(data, dict) and data.get("type") == "llm_retry":
            self._calls = {}
            self._attempt.work.progress("The Gateway is calling its model again.", phase="model_retry")

    async def _message(self, message: Json, node: str | None) -> None:
        if message["type"] == "tool":
            await self._tool_result(message)
        elif node != "model":
            return
        elif message["type"] == "AIMessageChunk":
            await self._chunk(message)
        elif (message.get("additional_kwargs") or {}).get("deerflow_error_fallback"):
            self.fallback = message["additional_kwargs"]

    async def _chunk(self, chunk: Json) -> None:
        if chunk["id"] != self._message_id:
            self.count_unreported()
            self._message_id, self._calls = chunk["id"], {}
            self._streamed.add(chunk["id"])
            self._filter, self._repeat = ThinkFilter(self._speak), "".join(self._said)
        text = text_of(chunk)
        self._unreported_bytes += len(text.encode())
        if text and not self._has_hole:
            self._filter.feed(text)
        for piece in chunk.get("tool_call_chunks") or ():
            call = self._calls.setdefault(piece.get("index"), {"id": "", "name": "", "args": ""})
            call |= {key: piece[key] for key in ("id", "name") if piece.get(key)}
            call["args"] += piece.get("args") or ""
            # The name comes first, which leaves time to commit before the Gateway has the whole call.
            if piece.get("name") and piece["name"] not in _REPEATABLE | _FILE_WRITERS:
                await self._attempt.work.begin_effect()
        if usage := chunk.get("usage_metadata"):
            self._unreported_bytes = 0
            cached = (usage.get("input_token_details") or {}).get("cache_read") or 0
            self._spend(Tokens(usage["input_tokens"], usage["output_tokens"], min(cached, usage["input_tokens"])))
        if chunk.get("chunk_position") == "last":
            await self._start_calls()

    async def _start_calls(self) -> None:
        calls, self._calls = [call for call in self._calls.values() if call["id"] and call["name"]], {}
        if calls and not self._has_hole:
            self._filter.close()
            self._new_paragraph()
        for call in calls:
            await self._start(call["id"], call["name"], summary(call["args"] or "{}"))

    async def _start(self, id: str, name: str, arguments: Json) -> None:
        if id in self._started:
            return
        self._started[id] = name
        path = str(arguments.get("path")) if isinstance(arguments, dict) else ""
        in_thread = name in _FILE_WRITERS and path.startswith(_THREAD_FILES) and ".." not in path
        if name not in _REPEATABLE and not in_thread:
            await self._attempt.work.begin_effect()
        self._attempt.work.tool_started(id, name, self._scrubber.json(arguments))

    async def _tool_result(self, message: Json) -> None:
        await self._start_calls()
        call_id = message["tool_call_id"]
        if call_id in self._finished:
            return
        await self._start(call_id, message.get("name") or "", None)
        self._finished.add(call_id)
        # A tool that failed can still have the status "success".
        verdict = (message.get("additional_kwargs") or {}).get("deerflow_tool_meta") or {}
        status = "error" if "error" in (message.get("status"), verdict.get("status")) else "success"
        output = summary(self._scrubber.text(text_of(message)))
        self._attempt.work.tool_finished(call_id, self._started[call_id], status, output)

    async def note_tools(self, messages: Iterable[Json]) -> None:
        """Reports the calls in the thread's state that the stream did not bring."""
        for message in messages:
            if message["type"] == "tool":
                await self._tool_result(message)
            for call in message.get("tool_calls") or ():
                await self._start(call["id"], call["name"], call["args"])

    async def catch_up(self, messages: Iterable[Json], run: Json) -> None:
        await self.note_tools(messages)
        # The totals also hold what was lost in a gap, and the Gateway's own calls for a title or a summary.
        sent, made = run.get("total_input_tokens") or 0, run.get("total_output_tokens") or 0
        missing = Tokens(max(sent - self._spent.input, 0), max(made - self._spent.output, 0))
        if missing == Tokens():
            self.count_unreported()
        else:
            self._unreported_bytes = 0
            self._spend(missing)

    def count_unreported(self) -> None:
        """A call that was cut off reports no usage, but is paid for."""
        if self._unreported_bytes and not self._has_hole:
            tokens, self._unreported_bytes = Tokens(0, estimate(self._unreported_bytes)), 0
            self._attempt.work.spend(0, tokens.output, self._tariff(tokens) if self._tariff else None)

    def finish(self, message: Json) -> str:
        """The answer in the last message. Whatever part of it has not been streamed is streamed now."""
        pieces: list[str] = []
        whole = ThinkFilter(pieces.append)
        whole.feed(text_of(message))
        answer, text, said = whole.close(), "".join(pieces), "".join(self._said)
        if whole.spoke_reasoning:
            self._attempt.warn("The Gateway's model streamed reasoning with no opening tag.")
        self._repeat = said
        if not text.startswith(said):
            self._start_again()
        self._speak(text)
        return answer

    def _spend(self, tokens: Tokens) -> None:
        self._spent = Tokens(self._spent.input + tokens.input, self._spent.output + tokens.output)
        self._attempt.work.spend(tokens.input, tokens.output, self._tariff(tokens) if self._tariff else None)

    def _speak(self, text: str) -> None:
        if self._repeat:
            known = self._repeat[: len(text)]
            if text.startswith(known):
                text, self._repeat = text[len(known) :], self._repeat[len(known) :]
            else:
                text = self._start_again() + text
        if text:
            self._said.append(text)
            self._attempt.voice.say(text)

    def _start_again(self) -> str:
        """The Gateway's retry words the answer differently, and streamed text cannot be taken back."""
        if not (self.used_tools or self._attempt.task.wants_json):
            raise broke_off()
        repeated = "".join(self._said).removesuffix(self._repeat)
        self._new_paragraph()
        return repeated

    def _new_paragraph(self) -> None:
        self._said, self._repeat = [], ""
        self._attempt.voice.next_message()
