"""`sql_read`: one read-only query on a registered database."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import Field, PositiveInt

from deertrail.engine.nodes import Catalog, DataSource, Frame, Work, WorkNode
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.expressions import Value
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.jsontext import Json
from deertrail.nodes import register


@dataclass(frozen=True)
class Outline:
    """What can be said of a statement without asking its database."""

    parameters: Sequence[str]
    sql_hash: str
    """The same for statements that differ only in spacing, comments and the case of unquoted words."""


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[dict[str, Json]]
    truncated: bool
    warnings: list[str]


class SqlReader(Protocol):
    async def outline(self, source: DataSource, statement: str) -> Outline:
        """Raises a WorkflowError unless the statement is one read-only query that calls only allowed functions."""

    async def check(self, source: DataSource, statement: str) -> None:
        """Holds the statement to the source's policy, as far as can be told if the database is down. Runs nothing."""

    async def read(
        self,
        source: DataSource,
        statement: str,
        parameters: Mapping[str, Json],
        *,
        max_rows: int | None = None,
        truncate: bool = False,
    ) -> QueryResult:
        """Cancelling the call stops the query on the server."""

    async def vet(self, source: DataSource) -> list[str]:
        """Raises WORKFLOW_INPUT_INVALID if the source may not be registered, else returns warnings for the admin."""

    async def introspect(self, source: DataSource) -> Json:
        """`{"tables": [{schema, name, columns: [{name, type, masked}]}]}`, for what the policy allows."""

    async def validate_query(self, source: DataSource, statement: str, parameters: Mapping[str, Json] | None) -> Json:
        """The policy, then EXPLAIN: `{valid, parameters, tables, plan}`. Parameters that are not given are null."""

    async def forget(self, source_id: str) -> None:
        """Closes the source's connections. Queries that are running finish first."""


class SqlReadConfig(NodeConfig):
    data_source_id: str = Field(min_length=1)
    """The registered database to read."""
    statement: str = Field(min_length=1)
    """One SELECT, with `:name` where a parameter goes. It is never a template."""
    parameters: dict[str, Value] = Field(default_factory=dict)
    """The value of each `:name`. A list fills `IN :name`."""
    max_rows: PositiveInt | None = None
    """How many rows the query may give. The data source's own limit holds in any case."""
    on_overflow: Literal["fail", "truncate"] = "fail"
    """With too many rows or bytes: fail, or keep the first rows and set `truncated`."""


@register
class SqlRead(WorkNode[SqlReadConfig]):
    """Runs one read-only query on a registered PostgreSQL, MySQL or SQLite database."""

    type = "sql_read"
    title = "SQL query"
    category = "data"
    config_model = SqlReadConfig
    data_fields = ("columns", "rows", "rowCount", "truncated")

    def default_attempts(self, config: SqlReadConfig) -> int:
        return 3

    async def verify(self, config: SqlReadConfig, catalog: Catalog) -> Iterable[Problem]:
        source = await catalog.source(config.data_source_id)
        if source.kind == "http":
            message = f'The data source "{source.name}" is an HTTP API. Choose a database, or use an http node.'
            return [Problem(message, ("dataSourceId",))]
        reader = await catalog.use(SqlReader)
        problems: list[Problem] = []
        try:
            outline = await reader.outline(source, config.statement)
            problems += _parameter_problems(outline.parameters, config.parameters)
            await reader.check(source, config.statement)
        except WorkflowError as error:
            problems.insert(0, Problem(error.message, ("statement",), error.code))
        return problems

    def prepare(self, config: SqlReadConfig, frame: Frame) -> dict[str, Json]:
        parameters = {name: value.render(frame) for name, value in config.parameters.items()}
        return {"dataSourceId": config.data_source_id, "statement": config.statement, "parameters": parameters}

    async def perform(self, config: SqlReadConfig, inputs: dict[str, Any], work: Work) -> NodeResult:
        source = await work.source(config.data_source_id)
        reader = await work.use(SqlReader)
        started = time.monotonic()
        summary = {"dataSourceId": source.id, "sqlHash": None, "parameterNames": [*config.parameters], "rowCount": 0}
        status = Code.INTERNAL.value
        try:
            summary["sqlHash"] = (await reader.outline(source, config.statement)).sql_hash
            result = await reader.read(
                source,
                config.statement,
                inputs["parameters"],
                max_rows=config.max_rows,
                truncate=config.on_overflow == "truncate",
            )
            summary["rowCount"] = len(result.rows)
            status = "completed"
        except WorkflowError as error:
            status = error.code.value
            raise
        except asyncio.CancelledError:
            status = "cancelled"
            raise
        finally:
            work.audit(
                "sql.query", {**summary, "durationMs": round((time.monotonic() - started) * 1000), "status": status}
            )
        data = {
            "columns": result.columns,
            "rows": result.rows,
            "rowCount": len(result.rows),
            "truncated": result.truncated,
        }
        return NodeResult(data=data, warnings=result.warnings)


def _parameter_problems(used: Sequence[str], given: Mapping[str, object]) -> list[Problem]:
    missing = [name for name in used if name not in given]
    return [
        Problem(f'The statement uses :{name}, which has no value. Add "{name}" to parameters.', ("parameters",))
        for name in missing
    ] + [
        Problem(
            f'The statement never uses the parameter "{name}". Write :{name} in it, outside any quotes, '
            f"or remove the parameter.{suggest(name, missing)}",
            ("parameters", name),
        )
        for name in given
        if name not in used
    ]
