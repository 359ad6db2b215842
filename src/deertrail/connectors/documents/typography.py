"""What the layout of a document needs to know about East Asian text."""

import re
import unicodedata

_SCRIPTS = {"ja-JP": "[\u3041-\u30fa]", "ko-KR": "[\uac00-\ud7a3]", "zh-CN": "[\u4e00-\u9fff]"}


def text_width(text: str) -> int:
    """The longest line, in the widths of a Latin letter."""
    if "\n" in text:
        return max(map(text_width, text.split("\n")))
    if text.isascii():
        return len(text)
    widths = list(map(unicodedata.east_asian_width, text))
    return len(text) + widths.count("W") + widths.count("F")


def east_asian_language(text: str) -> str | None:
    """The three languages share characters but draw them differently, so a page has to say which it is in."""
    counts = {language: len(re.findall(script, text[:20_000])) for language, script in _SCRIPTS.items()}
    enough = max(counts.values()) / 4
    return next((language for language, count in counts.items() if count > enough), None)
