"""The publish checks that need nothing but the graph. All their issues are reported together."""

from collections.abc import Iterator, Mapping
from typing import Any

from deertrail.graph.caps import CAPS
from deertrail.graph.expressions import Reference, references_in
from deertrail.graph.hashing import walk_nodes
from deertrail.graph.issues import Issues
from deertrail.graph.layout import leading_to, reach, targets
from deertrail.graph.nodetype import NodeType
from deertrail.graph.parsing import Parser
from deertrail.graph.plan import ERROR, FOREACH, LOOP, OUTPUT, START, Link, Plan, Step
from deertrail.graph.strict import Place
from deertrail.settings.limits import Limits

_NODE_CAPS: dict[Place, str] = {
    ("timeoutSeconds",): "max_run_seconds",
    ("retry", "maxAttempts"): "max_attempts",
    ("maxIterations",): "max_loop_iterations",
    ("parallelism",): "max_parallelism",
}


def validate(raw: dict[str, Any], types: Mapping[str, NodeType[Any]], limits: Limits) -> tuple[Plan | None, Issues]:
    """The plan can be run only if there are no issues. It is None for a graph too large to look at."""
    issues = Issues()
    if sum(1 for _ in walk_nodes(raw)) > limits.max_nodes:
        refusal = limits.exceeded("max_nodes", "The graph has more nodes")
        issues.add(refusal.message, ("nodes",), code=refusal.code)
        return None, issues
    plan = Parser(types, issues).plan(raw)
    _check_ends(plan, issues)
    _check_settings(plan, limits, issues)
    for step in plan.steps.values():
        if step.kind is None or step.config is None:
            continue
        for link in step.outgoing:
            if message := _port_fault(link, step.kind, issues):
                issues.add(message, (*link.place, "sourcePort"), step.id)
        _check_refusal_holds(step, step.kind, issues)
        _check_node_limits(step, limits, issues)
        for place, reference in references_in(step.config):
            if message := _reference_fault(reference, step, step.kind.reads_body(place), plan, issues):
                issues.add(f"{reference.text}: {message}", (*step.place, "config", *place), step.id)
        for index, todo in enumerate(step.config.todo):
            issues.add(todo, (*step.place, "config", "todo", index), step.id)
        for problem in step.kind.check(step.config, plan.graph):
            issues.add(problem.message, (*step.place, "config", *problem.place), step.id, problem.code)
    return plan, issues


def _check_ends(plan: Plan, issues: Issues) -> None:
    ends = [step for step in plan.steps.values() if step.type in (START, OUTPUT)]
    for type in (START, OUTPUT):
        if not any(step.type == type for step in ends):
            issues.add(f'The graph has no node of type "{type}". Add one.', ("nodes",))
    for step in ends:
        if owner := step.block.owner:
            issues.add(f'This node cannot be in the body of "{owner.id}". Move it out.', step.place, step.id)
    starts = [step for step in ends if step.type == START]
    for step in starts[1:]:
        issues.add(f'The graph already starts at "{starts[0].id}". Keep one start node.', step.place, step.id)
    for step in starts:
        if step.incoming:
            issues.add("No edge may lead to the start node. Remove it.", step.incoming[0].place, step.id)
    reached = reach(starts, targets)
    for step in plan.root.members():
        if starts and step not in reached:
            issues.add("No path leads here from the start node. Connect this node or remove it.", step.place, step.id)


def _port_fault(link: Link, kind: NodeType[Any], issues: Issues) -> str | None:
    step = link.source
    ports = [*kind.ports(step.config), *([ERROR] if step.on_error == "branch" else [])]
    edge = f'The edge to "{link.target.id}"'
    if link.port is None:
        choices = ", ".join(ports)
        return (
            f"{edge} would be taken whatever is decided. Give it a port: {choices}."
            if kind.needs_port(step.config)
            else None
        )
    if link.port in ports:
        return None
    hint = ' Set onError to "branch".' if link.port == ERROR else issues.suggest(link.port, ports)
    remedy = hint or " Remove the port."
    return f'{edge} leaves by the port "{link.port}", which this node does not have.{remedy}'


