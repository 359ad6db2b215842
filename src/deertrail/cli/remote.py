"""What the commands that talk to a server share."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from deertrail.cli import words
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from deertrail.client import Client

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="By default DEERTRAIL_URL, or else the server on this machine."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
WorkflowName = Annotated[str, typer.Argument(metavar="WORKFLOW", help="A workflow's name or id.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]


def connect(url: str | None) -> "Client":
    """The token comes from DEERTRAIL_TOKEN alone: other users of a machine can read a command's arguments."""
    # httpx does without its own command line if that cannot be imported, which takes as long as the rest of it.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from deertrail.client import Client

    return Client(url)


def report(as_json: bool, value: Json, text: str) -> None:
    words.print_json(value) if as_json else words.print_result(text)


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    from rich.cells import cell_len, set_cell_size

    lines = [list(heading), *([words.one_line(str(cell), 100) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
