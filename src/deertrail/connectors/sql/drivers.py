"""Opens a connection with the driver that its database needs."""

import asyncio
import pkgutil

from deertrail.connectors.sql.errors import UnreachableError
from deertrail.connectors.sql.session import Session, Target

_SESSIONS = {"sqlite": "SqliteSession", "postgres": "PostgresSession", "mysql": "MysqlSession"}


async def connect(target: Target) -> Session:
    kind = target.config.kind
    try:
        driver: type[Session] = await asyncio.to_thread(pkgutil.resolve_name, f"{__package__}.{kind}:{_SESSIONS[kind]}")
    except ImportError as error:
        raise UnreachableError(
            f'its driver, {error.name}, is not installed. Install it with: pip install "deertrail[{kind}]"',
            retryable=False,
            advice="",
        ) from None
    try:
        async with asyncio.timeout(target.settings.sql.connect_timeout_seconds):
            return await driver.open(target)
    except TimeoutError as error:
        raise UnreachableError(error) from None
