"""Whatever goes wrong, the reply is the error object."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError, unexpected
from deertrail.graph.strict import spell

_STATUSES = {
    Code.UNAUTHENTICATED: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.DRAFT_CONFLICT: 409,
    Code.STATE_CONFLICT: 409,
    Code.EVENTS_EXPIRED: 410,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
}


def status_of(error: WorkflowError) -> int:
    if error.code == Code.LIMIT_EXCEEDED:
        setting = str(error.details.get("setting"))
        return 429 if setting.endswith("_RUNS") else 413 if setting.endswith("_BYTES") else 400
    return _STATUSES.get(error.code, 400)


def _invalid_request(invalid: RequestValidationError) -> WorkflowError:
    fields = [
        {"path": spell(error["loc"][1:]) or str(error["loc"][0]), "message": error["msg"].removeprefix("Value error, ")}
        for error in invalid.errors()[:10]
    ]
    listed = " ".join(f"{field['path'][:200]}: {field['message'][:400].rstrip('.')}." for field in fields)
    return WorkflowError(
        Code.INPUT_INVALID, f"The request is not valid. {listed}".replace("?.", "?"), details={"fields": fields}
    )


async def _refuse(request: Request, fault: Exception) -> Response:
    status, headers = None, {"Cache-Control": "no-store"}
    if isinstance(fault, HTTPException) and isinstance(fault.__cause__, WorkflowError):
        fault = fault.__cause__  # Raised while FastAPI was reading the body.
    if isinstance(fault, RequestValidationError):
        error = _invalid_request(fault)
    elif isinstance(fault, HTTPException):
        status, headers = fault.status_code, headers | dict(fault.headers or {})
        code = Code.NOT_FOUND if status in (404, 405) else Code.INPUT_INVALID
        error = WorkflowError(code, f"{request.method} {request.url.path[:200]}: {fault.detail}.")
    elif isinstance(fault, ClientDisconnect):
        error = WorkflowError(Code.INPUT_INVALID, "The request was cut short.")
    else:
        error = unexpected(fault)
    if error.code == Code.UNAUTHENTICATED:
        headers["WWW-Authenticate"] = "Bearer"
    if error.code == Code.INTERNAL:
        headers["Connection"] = "close"  # uvicorn closes it anyway, and the client's next request would be reset.
    body = jsontext.encode(jsontext.clean(error.to_json(), 500))
    return Response(body, status or status_of(error), headers, "application/json")


def install(app: FastAPI) -> None:
    for kind in (WorkflowError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
