"""What the connector needs of one connection, whatever the database."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from deertrail.connectors.sql.layout import Table, TableName
from deertrail.connectors.sql.rows import Rows
from deertrail.connectors.sql.source import SqlSourceConfig
from deertrail.connectors.sql.statement import Statement
from deertrail.jsontext import Json
from deertrail.settings import Settings
from deertrail.settings.limits import MB


@dataclass(frozen=True)
class Target:
    """A database, and the terms on which it is read."""

    config: SqlSourceConfig
    password: str | None = field(repr=False)
    """None lets the driver look in the environment, which is only for the product's own database."""
    settings: Settings = field(repr=False)

    @property
    def timeout_ms(self) -> int:
        return self.config.statement_timeout_ms or self.settings.sql.statement_timeout_ms

    @property
    def longest_value(self) -> int:
        """No result could hold a value of more bytes. The floor leaves room to read the catalogue."""
        return max(self.settings.limits.max_result_bytes, 16 * MB)


@cache
def tls_context(*, verify: bool) -> ssl.SSLContext:
    """Trusts the system's certificates, or those in SSL_CERT_FILE."""
    if verify:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Session(ABC):
    """Its methods raise only WorkflowErrors. All but `open` and `close` are called between `begin` and `end`."""

    is_clean = True
    """False while the connection is in the middle of an exchange, and for good if one was broken off."""

    @classmethod
    @abstractmethod
    async def open(cls, target: Target) -> Self: ...

    @abstractmethod
    async def begin(self) -> None:
        """The second guard: starts a transaction that the database itself keeps read-only and short."""

    @abstractmethod
    async def end(self) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """Also stops whatever the server is still doing for this connection. Never raises."""

    @abstractmethod
    async def describe(self, names: Collection[TableName]) -> dict[TableName, Table]:
        """The table that each name means in a query. Names that mean none are left out."""

    @abstractmethod
    async def tables(self) -> list[Table]: ...

    @abstractmethod
    async def definition(self, table: Table) -> str | None:
        """A derived table as a query: empty if the account may not see it, and None if it is a plain table."""

    async def functions_among(self, names: Collection[str]) -> list[str]:
        """Those that `x.name` could call."""
        return []

    @abstractmethod
    async def read(self, statement: Statement, parameters: Mapping[str, Json], rows: Rows) -> list[str]:
        """Streams the result into `rows`, and returns the database's warnings."""

    @abstractmethod
    async def explain(self, statement: Statement, parameters: Mapping[str, Json]) -> list[str]: ...

    async def can_write(self) -> bool:
        return False

    @abstractmethod
    async def identity(self) -> tuple[set[str], str]:
        """Marks of the server and the name of the database, the same by whatever address they were reached."""
