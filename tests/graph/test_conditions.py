import pytest

from deertrail.errors import Code
from deertrail.graph.conditions import Condition
from deertrail.graph.results import SKIPPED
from tests.graph.place import Place, error_of

YES, NO = {"left": 1, "op": "eq", "right": 1}, {"left": 1, "op": "eq", "right": 2}
BROKEN = {"left": "{{ inputs.nope }}", "op": "eq", "right": 1}


def compare(left, op, right):
    condition = Condition({"left": "{{ inputs.l }}", "op": op, "right": "{{ inputs.r }}"})
    return condition.holds(Place({"l": left, "r": right}))


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [
        ("10", "gt", 9, True),
        ("10", "gt", "9", True),
        ("10", "gt", "9a", False),
        ("1.0", "eq", "1", False),
        ("1.0", "gte", "1", True),
        ("0.10", "eq", 0.1, True),
        (1, "eq", 1.0, True),
        ("9007199254740993", "eq", 9007199254740992, False),
        (True, "eq", 1, False),
        ([True], "eq", [1], False),
        ("true", "eq", True, False),
        (None, "ne", "", True),
        ("abc", "ne", 1, True),
        ({"a": 1, "b": ["2"]}, "eq", {"b": [2], "a": 1}, True),
        ("Z", "lt", "a", True),
        ("2024-02-01", "lte", "2024-10-01", True),
        ("abc", "contains", "bc", True),
        (["1", 2], "contains", 1, True),
        ([1], "not_contains", True, True),
        ({"k": 1}, "contains", "k", True),
        ("b", "in", ["a", "b"], True),
        ("a", "in", ["ab"], False),
        (404, "starts_with", "4", True),
        ("a.pdf", "ends_with", ".PDF", False),
        *[(empty, "empty", None, True) for empty in (None, "", [], {})],
        *[(full, "not_empty", None, True) for full in (0, False, " ", [None])],
    ],
)
def test_operators(left, op, right, expected):
    assert compare(left, op, right) is expected


@pytest.mark.parametrize(
    ("left", "op", "right"),
    [("abc", "gt", 1), (None, "lt", 1), (True, "gt", 0), ([1], "lt", [2]), (5, "contains", 5), ([], "ends_with", "")],
)
def test_mismatches(left, op, right):
    error = error_of(compare, left, op, right)
    assert error.code == Code.TYPE_MISMATCH
    assert "inputs.l" in error.message


@pytest.mark.parametrize("left", ["{{ inputs.nope.x }}", "{{ nodes.a.data }}", "{{ inputs.nope | trim }}"])
def test_what_is_missing_is_empty_but_equals_nothing(left):
    place = Place(nodes={"a": SKIPPED})
    assert Condition({"left": left, "op": "empty"}).holds(place)
    assert error_of(Condition({"left": left, "op": "eq", "right": None}).holds, place).code == Code.REFERENCE_MISSING


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"any": [NO, YES, BROKEN]}, True),
        ({"all": [YES, NO, BROKEN]}, False),
        ({"not": {"all": [YES, {"any": [NO]}]}}, True),
        ({"all": []}, True),
        ({"any": []}, False),
    ],
)
def test_combinations_stop_at_the_part_that_decides(source, expected):
    assert Condition(source).holds(Place()) is expected


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{{ inputs.x }}", "A condition is"),
        ({"left": 1, "op": ">", "right": 1}, 'op: Unknown operator ">". Did you mean "gt"?'),
        ({"left": 1, "op": ["eq"], "right": 1}, "Unknown operator"),
        ({"left": 1, "op": "eq"}, "right: This is required"),
        ({"left": 1, "op": "eq", "rigth": 1}, 'Did you mean "right"?'),
        ({"all": [YES], "any": [YES]}, "cannot have other keys"),
        ({"all": YES}, "list of conditions"),
        ({"not": {"any": [YES, {**YES, "right": ["{{ x }}"]}]}}, "not.any[1].right[0]: In {{ x }}"),
    ],
)
def test_a_bad_condition_is_refused_at_its_place(source, said):
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        Condition(source)
    assert said in str(caught.value)