def _check_refusal_holds(question: Step, kind: NodeType[Any], issues: Issues) -> None:
    decisions = set(kind.decisions(question.config))
    if len(decisions) < 2:
        return
    followers = dict.fromkeys(targets(question))
    upstream = leading_to(
        question, min((link.source.depth for each in followers for link in each.incoming), default=question.depth)
    )
    for target in followers:
        chosen = {link.port for link in target.incoming if link.source is question} & decisions
        bypass = next((link for link in target.incoming if link.source in upstream), None)
        if bypass and chosen and chosen != decisions:
            issues.add(
                f'The edge from "{bypass.source.id}" would run this node whatever is answered at "{question.id}". '
                f'Remove that edge: the node can read "{bypass.source.id}" without it. '
                "If the way round is meant, put a node of its own on it.",
                bypass.place,
                target.id,
            )


def _reference_fault(reference: Reference, step: Step, after_pass: bool, plan: Plan, issues: Issues) -> str | None:
    if not reference.steps or not isinstance(name := reference.steps[0], str):
        return None
    if reference.root == "inputs":
        schema = plan.graph.input_schema.source
        declared = schema.get("properties", {})
        if schema.get("additionalProperties") is False and "patternProperties" not in schema and name not in declared:
            return f'inputSchema has no field "{name}".{issues.suggest(name, declared) or " Add it."}'
    elif reference.root == "loops":
        return _loop_fault(reference, name, list(step.enclosing())[0 if after_pass else 1 :], issues)
    elif reference.root == "nodes":
        if name not in plan.steps:
            return f'there is no node "{name}".{issues.suggest(name, plan.steps)}'
        return _order_fault(plan.steps[name], step, after_pass)
    return None


def _loop_fault(reference: Reference, name: str, loops: list[Step], issues: Issues) -> str | None:
    loop = next((loop for loop in loops if loop.id == name), None)
    if loop is None:
        hint = issues.suggest(name, [loop.id for loop in loops]) or f" After a loop, read nodes.{name}.data."
        return f'this is not read inside the body of a loop "{name}".{hint}'
    match reference.steps[1:3]:
        case ("item", *_) if loop.type == LOOP:
            return 'only a foreach has an "item". Use "index" or "vars".'
        case ("vars", str(variable)) if loop.config and variable not in loop.config.variables:
            hint = issues.suggest(variable, loop.config.variables) or " Add it."
            return f'"{name}" has no variable "{variable}".{hint}'
    return None


def _order_fault(read: Step, reader: Step, after_pass: bool) -> str | None:
    around = {outer.block: outer for outer in reader.enclosing()}
    for holder in read.enclosing():
        if after_pass and holder is reader and holder is not read:
            return None
        if holder is not read and holder.type == FOREACH:
            return f'"{read.id}" is inside "{holder.id}". Collect it there, and read nodes.{holder.id}.data.results.'
        if holder.block in around:
            if around[holder.block].upstream >> holder.index & 1:
                return None
            break
    remedy = "Add an edge that puts it before this node, or carry it over from the last pass in a loop variable."
    return f'"{read.id}" is not upstream of this node. {remedy}'


def _over(value: Any, name: str, limits: Limits) -> Iterator[str]:
    if isinstance(value, int | float) and (limit := getattr(limits, name)) is not None and value > limit:
        yield limits.exceeded(name, f"{value:,} is more").message


def _check_settings(plan: Plan, limits: Limits, issues: Issues) -> None:
    settings = plan.graph.settings
    for field in sorted(settings.model_fields_set & CAPS.keys()):
        for message in _over(getattr(settings, field), CAPS[field], limits):
            issues.add(message, ("settings", str(type(settings).model_fields[field].alias)))


def _check_node_limits(step: Step, limits: Limits, issues: Issues) -> None:
    if step.kind and step.kind.category == "people":
        return  # A person may take longer than any run may work.
    for place, name in _NODE_CAPS.items():
        if place[0] not in step.raw_config:
            continue
        value: Any = step.raw_config
        for key in place:
            value = value.get(key) if isinstance(value, dict) else None
        for message in _over(value, name, limits):
            issues.add(message, (*step.place, "config", *place), step.id)
