"""Removes stored secrets, by value, from whatever comes back from the outside."""

import base64
import builtins
import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus

from deertrail import jsontext
from deertrail.jsontext import Json

MASK = "***"

# Replacing "1" or "test" wherever it occurs would corrupt results, and would itself give the secret away.
MIN_SECRET_LENGTH = 6
_MIN_NUMBER_LENGTH = 8
_MEDIA_TYPE = r"(?:application|text|image|audio|video|multipart|\*)/[\w.+*-]+(?: *; *\w+=[\w.-]+)*"
_EVERYDAY = re.compile(
    rf"{_MEDIA_TYPE}(?: *, *{_MEDIA_TYPE})*|\d{{4}}-\d\d-\d\d|keep-alive|no-cache|identity", re.IGNORECASE
)
_SCHEME_AND_TOKEN = re.compile(r"([A-Za-z][\w-]*) +(\S+)")
_SCHEME = re.compile(r"bearer|basic|token|key|auth|bot", re.IGNORECASE)
_NAMED_PART = re.compile(r'(?:key|token|secret|password|signature)="?([^\s",;&]+)', re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9A-F]{2}|(?<=\\u)[0-9a-f]{4}")


class Scrubber:
    """Replaces each secret with `***`, also where it is percent-, JSON-, HTML- or base64-encoded. False if empty."""

    def __init__(self, secret_values: Iterable[str]) -> None:
        secrets = {part for value in secret_values for part in _parts(value) if not _is_trivial(part)}
        # Longest first, so that a secret which holds another leaves no piece behind.
        self._forms = sorted({form for secret in secrets for form in _forms(secret)}, key=lambda f: (-len(f), f))
        self._has_numbers = any(secret.isdigit() for secret in secrets)

    def __bool__(self) -> bool:
        return bool(self._forms)

    def text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                text = text.replace(form, MASK)
        return text

    def json(self, value: Json) -> Json:
        """Scrubs keys too. `value` is left as it is, and is itself returned if it holds no secret."""
        if not self._forms:
            return value
        # One search of the encoded value is far quicker than a walk, and nearly always finds nothing.
        try:
            encoded = jsontext.encode(value)
        except UnicodeEncodeError:
            return self._walk(value)
        return self._walk(value) if any(form in encoded for form in self._forms_in_json) else value

    def _walk(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self._walk(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._walk(item) for key, item in value.items()}
        if self._has_numbers and type(value) is int and str(value) in self._forms:
            return MASK
        return value

    @cached_property
    def _forms_in_json(self) -> list[builtins.bytes]:
        return [jsontext.encode(form)[1:-1] for form in self._forms]

    def bytes(self, content: builtins.bytes) -> builtins.bytes:
        for form in self._forms:
            content = content.replace(form.encode(), MASK.encode())
        return content


def _is_trivial(value: str) -> bool:
    return len(value) < (_MIN_NUMBER_LENGTH if value.isdigit() else MIN_SECRET_LENGTH) or bool(
        _EVERYDAY.fullmatch(value)
    )


def _parts(value: str) -> Iterator[str]:
    """The value, and what a server may take out of it: the token of "Bearer x", the password of "Basic x"."""
    yield value
    yield from _NAMED_PART.findall(value)
    if match := _SCHEME_AND_TOKEN.fullmatch(value.strip()):
        scheme, token = match.groups()
        if _SCHEME.search(scheme) or len(token) >= 16:
            yield token
        if scheme.lower() == "basic":
            try:
                user, _, password = base64.b64decode(token).decode().partition(":")
            except ValueError:
                return
            yield password or user


def _forms(secret: str) -> Iterator[str]:
    yield secret
    yield secret.encode().decode("latin-1")  # As most servers read a header.
    yield html.escape(secret)
    yield html.escape(secret, quote=False)
    in_json = json.dumps(secret)[1:-1]
    for escaped in (quote(secret), quote(secret, safe=""), quote_plus(secret), in_json, in_json.replace("/", "\\/")):
        yield escaped
        yield _ESCAPE.sub(lambda escape: escape[0].swapcase(), escaped)
    yield json.dumps(secret, ensure_ascii=False)[1:-1]
    for encoded in _base64_forms(secret.encode()):
        yield encoded
        yield encoded.replace("+", "-").replace("/", "_")
        yield quote(encoded, safe="")


def _base64_forms(secret: bytes) -> Iterator[str]:
    """The secret encoded alone, and the letters that it alone decides at each alignment within a longer text."""
    alone = base64.b64encode(secret).decode()
    yield alone
    yield alone.rstrip("=")
    for lead, mixed_letters in ((0, 0), (1, 2), (2, 3)):
        yield base64.b64encode(b"\0" * lead + secret).decode()[mixed_letters : (lead + len(secret)) * 8 // 6]
