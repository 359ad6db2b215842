"""Connects asyncmy, and turns values into and out of its terms."""

from decimal import Decimal
from typing import Any

import asyncmy
from asyncmy import converters
from asyncmy.constants import CLIENT, FIELD_TYPE
from asyncmy.cursors import Cursor
from asyncmy.errors import MySQLError

from deertrail.connectors.sql.rows import Convert, from_bytes, from_json
from deertrail.connectors.sql.session import Target, tls_context
from deertrail.connectors.sql.statement import Slot
from deertrail.jsontext import Json

_ERRORS: Any = (MySQLError, OSError, EOFError, BufferError, UnicodeError)
_NUMBERS = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR)
_CODECS = {
    **{kind: encode for kind, encode in converters.conversions.items() if not isinstance(kind, int)},
    **dict.fromkeys(_NUMBERS, int),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), float),
}
"""Every other type stays the server's text, so that no digit is lost and no zero date fails."""
_BINARY_CHARSET = 63
_MAY_BE_BYTES = (FIELD_TYPE.VARCHAR, *range(FIELD_TYPE.TINY_BLOB, FIELD_TYPE.GEOMETRY + 1))


_DriverConnection: Any = asyncmy.Connection  # Its stubs leave out what is overridden here.


class _Connection(_DriverConnection):  # type: ignore[misc]
    """Can go without TLS where the server offers none, which the driver knows only as a failed handshake."""

    needs_tls = True
    _ssl_context: object

    async def _request_authentication(self) -> None:
        if self._ssl_context and not self.server_capabilities & CLIENT.SSL:
            if self.needs_tls:
                raise ValueError("the server does not offer TLS, which connection.ssl asks for")
            self._ssl_context = None
            self._client_flag &= ~CLIENT.SSL
        await super()._request_authentication()


class _QuietCursor(Cursor):
    """The driver would log the server's warnings, which quote values."""

    async def _show_warnings(self, connection: object) -> None:
        pass


async def connect(target: Target) -> Any:
    address = target.config.connection
    host = (address.host or "").strip("[]")

    connection = _Connection(
        **({"unix_socket": host} if host.startswith("/") else {"host": host, "port": target.config.port}),
        database=address.database,
        user=address.user,
        password=(target.password or "").encode(),
        charset="utf8mb4",
        conv=_CODECS,
        cursor_cls=_QuietCursor,
        autocommit=True,
        ssl=None if address.ssl_mode == "disable" else tls_context(verify=address.ssl_mode == "verify-full"),
        allow_public_key_retrieval=True,
        connect_timeout=target.settings.sql.connect_timeout_seconds,
        program_name="deertrail",
    )
    connection.needs_tls = address.ssl_mode != "prefer"
    try:
        await connection.connect()
    except BaseException:
        connection.close()
        raise
    return connection


def adapt(slot: Slot, value: Json) -> object:
    """A fraction counts as the decimal that it would be if it were written in the statement."""
    fits = isinstance(value, float) and 1e-12 < abs(value) < 1e30
    return Decimal(repr(value)) if fits and slot.context != "select" else value


def converter(column: Any) -> Convert | None:
    kind = column.type_code
    if kind in (FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP):
        return (
            (lambda text: _whole_seconds(text.replace(" ", "T")))
            if column.scale
            else lambda text: text.replace(" ", "T")
        )
    if kind == FIELD_TYPE.TIME and column.scale:
        return _whole_seconds
    if kind == FIELD_TYPE.JSON:
        return from_json
    if kind == FIELD_TYPE.TINY and column.length == 1:
        return lambda number: bool(number) if number in (0, 1) else number
    if kind == FIELD_TYPE.BIT:
        return (lambda bits: bits in (b"\1", b"1")) if column.length == 1 else int.from_bytes
    return from_bytes if kind in _MAY_BE_BYTES and column.charsetnr == _BINARY_CHARSET else None


def _whole_seconds(text: str) -> str:
    whole, _, fraction = text.partition(".")
    return text if fraction.strip("0") else whole
