"""What a canvas's ids and names stand for in this installation."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from deertrail.coze import kinds
from deertrail.settings.limits import Limits


@dataclass(frozen=True)
class Source:
    id: str
    name: str
    kind: str
    base_url: str = ""
    methods: Sequence[str] = ()


@dataclass(frozen=True)
class Resources:
    limits: Limits = field(default_factory=Limits)
    models: Sequence[str] = ()
    sources: Sequence[Source] = ()
    latest_versions: Mapping[str, int] = field(default_factory=dict)
    """By workflow id, the number of its latest published version."""
    start_id: str = kinds.START_ID
    end_id: str = kinds.END_ID
    """A graph that was made elsewhere keeps its own ids for these two."""
    own_nodes: frozenset[str] = frozenset()
    """Such a graph's nodes, which stay in it whether they are connected or not."""
    port_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By node, such a graph's own name for each of Coze's ports."""

    def model(self, number: int, name: str) -> str | None:
        return next((model for model in self.models if model == name or model_number(model) == number), None)

    def database(self, id: str) -> str:
        """The data source with that id, or else with it as its name."""
        named = [each.id for each in self.sources if each.kind != "http" and each.name == id]
        return named[0] if named and all(each.id != id for each in self.sources) else id

    def api(self, method: str, url_start: str, *, is_whole: bool) -> Source | None:
        """The HTTP source that a URL is certain to lie under, going by the start of it that is written out."""
        start = url_start + "/" * is_whole
        fitting = [
            each
            for each in self.sources
            if each.kind == "http"
            and method in each.methods
            and start.startswith(base := each.base_url.rstrip("/"))
            and start.startswith(("/", "?"), len(base))
        ]
        return max(fitting, key=lambda each: len(each.base_url), default=None)


def model_number(name: str) -> int:
    """Coze's forms store a model as a number."""
    return zlib.crc32(name.encode()) >> 1 or 1


def version_label(number: int) -> str:
    return f"v0.0.{number}"


def version_number(label: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"v0\.0\.([1-9][0-9]{0,8})", label)) else None
