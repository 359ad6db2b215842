import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from deertrail.errors import Code, WorkflowError
from deertrail.graph.conditions import Condition
from deertrail.graph.expressions import Reference, Text, Value, references_in, values_read
from deertrail.graph.results import SKIPPED, NodeResult
from deertrail.graph.strict import Strict, complaints
from tests.graph.place import Place, error_of, seeded

HERE = Place(
    inputs={"user": {"name": "Ada"}, "城市": ["北京", "上海"], "a b": 1, "नाम": 2, "nil": None, "t": "{{ run.id }}"},
    nodes={"get-1": NodeResult({"n": 10**30}), "A": SKIPPED, "bad": NodeResult(status="failed", error={"code": "X"})},
    loops={"rows": {"index": 0, "vars": {"seen": []}, "item": {"id": 7}}},
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{inputs.user}}", {"name": "Ada"}),
        ("{{\n inputs.城市[-1]\n}}", "上海"),
        ("{{ inputs[\"a b\"] }}{{ inputs['a b'] }}{{ inputs.नाम }}", "112"),
        ("{{ nodes.get-1.data.n }}", 10**30),
        (" {{ loops.rows.index }}", " 0"),
        ("{{ loops.rows.item.id }}", 7),
        ("{{ inputs.城市 }}|{{ inputs.nil }}|{{ false }}|{{ 1.5 }}", '["北京","上海"]||false|1.5'),
        ("{{ inputs.t }}!", "{{ run.id }}!"),
        ('{{ "{{" }} x {{ "}}" }} }}', "{{ x }} }}"),
        ('{"a":{{ inputs["a b"] }}}', '{"a":1}'),
        ('{{ {"a": [1]} }}', {"a": [1]}),
        (r"""{{ 'it\'s "x"\n' }}""", 'it\'s "x"\n'),
        (r'{{ "\ud800" }}', "\ufffd"),
        ({"{{ run.id }}": ["{{ run.id }}", 1, {"k": "{{ run.id }}"}]}, {"{{ run.id }}": ["r1", 1, {"k": "r1"}]}),
        ("{{ nodes.A.status }} {{ nodes.bad.error.code }}", "skipped X"),
        ('{{ nodes.A.data.text | default("none") }}', "none"),
        ('{{ inputs.nil.deeper | upper | default("-") }}', "-"),
        ("{{ inputs.nope | default(inputs.nor) | default(3) | add(1) }}", 4),
        ("{{ loops.rows.index | default(inputs.nope) }}", 0),
        ('{{ "" | default("x") }}', ""),
    ],
)
def test_values(source, expected):
    assert json.dumps(Value(source).render(HERE)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("reference", "why"),
    [
        ("nodes.A.data.text", 'the node "A" was skipped'),
        ("nodes.A.data", 'the node "A" was skipped'),
        ("nodes.bad.data.text", 'the node "bad" failed'),
        ("nodes.later.data", 'the node "later" has not run'),
        ("inputs.user.nmae", 'inputs.user has no key "nmae". Did you mean "name"?'),
        ("inputs.城市[2]", "inputs.城市 is a list of length 2"),
        ("inputs.城市.length", "is a list, not an object"),
        ("inputs.user.name[0]", "inputs.user.name is text, not a list"),
        ("inputs.user.__class__", 'has no key "__class__"'),
        ("inputs.nil.x", "inputs.nil is null"),
        ("loops.other.index", 'not inside a loop "other"'),
    ],
)
def test_a_missing_value_is_named_with_the_reason(reference, why):
    error = error_of(Value(f"Hi {{{{ {reference} }}}}").render, HERE)
    assert error.code == Code.REFERENCE_MISSING
    assert reference in error.message
    assert why in error.message


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{{ inputs.x", "Close the expression"),
        ("{{ }}", "expected a reference"),
        ("{{ inputs.x + 1 }}", "There are no operators"),
        ("{{ inputs.x｜trim }}", 'found "｜"'),
        ("{{ inputs.x[1.5] }}", "a whole number or a quoted key"),
        ("{{ input.x }}", 'Did you mean "inputs"?'),
        ("{{ item.x }}", "loops.<id>.item"),
        ("{{ nodes }}", "followed by an id"),
        ("{{ nodes.a.dta }}", 'Did you mean "data"?'),
        ("{{ loops.a.itme }}", 'Did you mean "item"?'),
        ("{{ run.userid }}", 'Did you mean "userId"?'),
        ("{{ inputs.x | uper }}", 'Did you mean "upper"?'),
        ('{{ inputs.x | replace("a") }}', "takes 2 arguments, not 1"),
        ("{{ inputs.x | trim(1) }}", "takes 0 arguments, not 1"),
        ("{{ inputs.x | round(1000000000) }}", "from -100 to 100"),
        ('{{ inputs.x | date_add(1, "dya") }}', 'Did you mean "day"?'),
        ('{{ inputs.x | format_date("%99999999Y") }}', 'does not know "%9"'),
        ('{{ inputs.x | where("a", "==", 1) }}', 'Did you mean "eq"?'),
        ("{{ inputs.x | each(inputs.t) }}", "needs a quoted template"),
        ('{{ inputs.x | each("{{ itm }}") }}', 'Did you mean "item"?'),
        ('{{ inputs.x | query("a[") }}', "valid JMESPath"),
        ('{{ inputs.x | query("lenght(@)") }}', 'Did you mean "length"?'),
        ('{{ inputs.x | query("`NaN`") }}', "NaN"),
        ('{{ inputs.x | query("[&a]") }}', "only in sort_by"),
        ('{{ inputs.x | table([{"key": "a", "titel": "A"}]) }}', 'Did you mean "title"?'),
        ('{{ inputs.x | table([{"key": "a", "format": "money"}]) }}', 'Unknown format "money"'),
        ("{{ [NaN] }}", "a valid JSON literal"),
        ("{{ 1e999 }}", "a valid JSON literal"),
        pytest.param("{{ " + "[" * 500 + " }}", "at most 30 levels", id="deep"),
        pytest.param("{{ 1" + " | text" * 5000 + " }}", "at most 50 filters", id="long"),
    ],
)
def test_a_bad_expression_is_refused_when_it_is_read(source, said):
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        Value(source)
    assert said in str(caught.value)


