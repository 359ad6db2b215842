"""The example graphs that come with the package."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Any

from deertrail.graph.files import read_graph
from deertrail.services.access import Actor
from deertrail.services.replies import Listing, Reply

_PACKAGE = Path(__file__).parents[1]
_FIRST = ("sales-report", "reviewed-report")


class Example(Reply):
    id: str
    name: str
    description: str
    graph: dict[str, Any]


@cache
def examples() -> dict[str, Example]:
    """A wheel has them inside the package, and a checkout at its top."""
    folder = packaged if (packaged := _PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    graphs = {path.stem: read_graph(path) for path in sorted(folder.glob("*.yaml"))}
    return {
        id: Example(
            id=id, name=graphs[id].get("name", id), description=graphs[id].get("description", ""), graph=graphs[id]
        )
        for id in dict.fromkeys([*_FIRST, *graphs])
    }


async def list_all(actor: Actor) -> Listing[Example]:
    actor.require_unconfined()
    return Listing[Example](items=list((await asyncio.to_thread(examples)).values()))
