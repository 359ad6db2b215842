"""What differs between the three databases."""

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from deertrail.errors import Code, WorkflowError
from deertrail.settings import Settings
from deertrail.store.database import Database

_FORMS = (
    "DEERTRAIL_DATABASE_URL must look like sqlite:///file.db, postgresql://user@host/name or mysql://user@host/name."
)


def open_database(settings: Settings) -> Database:
    """Connects on first use. A database object belongs to one event loop."""
    try:
        url = make_url(settings.store_url)
    except (ArgumentError, ValueError):
        raise WorkflowError(Code.INPUT_INVALID, _FORMS) from None
    kind = url.get_backend_name()
    try:
        if kind == "sqlite" and url.database and url.database != ":memory:":
            from deertrail.store.dialects.sqlite import Sqlite

            return Sqlite(url.database)
        if kind in ("postgresql", "postgres"):
            from deertrail.store.dialects.postgres import Postgres

            return Postgres(url, settings.lease_seconds)
        if kind in ("mysql", "mariadb"):
            from deertrail.store.dialects.mysql import MySql

            return MySql(url, settings.lease_seconds)
    except ImportError:
        extra = "postgres" if kind.startswith("postgres") else "mysql"
        raise WorkflowError(Code.UNAVAILABLE, f'This database needs the extra "{extra}". Install it.') from None
    raise WorkflowError(Code.INPUT_INVALID, _FORMS)
