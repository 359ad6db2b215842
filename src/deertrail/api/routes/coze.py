"""The routes that Coze Studio's page calls, in its envelope."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import MutableHeaders

from deertrail import jsontext
from deertrail.api.identify import require_own_page
from deertrail.api.routes.workflows import Name, Prose
from deertrail.api.routing import Call, GuardedRoute, new_router
from deertrail.coze import editing, replies
from deertrail.errors import Code, WorkflowError
from deertrail.store.users import TOKEN_PREFIX

_COOKIE = "session_key"
_BAD_PARAMETER, _UNPARSABLE, _OTHER_FAILURE = 720702001, 720701011, 777777775
_CODES = {
    Code.NOT_FOUND: 720702004,
    Code.DRAFT_CONFLICT: 720702239,
    Code.GRAPH_INVALID: _BAD_PARAMETER,
    Code.LIMIT_EXCEEDED: _BAD_PARAMETER,
    Code.FORBIDDEN: _OTHER_FAILURE,
    Code.STATE_CONFLICT: _OTHER_FAILURE,
}

Id = Annotated[str, Field(max_length=190)]


class CozeRoute(GuardedRoute):
    """The page shows a refusal only if it comes with status 200. A bad request or login has its status as its code."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_in_envelope(request: Request) -> Response:
            try:
                _take_token_from_cookie(request)
                return await handle(request)
            except Exception as fault:  # noqa: BLE001 - the same handler as for every other route looks at it
                return _in_envelope(fault, await request.app.exception_handlers[WorkflowError](request, fault))

        return handle_in_envelope


def _take_token_from_cookie(request: Request) -> None:
    """The page sends no bearer token, so one may be put in Coze's cookie."""
    token = request.cookies.get(_COOKIE, "")
    if token.startswith(TOKEN_PREFIX) and token.isascii() and "authorization" not in request.headers:
        require_own_page(Call(request.scope))
        MutableHeaders(scope=request.scope)["authorization"] = f"Bearer {token}"


def _in_envelope(fault: Exception, refusal: Response) -> Response:
    error, status = jsontext.decode(refusal.body), refusal.status_code
    code = _UNPARSABLE if isinstance(fault, editing.UnreadableCanvasError) else _CODES.get(error["code"])
    body = jsontext.encode({"code": code or status, "msg": error["message"]})
    headers = {name: value for name, value in refusal.headers.items() if name != "content-length"}
    return Response(body, 200 if code else status, headers)


class CozeReply(BaseModel):
    """A refusal has another `code`, says why in `msg`, and has no `data`."""

    code: int = 0
    msg: str = ""
    data: Any = None
    BaseResp: None = None


router = new_router("/api", "coze", CozeRoute)
router.responses = {status: {"model": CozeReply, "description": "The request was refused."} for status in ("4XX", 503)}


class CozeRequest(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class CozeCreation(CozeRequest):
    name: Name
    desc: Prose
    icon_uri: Annotated[str, Field(max_length=2000)]
    space_id: Id
    flow_mode: Literal[0, 3] | None = 0


class CozeOpening(CozeRequest):
    space_id: Id
    workflow_id: Id = ""


class CozeCanvas(CozeRequest):
    workflow_id: Id
    text: str | None = Field(default=None, alias="schema")


class CozeSaving(CozeCanvas):
    submit_commit_id: Id


class CozeNodeTypes(CozeRequest):
    node_types: list[Id] | None = None


class CozeVersion(CozeRequest):
    workflow_id: Id
    workflow_version: Id | None = None


class CozeVersions(CozeRequest):
    workflow_filter_list: Annotated[list[CozeVersion], Field(max_length=200)] | None = None


@router.post("/workflow_api/create")
async def coze_create(call: Call, body: CozeCreation) -> CozeReply:
    settings = (body.flow_mode or 0, body.icon_uri)
    workflow, _ = await editing.create(call.deps, call.actor, body.name, body.desc, None, *settings)
    return CozeReply(data=replies.created(workflow.id))


@router.post("/workflow_api/canvas")
async def coze_canvas(call: Call, body: CozeOpening) -> CozeReply:
    opened = await editing.open_canvas(call.deps, call.actor, body.workflow_id)
    return CozeReply(data=replies.canvas(opened, body.space_id))


@router.post("/workflow_api/save")
async def coze_save(call: Call, body: CozeSaving) -> CozeReply:
    await editing.save(call.deps, call.actor, body.workflow_id, body.submit_commit_id, body.text)
    return CozeReply(data=replies.saved())


@router.post("/workflow_api/validate_tree")
async def coze_validate_tree(call: Call, body: CozeCanvas) -> CozeReply:
    return CozeReply(data=replies.issues(*await editing.check(call.deps, call.actor, body.workflow_id, body.text)))


@router.post("/workflow_api/node_template_list")
async def coze_node_template_list(call: Call, body: CozeNodeTypes | None = None) -> CozeReply:
    locale = call.headers.get("x-locale") or call.headers.get("accept-language", "")
    wanted = set(body.node_types or ()) if body else set()
    return CozeReply(data=replies.node_templates(wanted, in_chinese=locale.lower().startswith("zh")))


@router.post("/workflow_api/workflow_detail_info")
async def coze_workflow_detail_info(call: Call, body: CozeVersions) -> CozeReply:
    wanted = [(each.workflow_id, each.workflow_version or "") for each in body.workflow_filter_list or ()]
    return CozeReply(data=await replies.subworkflows(call.deps, call.actor, wanted))


@router.post("/playground_api/space/list")
async def coze_space_list() -> CozeReply:
    return CozeReply(data=replies.spaces())


@router.post("/bot/get_type_list")
async def coze_model_list(call: Call) -> CozeReply:
    return CozeReply(data=await replies.models(call.deps, call.actor))
