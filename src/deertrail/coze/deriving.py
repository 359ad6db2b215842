"""From a canvas to its graph, with what this installation and this user have."""

import asyncio
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from deertrail.coze import kinds
from deertrail.coze.canvas import raw_nodes
from deertrail.coze.loose import dig, text_at
from deertrail.coze.merging import merged
from deertrail.coze.nodes.code import ADAPTER_MARK
from deertrail.coze.resources import Resources, Source
from deertrail.coze.secrets import refuse_credentials
from deertrail.coze.to_canvas import to_canvas
from deertrail.coze.to_graph import Converted, to_graph
from deertrail.errors import WorkflowError
from deertrail.graph.hashing import walk_nodes
from deertrail.jsontext import Json
from deertrail.nodes.code import CodeJob, CodeRunner
from deertrail.services import catalogue
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.lanes import in_lanes
from deertrail.store import data_sources, workflows
from deertrail.store.paging import PageRequest

_RUNTIMES: LRUCache[int, str] = LRUCache(4096)
"""By the hash of a source. Every autosave brings all the code again."""


async def derive(deps: Deps, actor: Actor, canvas: dict[str, Json], original: dict[str, Json] | None) -> Converted:
    """`original` is the graph that the canvas was drawn from, if it was. Refuses a canvas with a credential."""
    nodes, limits = list(raw_nodes(canvas)), deps.settings.limits
    if len(nodes) > limits.max_nodes:
        raise limits.exceeded("max_nodes", "The canvas has more nodes")
    resources = await _resources(deps, actor, nodes)
    converted = await asyncio.to_thread(_convert, canvas, original, resources)
    own = {text_at(node, "config", "source") for node in walk_nodes(original or {})}
    adapted = (
        node["config"]
        for node in walk_nodes(converted.graph)
        if ADAPTER_MARK in (source := text_at(node, "config", "source")) and source not in own
    )
    await in_lanes(partial(_choose_runtime, deps), adapted)
    return converted


def _convert(canvas: dict[str, Json], original: dict[str, Json] | None, resources: Resources) -> Converted:
    if original is None:
        refuse_credentials(canvas)
        return to_graph(canvas, resources)
    drawing = to_canvas(original)
    refuse_credentials(canvas, drawing.canvas)
    own_nodes = frozenset(node["id"] for node in drawing.canvas["nodes"])
    resources = replace(
        resources, start_id=drawing.start_id, end_id=drawing.end_id, own_nodes=own_nodes, port_names=drawing.port_names
    )
    saved = to_graph(canvas, resources)
    return replace(saved, graph=merged(original, to_graph(drawing.canvas, resources).graph, saved.graph))


async def _resources(deps: Deps, actor: Actor, nodes: list[dict[str, Json]]) -> Resources:
    types = {text_at(node, "type") for node in nodes}
    resources = Resources(deps.settings.limits)
    if types & {kinds.LLM, kinds.INTENT, kinds.QUESTION}:
        resources = replace(resources, models=[each.name for each in (await catalogue.models(deps, actor)).items])
    if types & {kinds.HTTP, kinds.SQL}:
        resources = replace(resources, sources=await _sources(deps, actor))
    if ids := {id for node in nodes if _is_id(id := text_at(node, "data", "inputs", "workflowId"))}:
        children = (await deps.store.read(workflows.workflows_by_id, list(ids), actor.user.subjects)).values()
        latest = {child.id: child.latest_version_number for child in children if child.permissions_of(actor.user)}
        resources = replace(resources, latest_versions=latest)
    return resources


def _is_id(text: str) -> bool:
    return 0 < len(text) < 100 and text.isascii() and text.isprintable()


async def _sources(deps: Deps, actor: Actor) -> list[Source]:
    sources: list[Source] = []
    request = PageRequest(1000, None)
    while True:
        page = await deps.store.read(data_sources.page_for, actor.user, request, None, only_enabled=True)
        sources += [
            Source(
                each.id, each.name, each.kind, text_at(each.config, "baseUrl"), dig(each.config, "allowedMethods") or ()
            )
            for each in page.items
        ]
        if not page.next_cursor:
            return sources
        request = PageRequest(1000, page.next_cursor)


async def _choose_runtime(deps: Deps, config: dict[str, Json]) -> None:
    """The code was written for CPython, and some of Monty's gaps show only in a run. So Monty is the second choice."""
    if (key := hash(source := config["source"])) not in _RUNTIMES:
        try:
            runner = await deps.connectors.use(CodeRunner)
            _RUNTIMES[key] = "monty" if await _only_monty_fits(runner, source) else "cpython"
        except WorkflowError:
            return  # A draft is saved whatever state the sandbox is in, and validation reports it.
    if _RUNTIMES[key] == "cpython":
        config["runtime"] = "cpython"


async def _only_monty_fits(runner: CodeRunner, source: str) -> bool:
    """As where there is no bubblewrap, or the syntax is newer than this Python."""
    if not (await runner.check(CodeJob(source, {}, "cpython", (), 0))).problems:
        return False
    problems = (await runner.check(CodeJob(source, {}, "monty", (), 0))).problems
    return not any('"cpython"' in each.message for each in problems)
