"""Keeps the product's own database, which holds every run and credential, from being read as a data source."""

import asyncio
import getpass
import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

from sqlalchemy import make_url

from deertrail.connectors.sql import drivers
from deertrail.connectors.sql.errors import UnreachableError, denied
from deertrail.connectors.sql.session import Session, Target
from deertrail.connectors.sql.source import SqlSourceConfig, name_parts
from deertrail.errors import WorkflowError
from deertrail.settings import Settings

OWN_DATABASE = "own_database"
_KINDS = {"sqlite": "sqlite", "postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}


class OwnStore:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._url = make_url(settings.store_url)
        self._kind = _KINDS.get(self._url.get_backend_name())

    async def refuse_by_address(self, config: SqlSourceConfig) -> None:
        """Needs no connection, so it holds whatever the source's password."""
        if config.kind != self._kind:
            return
        if config.kind == "sqlite":
            is_own = await asyncio.to_thread(_is_same_file, config.connection.path or "", self._url.database or "")
        else:
            own = self._target().config
            is_own = (
                config.port == own.port
                and (own.connection.database or "").lower() in _databases(config, config.connection.database or "")
                and bool(await self._addresses(config) & await self._addresses(own))
            )
        if is_own:
            raise _refusal()

    async def refuse_by_identity(self, config: SqlSourceConfig, session: Session) -> None:
        """Asks both servers who they are, which sees through proxies, tunnels and forwarded ports."""
        if config.kind != self._kind or config.kind == "sqlite":
            return
        server, database = await session.identity()
        store = None
        try:
            store = await drivers.connect(self._target())
            own_server, own_database = await store.identity()
        except WorkflowError:
            # Its URL may ask for more than a data source can, such as a client certificate.
            if (self._url.database or "").lower() not in _databases(config, database):
                return
            raise UnreachableError("it could not be told apart from deertrail's own, which did not answer") from None
        finally:
            if store:
                await store.close()
        if server & own_server and own_database.lower() in _databases(config, database):
            raise _refusal()

    def _target(self) -> Target:
        url = self._url
        options = {key: value for key, value in url.query.items() if isinstance(value, str)}
        user = url.username or options.get("user") or getpass.getuser()
        connection = {
            "host": (options.get("host") or options.get("unix_socket") or url.host or "localhost").partition(",")[0],
            "port": url.port or options.get("port"),
            "database": url.database or user,
            "user": user,
            "ssl": "verify-full" if "verify-full" in options.values() and "sslrootcert" not in options else None,
        }
        config = SqlSourceConfig.model_validate({"kind": self._kind, "connection": connection})
        return Target(config, url.password or options.get("password"), self._settings)

    async def _addresses(self, config: SqlSourceConfig) -> set[str]:
        host = (config.connection.host or "").strip("[]")
        if host.startswith("/"):
            return {"this machine"}
        addresses = {host.lower()}
        with suppress(OSError, UnicodeError):
            async with asyncio.timeout(self._settings.sql.connect_timeout_seconds):
                for *_, place in await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM):
                    address = ipaddress.ip_address(place[0])
                    address = getattr(address, "ipv4_mapped", None) or address
                    addresses.add("this machine" if address.is_loopback or address.is_unspecified else str(address))
        return addresses


def _databases(config: SqlSourceConfig, connected: str) -> set[str]:
    """Those that a source can read: in MySQL, a schema is another database of the same server."""
    names = {connected.lower()}
    if config.kind == "mysql":
        names.update(name_parts(schema)[0] for schema in config.allowed_schemas or ())
        names.update(parts[0] for parts in map(name_parts, config.allowed_tables or ()) if len(parts) == 2)
    return names


def _is_same_file(path: str, own_path: str) -> bool:
    try:
        one, own = Path(path).expanduser(), Path(own_path)
        return one.resolve() == own.resolve() or one.samefile(own)
    except (OSError, RuntimeError):
        return False


def _refusal() -> WorkflowError:
    return denied(OWN_DATABASE, "This is deertrail's own database, which can never be a data source. Register another.")
