"""Pages of rows, by a cursor that is the last key seen."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Connection, Integer, Row, Select

from deertrail.errors import Code, WorkflowError

ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class PageRequest:
    limit: int = 100
    cursor: str | None = None


@dataclass(frozen=True)
class Page(Generic[ItemT]):
    items: list[ItemT]
    next_cursor: str | None = None


def fetch_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[Any],
    request: PageRequest,
    *,
    newest_first: bool = True,
) -> Page[Row[*tuple[Any, ...]]]:
    """`key` must be unique, and among the columns selected."""
    if cursor := request.cursor:
        numeric = isinstance(key.type, Integer)
        if numeric and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise WorkflowError(Code.INPUT_INVALID, "cursor must be the nextCursor of an earlier page.")
        last = int(cursor) if numeric else cursor
        query = query.where(key < last if newest_first else key > last)
    rows = connection.execute(query.order_by(key.desc() if newest_first else key).limit(request.limit + 1)).all()
    kept = list(rows[: request.limit])
    return Page(kept, str(kept[-1]._mapping[key]) if len(rows) > len(kept) else None)
