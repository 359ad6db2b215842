import copy
import json

import pytest

from deertrail.errors import Code
from deertrail.graph.schemas import Schema
from tests.graph.place import error_of

FILE = {"artifactId": "a1", "name": "x.pdf"}


def having(**properties):
    return {"type": "object", "properties": properties}


def refusal(schema, value):
    return error_of(Schema(schema).check, value, Code.INPUT_INVALID, "The input")


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ({"items": {"type": "integer"}}, [1, "private"], "x[1] should be of type integer, not string."),
        ({**having(n={"type": "number"}), "required": ["n"]}, {}, "x.n is required, of type number."),
        ({**having(name={}), "additionalProperties": False}, {"nmae": "private"}, 'Did you mean "name"?'),
        ({"enum": ["a", "b"]}, "private", 'x should be one of ["a","b"].'),
        ({"const": 1}, "private", "x should be 1."),
        ({"pattern": "^(a+)+$"}, "a" * 50 + "private", "x does not match"),
        ({"propertyNames": {"maxLength": 1}}, {"private": 1}, "propertyNames"),
        ({"maximum": 2**70}, 2**70 + 1, f"x is greater than the maximum of {2**70}."),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "private", "x should be of type integer or null"),
        (
            {"anyOf": [having(n={"type": "integer"}), {"type": "null"}]},
            {"n": "private"},
            "x.n should be of type integer",
        ),
        ({"oneOf": [{}, {"type": "string"}]}, "private", "more than one"),
        ({"type": "string", "format": "file"}, "private", "x should be of type file"),
        ({"format": "file"}, {"name": "private"}, "x.artifactId is required"),
        (False, "private", "x is not allowed."),
    ],
)
def test_a_mismatch_names_the_field_and_never_the_value(field, value, said):
    error = refusal(having(x=field), {"x": value})
    assert error.code == Code.INPUT_INVALID
    assert said in error.message
    assert error.details["fields"][0]["path"].startswith("x")
    assert "private" not in json.dumps(error.to_json())


@pytest.mark.parametrize(("count", "named"), [(3, 3), (500, 10), (200_000, 1)])
def test_the_error_is_bounded(count, named):
    error = refusal({"items": {"type": "string"}}, [0] * count)
    assert [field["path"] for field in error.details["fields"]] == [f"[{at}]" for at in range(named)]


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (having(a={"type": "strng"}), 'properties.a.type: Unknown type "strng". Did you mean "string"?'),
        (having(a={"required": True}), "properties.a.required: In a schema"),
        (having(a={"pattern": "(?=a)"}), "properties.a.pattern: This is not a valid pattern"),
        (having(a={"minimum": "1"}), "properties.a.minimum"),
        ({"$ref": "other.json"}, "cannot be followed"),
        ({"$ref": "#/$defs/nope"}, "/$defs/nope"),
        ({"$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}}, "too many schemas"),
        ([], "A schema is an object"),
    ],
)
def test_an_invalid_schema_is_refused_at_its_place(schema, said):
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        Schema(schema)
    assert said in str(caught.value)


@pytest.mark.parametrize(("other", "path"), [("null", "x[0]"), ("string", "x")])
def test_a_large_value_that_fits_no_alternative(other, path):
    schema = having(x={"anyOf": [{"type": other}, {"type": "array", "items": {"type": "string"}}]})
    assert [field["path"] for field in refusal(schema, {"x": [0] * 200_000}).details["fields"]] == [path]


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="cannot be followed"):
        Schema({"$ref": other.as_uri()})


def test_defaults_are_filled_at_any_depth_without_changing_the_value():
    page = {**having(size={"default": 20}), "default": {}}
    schema = having(
        a={"default": 1}, b={"default": 2}, page={"$ref": "#/$defs/page"}, rows={"items": page}, no=having()
    )
    value = {"b": None, "rows": [{}, {"size": 1}]}
    before = copy.deepcopy(value)
    filled = Schema({**schema, "$defs": {"page": page}}).with_defaults(value)
    assert filled == {"b": None, "rows": [{"size": 20}, {"size": 1}], "a": 1, "page": {"size": 20}}
    assert value == before


def test_a_recursive_default_ends():
    assert Schema(having(child={"$ref": "#", "default": {}})).with_defaults({}) == {"child": {}}


def test_files_are_found_wherever_the_schema_puts_them():
    source = having(
        a={"type": "string", "format": "file"},
        many={"type": "array", "items": having(f={"$ref": "#/$defs/file"})},
        short={"type": "array", "format": "file"},
        maybe={"anyOf": [{"format": "file"}, {"type": "null"}]},
        unset={"type": ["string", "null"], "format": "file"},
        named={"additionalProperties": {"format": "file"}, "patternProperties": {"^x": {}}},
        format={"const": {"format": "file"}},
    ) | {"$defs": {"file": {"type": "object", "format": "file"}}}
    value = {"a": FILE, "many": [{}, {"f": FILE}], "short": [FILE], "maybe": FILE, "unset": None, "plain": FILE}
    value |= {"named": {"k": FILE, "x": FILE}, "format": {"format": "file"}}
    schema = Schema(source)
    schema.check(value, Code.INPUT_INVALID, "The input")
    places = [("a",), ("many", 1, "f"), ("short", 0), ("maybe",), ("named", "k")]
    assert list(schema.files(value)) == [(place, FILE) for place in places]
    assert schema.source["properties"]["a"]["type"] == "string"


@pytest.mark.parametrize(
    ("field", "text", "expected"),
    [
        ({"type": "string"}, "007", "007"),
        ({}, "12", "12"),
        ({"type": "integer"}, str(2**70), 2**70),
        ({"type": "number"}, " 1.50", 1.5),
        ({"type": "boolean"}, "False", False),
        ({"type": ["integer", "null"]}, "null", None),
        ({"anyOf": [{"type": "null"}, {"type": "integer"}]}, "3", 3),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "array"}, '[1, "a"]', [1, "a"]),
        ({"type": "string", "format": "file"}, "a.pdf", "a.pdf"),
    ],
)
def test_typed_text_is_converted(field, text, expected):
    assert json.dumps(Schema(having(x=field)).from_text("x", text)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("type", "text"),
    [("integer", "1.5"), ("integer", "true"), ("number", "NaN"), ("boolean", "maybe"), ("object", "[]")],
)
def test_typed_text_of_another_type_is_refused(type, text):
    with pytest.raises(ValueError, match=f'"x" should be of type {type}'):
        Schema(having(x={"type": type})).from_text("x", text)


def test_each_element_gets_the_defaults_and_files_of_its_own_place():
    first, rest = ({"properties": {"n": {"default": n}}} for n in (1, 2))
    rest["properties"]["doc"] = {"format": "file"}
    rows = {"prefixItems": [first], "items": {"$ref": "#/$defs/rest"}}
    schema = Schema({"properties": {"rows": rows}, "$defs": {"rest": rest}})
    doc = {"artifactId": "a"}
    given = {"rows": [{"doc": doc}, {}, {"n": 0}, {"doc": doc}]}
    assert [row["n"] for row in schema.with_defaults(given)["rows"]] == [1, 2, 0, 2]
    assert list(schema.files(given)) == [(("rows", 3, "doc"), doc)]
