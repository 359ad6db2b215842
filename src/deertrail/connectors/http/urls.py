"""URLs as they go on the wire, and whether one lies under another."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_plus, urlencode

from yarl import URL

from deertrail.connectors.http.policy import denied

_WHOLE = re.compile(r"(https?://[^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_UNSENDABLE = re.compile(r"[^!-~]+")
_NAMES_A_HOST = re.compile(r"([a-z][a-z0-9+.-]*:)?//", re.IGNORECASE)
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]*")
_SEPARATOR = re.compile(r"[/\\]")


class Target(NamedTuple):
    """`origin` is normalised. `path` and `query` are sent letter for letter."""

    origin: str
    host: str
    path: str
    query: str

    def __str__(self) -> str:
        return f"{self.origin}{self.path}?{self.query}" if self.query else self.origin + self.path

    def adding(self, pairs: Iterable[tuple[str, str]]) -> "Target":
        added = urlencode(list(pairs), quote_via=quote)
        return self._replace(query=f"{self.query}&{added}" if self.query and added else self.query or added)

    def dropping(self, unwanted: Callable[[str, str], bool]) -> "Target":
        """Without the query parameters that `unwanted(name, value)` picks."""
        parts = [(part, *part.partition("=")[::2]) for part in self.query.split("&")]
        kept = [part for part, name, value in parts if not unwanted(unquote_plus(name), unquote(value))]
        return self._replace(query="&".join(kept))

    def is_under(self, base: "Target") -> bool:
        if self.origin != base.origin:
            return False
        prefix = base.path.rstrip("/")
        return not prefix or (f"{self.path}/".startswith(f"{prefix}/") and not _climbs(self.path[len(prefix) :]))


def parse(url: str) -> Target:
    match = _WHOLE.fullmatch(url)
    if not match:
        raise denied('The URL must start with "https://" or "http://", or the node must have a "dataSourceId".')
    return _on(*_parse_origin(match[1]), match[2])


def resolve(url: str, base: Target) -> Target:
    """A whole URL as it is; any other is added to the end of `base`."""
    if _NAMES_A_HOST.match(url):
        return parse(url)
    if not url or url[0] in "?#":
        return parse(f"{base}{url}")
    return _on(base.origin, base.host, f"{base.path.rstrip('/')}/{url.removeprefix('/')}")


def _on(origin: str, host: str, rest: str) -> Target:
    """Encodes only what a request line cannot hold: spaces, control characters and anything outside ASCII."""
    path, _, query = _UNSENDABLE.sub(_encoded, rest.partition("#")[0]).partition("?")
    return Target(origin, host, path or "/", query)


def _encoded(unsendable: re.Match[str]) -> str:
    return quote(unsendable[0], errors="surrogateescape")


@lru_cache(maxsize=1024)
def _parse_origin(origin: str) -> tuple[str, str]:
    if "@" in origin:
        raise denied("A URL may not hold a user name or a password. Keep them in a data source's `auth`.")
    try:
        parsed = URL(origin.replace("\n", "%0A"))
        if _HOST.fullmatch(host := parsed.raw_host or "") and parsed.port:
            return str(parsed.origin()), host
    except ValueError:
        pass
    raise denied("The URL has no valid host and port. It should start like https://api.example.com/.")


def _climbs(path: str) -> bool:
    """Whether some server could read the path as going above its start, by decoding it or by ignoring `;…`."""
    if "." not in path and "%" not in path:
        return False
    depth = 0
    for segment in path.split("/"):
        names = [name.partition(";")[0].strip() for name in _SEPARATOR.split(unquote(unquote(segment)))]
        depth += -names.count("..") or any(name not in ("", ".") for name in names)
        if depth < 0:
            return True
    return False
