"""What code prints, gathered into few pieces and cut off at a limit."""

import asyncio
from collections.abc import Callable
from typing import Self

_GATHER_SECONDS = 0.1
_PIECE_CHARACTERS = 2000
_MAX_FLUSHES = 1000


class Printer:
    def __init__(self, on_print: Callable[[str], None], max_characters: int) -> None:
        self._on_print = on_print
        self._room = max_characters
        self._flushes = 0
        self._gathered: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()
        self._room = -1

    @property
    def full(self) -> bool:
        return self._room < 0

    def write(self, text: str) -> None:
        if self.full:
            return
        self._gathered.append(text[: self._room])
        self._room -= len(text)
        if self.full:
            self._gathered.append("\n[The rest is left out: see DEERTRAIL_SANDBOX__MAX_PRINTED_CHARACTERS.]\n")
        if not self._timer:
            # A slow trickle would otherwise make an event of every character.
            delay = _GATHER_SECONDS if self._flushes < _MAX_FLUSHES else 100 * _GATHER_SECONDS
            self._timer = asyncio.get_running_loop().call_later(delay, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        text = "".join(self._gathered)
        self._gathered, self._timer = [], None
        self._flushes += 1
        while text:
            end = len(text) if len(text) <= _PIECE_CHARACTERS else text.rfind("\n", 0, _PIECE_CHARACTERS) + 1
            end = end or _PIECE_CHARACTERS
            self._on_print(text[:end])
            text = text[end:]
