"""The base of what use cases give back, which is what the API sends."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel

from deertrail.errors import Code
from deertrail.graph.docstrings import describe_fields
from deertrail.store.columns import iso
from deertrail.store.paging import Page

ItemT = TypeVar("ItemT")
RecordT = TypeVar("RecordT")

Time = Annotated[int, PlainSerializer(iso), WithJsonSchema({"type": "string", "format": "date-time"})]
"""Given in milliseconds, and sent as ISO 8601."""


class Reply(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        from_attributes=True,
        defer_build=True,
        json_schema_extra=describe_fields,
        json_schema_serialization_defaults_required=True,
    )


class Listing(Reply, Generic[ItemT]):
    items: list[ItemT]
    next_cursor: str | None = None


def listing(kind: type[Listing[ItemT]], page: Page[RecordT], show: Callable[[RecordT], ItemT]) -> Listing[ItemT]:
    return kind(items=[show(record) for record in page.items], next_cursor=page.next_cursor)


class ErrorReply(Reply):
    code: Code
    message: str
    retryable: bool
    node_id: str | None
    details: dict[str, Any]
