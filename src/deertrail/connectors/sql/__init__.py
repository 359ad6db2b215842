"""Read-only queries on PostgreSQL, MySQL and SQLite."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deertrail.connectors.sql.connector import SqlConnector

__all__ = ["SqlConnector"]


def __getattr__(name: str) -> Any:
    # The API imports `source` at start-up, which must not load the SQL parser.
    if name != "SqlConnector":
        raise AttributeError(name)
    from deertrail.connectors.sql.connector import SqlConnector

    return SqlConnector
