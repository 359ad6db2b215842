"""Finds each loop's body, folds it into one step, and puts every block in dependency order."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter

from deertrail.graph.issues import Issues
from deertrail.graph.plan import LOOP, Block, Step


def arrange(steps: list[Step], owner: Step | None, issues: Issues) -> Block:
    """`steps` are the nodes of one list: a graph's, or a foreach body's."""
    top = Block(owner)
    for step in steps:
        step.block = top
    _measure_depths(steps)
    blocks = [top, *_fold_loops(steps, issues)]
    waits_for: dict[Step, dict[Step, None]] = {step: {} for step in steps}
    for step in steps:
        step.block.steps.append(step)
        around = {outer.block: outer for outer in step.enclosing()}
        for link in step.incoming:
            # The edge orders the two steps that hold its ends in the innermost block that has both.
            source = next(outer for outer in link.source.enclosing() if outer.block in around)
            target = around[source.block]
            if source is not target or link.source is source:
                waits_for[target][source] = None
    for block in blocks:
        _sort(block, waits_for, issues)
    return top


def reach(starts: Iterable[Step], neighbours: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found = set(starts)
    frontier = list(found)
    while frontier:
        fresh = set(neighbours(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    return found


def leading_to(step: Step, least_depth: int) -> set[Step]:
    """The steps from which a path leads to this one, looking no further back than that depth."""

    def sources(step: Step) -> list[Step]:
        return [link.source for link in step.incoming if link.source.depth >= least_depth]

    return reach(sources(step), sources)


def targets(step: Step) -> list[Step]:
    return [link.target for link in step.outgoing if not link.is_back_edge]


def _measure_depths(steps: list[Step]) -> None:
    waits = {step: len(step.incoming) for step in steps}
    ready = [step for step in steps if not step.incoming]
    for step in steps:
        step.depth = len(steps)  # It stays so in a cycle that no loop closes, and after one.
    for depth, step in enumerate(ready):
        step.depth = depth
        for target in targets(step):
            waits[target] -= 1
            if not waits[target]:
                ready.append(target)


def _fold_loops(steps: list[Step], issues: Issues) -> list[Block]:
    by_id = {step.id: step for step in steps}
    entries = {step: entry for step in steps if step.type == LOOP and (entry := _entry(step, by_id, issues))}
    bodies = {}
    for loop, entry in entries.items():
        if entry is not loop and entry in (before := leading_to(loop, entry.depth) | {loop}):
            bodies[loop] = reach([entry], lambda step: before.intersection(targets(step)))
        else:
            remedy = "Set bodyEntry to the first node of the cycle, and lead the cycle's last node to the loop."
            issues.add(f'No path leads from "{entry.id}" to this loop. {remedy}', (*loop.place, "config"), loop.id)
    _absorb_inner_loops(bodies, entries)
    blocks = []
    for loop in sorted(bodies, key=lambda loop: -len(bodies[loop])):
        if any(member.block is not loop.block for member in bodies[loop]):
            remedy = "Make one body hold the other whole, loop node included, or keep them apart."
            issues.add(f"This loop's body overlaps that of another. {remedy}", loop.place, loop.id)
            continue
        blocks.append(body := Block(loop))
        loop.body = body
        for member in bodies[loop] - {loop}:
            member.block = body
    return blocks


def _absorb_inner_loops(bodies: dict[Step, set[Step]], entries: dict[Step, Step]) -> None:
    """An inner loop may rejoin the outer body by its `continue` edge alone, which is a path like any other."""
    entered_at: dict[Step, list[Step]] = {}
    for loop in bodies:
        entered_at.setdefault(entries[loop], []).append(loop)
    grown = True
    while grown:
        grown = False
        for outer, body in bodies.items():
            inside = (inner for member in body for inner in entered_at.get(member, ()))
            for inner in sorted(inside, key=lambda loop: loop.place):
                inner_body = bodies[inner]
                if inner_body.isdisjoint((outer, entries[outer])) and not inner_body <= body:
                    body.update(inner_body)
                    grown = True


def _entry(loop: Step, by_id: dict[str, Step], issues: Issues) -> Step | None:
    id = loop.raw_config.get("bodyEntry")
    if not isinstance(id, str):
        return None
    place = (*loop.place, "config", "bodyEntry")
    if id not in by_id:
        issues.add(f'bodyEntry "{id}" is not a node beside this loop.{issues.suggest(id, by_id)}', place, loop.id)
        return None
    if {link.target.id for link in loop.outgoing if link.is_back_edge} != {id}:
        issues.add(f'The port "continue" must lead to "{id}" and nowhere else. Wire it so.', place, loop.id)
    return by_id[id]


def _sort(block: Block, waits_for: dict[Step, dict[Step, None]], issues: Issues) -> None:
    try:
        block.steps = list(TopologicalSorter({step: waits_for[step] for step in block.steps}).static_order())
    except CycleError as cycle:
        circle: list[Step] = cycle.args[1]
        route = " → ".join(step.id for step in circle[:20])
        remedy = "Remove one of its edges, or close it with a loop node's continue port."
        issues.add(f"These nodes wait for each other: {route}. {remedy}", circle[0].place, circle[0].id)
        for index, step in enumerate(block.steps):
            step.index, step.upstream = index, -1  # No order is known, so no reference is called out of order.
        return
    for index, step in enumerate(block.steps):
        step.index = index
        block.waits.append(len(waits_for[step]))
        for earlier in waits_for[step]:
            earlier.followers.append(step)
            step.upstream |= earlier.upstream | 1 << earlier.index
