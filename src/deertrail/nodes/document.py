"""The `document` node: a file made from Markdown text, rows or JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

from deertrail.engine.nodes import File, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Text, Value, as_text
from deertrail.graph.expressions.columns import Column, read_columns
from deertrail.graph.expressions.kinds import MismatchError, kind_of
from deertrail.graph.models import Graph
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register

DocumentFormat = Literal["docx", "markdown", "html", "xlsx", "csv", "json"]

_OFFICE = "application/vnd.openxmlformats-officedocument"
_FILE_TYPES: dict[DocumentFormat, tuple[str, tuple[str, ...]]] = {
    "docx": (f"{_OFFICE}.wordprocessingml.document", (".docx",)),
    "markdown": ("text/markdown", (".md", ".markdown", ".txt")),
    "html": ("text/html", (".html", ".htm")),
    "xlsx": (f"{_OFFICE}.spreadsheetml.sheet", (".xlsx",)),
    "csv": ("text/csv", (".csv",)),
    "json": ("application/json", (".json",)),
}
_FROM_MARKDOWN = ("docx", "markdown", "html")
_FROM_ROWS = ("xlsx", "csv")

_template = lru_cache(maxsize=256)(Text)
_value = lru_cache(maxsize=256)(Value)


@dataclass(frozen=True)
class DocumentJob:
    format: DocumentFormat
    title: str
    content: Json
    """Markdown text, a list of objects or any JSON, as the format needs."""
    columns: list[Column]
    """If there are none, the rows' keys are the columns."""
    timezone: str


class DocumentWriter(Protocol):
    async def write(self, job: DocumentJob) -> bytes: ...


class DocumentConfig(NodeConfig):
    name: Text = Text("document")
    """The file's name. The format's extension is added if it is missing."""
    format: DocumentFormat
    """`docx`, `markdown` and `html` are made from Markdown text, `xlsx` and `csv` from a list of objects."""
    content: Value
    """One expression is taken as it is. Values set into longer Markdown are escaped, unless they are `raw`."""
    columns: Value | None = None
    """For `xlsx` and `csv`: `[{key, title, format}]`. By default, every key of the rows."""


@register
class DocumentNode(WorkNode[DocumentConfig]):
    """Writes a Word, Excel, CSV, HTML, Markdown or JSON file."""

    type = "document"
    title = "Document"
    category = "files"
    config_model = DocumentConfig
    data_fields = ("artifactId", "name", "mimeType", "size")

    def check(self, config: DocumentConfig, graph: Graph) -> Iterable[Problem]:
        content = config.content.source
        if not (isinstance(content, str) and "{{" in content):
            whole = config.content.is_constant or not isinstance(content, list)
            if fault := _content_fault(config.format, content if whole else []):
                yield Problem(fault, ("content",))
        if config.columns and config.format not in _FROM_ROWS:
            remedy = "Remove them; in Markdown, use the filter table(columns)."
            yield Problem(f"Columns are for xlsx and csv, not {config.format}. {remedy}", ("columns",))
        elif config.columns and config.columns.is_constant:
            try:
                _columns(config.columns.source)
            except WorkflowError as wrong:
                yield Problem(wrong.message, ("columns",))

    def prepare(self, config: DocumentConfig, frame: Frame) -> dict[str, Json]:
        inputs = {
            "name": _with_extension(config.name.text(frame), config.format),
            "format": config.format,
            "content": _content(config, frame),
        }
        return inputs | {"columns": config.columns.render(frame)} if config.columns else inputs

    async def perform(self, config: DocumentConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        name, content = inputs["name"], inputs["content"]
        if fault := _content_fault(config.format, content):
            raise WorkflowError(Code.TYPE_MISMATCH, fault)
        job = DocumentJob(
            format=config.format,
            title=name.rpartition(".")[0],
            content=as_text(content) if config.format in _FROM_MARKDOWN else content,
            columns=_columns(inputs.get("columns") or []),
            timezone=work.frame.timezone,
        )
        writer = await work.use(DocumentWriter)
        file = File(name, _FILE_TYPES[config.format][0], await writer.write(job))
        return NodeResult(data=await work.save_file(file))


def _content(config: DocumentConfig, frame: Frame) -> Json:
    source = config.content.source
    if isinstance(source, str) and not config.content.is_constant:
        if _template(source.strip()).is_one_expression:  # YAML's `|` ends it with a line break.
            return _value(source.strip()).render(frame)
        if config.format in _FROM_MARKDOWN:
            return _template(source).text(frame, format="markdown")
    return config.content.render(frame)


def _content_fault(format: DocumentFormat, content: Json) -> str | None:
    if format in _FROM_MARKDOWN and (content is None or isinstance(content, list | dict)):
        remedy = "For rows, add the filter `table`." if isinstance(content, list) else "Refer to a text field."
        return f"The format {format} is made from Markdown text, but the content is {kind_of(content)}. {remedy}"
    if format not in _FROM_ROWS:
        return None
    needs = f"The format {format} is made from a list of objects"
    if not isinstance(content, list):
        return f"{needs}, but the content is {kind_of(content)}. Refer to rows, as in {{{{ nodes.query.data.rows }}}}."
    for at, row in enumerate(content):
        if not isinstance(row, dict):
            return f"{needs}, but content[{at}] is {kind_of(row)}. Make each row an object."
    return None


def _columns(value: Json) -> list[Column]:
    try:
        return read_columns(value)
    except MismatchError as wrong:
        raise WorkflowError(Code.TYPE_MISMATCH, f'"columns" {str(wrong).removesuffix(".")}.') from None


def _with_extension(name: str, format: DocumentFormat) -> str:
    """The store makes the name safe to save under."""
    extensions = _FILE_TYPES[format][1]
    name = name.strip()
    stem, dot, ending = name.rpartition(".")
    if (extension := dot + ending).lower() not in extensions:
        stem, extension = name, extensions[0]
    return (stem.strip(". ") or "document") + extension
