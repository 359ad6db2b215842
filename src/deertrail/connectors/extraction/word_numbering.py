"""The numbers that Word puts before paragraphs. A contract refers to its clauses by them, yet they are not stored."""

import re
from collections import defaultdict
from typing import Any

from docx.oxml.ns import qn

_WORD = qn("w:")
_ROMAN = list(zip((100, 90, 50, 40, 10, 9, 5, 4, 1), ("c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"), strict=True))
_CHINESE = ["", *"一二三四五六七八九"]


def child_at(element: Any, *path: str) -> Any:
    """Several times faster than `find`, which a long table calls for every cell."""
    for step in path:
        if element is None:
            break
        element = next(element.iterchildren(_WORD + step), None)
    return element


def value_of(element: Any, *path: str) -> str | None:
    found = child_at(element, *path)
    return None if found is None else found.get(_WORD + "val")


class Numbering:
    def __init__(self, root: Any, styles: dict[str, Any]) -> None:
        self._of_style: dict[Any, Any] = {key: child_at(style, "pPr", "numPr") for key, style in styles.items()}
        self._lists = _by(root, "num", "numId")
        self._levels = {
            list_id: _by(kind, "lvl", "ilvl") for list_id, kind in _by(root, "abstractNum", "abstractNumId").items()
        }
        self._counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._seen: set[tuple[str | None, int]] = set()

    def next_marker(self, paragraph: Any) -> str:
        """The paragraph's bullet or number with a space after it, or nothing. Call it on every paragraph, in order."""
        own = child_at(paragraph, "pPr", "numPr")
        inherited = self._of_style.get(value_of(paragraph, "pPr", "pStyle"))
        if own is None and inherited is None:
            return ""
        list_id, depth = (value_of(own, key) or value_of(inherited, key) or "0" for key in ("numId", "ilvl"))
        kind = value_of(self._lists.get(list_id), "abstractNumId") or ""
        levels = self._levels.get(kind, {})
        if depth not in levels:
            return ""
        level, counts = int(depth), self._counts[kind]
        counts[level] = counts[level] + 1 if level in counts else _start(levels[depth])
        if (list_id, level) not in self._seen:
            self._seen.add((list_id, level))
            if restart := value_of(_by(self._lists[list_id], "lvlOverride", "ilvl").get(depth), "startOverride"):
                counts[level] = int(restart)
        for deeper in range(level + 1, 9):
            counts.pop(deeper, None)

        def spell(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            definition = levels.get(str(at))
            return _spell(counts.get(at, _start(definition)), value_of(definition, "numFmt") or "")

        bullet = value_of(levels[depth], "numFmt") == "bullet"
        marker = "-" if bullet else re.sub("%([1-9])", spell, value_of(levels[depth], "lvlText") or "")
        return marker and f"{'   ' * min(level, 8)}{marker} "


def _by(parent: Any, tag: str, key: str) -> dict[str, Any]:
    children = () if parent is None else parent.iterchildren(qn(f"w:{tag}"))
    return {child.get(qn(f"w:{key}")): child for child in children}


def _start(level: Any) -> int:
    return int(value_of(level, "start") or 1)


def _spell(number: int, format: str) -> str:
    text = ""
    if format.endswith("Letter") and 0 < number <= 26:
        text = chr(ord("a") + number - 1)
    elif format.endswith("Roman") and 0 < number < 400:
        for size, letters in _ROMAN:
            count, number = divmod(number, size)
            text += letters * count
    elif "Counting" in format and 0 < number < 100:
        tens, ones = divmod(number, 10)
        text = (_CHINESE[tens] if tens > 1 else "") + ("十" if tens else "") + _CHINESE[ones]
    return (text.upper() if format.startswith("upper") else text) or str(number)
