"""All the publish checks: those of the graph alone, and those that need the caller's rights and the outside."""

import asyncio
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

from deertrail import jsontext
from deertrail.engine.nodes import DataSource, PortT, Runnable
from deertrail.engine.records import Program
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.credentials import refuse_literal_credentials
from deertrail.graph.hashing import graph_hash, walk_nodes
from deertrail.graph.issues import Issues, invalid_graph
from deertrail.graph.models import Graph
from deertrail.graph.plan import SUBWORKFLOW, Plan, Step
from deertrail.graph.validation import validate
from deertrail.jsontext import Json
from deertrail.nodes import node_types
from deertrail.services.access import Actor, require_unarchived, workflow_for
from deertrail.services.deps import Deps
from deertrail.services.lanes import in_lanes
from deertrail.settings.limits import Limits
from deertrail.store import workflows
from deertrail.store.columns import now
from deertrail.store.workflows import Version, Workflow
from deertrail.worker.programs import calls

_KEPT_CODES = (Code.SQL_POLICY_DENIED, Code.HTTP_POLICY_DENIED, Code.LIMIT_EXCEEDED)


@dataclass(frozen=True)
class Checked:
    graph: dict[str, Json]
    """With its sub-workflows pinned."""
    issues: Issues
    runtimes: dict[str, str]

    def as_version(self, id: str, workflow_id: str, actor: Actor, note: str | None = None) -> Version:
        if self.issues:
            raise invalid_graph(self.issues)
        return Version(id, workflow_id, None, graph_hash(self.graph), actor.id, now(), note, self.runtimes, self.graph)


async def check(deps: Deps, actor: Actor, graph: dict[str, Json], callers: tuple[str, ...] = ()) -> Checked:
    """`callers` are the workflow that the graph is for, and any whose drafts are being pinned on the way to it."""
    issues = Issues()
    graph = await _pinned(deps, actor, graph, callers, issues)
    plan, own_issues = await asyncio.to_thread(validate, graph, node_types(), deps.settings.limits)
    issues += own_issues
    if plan is None:
        return Checked(graph, issues, {})
    catalog = _Catalog(deps, actor, plan.graph, callers)
    await catalog.verify(plan, issues)
    await asyncio.to_thread(plan.discard)
    return Checked(graph, issues, dict(sorted(catalog.runtimes.items())))


async def check_unsaved(deps: Deps, actor: Actor, graph: dict[str, Json], callers: tuple[str, ...] = ()) -> Checked:
    """All that saving and then publishing would check."""
    checked = await check(deps, actor, graph, callers)
    try:
        await asyncio.to_thread(refuse_literal_credentials, graph)
    except WorkflowError as refusal:
        checked.issues.add(refusal.message, (), refusal.node_id)
    return checked


async def snapshot(deps: Deps, actor: Actor, workflow: Workflow, callers: tuple[str, ...] = ()) -> str:
    """The id of an unnumbered version that holds the draft as it stands, with the caller's rights."""
    actor.require(workflow, "edit", "run")
    draft = await deps.store.read(workflows.get_draft, workflow.id)
    checked = await check(deps, actor, draft.graph, (*callers, workflow.id))
    return await store_snapshot(deps, actor, workflow.id, checked)


async def store_snapshot(deps: Deps, actor: Actor, workflow_id: str, checked: Checked) -> str:
    """Its id comes from its content, so the same graph is stored once."""
    content = hashlib.sha256(jsontext.encode([workflow_id, actor.id, checked.graph, checked.runtimes])).hexdigest()
    version = checked.as_version(f"wv_{content[:26]}", workflow_id, actor)
    await deps.store.write(workflows.add_snapshot, version)
    return version.id


def _unpinned(graph: dict[str, Json]) -> list[dict[str, Json]]:
    return [
        node
        for node in walk_nodes(graph)
        if node.get("type") == SUBWORKFLOW
        and isinstance(config := node.get("config"), dict)
        and isinstance(config.get("workflowId"), str)
        and not config.get("versionId")
    ]


async def _pinned(
    deps: Deps, actor: Actor, graph: dict[str, Json], callers: tuple[str, ...], issues: Issues
) -> dict[str, Json]:
    if not _unpinned(graph):
        return graph
    graph = dict(jsontext.decode(jsontext.encode(graph)))  # A deep copy.
    pins: dict[str, str] = {}
    for node in _unpinned(graph)[: deps.settings.limits.max_nodes]:
        config = node["config"]
        id, number = config["workflowId"], config.get("versionNumber")
        try:
            if (key := f"{id} {number}") not in pins:
                pins[key] = await _pin(deps, actor, id, number, callers)
        except WorkflowError as error:
            issues.add(f"Its sub-workflow cannot be used. {error.message}", ("config", "workflowId"), node.get("id"))
        else:
            kept = {key: value for key, value in config.items() if key not in ("workflowId", "versionNumber")}
            node["config"] = kept | {"versionId": pins[key]}
    return graph


