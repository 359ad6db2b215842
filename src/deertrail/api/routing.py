"""What every route has in common: its caller is known before its body is read, and the body is bounded and strict."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message, Receive

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.replies import ErrorReply
from deertrail.settings.limits import Limits
from deertrail.store.paging import PageRequest

WORKFLOWS = "/api/workflows"


class Call(Request):
    """A request with its caller. A route that takes one needs no dependency, which keeps it quick."""

    actor: Actor
    parsed_body: Json

    @property
    def deps(self) -> Deps:
        deps: Deps = self.app.state.deps
        return deps

    def identify(self) -> Awaitable[Actor]:
        identify: Callable[[Call], Awaitable[Actor]] = self.app.state.identify
        return identify(self)

    async def json(self) -> Json:
        return self.parsed_body


class OpenRoute(APIRoute):
    """A route that anyone may call. It has no `actor`."""

    needs_caller = False

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        media_type = self.body_field and getattr(self.body_field.field_info, "media_type", None)
        limit = "max_upload_bytes" if media_type == "multipart/form-data" else "max_request_bytes"

        async def handle_call(request: Request) -> Response:
            limits = request.app.state.deps.settings.limits
            call = Call(request.scope, _bounded(request.receive, limits, limit))
            if self.needs_caller:
                call.actor = await call.identify()
            if (declared := call.headers.get("content-length", "")).isdigit():
                _check_size(int(declared), limits, limit)
            if media_type == "application/json":
                await _parse_body(call, limits)
            return await handle(call)

        return handle_call


class GuardedRoute(OpenRoute):
    needs_caller = True


def _check_size(size: int, limits: Limits, limit: str) -> None:
    if size > getattr(limits, limit):
        raise limits.exceeded(limit, "The request has more bytes")


def _bounded(receive: Receive, limits: Limits, limit: str) -> Receive:
    size = 0

    async def receive_some() -> Message:
        nonlocal size
        message = await receive()
        _check_size(size := size + len(message.get("body", b"")), limits, limit)
        return message

    return receive_some


async def _parse_body(call: Call, limits: Limits) -> None:
    if not (body := await call.body()):
        return
    if not call.headers.get("content-type", "").lower().startswith("application/json"):
        raise WorkflowError(Code.INPUT_INVALID, 'Send the body as JSON, with "Content-Type: application/json".')
    try:
        call.parsed_body = jsontext.parse(body, limits.max_json_depth)
    except ValueError as invalid:
        raise WorkflowError(Code.INPUT_INVALID, f"The body cannot be read as JSON: {invalid}.") from None


_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "The request was refused: 400, 401, 403, 404, 409, 410, 413 or 429."},
    503: {"model": ErrorReply, "description": "The database or another service is out of reach. Try again."},
}


def new_router(prefix: str, tag: str, route_class: type[OpenRoute] = GuardedRoute) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=route_class, responses=_ERRORS)


async def _page(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(max_length=190, description="The last page's `nextCursor`.")] = None,
) -> PageRequest:
    return PageRequest(limit, cursor)


Paging = Annotated[PageRequest, Depends(_page)]
