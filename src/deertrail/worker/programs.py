"""Compiled versions. A version never changes, so nothing here goes stale."""

import asyncio
from collections.abc import Iterator

from cachetools import LRUCache

from deertrail.engine.records import Program
from deertrail.engine.visit import ControlNode
from deertrail.errors import not_found
from deertrail.graph.issues import Issues, invalid_graph
from deertrail.graph.parsing import Parser
from deertrail.graph.plan import Plan
from deertrail.nodes import node_types
from deertrail.store.handle import Store
from deertrail.store.workflows import get_version

CACHED_NODES = 50_000


class Programs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: LRUCache[str, Program] = LRUCache(
            CACHED_NODES, lambda each: min(len(each.plan.steps) + 20, CACHED_NODES)
        )
        self._loading: dict[str, asyncio.Task[Program]] = {}

    async def get(self, version_id: str) -> Program:
        if program := self._cache.get(version_id):
            return program
        if version_id not in self._loading:
            task = self._loading[version_id] = asyncio.create_task(self._load(version_id))
            task.add_done_callback(lambda _: self._loading.pop(version_id))
        return await asyncio.shield(self._loading[version_id])

    async def _load(self, version_id: str) -> Program:
        version = await self._store.read(get_version, version_id)
        if version is None:
            raise not_found("version", version_id)
        issues = Issues()
        plan = await asyncio.to_thread(Parser(node_types(), issues).plan, version.graph)
        if issues:
            raise invalid_graph(issues)
        children = {id: await self.get(id) for id in _called_versions(plan)}
        program = Program(plan, version.workflow_id, version.id, version.version_number, version.published_by, children)
        self._cache[version_id] = program
        return program


def _called_versions(plan: Plan) -> Iterator[str]:
    for step in plan.steps.values():
        if isinstance(step.kind, ControlNode):
            yield from step.kind.children(step.config)


def calls(program: Program) -> set[tuple[Program, Program]]:
    """Every caller with every version that it calls, at any depth."""
    pairs: set[tuple[Program, Program]] = set()
    callers = [program]
    while callers:
        caller = callers.pop()
        new = {(caller, child) for child in caller.children.values()} - pairs
        pairs |= new
        callers += [child for _, child in new]
    return pairs
