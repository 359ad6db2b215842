"""What an admin registers about a database, apart from its password."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, model_validator

from deertrail.graph.strict import Strict

DEFAULT_PORTS = {"postgres": 5432, "mysql": 3306}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]


def _dotted(form: str, *lengths: int) -> AfterValidator:
    def check(name: str) -> str:
        parts = name_parts(name)
        if len(parts) not in lengths or not all(parts):
            raise ValueError(f'Write "{name}" as {form}')
        return name

    return AfterValidator(check)


def name_parts(name: str) -> tuple[str, ...]:
    """`Sales."Order Lines"` as `("sales", "order lines")`: a policy's names hold in any letter case."""
    return tuple(part.strip().strip('"`[]').lower() for part in name.split("."))


TableName = Annotated[Name, _dotted("table or schema.table", 1, 2)]
ColumnName = Annotated[Name, _dotted("table.column or schema.table.column", 2, 3)]


class SqlConnection(Strict):
    host: Name | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    database: Name | None = None
    user: Name | None = None
    ssl: bool | Literal["disable", "prefer", "require", "verify-full"] | None = None
    """`true` or `verify-full` checks the server's certificate; `require` only encrypts. By default, `prefer`."""
    path: Name | None = None
    """A SQLite file on the machine that runs the workflows."""

    @property
    def ssl_mode(self) -> str:
        if isinstance(self.ssl, str):
            return self.ssl
        return {None: "prefer", True: "verify-full", False: "disable"}[self.ssl]


class SqlSourceConfig(Strict):
    kind: Literal["postgres", "mysql", "sqlite"]
    connection: SqlConnection
    allowed_schemas: list[Name] | None = None
    """By default, every schema of a PostgreSQL database but the system's, and in MySQL the connection's database."""
    allowed_tables: list[TableName] | None = None
    """Tables and views, as `table` or `schema.table`. By default, all in the allowed schemas."""
    allowed_columns: list[ColumnName] | None = None
    """As `table.column`. A table that is named here shows only these columns; other tables show all of theirs."""
    masked_columns: list[ColumnName] | None = None
    """As `table.column`. They read `***`, and may only be selected plainly."""
    allowed_functions: list[Annotated[Name, _dotted("function or schema.function", 1, 2)]] | None = None
    """Functions to allow besides the built-in list."""
    statement_timeout_ms: Annotated[int, Field(ge=1, le=24 * 3600 * 1000)] | None = None
    """By default, DEERTRAIL_SQL__STATEMENT_TIMEOUT_MS."""
    max_rows: PositiveInt | None = None
    """By default, DEERTRAIL_SQL__MAX_ROWS."""
    max_bytes: PositiveInt | None = None
    """The size of a result's rows as JSON. DEERTRAIL_LIMITS__MAX_RESULT_BYTES holds in any case."""

    @model_validator(mode="after")
    def _check_connection(self) -> Self:
        given = self.connection.model_dump(exclude_none=True).keys()
        needed = {"path"} if self.kind == "sqlite" else {"host", "database", "user"}
        optional = set() if self.kind == "sqlite" else {"port", "ssl"}
        if missing := needed - given:
            raise ValueError(f"A {self.kind} connection needs {', '.join(sorted(missing))}. Add what is missing")
        if extra := given - needed - optional:
            raise ValueError(f"A {self.kind} connection takes no {', '.join(sorted(extra))}. Remove it")
        if any(mark in (self.connection.host or "") for mark in ("://", "@", ",", " ")):
            raise ValueError("connection.host is one host name or address. Give the rest in its own fields")
        return self

    @property
    def port(self) -> int:
        return self.connection.port or DEFAULT_PORTS[self.kind]
