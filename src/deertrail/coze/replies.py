"""The `data` of each reply, in the shapes that Coze's page reads."""

from collections.abc import Iterable
from html import escape
from urllib.parse import quote

from deertrail.coze import kinds
from deertrail.coze.editing import Opened
from deertrail.coze.loose import object_at, objects_at
from deertrail.coze.resources import model_number, version_label, version_number
from deertrail.coze.variables import declarations_of
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.services import authoring, catalogue
from deertrail.services.access import Actor, called_from_frame
from deertrail.services.deps import Deps
from deertrail.store.workflows import Workflow

SPACE_ID = "1"

_DRAFT, _PUBLISHED = 1, 3
_NODE_ERROR = 1
_COLOURS = {"": "#5C62FF", "logic": "#00A3A3", "people": "#8A5CF5", "data": "#D9730D"}
_BATCH_MODE = (kinds.LLM, kinds.SUBWORKFLOW)
_OUTSIDE_THE_PANEL = (kinds.START, kinds.END, kinds.COMMENT)


def _icon(name: str, colour: str = _COLOURS[""]) -> str:
    """A letter on a coloured square, so that the page has nothing to fetch."""
    picture = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
        f'<rect width="32" height="32" rx="7" fill="{colour}"/>'
        '<text x="16" y="22" text-anchor="middle" font-family="sans-serif" font-size="17" fill="#fff">'
        f"{escape(name[:1].upper())}</text></svg>"
    )
    return f"data:image/svg+xml,{quote(picture)}"


def created(workflow_id: str) -> dict[str, Json]:
    return {"workflow_id": workflow_id, "name": "", "url": "", "status": 0, "type": 0, "node_list": None}


def saved() -> dict[str, Json]:
    return {"name": "", "url": "", "status": 0, "workflow_status": 0}


def canvas(opened: Opened, space_id: str) -> dict[str, Json]:
    workflow, commit_id = opened.workflow, str(opened.revision)
    status = _PUBLISHED if opened.is_published_as_it_is else _DRAFT
    about = {
        "workflow_id": workflow.id,
        "name": workflow.name,
        "desc": workflow.description,
        "url": _icon(workflow.name),
        "icon_uri": opened.stored.icon_uri,
        "space_id": space_id,
        "create_time": workflow.created_at // 1000,
        "update_time": workflow.updated_at // 1000,
        "flow_mode": opened.stored.flow_mode,
        "type": 0,
        "schema_json": opened.stored.text,
        "status": status,
        "plugin_id": workflow.id if workflow.latest_version_id else "0",
        # With collaborator_mode 0, the page is editable exactly when `self` is true.
        "creator": {"id": workflow.owner_id, "name": workflow.owner_id, "avatar_url": "", "self": opened.may_edit},
        "persistence_model": 2,
        "collaborator_mode": 0,
        "schema_type": 0,
        "product_draft_status": 0,
        "check_result": None,
    }
    commits = {"submit_commit_id": commit_id, "draft_commit_id": commit_id, "type": status, "can_edit": False}
    version = {"workflow_version": version_label(workflow.latest_version_number)} if workflow.latest_version_id else {}
    return {"workflow": about, "vcs_data": commits, "db_data": None, "operation_info": None, **version}


def node_templates(wanted: Iterable[str], *, in_chinese: bool) -> dict[str, Json]:
    """With none wanted, all that have a counterpart."""
    chosen = {type: kind for type, kind in kinds.KINDS.items() if not wanted or type in wanted}
    templates = [
        {
            "id": type,
            "node_type": type,
            "type": int(type),
            "name": kind.name[in_chinese],
            "desc": kind.description[in_chinese],
            "icon_url": _icon(kind.name[in_chinese], _COLOURS[kind.category]),
            "color": _COLOURS[kind.category],
            "support_batch": 2 if type in _BATCH_MODE else 1,
        }
        for type, kind in chosen.items()
    ]
    categories = [
        {"name": name[in_chinese], "node_type_list": types}
        for category, name in kinds.CATEGORIES.items()
        if (
            types := [
                type for type, kind in chosen.items() if kind.category == category and type not in _OUTSIDE_THE_PANEL
            ]
        )
    ]
    return {"template_list": templates, "cate_list": categories, "plugin_api_list": None, "plugin_category_list": None}


def spaces() -> dict[str, Json]:
    only = {"id": SPACE_ID, "name": "deertrail", "space_type": 1, "icon_url": _icon("deertrail")}
    return {"has_personal_space": True, "bot_space_list": [only], "recently_used_space_list": [only], "total": 1}


async def models(deps: Deps, actor: Actor) -> dict[str, Json]:
    listed = [
        {
            "model_type": model_number(model.name),
            "name": model.display_name,
            "model_name": model.name,
            "model_icon": _icon(model.display_name),
            "model_class": 1,
            "model_class_name": "deertrail",
            "model_params": [],
            "model_ability": {"function_call": False},
        }
        for model in (await catalogue.models(deps, actor)).items
    ]
    return {"model_list": listed}


def issues(workflow: Workflow, found: list[tuple[str | None, str]]) -> list[dict[str, Json]]:
    errors = [
        {
            "type": _NODE_ERROR,
            "message": message,
            "node_error": {"node_id": node_id or kinds.START_ID},
            "path_error": None,
        }
        for node_id, message in found
    ]
    return [{"workflow_id": workflow.id, "name": workflow.name, "errors": errors}] if errors else []


async def subworkflows(deps: Deps, actor: Actor, wanted: Iterable[tuple[str, str]]) -> list[dict[str, Json]]:
    """By id and version. One that the caller may not see is left out, and its node shows as lost."""
    details, called = [], await called_from_frame(deps, actor)
    for id, label in dict.fromkeys(wanted):
        try:
            details.append(await _subworkflow(deps, Actor(actor.user) if id in called else actor, id, label))
        except WorkflowError as error:
            if error.code not in (Code.NOT_FOUND, Code.FORBIDDEN):
                raise
    return details


async def _subworkflow(deps: Deps, actor: Actor, id: str, label: str) -> dict[str, Json]:
    workflow = await authoring.get(deps, actor, id)
    graph, latest = workflow.graph, workflow.latest_version_number
    if number := (min(version_number(label) or latest, latest) if label else 0):
        graph = (await authoring.get_version(deps, actor, id, str(number))).graph
    ends = [node for node in objects_at(graph, "nodes") if node.get("type") == "output"]
    outputs: dict[str, Json] = {name: {} for node in ends for name in object_at(node, "config", "values")}
    return {
        "workflow_id": id,
        "name": workflow.name,
        "desc": workflow.description,
        "icon": _icon(workflow.name),
        "space_id": SPACE_ID,
        "inputs": declarations_of(graph.get("inputSchema")),
        "outputs": declarations_of({"properties": outputs | object_at(graph, "outputSchema", "properties")}),
        "end_type": 0,
        "flow_mode": 0,
        "plugin_id": id if latest else "0",
        "flow_version": version_label(number) if number else "",
        "latest_flow_version": version_label(latest) if latest else "",
        "create_time": workflow.created_at // 1000,
        "update_time": workflow.updated_at // 1000,
    }