class Config(Strict):
    page_url: Text
    query: dict[str, Value] = {}
    when: list[Condition] = []


def test_a_model_reports_every_bad_string_at_its_place():
    with pytest.raises(ValidationError) as caught:
        Config.model_validate(
            {"pageUrl": 5, "query": {"q": {"a": ["ok", "{{ x }}"], "b": "{{"}}, "when": [{"any": [1]}]}
        )
    places = [place for place, _ in complaints(caught.value)]
    assert places == [("pageUrl",), ("query", "q", "a", 1), ("query", "q", "b"), ("when", 0, "any", 0)]


def test_a_model_gives_back_its_source_and_its_references():
    source = {
        "pageUrl": '{{ inputs.城市 | each("{{ item }}{{ run.id }}") | join(inputs.sep) }}',
        "query": {"q": ["{{ nodes.A.data | default(inputs.nil) }}"]},
        "when": [{"not": {"left": "{{ loops.rows.item.id }}", "op": "empty"}}],
    }
    config = Config.model_validate(source)
    assert config.model_dump() == json.loads(config.model_dump_json()) == source
    assert copy.deepcopy(config) == config
    found = list(references_in(config))
    assert found == [
        (("pageUrl",), Reference("inputs", ("城市",), "inputs.城市")),
        (("pageUrl",), Reference("run", ("id",), "run.id")),
        (("pageUrl",), Reference("inputs", ("sep",), "inputs.sep")),
        (("query", "q", 0), Reference("nodes", ("A", "data"), "nodes.A.data", optional=True)),
        (("query", "q", 0), Reference("inputs", ("nil",), "inputs.nil")),
        (("when", 0, "not", "left"), Reference("loops", ("rows", "item", "id"), "loops.rows.item.id", optional=True)),
    ]
    read = values_read([reference for _, reference in found], HERE)
    assert read == {"inputs.城市": ["北京", "上海"], "run.id": "r1", "inputs.nil": None, "loops.rows.item.id": 7}


