"""Graphs of about `size` nodes, in other shapes than a chain."""

from tests.kit.graphs import condition, flow, node, transform, when


def wide(size):
    branches = [transform(f"branch{index}", v=f"{{{{ inputs.n | add({index}) }}}}") for index in range(size - 3)]
    return flow([*branches, node("join", "merge")], *(f"start {each['id']} join" for each in branches), "join end")


def _in_a_row(size, nodes_each, part):
    """`part(index, before)` gives nodes, their routes from `before`, and the way out."""
    nodes, routes, before = [], [], "start"
    for index in range((size - 2) // nodes_each):
        more, ways, before = part(index, before)
        nodes += more
        routes += ways
    return flow(nodes, *routes, f"{before} end")


def diamonds(size):
    def diamond(index, before):
        fork, left, right, join = (f"{name}{index}" for name in ("fork", "left", "right", "join"))
        nodes = [
            condition(fork, yes=when("{{ inputs.n }}", "gt", index)),
            transform(left, v=f"{{{{ nodes.{fork}.status }}}} {index}"),
            transform(right, v=index),
            node(join, "merge"),
        ]
        return nodes, [f"{before} {fork}.yes {left} {join}", f"{fork}.else {right} {join}"], join

    return _in_a_row(size, 4, diamond)


def nested_loops(size):
    def loop(id, entry):
        once_more = {"while": when(f"{{{{ loops.{id}.index }}}}", "lt", 1)}
        return node(id, "loop", bodyEntry=entry, maxIterations=3, **once_more)

    def nest(index, before):
        first, step, inner, outer = (f"{name}{index}" for name in ("first", "step", "inner", "outer"))
        nodes = [transform(first, v=index), transform(step, v=index), loop(inner, step), loop(outer, first)]
        routes = [f"{before} {first} {step} {inner}.done {outer}.continue {first}", f"{inner}.continue {step}"]
        return nodes, routes, f"{outer}.done"

    return _in_a_row(size, 4, nest)


def approvals(size):
    def gate(index, before):
        ask, refused = f"ask{index}", f"refused{index}"
        nodes = [node(ask, "human_input", actions=["approve", "reject"]), transform(refused, v=index)]
        return nodes, [f"{before} {ask}.reject {refused}"], f"{ask}.approve"

    return _in_a_row(size, 2, gate)


def misspelt(size):
    """Every node reads one that is not there, as after a careless search and replace."""
    return flow([transform(f"step{index}", v=f"{{{{ nodes.stap{index - 1}.data.v }}}}") for index in range(size - 2)])
