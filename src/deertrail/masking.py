"""What readers and logs are shown of a value. Nodes always get the value itself."""

import re
from collections.abc import Iterable

from deertrail.jsontext import Json, dumps, encode

MASK = "***"
ALWAYS_SENSITIVE = ("authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key", "api-key")


class Masker:
    def __init__(self, sensitive_fields: Iterable[str] = ()) -> None:
        self._names = frozenset(name.lower() for name in (*ALWAYS_SENSITIVE, *sensitive_fields))
        keys = "|".join(re.escape(encode(name).decode()[1:-1]) for name in self._names)
        keys = keys.replace("i\u0307", "i\u0307?")  # "İ" alone becomes two characters in lower case.
        self._mention = re.compile(f'"(?:{keys})":', re.IGNORECASE)

    def mask(self, value: Json, encoded: str | None = None) -> Json:
        """A value is walked only if its JSON text, which the caller may have at hand, names something to mask."""
        return self._walk(value) if self._mention.search(encoded or dumps(value)) else value

    def _walk(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: MASK if key.lower() in self._names else self._walk(inner) for key, inner in value.items()}
        return [self._walk(inner) for inner in value] if isinstance(value, list) else value


def abridge(value: Json, max_bytes: int) -> tuple[Json, bool]:
    """A value of the same shape whose JSON is about `max_bytes` at most, and whether anything was left out.

    It reads no more of the value than it keeps.
    """
    abridger = _Abridger()
    return abridger.shorten(value, max_bytes)[0], abridger.cut


class _Abridger:
    cut = False

    def shorten(self, value: Json, room: int) -> tuple[Json, int]:
        if isinstance(value, str):
            return self._text(value, room)
        if isinstance(value, list):
            return self._list(value, room)
        if isinstance(value, dict):
            return self._object(value, room)
        if (size := len(encode(value))) > max(room, 32):
            self.cut = True
            return None, 4
        return value, size

    def _text(self, text: str, room: int) -> tuple[str, int]:
        room = max(room, 8)
        kept = text[:room]
        while (size := len(encode(kept))) > room:
            kept = kept[: len(kept) * room // size - 1]
        self.cut |= len(kept) < len(text)
        return kept, size

    def _list(self, items: list[Json], room: int) -> tuple[list[Json], int]:
        kept: list[Json] = []
        size = 2
        for item in items:
            if size >= room:
                break
            short, used = self.shorten(item, room - size)
            kept.append(short)
            size += used + 1
        self.cut |= len(kept) < len(items)
        return kept, size

    def _object(self, fields: dict[str, Json], room: int) -> tuple[dict[str, Json], int]:
        kept: dict[str, Json] = {}
        size = 2
        for key, inner in fields.items():
            if len(key) > room or (size := size + len(encode(key)) + 2) >= room:
                break
            # A long first field leaves some room for the rest, such as a count after its rows.
            reserve = min(40 * (len(fields) - len(kept) - 1), (room - size) // 4)
            kept[key], used = self.shorten(inner, room - size - reserve)
            size += used
        self.cut |= len(kept) < len(fields)
        return kept, size