@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_the_json_schema_marks_the_fields_for_editors(mode):
    fields = Config.model_json_schema(mode=mode)["properties"]
    assert (fields["pageUrl"]["type"], fields["pageUrl"]["x-expression"]) == ("string", True)
    assert fields["query"]["additionalProperties"] == {"x-expression": True}
    assert fields["when"]["items"]["x-condition"] is True


def test_values_pass_by_identity_and_the_source_is_kept():
    source = {"fixed": [1, 2], "user": "{{ inputs.user }}"}
    value, fixed = Value(source), Value(source["fixed"])
    rendered = value.render(HERE)
    assert rendered["user"] is HERE.inputs["user"]
    assert rendered["fixed"] is fixed.render(HERE) is source["fixed"]
    assert source["user"] == "{{ inputs.user }}"
    assert (value.is_constant, fixed.is_constant) == (False, True)


def test_text_and_its_pieces():
    url, lone = Text("/u/{{ inputs.user.name }}{{ inputs.nil }}?a=1"), Text("{{ inputs.user }}")
    assert list(url.pieces(HERE)) == [(False, "/u/"), (True, "Ada"), (True, None), (False, "?a=1")]
    assert (url.is_one_expression, lone.is_one_expression) == (False, True)
    assert (lone.text(HERE), lone.render(HERE)) == ('{"name":"Ada"}', {"name": "Ada"})


@pytest.mark.parametrize(
    "source",
    [
        "{{ loops.l.vars.v }}{{ loops.l.vars.v }}",
        ["{{ loops.l.vars.v }}", "{{ loops.l.vars.v }}"],
        "{{ loops.l.vars.v | json }}",
        '{{ loops.l.vars.v | replace("x", loops.l.vars.v) }}',
    ],
)
def test_a_value_that_doubles_in_a_loop_meets_the_limit(source):
    value, variables = Value(source), {"v": 'xx"'}

    def loop():
        for _ in range(25):
            variables["v"] = value.render(Place(loops={"l": {"vars": variables}}, max_bytes=10_000))

    error = error_of(loop)
    assert error.code == Code.LIMIT_EXCEEDED
    assert "10,000" in error.message
    assert "DEERTRAIL_LIMITS__MAX_RESULT_BYTES" in error.message


TOKENS = ["{{", "}}", "inputs", ".user", "[", "]", "0", "|", "(", ")", ",", '"', "'", "\\", " ", "each", "default", "-"]


@seeded
@given(st.lists(st.sampled_from(TOKENS), max_size=10))
def test_any_text_compiles_or_is_refused_in_words(tokens):
    try:
        value = Value("{{ inputs" + "".join(tokens) + " }}")
    except ValueError as refused:
        assert str(refused).startswith("In {{")  # noqa: PT017
    else:
        with suppress(WorkflowError):
            json.dumps(value.render(HERE), allow_nan=False)


def test_a_part_that_is_passed_on_counts_against_the_limit_only_when_it_is_repeated():
    place = Place({"big": "x" * 600, "n": 1}, max_bytes=500)
    once = {"all": "{{ inputs.big }}", "next": "{{ inputs.n | add(1) }}"}
    assert Value(once).render(place) == {"all": "x" * 600, "next": 2}
    for again in ("{{ inputs.big }}", "{{ inputs }}", "{{ inputs.big | trim }}"):
        assert error_of(Value(once | {"again": again}).render, place).code == Code.LIMIT_EXCEEDED
