"""Brings a database's schema up to date when a process starts."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from deertrail.errors import Code, WorkflowError
from deertrail.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

VERSION_TABLE = "deertrail_schema"
_FOLDER = Path(__file__).parent


async def migrate(database: Database) -> None:
    # Alembic takes a while to import, and is seldom needed.
    known = sorted(script.name.partition("_")[0] for script in (_FOLDER / "versions").glob("[0-9]*.py"))
    current = await database.read(_current_revision)
    if current is not None and current not in known:
        message = f"The database has schema {current}, made by a newer deertrail. Upgrade this installation."
        raise WorkflowError(Code.STATE_CONFLICT, message)
    if current != known[-1]:
        from alembic import command

        await database.change_schema(lambda connection: command.upgrade(alembic_config(connection), "head"))
    if await database.read(_has_sqlite_statistics):
        await database.change_schema(_drop_sqlite_statistics)


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    return config


def _current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()  # noqa: S608


def _has_sqlite_statistics(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite" and inspect(connection).has_table("sqlite_stat1")


def _drop_sqlite_statistics(connection: Connection) -> None:
    """Someone's ANALYZE left them. They are averages, by which no status is rare, so each poll would scan all runs."""
    drop = "DROP TABLE IF EXISTS sqlite_stat1"
    # This connection keeps what it has loaded until an ANALYZE, which makes the table again.
    for statement in (drop, "ANALYZE sqlite_master", drop):
        connection.exec_driver_sql(statement)
