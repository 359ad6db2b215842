"""What an editor can offer: node types, agents, skills, models and sub-workflows."""

import inspect
from functools import cache
from typing import Any

from deertrail.graph.expressions import FILTERS
from deertrail.graph.models import GraphSettings
from deertrail.nodes import node_types
from deertrail.nodes.agent import AgentRunner
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply
from deertrail.store import workflows
from deertrail.store.paging import PageRequest


class NodeTypeInfo(Reply):
    type: str
    title: str
    description: str
    category: str
    config_schema: dict[str, Any]
    """Fields marked `x-expression` take `{{ }}`; `x-condition` marks a condition, and `x-schema` a JSON Schema."""
    data_fields: list[str]
    ports: list[str]
    ports_from: str | None
    """The config key that names further ports."""


class NodeTypes(Listing[NodeTypeInfo]):
    filters: dict[str, str]
    settings_schema: dict[str, Any]


class AgentEntry(Reply):
    id: str
    name: str
    description: str


class SkillEntry(Reply):
    name: str
    description: str
    callable: bool
    input_schema: dict[str, Any] | None
    output_schema: dict[str, Any] | None


class ModelEntry(Reply):
    name: str
    display_name: str
    priced: bool


class SubworkflowEntry(Reply):
    version_id: str
    workflow_id: str
    name: str
    description: str
    version_number: int
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]


@cache
def describe_node_types() -> NodeTypes:
    items = [
        NodeTypeInfo(
            type=kind.type,
            title=kind.title,
            description=inspect.getdoc(kind) or "",
            category=kind.category,
            config_schema=kind.config_model.model_json_schema(),
            data_fields=list(kind.data_fields),
            ports=list(kind.fixed_ports),
            ports_from=kind.ports_from,
        )
        for kind in node_types().values()
    ]
    return NodeTypes(items=items, filters=dict(FILTERS), settings_schema=GraphSettings.model_json_schema())


async def agents(deps: Deps, actor: Actor) -> Listing[AgentEntry]:
    actor.require_editor()
    found = await (await deps.connectors.use(AgentRunner)).agents(actor.id)
    return Listing[AgentEntry](items=[AgentEntry.model_validate(each) for each in found])


async def skills(deps: Deps, actor: Actor) -> Listing[SkillEntry]:
    actor.require_editor()
    found = await (await deps.connectors.use(AgentRunner)).skills(actor.id)
    return Listing[SkillEntry](items=[SkillEntry.model_validate(each) for each in found])


async def models(deps: Deps, actor: Actor) -> Listing[ModelEntry]:
    actor.require_editor()
    found = await (await deps.connectors.use(AgentRunner)).models(actor.id)
    return Listing[ModelEntry](items=[ModelEntry.model_validate(each) for each in found])


async def runnable_workflows(deps: Deps, actor: Actor, request: PageRequest) -> Listing[SubworkflowEntry]:
    """The latest version of each workflow that the caller may run."""
    only_id = actor.confinement.workflow_id if actor.confinement else None
    page = await deps.store.read(workflows.list_workflows, actor.user, only_id, ["active"], "", request)
    runnable = {each.latest_version_id or "": each for each in page.items if "run" in actor.permissions_on(each)}
    interfaces = await deps.store.read(workflows.interfaces, list(runnable))
    items = [
        SubworkflowEntry(
            version_id=version_id,
            workflow_id=workflow.id,
            name=workflow.name,
            description=workflow.description,
            version_number=workflow.latest_version_number,
            input_schema=interface.input_schema,
            output_schema=interface.output_schema,
        )
        for version_id, workflow in runnable.items()
        if (interface := interfaces.get(version_id))
    ]
    return Listing[SubworkflowEntry](items=items, next_cursor=page.next_cursor)
