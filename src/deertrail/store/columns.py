"""Column types, ids and clocks that mean the same on all three databases."""

import os
import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import BigInteger, Dialect, String, Text, TypeDecorator
from sqlalchemy.dialects import mysql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from deertrail import jsontext
from deertrail.jsontext import Json

LongText = Text().with_variant(mysql.LONGTEXT(), "mysql")
Millis = BigInteger
"""A time, as milliseconds since 1970."""


class Key(TypeDecorator[str]):
    """An id or a word, compared byte for byte. PostgreSQL refuses NUL even in a look-up, so it is replaced."""

    impl = String(190).with_variant(String(190, collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, since `jsonb` reorders keys and refuses NUL. Also for any prose that users write."""

    impl = LongText
    cache_ok = True

    def process_bind_param(self, value: Json, dialect: Dialect) -> str | None:
        return None if value is None else jsontext.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Json:
        return None if value is None else jsontext.decode(value)


class DatabaseNow(FunctionElement[int]):
    """The database's real clock, which leases go by. It moves within a transaction."""

    type = Millis()
    inherit_cache = True


@compiles(DatabaseNow)
def _compile_now(element: DatabaseNow, compiler: SQLCompiler, **_: Any) -> str:
    return {
        "sqlite": "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
        "postgresql": "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        "mysql": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
    }[compiler.dialect.name]


def now() -> int:
    return time.time_ns() // 1_000_000


@lru_cache(maxsize=256)
def iso(millis: int) -> str:
    return datetime.fromtimestamp(millis / 1000, UTC).isoformat(timespec="milliseconds")


def new_id(prefix: str) -> str:
    """Ids sort by the time at which they were made, so they also serve as cursors."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{os.urandom(6).hex()}"


def first_id(prefix: str, millis: int) -> str:
    """Sorts before every id made at that time or later, and after every earlier one."""
    return f"{prefix}_{max(millis, 0) * 1000:014x}"
