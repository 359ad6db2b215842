"""Which tables and columns of a data source may be read. Its names hold in any letter case."""

from dataclasses import dataclass

from deertrail.connectors.sql.errors import denied
from deertrail.connectors.sql.functions import FUNCTIONS
from deertrail.connectors.sql.layout import Table, TableName
from deertrail.connectors.sql.source import SqlSourceConfig, name_parts
from deertrail.errors import Code, WorkflowError, suggest

_SYSTEM_SCHEMAS = ("information_schema", "mysql", "performance_schema", "sys")
_SYSTEM_TABLES = {"sqlite": ("sqlite_", "pragma_", "dbstat"), "postgres": ("pg_",), "mysql": ()}


@dataclass(frozen=True)
class Guard:
    """Why a column's values may not be seen."""

    column: str
    hidden: bool = False
    """Left out of `allowedColumns`, rather than masked."""

    def refusal(self, use: str = "") -> WorkflowError:
        if self.hidden:
            return denied(
                "allowed_columns",
                f"The column {self.column} is not in the data source's allowedColumns. "
                "Name the allowed columns one by one, or ask an admin to allow it.",
            )
        return denied(
            "masked_column",
            f"The column {self.column} is masked: it may be selected plainly, but not {use or 'used in other ways'}.",
        )


class Policy:
    def __init__(self, config: SqlSourceConfig) -> None:
        self._config = config
        self._schemas = {name_parts(name)[0] for name in config.allowed_schemas or ()}
        self._tables = {name_parts(name) for name in config.allowed_tables or ()}
        self._shown = {name_parts(name) for name in config.allowed_columns or ()}
        self._narrowed = {parts[:-1] for parts in self._shown}
        self._masked = {name_parts(name) for name in config.masked_columns or ()}
        added = [name.strip() for name in config.allowed_functions or ()]
        self.functions = FUNCTIONS[config.kind] | {*added, *map(str.lower, added)}
        self.guards_columns = bool(self._shown or self._masked)

    def lists(self, table: Table) -> bool:
        """Whether `allowedTables` names the table. A bare name stands for no table that is out of the way."""
        schema, name = table.schema.lower(), table.name.lower()
        in_reach = not table.needs_schema or schema in self._schemas
        return (schema, name) in self._tables or ((name,) in self._tables and in_reach)

    def refusal(self, table: Table) -> WorkflowError | None:
        schema, kind = table.schema.lower(), self._config.kind
        if self._config.allowed_schemas is not None:
            schema_allowed = schema in self._schemas
        elif kind == "postgres":
            schema_allowed = schema != "information_schema" and not schema.startswith("pg_")
        else:
            schema_allowed = not table.needs_schema or (self.lists(table) and schema not in _SYSTEM_SCHEMAS)
        if not schema_allowed:
            return denied(
                "allowed_schemas",
                f'The table "{table.name}" is in the schema "{table.schema}", which the data source does not allow. '
                "An admin can add it to allowedSchemas.",
            )
        is_system = kind == "sqlite" and table.name.lower().startswith(_SYSTEM_TABLES[kind])
        if (self._config.allowed_tables is not None or is_system) and not self.lists(table):
            return self._table_denied(table.name)
        return None

    def refusal_by_name(self, name: TableName) -> WorkflowError | None:
        """For a table that the database does not show: it is missing, or the database is down."""
        own = self._config.connection.database if self._config.kind == "mysql" else "main"
        if name.schema:
            elsewhere = self._config.kind != "postgres" and name.schema.lower() != (own or "").lower()
            return self.refusal(Table(name.schema, name.name, (), needs_schema=elsewhere))
        is_system = name.name.lower().startswith(_SYSTEM_TABLES[self._config.kind])
        if (self._config.allowed_tables is not None or is_system) and all(
            parts[-1] != name.name.lower() for parts in self._tables
        ):
            return self._table_denied(name.name)
        return None

    def guard(self, table: Table, column: str) -> Guard | None:
        if not self.guards_columns:
            return None
        # Split as the policy's entries are, so that a name with a dot or a stray space in it still matches.
        tables = [name_parts(table.name), name_parts(f"{table.schema}.{table.name}")]
        columns = [parts + name_parts(column) for parts in tables]
        if not self._masked.isdisjoint(columns):
            return Guard(f"{table.name}.{column}")
        if not self._narrowed.isdisjoint(tables) and self._shown.isdisjoint(columns):
            return Guard(f"{table.name}.{column}", hidden=True)
        return None

    def mask_by_name(self, column: str) -> Guard | None:
        """For a view whose columns cannot be followed: one that is called like a masked column is masked."""
        return next((Guard(".".join(parts)) for parts in sorted(self._masked) if parts[-1] == column.lower()), None)

    def unmatched(self, tables: list[Table]) -> list[str]:
        """A warning for each entry that names nothing. A misspelt mask would hide nothing, so that is refused."""
        names = [f"{table.schema}.{table.name}" for table in tables]
        columns = [f"{table.schema}.{table.name}.{column.name}" for table in tables for column in table.columns]
        warnings = []
        for setting, entries, full_names in (
            ("allowedTables", self._config.allowed_tables, names),
            ("allowedColumns", self._config.allowed_columns, columns),
            ("maskedColumns", self._config.masked_columns, columns),
        ):
            short_names = [name.partition(".")[2] for name in full_names]
            known = {name_parts(name) for name in full_names + short_names} if entries else set()
            faults = [
                f'{setting} names "{entry}", which the database does not have.{suggest(entry, short_names)}'
                for entry in entries or ()
                if name_parts(entry) not in known
            ]
            if faults and setting == "maskedColumns":
                raise WorkflowError(Code.INPUT_INVALID, " ".join(faults[:5]))
            warnings += faults
        return warnings

    def _table_denied(self, name: str) -> WorkflowError:
        return denied(
            "allowed_tables",
            f'The data source does not allow the table "{name[:100]}". An admin can add it to allowedTables.'
            + suggest(name, self._config.allowed_tables or ()),
        )
