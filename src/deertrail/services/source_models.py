"""A data source as it is written, as it is stored, and as it is shown."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from deertrail.connectors.http.source import HttpSourceConfig, HttpSourceSecrets
from deertrail.connectors.sql.source import SqlSourceConfig
from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.strict import Strict, complaints, spell
from deertrail.jsontext import Json
from deertrail.services.replies import Reply, Time

Kind = Literal["postgres", "mysql", "sqlite", "http"]
SECRET_FIELDS = ("password", "headers", "auth")


def _check_scope(scope: str) -> str:
    if not re.fullmatch(r"user|global|group:\S(.{0,98}\S)?", scope) or not scope.isprintable():
        raise ValueError('This should be "user", "group:<name>" or "global".')
    return scope


class Label(Strict):
    """What every kind has."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    description: str = Field(default="", max_length=10_000)
    scope: Annotated[str, AfterValidator(_check_scope)] = "user"
    """Who may use it in a graph, besides admins and whoever registered it: `user`, `group:<name>`, `global`."""
    enabled: bool = True
    """A disabled source fails its nodes."""


class NewHttpSource(HttpSourceSecrets, HttpSourceConfig, Label):
    kind: Literal["http"]


class NewSqlSource(SqlSourceConfig, Label):
    password: str | None = None
    """Write-only."""


_MODELS: dict[str, type[NewHttpSource | NewSqlSource]] = {
    "postgres": NewSqlSource,
    "mysql": NewSqlSource,
    "sqlite": NewSqlSource,
    "http": NewHttpSource,
}


def take_apart(fields: dict[str, Json]) -> tuple[Label, dict[str, Json], dict[str, Json]]:
    """Checks what was written, in which null stands for the default. Returns its label, config and secrets."""
    if not isinstance(kind := fields.get("kind"), str) or kind not in _MODELS:
        raise _invalid([("kind", f"This should be the source's kind.{suggest(str(kind), _MODELS)}")])
    model = _MODELS[kind]
    known = {field.alias for field in model.model_fields.values()}
    try:
        source = model.model_validate({k: v for k, v in fields.items() if v is not None or k not in known})
    except ValidationError as invalid:
        raise _invalid([(spell(place), text) for place, text in complaints(invalid)]) from None
    config = source.model_dump(exclude={"kind", *Label.model_fields}, exclude_none=True)
    secrets = {name: value for name in SECRET_FIELDS if (value := config.pop(name, None))}
    return source, config, secrets


def _invalid(faults: list[tuple[str, str]]) -> WorkflowError:
    fields = [{"path": path[:200], "message": text[:400]} for path, text in faults[:10]]
    listed = " ".join(f"{field['path']}: {field['message']}".removeprefix(": ") for field in fields)
    return WorkflowError(Code.INPUT_INVALID, f"The data source is not valid. {listed}", details={"fields": fields})


class _Shown(Reply):
    name: str
    description: str
    kind: Kind
    scope: str
    base_url: str | None = None
    allowed_methods: list[str] | None = None


class SourceEntry(_Shown):
    """What an editor needs to offer a source."""

    data_source_id: str


class SourceDetail(_Shown):
    """It never holds a secret."""

    id: str
    enabled: bool
    allow_private_network: bool | None = None
    connection: dict[str, Any] | None = None
    """Shown only to those who may change the source."""
    allowed_schemas: list[str] | None = None
    allowed_tables: list[str] | None = None
    allowed_columns: list[str] | None = None
    masked_columns: list[str] | None = None
    allowed_functions: list[str] | None = None
    statement_timeout_ms: int | None = None
    max_rows: int | None = None
    max_bytes: int | None = None
    has_secrets: bool
    credential_version: int
    """Goes up whenever a secret is set or removed. Each execution records the one that it used."""
    revision: int
    can_change: bool
    created_by: str
    created_at: Time
    updated_at: Time
    warnings: list[str] = []
    """In the reply to a change: what a look at the database found, such as an account that can write."""


class ColumnInfo(Reply):
    name: str
    type: str
    masked: bool


class TableInfo(Reply):
    schema_name: str | None = Field(alias="schema")
    name: str
    columns: list[ColumnInfo]


class Introspection(Reply):
    tables: list[TableInfo]


class QueryIssue(Reply):
    code: Code
    message: str


class QueryValidation(Reply):
    valid: bool
    issues: list[QueryIssue] = Field(default_factory=list)
    parameters: list[str] = Field(default_factory=list)
    tables: list[dict[str, Any]] = Field(default_factory=list)
    plan: Any = None
    """What the database's EXPLAIN gave."""
