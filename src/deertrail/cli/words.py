"""Other people's text, made fit for a terminal."""

import re
import sys
from collections.abc import Iterator

from deertrail import jsontext
from deertrail.jsontext import Json

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Spells out whatever could move the cursor, recolour or reorder. The spelling is JSON's, so JSON stays valid."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 300) -> str:
    line = harmless(" ".join(text[: most * 4].split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def say(text: str, end: str = "\n") -> None:
    """Whatever is not a command's result goes to standard error."""
    sys.stderr.write(harmless(text) + end)
    sys.stderr.flush()


def print_result(text: str) -> None:
    sys.stdout.write(harmless(text) + "\n")
    sys.stdout.flush()


def print_json(*values: Json) -> None:
    """One to a line, in UTF-8, whatever the locale."""
    sys.stdout.buffer.write(harmless("".join(f"{jsontext.dumps(value)}\n" for value in values)).encode())
    sys.stdout.buffer.flush()


def outline(value: Json) -> Iterator[str]:
    """The lines of a value, for people to read."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            lines = list(outline(inner))
            if len(lines) == 1 and not (inner and isinstance(inner, dict | list)):
                yield f"{key}: {lines[0]}"
            else:
                yield f"{key}:"
                yield from (f"  {line}" for line in lines)
    elif isinstance(value, list) and value:
        for item in value:
            yield from (f"  {line}" if at else f"- {line}" for at, line in enumerate(outline(item)))
    elif isinstance(value, str) and value:
        yield from value.rstrip("\n").split("\n")
    else:
        yield jsontext.dumps(value)


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    minutes, seconds = divmod(int(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
