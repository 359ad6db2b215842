"""Values as people type them: after `-i`, or in answer to a question."""

import difflib
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json

if TYPE_CHECKING:
    from deertrail.graph.schemas import Schema

Upload = Callable[[Path], Awaitable[dict[str, Json]]]

_A_FILE = {"artifactId": ""}


def refusal(message: str) -> WorkflowError:
    return WorkflowError(Code.INPUT_INVALID, message)


def schema_from(source: dict[str, Json]) -> "Schema":
    from deertrail.graph.schemas import Schema  # It loads pydantic, which watching a run does not need.

    return Schema(source)


def takes_file(schema: "Schema", name: str) -> bool:
    return any(schema.files({name: _A_FILE}))


def takes_files(schema: "Schema", name: str) -> bool:
    return any(schema.files({name: [_A_FILE]}))


async def typed_value(schema: "Schema", name: str, texts: Sequence[str], upload: Upload) -> Json:
    """Only a list of files takes more than one text."""
    if takes_files(schema, name):
        return [await upload(_path(text)) for text in texts]
    if len(texts) > 1:
        raise refusal(f'The input "{name}" is given twice. For a list, write JSON, as in -i \'{name}=["a", "b"]\'.')
    if takes_file(schema, name):
        return await upload(_path(texts[0]))
    if jsontext.clean_text(texts[0]) != texts[0]:
        raise refusal(f'The value of "{name}" is not UTF-8 text. Set the terminal to UTF-8.')
    try:
        return schema.from_text(name, texts[0])
    except ValueError as wrong:
        raise refusal(str(wrong)) from None


async def read_inputs(pairs: Sequence[str], graph: dict[str, Json], upload: Upload) -> dict[str, Json]:
    """The graph must be valid."""
    if not pairs:
        return {}
    schema = schema_from(graph.get("inputSchema") or {})
    given: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and (name := jsontext.clean_text(name.strip()))):
            raise refusal(f'"{pair[:100]}" is not an input. Write -i name=value, or -i name=@path for a file.')
        is_file = takes_file(schema, name) or takes_files(schema, name)
        given.setdefault(name, []).append(text if is_file else _literal(name, text))
    _refuse_typos(list(given), schema, graph)
    return {name: await typed_value(schema, name, texts, upload) for name, texts in given.items()}


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text.removeprefix("@")))  # noqa: PTH111 - Path's raises on an unknown ~name


def _literal(name: str, text: str) -> str:
    if text.startswith("@@"):
        return text[1:]
    if text.startswith("@") and os.path.isfile(_path(text)):  # noqa: PTH113 - Path's raises on a long name
        raise refusal(
            f'The input "{name}" does not take a file. Give it `format: file` in inputSchema, '
            f"or write @{text} to pass this as text."
        )
    return text


def _refuse_typos(names: list[str], schema: "Schema", graph: dict[str, Json]) -> None:
    """A misspelt optional input would otherwise run with its default."""
    declared = schema.source.get("properties", {})
    absent = {name.lower(): name for name in declared if name not in names}
    for name in names:
        near = None if name in declared else difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.7)
        if near and not re.search(rf"inputs\.{re.escape(name)}\b", jsontext.dumps(graph)):
            raise refusal(f'The graph has no input "{name}". Did you mean "{absent[near[0]]}"?')
