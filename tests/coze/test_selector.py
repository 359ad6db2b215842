"""Every operator, against each kind of operand that Coze treats in a way of its own."""

import pytest

from tests.coze.canvases import canvas, clause, ref, selector, text

S, N, F, B = "string", "integer", "float", "boolean"
UNARY = (None, None)

# (type, value) on the left, the operator, the same on the right, and whether it holds
CASES = [
    ((S, "1"), 1, (S, "1"), True),
    ((S, "1.0"), 1, (S, "1"), False),
    ((S, "1"), 1, (N, 1), False),
    ((S, "1"), 2, (N, 1), True),
    ((S, None), 1, (N, None), True),
    ((S, None), 1, (S, ""), False),
    ((N, None), 2, (N, 0), True),
    ((N, None), 1, (F, 1.5), False),
    ((B, False), 1, (B, False), True),
    ((S, "中"), 3, (N, 2), True),
    (([S], ["中"]), 3, (N, 1), False),
    ((S, None), 4, (N, 0), True),
    (([S], None), 5, (N, 1), True),
    ((S, "ab"), 6, (N, 1), False),
    ((S, "abc"), 7, (S, "b"), True),
    (([N], [1, 2]), 7, (N, 2), True),
    (([S], ["2"]), 7, (N, 2), False),
    (([S], ["2"]), 8, (N, 2), True),
    (({}, {"k": 1}), 7, (S, "k"), True),
    (({}, {"k": 1}), 8, (S, "j"), True),
    ((S, None), 7, (S, "a"), False),
    ((S, None), 8, (S, "a"), False),
    *[(left, 9, UNARY, True) for left in [(S, None), (S, ""), (S, "None"), ([S], []), ({}, {}), (N, 0), (B, False)]],
    ((S, "0"), 9, UNARY, False),
    ((F, 0.5), 10, UNARY, True),
    ((B, None), 11, UNARY, False),
    ((B, None), 12, UNARY, True),
    ((B, True), 12, UNARY, False),
    ((N, 2), 13, (F, 1.5), True),
    ((N, -5), 13, (N, None), True),
    ((N, None), 13, (N, None), False),
    ((N, None), 14, (N, None), True),
    ((N, None), 14, (N, -5), False),
    ((N, None), 15, (N, -5), True),
    ((N, 1), 15, (N, 1), False),
    ((N, 1), 16, (N, 1), True),
    ((N, 1), 16, (N, None), False),
]


def deciding(cases):
    nodes, routes, shapes, values = [], [], {}, {}
    for at, (left, operator, right, *_) in enumerate(cases):
        for name, (shape, value) in {f"l{at}": left, f"r{at}": right}.items():
            shapes[name], values[name] = S if shape is None else shape, value
        other = None if right is UNARY else ref(f"r{at}", right[0])
        nodes += [selector(f"if{at}", clause(ref(f"l{at}", left[0]), operator, other)), text(f"yes{at}", "yes")]
        routes += [f"START if{at}.true yes{at} END", f"if{at}.false END"]
    output = {f"case{at}": ref(f"yes{at}:output") for at in range(len(cases))}
    return canvas(nodes, *routes, inputs=shapes, output=output), values


def test_operators(page):
    drawn, values = deciding(CASES)
    results = page.output(drawn, **values).values()
    assert [(*case[:3], result == "yes") for case, result in zip(CASES, results, strict=True)] == CASES


@pytest.mark.parametrize(
    "case",
    [
        ((N, 1), 1, (F, 1.0)),
        ((B, True), 2, (S, "true")),
        (([S], ["a"]), 1, ([S], ["a"])),
        ((N, 1), 3, (N, 0)),
        ((S, "1"), 7, (N, 1)),
        ((S, "true"), 11, UNARY),
        ((S, "2"), 13, (N, 1)),
    ],
    ids=str,
)
def test_an_operand_of_the_wrong_type_fails_the_node(page, case):
    drawn, values = deciding([case])
    error = page.error(drawn, **values)
    assert (error["code"], error["nodeId"]) == ("WORKFLOW_TYPE_MISMATCH", "if0")


def test_the_first_branch_that_holds_wins(page):
    n = ref("n", N)
    choose = selector("if", [clause(n, 1, 1), clause(n, 1, 2)], [clause(n, 13, 0), clause(n, 1, -1)], logic=1)
    names = {"true": "a", "true_1": "b", "false": "c"}
    nodes = [choose, *(text(name, name) for name in names.values())]
    routes = [f"START if.{port} {name} END" for port, name in names.items()]
    output = {name: ref(f"{name}:output") for name in names.values()}
    version = page.publish(canvas(nodes, *routes, inputs={"n": N}, output=output))
    assert ["".join(page.api.output(version, n=n).values()) for n in (2, 3, -1, 0)] == ["a", "b", "b", "c"]
