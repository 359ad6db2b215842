import asyncio

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.services import catalogue
from deertrail.services.catalogue import AgentEntry, ModelEntry, NodeTypes, SkillEntry, SubworkflowEntry
from deertrail.services.replies import Listing

router = new_router(WORKFLOWS, "catalogue")


@router.get("/node-types")
async def list_node_types() -> NodeTypes:
    return await asyncio.to_thread(catalogue.describe_node_types)


@router.get("/resources/agents")
async def list_agents(call: Call) -> Listing[AgentEntry]:
    return await catalogue.agents(call.deps, call.actor)


@router.get("/resources/skills")
async def list_skills(call: Call) -> Listing[SkillEntry]:
    return await catalogue.skills(call.deps, call.actor)


@router.get("/resources/models")
async def list_models(call: Call) -> Listing[ModelEntry]:
    return await catalogue.models(call.deps, call.actor)


@router.get("/resources/subworkflows")
async def list_subworkflows(call: Call, page: Paging) -> Listing[SubworkflowEntry]:
    """The latest version of each workflow that the caller may run."""
    return await catalogue.runnable_workflows(call.deps, call.actor, page)
