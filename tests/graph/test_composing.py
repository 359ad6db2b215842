"""Expressions inside expressions, and the filters that choose, look up and convert."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deertrail.errors import Code
from deertrail.graph.compiled import SourceError
from deertrail.graph.expressions import Text, Value
from deertrail.graph.schemas import Schema
from tests.graph.place import Place, error_of, seeded, through


@pytest.mark.parametrize(
    ("x", "filters", "expected"),
    [
        (2, 'is("gt", 1) | if("items", "item")', "items"),
        ("", 'is("empty") | if(inputs.x | length, inputs.missing)', 0),
        (None, "default(inputs.nothing | default(3) | add(1))", 4),
        ("k", 'is("ne", null) | if({inputs.x | upper: [inputs.x, {"n": 1}]}, null)', {"K": ["k", {"n": 1}]}),
        ({"a": [{"b": 1}]}, 'get(["a", 0, "b"])', 1),
        ({"a": None}, 'get(["a", "b"], "none")', "none"),
        ({"b": {"d": 1, "c": 2}, "a": "中"}, 'text("sorted")', '{"a":"中","b":{"c":2,"d":1}}'),
        ("{", "parse_json(inputs.x)", "{"),
        ("a,b;;c", 'split([",", ";"])', ["a", "b", "", "c"]),
        ("中a", "characters", ["中", "a"]),
        ("中a", "byte_length", 4),
        ("a/b c&", "url_encode", "a%2Fb%20c%26"),
        ([{"a": None}, {"a": 1}], 'pluck("a")', [None, 1]),
        ([1, 2, 3], "take(2) | at_most(2)", [1, 2]),
        (["a", "b"], 'index_of("b")', 1),
        (["a", "b"], 'index_of("c")', -1),
        (3, "range", [0, 1, 2]),
        (-1, "range", []),
        ({"a": [1, 2], "b": [3]}, "zip", [{"a": 1, "b": 3}]),
        (1e21, 'coerce("string")', "1000000000000000000000"),
        (100.0, 'coerce("string")', "100"),
        ([True, {"a": 1}], 'coerce(["string"])', ["true", '{"a":1}']),
        (["7", -2.9, "2.9", True, None], 'coerce(["integer"])', [7, -2, None]),
        (["1e3", "1e999", "NaN", " 1", 0.5], 'coerce(["number"])', [1000, 0.5]),
        (["T", "0", 1, "yes"], 'coerce(["boolean"])', [True, False]),
        ("{}", 'coerce(["string"])', []),
        (['{"a": "1"}', 5], 'coerce([{"a": "integer"}])', [{"a": 1}, None]),
        ({"z": 1}, 'coerce({"a": {"b": "string"}, "c": []})', {"z": 1, "a": {"b": None}, "c": None}),
    ],
)
def test_a_filter_gives(x, filters, expected):
    result = through(filters, x)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("x", "filters", "code", "words"),
    [
        (1, "if(1, 2)", Code.TYPE_MISMATCH, "true or false"),
        ("Too late.", "fail", Code.TYPE_MISMATCH, "Too late."),
        ([1], 'get(1, "none")', Code.REFERENCE_MISSING, "length 1"),
        (None, 'get(0, "none")', Code.REFERENCE_MISSING, "null"),
        ({}, 'get("a")', Code.REFERENCE_MISSING, '"a"'),
        ("..", 'url_encode("path")', Code.TYPE_MISMATCH, "another place"),
        ([1, 2], 'at_most(1, "the page size")', Code.LIMIT_EXCEEDED, "the page size"),
        ({}, 'coerce({"id!": "integer"})', Code.TYPE_MISMATCH, '"id"'),
        (1, "default({inputs.x: 1}) | is('eq', {inputs.x: 1})", Code.TYPE_MISMATCH, "key must be text"),
        (10**12, "range", Code.LIMIT_EXCEEDED, "MAX_RESULT_BYTES"),
        ([{}] * 10_000, f'coerce([{{"{"k" * 200}": "any"}}])', Code.LIMIT_EXCEEDED, "MAX_RESULT_BYTES"),
        ("x" * 600_000, "is('eq', [inputs.x, inputs.x])", Code.LIMIT_EXCEEDED, "MAX_RESULT_BYTES"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_a_filter_fails(x, filters, code, words):
    error = error_of(through, filters, x)
    assert error.code == code
    assert words in error.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('{{ 1 | coerce("int") }}', '"integer"'),
        ("{{ [inputs.a inputs.b] }}", '"," or "]"'),
        ("{{ " + "[" * 40 + "inputs.a" + "]" * 40 + " }}", "nesting"),
        ("{{ {a: 1} }}", 'cannot start with "a"'),
    ],
)
def test_mistakes_are_found_before_any_run(source, words):
    with pytest.raises(SourceError) as caught:
        Value(source)
    assert words in caught.value.problems[0][1]


def test_references_in_arguments_and_lists_are_known_to_validation():
    value = Value("{{ [nodes.a.data] | concat(nodes.b.data | default([loops.c.item])) }}")
    assert [each.text for each in value.references()] == ["nodes.a.data", "nodes.b.data", "loops.c.item"]


def test_a_chosen_value_is_escaped():
    template = Text('<p>{{ true | if(inputs.x, "") }}{{ [inputs.x] | join }}</p>')
    assert template.text(Place({"x": "<b>"}), "html") == "<p>&lt;b&gt;&lt;b&gt;</p>"


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("1.t[]{}"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@seeded
@given(ANY_JSON, st.sampled_from(['"string"', '"number"', '["integer"]', '{"a": ["boolean"], "b": {"a": "string"}}']))
def test_converting_twice_changes_nothing_more(value, shape):
    assert through(f"coerce({shape}) | coerce({shape})", value) == through(f"coerce({shape})", value)


FIELDS = {"n": {"type": ["integer", "null"]}, "name": {"type": ["string", "null"], "default": "anyone"}}


def test_a_coercing_schema_converts_fills_and_refuses():
    schema = Schema({"type": "object", "x-coerce": True, "properties": FIELDS})
    assert schema.with_defaults({"n": "3", "name": "", "more": 1}) == {"n": 3, "name": "anyone", "more": 1}
    assert "n should be of type" in error_of(schema.check, {"n": "three"}, Code.INPUT_INVALID, "it").message


def test_or_null_drops_misfits_but_not_the_need_for_required_fields():
    lenient = {"x-coerce": "or-null", "required": ["name"], "additionalProperties": False}
    schema = Schema({"type": "object", "properties": FIELDS} | lenient)
    assert schema.with_defaults({"n": "three", "name": 5, "more": 1}) == {"n": None, "name": "5"}
    assert "name is required" in error_of(schema.check, schema.with_defaults({}), Code.INPUT_INVALID, "it").message