async def _pin(deps: Deps, actor: Actor, id: str, number: Any, callers: tuple[str, ...]) -> str:
    _check_nesting({id}, 1, callers, deps.settings.limits)
    user = Actor(actor.user)  # As in `check_child`.
    workflow = await workflow_for(deps, user, id, "run")
    if number is None:
        return await snapshot(deps, user, workflow, callers)
    valid = type(number) is int and 0 < number < 2**31
    version = await deps.store.read(workflows.get_numbered_version, id, number) if valid else None
    if version is None:
        raise not_found("version", str(number))
    return version.id


def _depth(program: Program) -> int:
    depth, level = 0, {program}
    while level:
        depth, level = depth + 1, {child for each in level for child in each.children.values()}
    return depth


def _check_nesting(called: set[str], depth: int, callers: tuple[str, ...], limits: Limits) -> None:
    if called.intersection(callers):
        raise WorkflowError(Code.GRAPH_INVALID, "A workflow cannot call itself, even through others. Use a loop.")
    if depth + len(callers[1:]) > limits.max_subworkflow_depth:
        raise limits.exceeded("max_subworkflow_depth", "Sub-workflows would be nested deeper")


@dataclass
class _Catalog:
    deps: Deps
    actor: Actor
    graph: Graph
    callers: tuple[str, ...]
    runtimes: dict[str, str] = field(default_factory=dict)
    _sources: dict[str, DataSource] = field(default_factory=dict)

    @property
    def user_id(self) -> str:
        return self.actor.id

    @property
    def limits(self) -> Limits:
        return self.deps.settings.limits

    async def verify(self, plan: Plan, issues: Issues) -> None:
        for found in await in_lanes(self._verify, (step for step in plan.steps.values() if step.config is not None)):
            issues += found

    async def _verify(self, step: Step) -> Issues:
        place, issues = (*step.place, "config"), Issues()
        try:
            for problem in await cast(Runnable[Any], step.kind).verify(step.config, self):
                issues.add(problem.message, (*place, *problem.place), step.id, problem.code)
        except WorkflowError as error:
            if error.code == Code.UNAVAILABLE and error.retryable:
                raise
            issues.add(error.message, place, step.id, error.code if error.code in _KEPT_CODES else Code.GRAPH_INVALID)
        return issues

    async def use(self, port: type[PortT]) -> PortT:
        return await self.deps.connectors.use(port)

    async def source(self, id: str) -> DataSource:
        if id not in self._sources:
            self._sources[id] = await self.deps.source(id, self.actor.id)
        return self._sources[id]

    def record_runtime(self, name: str, version: str) -> None:
        self.runtimes[name] = version

    async def check_child(self, version_id: str, input_names: Iterable[str] | None) -> None:
        child = await self.deps.programs.get(version_id)
        workflow = await self.deps.store.find_workflow(child.workflow_id, self.actor.user)
        # The user's own rights count, since an embedded page is confined to the parent.
        user = Actor(self.actor.user)
        others_snapshot = child.version_number is None and child.publisher_id != user.id
        if workflow is None or not user.permissions_on(workflow) or others_snapshot:
            raise not_found("version", version_id)
        user.require(workflow, "run")
        if child.version_number is None:
            user.require(workflow, "edit")
        elif version_id != workflow.latest_version_id:
            user.require(workflow, "publish")
        require_unarchived(workflow)
        called = {child.workflow_id} | {inner.workflow_id for _, inner in calls(child)}
        _check_nesting(called, _depth(child), self.callers, self.limits)
        if input_names is not None:
            _check_inputs(child.plan.graph, set(input_names))
        if self.graph.settings.max_cost_usd:
            await self._check_prices(child)

    async def _check_prices(self, child: Program) -> None:
        """A child runs under this graph's cost limit, which it was not checked against."""
        for program in {child} | {inner for _, inner in calls(child)}:
            publisher, issues = await self.deps.store.find_user(program.publisher_id), Issues()
            catalog = _Catalog(self.deps, Actor(publisher or self.actor.user), self.graph, ())
            for step in program.plan.steps.values():
                if step.kind and step.kind.category == "agents":
                    issues += await catalog._verify(step)
            if issues:
                raise WorkflowError(Code.GRAPH_INVALID, f"In its sub-workflow, {issues[0]}")


def _check_inputs(child: Graph, given: set[str]) -> None:
    schema = child.input_schema
    for name in schema.source.get("required", []):
        if name not in given and name not in schema.with_defaults({}):
            raise WorkflowError(Code.GRAPH_INVALID, f'The sub-workflow needs the input "{name}". Add it to inputs.')
