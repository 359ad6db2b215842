"""The `extract` node: the text of a file, and the rows of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import Field, NonNegativeInt

from deertrail.engine.nodes import File, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Text, Value
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    delimiter: str | None = None
    decimal_mark: str | None = None


class FileReader(Protocol):
    async def read(self, file: File, options: ReadOptions) -> NodeResult: ...


class ExtractConfig(NodeConfig):
    file: Value
    """A PDF, Word, Excel, CSV or text file, such as `{{ inputs.doc }}`."""
    sheet: Value | None = None
    """A workbook's sheet, by name or by number from 1. By default, the first that holds a table."""
    encoding: Text | None = None
    """The encoding of text or CSV that is not UTF-8, such as `gb18030`, `utf-16` or `cp1252`."""
    header_row: NonNegativeInt | None = None
    """The row that holds the column names, from 1; 0 if there is none. By default it is found."""
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    """The character between the fields of a CSV file. By default it is found."""
    decimal_mark: Literal[".", ","] | None = None
    """With `,`, a CSV file's 1.234,5 is read as 1234.5. By default that happens only where semicolons are used."""


@register
class ExtractNode(WorkNode[ExtractConfig]):
    """Reads the text of a PDF, Word, Excel, CSV or text file, and the rows of a table."""

    type = "extract"
    title = "Extract"
    category = "files"
    config_model = ExtractConfig
    data_fields = ("text", "rows")

    def check(self, config: ExtractConfig, graph: Graph) -> Iterable[Problem]:
        if config.file.is_constant and not isinstance(config.file.source, dict):
            remedy = "Add an input with `format: file`, and refer to it, as in {{ inputs.doc }}."
            yield Problem(f"The file is an artifact, never a path or a URL. {remedy}", ("file",))
        for key, field in (("sheet", config.sheet), ("encoding", config.encoding)):
            if field and field.is_constant and (fault := _fault(key, field.source)):
                yield Problem(fault, (key,))

    def prepare(self, config: ExtractConfig, frame: Frame) -> dict[str, Json]:
        fields = {"file": config.file, "sheet": config.sheet, "encoding": config.encoding}
        return {key: field.render(frame) for key, field in fields.items() if field}

    async def perform(self, config: ExtractConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        for key in ("sheet", "encoding"):
            if fault := _fault(key, inputs.get(key)):
                raise WorkflowError(Code.TYPE_MISMATCH, fault)
        options = ReadOptions(
            encoding=inputs.get("encoding") or None,
            sheet=None if inputs.get("sheet") == "" else inputs.get("sheet"),
            header_row=config.header_row,
            delimiter=config.delimiter,
            decimal_mark=config.decimal_mark,
        )
        reader = await work.use(FileReader)
        return await reader.read(await work.open_file(inputs["file"]), options)


def _fault(key: str, value: Json) -> str | None:
    if value is None or value == "":
        return None
    if key == "sheet":
        return None if type(value) in (str, int) else 'Give "sheet" a name, or a number from 1.'
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        return f'Unknown encoding "{str(value)[:100]}". Use one such as gb18030, big5, shift_jis, cp1252 or utf-16.'
    return None
