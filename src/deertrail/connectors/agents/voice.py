"""The text that an agent streams, with its reasoning taken out."""

import re
from collections.abc import Callable

_OPEN, _CLOSE = "<think>", "</think>"
_ENDS_OF_THOUGHT = tuple("\n.!?。！？")
_TAG = re.compile(r"</?think>")
_JSON_START = re.compile(r"\s*(?:```\w*\s*)?[{\[]\s*[\"{\[]")
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)


class ThinkFilter:
    """Passes on one message's text without its `<think>` blocks, wherever the pieces happen to be cut.

    A tag right after a backtick, or in a string of a JSON reply, is text. So is a `<think>` in mid-answer
    that is never closed. Where JSON is wanted, text that does not open like JSON is held back as likely reasoning.
    """

    def __init__(self, emit: Callable[[str], None], *, starts_thinking: bool = False, wants_json: bool = False) -> None:
        self._emit = emit
        self._said: list[str] = []
        self._pending = ""
        """What may be the start of a tag, or space before the first word."""
        self._thought: list[str] | None = [] if starts_thinking or wants_json else None
        self._assumed = starts_thinking or wants_json
        self._awaits_json = wants_json and not starts_thinking
        self._has_thought = False
        self._scanned, self._in_string, self._is_json = 0, False, False
        self._stray_close: int | None = None
        self.spoke_reasoning = False
        """Whether text that was passed on turned out to be reasoning whose opening tag the server never sent."""

    def stop_assuming(self) -> None:
        """The text is known not to open with reasoning, as when the server sends that in a field of its own."""
        if self._assumed and not "".join(self._thought or ()).strip():
            self._thought, self._assumed = None, False

    def feed(self, piece: str) -> None:
        if self._awaits_json and piece.strip():
            self._awaits_json = False
            if piece.lstrip().startswith(("{", "`")):
                self.stop_assuming()
        if self._said and not self._pending and self._thought is None and "<" not in piece:
            self._say(piece)
            return
        text, self._pending, start = self._pending + piece, "", 0
        for tag in _TAG.finditer(text):
            self._take(text[start : tag.start()])
            self._meet(tag[0])
            start = tag.end()
        cut = text.rfind("<", max(start, len(text) - len(_CLOSE)))
        if cut < 0 or not (_OPEN.startswith(text[cut:]) or _CLOSE.startswith(text[cut:])):
            cut = len(text)
        self._take(text[start:cut])
        self._pending += text[cut:]

    def close(self) -> str:
        """Ends a message that arrived whole, and returns its text."""
        if self._thought is None:
            self._say(self._pending)
        elif self._said or self._assumed:
            self._say(("" if self._assumed else _OPEN) + "".join(self._thought) + self._pending)
        self._pending, self._thought = "", None
        if self._stray_close is not None:
            after = "".join(self._said[self._stray_close :])
            before = "".join(self._said[: self._stray_close - 1])
            if after.strip() and (after.startswith("\n") or before.endswith(_ENDS_OF_THOUGHT)):
                self.spoke_reasoning = True
                return after.lstrip()
        return "".join(self._said)

    def _take(self, text: str) -> None:
        if self._thought is not None:
            self._thought.append(text)
        elif self._said:
            self._say(text)
        elif self._has_thought:
            self._say(text.lstrip())
        elif text.strip():
            self._say(text)
        else:
            self._pending = text

    def _meet(self, tag: str) -> None:
        self._pending = ""
        if self._thought is not None:
            self._assumed = False
            if tag == _CLOSE:
                self._thought, self._has_thought = None, True
        elif self._is_quoted():
            self._say(tag)
            self._has_thought = True  # An answer that quotes the tags may go on to use a bare one.
        elif tag == _OPEN:
            self._thought = []
        elif self._said:
            self._say(tag)
            if self._stray_close is None and not self._has_thought:
                self._stray_close = len(self._said)
        else:
            self._has_thought = True

    def _is_quoted(self) -> bool:
        if not self._said:
            return False
        fresh = "".join(self._said[self._scanned :])
        if not self._scanned:
            self._is_json = bool(_JSON_START.match(fresh))
        self._scanned = len(self._said)
        if self._is_json and _ESCAPE_OR_QUOTE.findall(fresh).count('"') % 2:
            self._in_string = not self._in_string
        return self._in_string or self._said[-1].endswith("`")

    def _say(self, text: str) -> None:
        if text:
            self._said.append(text)
            self._emit(text)


class Voice:
    """Streams the messages of one attempt, with a blank line between them."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._has_spoken = False
        self._gap = ""

    def next_message(self) -> None:
        self._gap = "\n\n" if self._has_spoken else ""

    def say(self, text: str) -> None:
        self._say(self._gap + text)
        self._has_spoken, self._gap = True, ""
