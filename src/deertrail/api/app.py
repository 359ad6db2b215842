"""Puts the application together."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute, iter_route_contexts

from deertrail.api import mcp, refusals, studio
from deertrail.api.identify import identify
from deertrail.api.routes import (
    audit,
    auth,
    catalogue,
    coze,
    data_sources,
    embed,
    events,
    examples,
    files,
    grants,
    health,
    metrics,
    planning,
    runs,
    transfer,
    triggers,
    workflows,
)
from deertrail.api.routing import Call, GuardedRoute
from deertrail.services.access import Actor
from deertrail.settings import Settings

# `workflows` comes last, since its /{workflow_id} would match the others' words.
ROUTERS = (
    runs.router,
    events.router,
    files.router,
    catalogue.router,
    examples.router,
    data_sources.router,
    health.router,
    metrics.router,
    auth.router,
    auth.open_router,
    embed.router,
    embed.open_router,
    audit.router,
    grants.router,
    coze.router,
    transfer.router,
    planning.router,
    triggers.router,
    triggers.open_router,
    mcp.router,
    workflows.router,
)

_COZE_HEADERS = ("X-Requested-With", "X-Locale", "Agw-Js-Conv")
# FastAPI's own instrumentation can record request bodies.
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


class Api(FastAPI):
    def setup(self) -> None:
        """In place of the stock routes, which build the document on the event loop and load scripts from a CDN."""
        building = asyncio.Lock()

        async def send_document(request: Request) -> JSONResponse:
            async with building:
                document = await asyncio.to_thread(self.openapi)
            mounted_at = request.scope.get("root_path", "").rstrip("/")
            return JSONResponse(document | {"servers": [{"url": mounted_at}]} if mounted_at else document)

        self.add_route("/openapi.json", send_document, include_in_schema=False)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        for context in iter_route_contexts(self.routes):
            if isinstance(route := context.original_route, GuardedRoute) and route.include_in_schema:
                for method in route.methods or ():
                    document["paths"][route.path_format][method.lower()]["security"] = [{"bearer": []}]
        return document


def create_app(settings: Settings, identify: Callable[[Call], Awaitable[Actor]] = identify) -> FastAPI:
    """Set `app.state.deps`, from `services.deps.running`, before the first request."""
    app = Api(
        title="deertrail",
        version=version("deertrail"),
        redirect_slashes=False,
        generate_unique_id_function=_operation_id,
        telemetry=_NO_TELEMETRY,
    )
    app.state.identify = identify
    refusals.install(app)
    if settings.embed.allowed_origins:
        # With no credentials: another origin sends a bearer token, and never gets to use a cookie.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.embed.allowed_origins,
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["Authorization", "Last-Event-ID", *_COZE_HEADERS],
            expose_headers=["Content-Disposition"],
        )
    for router in (*ROUTERS, studio.router(settings.embed.allowed_origins)):
        app.include_router(router)
    return app


def create_monitoring_app() -> FastAPI:
    """For a lone worker: its health and its metrics, and nothing else."""
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=_NO_TELEMETRY)
    app.state.identify = identify
    refusals.install(app)
    for router in (health.router, metrics.router):
        app.include_router(router)
    return app


def _operation_id(route: APIRoute) -> str:
    return route.name
