from typing import Annotated, Any

from fastapi import Body
from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.graph.strict import Strict
from deertrail.services import data_sources
from deertrail.services.replies import Listing
from deertrail.services.source_models import (
    Introspection,
    Kind,
    NewHttpSource,
    NewSqlSource,
    QueryValidation,
    SourceDetail,
    SourceEntry,
)

router = new_router(WORKFLOWS, "data sources")


def _describe_as_new_source(source: Any, handler: Any) -> Any:
    """The service checks the fields, after the caller's right and by the kind. OpenAPI still shows both shapes."""
    described = handler.generate_schema(NewSqlSource | NewHttpSource)
    return core_schema.no_info_before_validator_function(
        lambda fields: fields, handler(source), json_schema_input_schema=described
    )


class QueryToCheck(Strict):
    statement: str = Field(min_length=1)
    parameters: dict[str, Any] | None = None
    """Values for EXPLAIN. One that is not given is null."""


@router.get("/resources/data-sources")
async def list_usable_data_sources(call: Call, page: Paging, kind: Kind | None = None) -> Listing[SourceEntry]:
    """The enabled sources that the caller may use in a graph."""
    return await data_sources.list_usable(call.deps, call.actor, kind, page)


@router.get("/data-sources")
async def list_data_sources(call: Call, page: Paging, kind: Kind | None = None) -> Listing[SourceDetail]:
    return await data_sources.list_all(call.deps, call.actor, kind, page)


@router.post("/data-sources", status_code=201)
async def create_data_source(
    call: Call, fields: Annotated[dict[str, Any], GetPydanticSchema(_describe_as_new_source), Body()]
) -> SourceDetail:
    return await data_sources.create(call.deps, call.actor, fields)


@router.get("/data-sources/{source_id}")
async def get_data_source(call: Call, source_id: str) -> SourceDetail:
    return await data_sources.get(call.deps, call.actor, source_id)


@router.put("/data-sources/{source_id}")
async def update_data_source(call: Call, source_id: str, changes: dict[str, Any]) -> SourceDetail:
    """Takes any of the fields of a new source. One that is left out stays, and null takes it back to its default.

    A new host, port or `baseUrl` needs the secrets again.
    """
    return await data_sources.update(call.deps, call.actor, source_id, changes)


@router.delete("/data-sources/{source_id}", status_code=204)
async def delete_data_source(call: Call, source_id: str) -> None:
    await data_sources.delete(call.deps, call.actor, source_id)


@router.post("/data-sources/{source_id}/introspect")
async def introspect_data_source(call: Call, source_id: str) -> Introspection:
    """The allowed tables and columns of a database, and no rows."""
    return await data_sources.introspect(call.deps, call.actor, source_id)


@router.post("/data-sources/{source_id}/validate-query")
async def validate_query(call: Call, source_id: str, body: QueryToCheck) -> QueryValidation:
    """Holds a statement to the source's policy, then has the database EXPLAIN it. It is not run."""
    return await data_sources.validate_query(call.deps, call.actor, source_id, body.statement, body.parameters)
