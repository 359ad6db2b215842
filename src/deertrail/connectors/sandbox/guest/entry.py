"""Calls the user's `main`. Both runtimes execute this file, so it keeps to what Monty can run."""

from __future__ import annotations

import json
import math
from typing import Any


def call(code: Any, namespace: dict[str, Any], inputs: str, max_bytes: int, max_depth: int) -> tuple[str, str]:
    """Returns `value` and its JSON, `refused` and why, or `oversized`."""
    exec(code, namespace)  # noqa: S102
    if "main" not in namespace:
        return "refused", "The code defines no main. Add: def main(inputs):"
    value = namespace["main"](json.loads(inputs))
    if type(value).__name__ == "coroutine":
        import asyncio

        value = asyncio.run(value)
    if not isinstance(value, dict):
        returned = "None" if value is None else f"a value of type {type(value).__name__}"
        return "refused", f'main returned {returned}. Return an object, such as {{"result": value}}.'
    try:
        text = encode(value)
    except (TypeError, ValueError, RecursionError):
        try:
            text = encode(plain(value, "result", max_depth))
        except (TypeError, ValueError) as error:
            return "refused", f"main returned what JSON cannot hold: {error}."
    return ("value", text) if len(text) <= max_bytes else ("oversized", "")


def encode(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def plain(value: Any, place: str, room: int) -> Any:
    """The slow way, which finds the place of a fault. It also turns named tuples, which Monty refuses, into lists."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{place} is {value}. Use None or text for it")
    if value is None or isinstance(value, (str, bool, int, float)):
        return value
    if not isinstance(value, (dict, list, tuple)):
        raise ValueError(f"{place} is of type {type(value).__name__}. Convert it, with str() or list() for example")
    if not room:
        raise ValueError(f"{place[:60]}… is nested too deep, or contains itself")
    if isinstance(value, dict):
        return {key: plain(item, f"{place}[{key!r}]", room - 1) for key, item in value.items()}
    return [plain(item, f"{place}[{index}]", room - 1) for index, item in enumerate(value)]
