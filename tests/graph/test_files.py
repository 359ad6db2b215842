import json
import random

import pytest
import yaml

from deertrail.errors import Code, WorkflowError
from deertrail.graph.files import parse_graph, read_graph
from tests.graph.place import error_of

GRAPH = {"name": "报告", "nodes": [{"id": "a", "config": {"text": "one\ntwo\n", "n": 2**70}}], "edges": []}
YAML = f"""name: 报告
nodes:
  - id: a
    config:
      text: |
        one
        two
      n: {2**70}
edges: []
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["g.json", "g.YML", "json.txt", "yaml.txt"])
def test_files_as_they_are_saved(tmp_path, name, newline, encoding):
    text = json.dumps(GRAPH, indent="\t", ensure_ascii=False) if "json" in name else YAML
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert json.dumps(read_graph(tmp_path / name)) == json.dumps(GRAPH)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on: no\nyes: off", {"on": "no", "yes": "off"}),
        (
            "a: [2024-01-05, 12:30, 007, 0x1F, 1_000, +8610]",
            {"a": ["2024-01-05", "12:30", "007", "0x1F", "1_000", "+8610"]},
        ),
        (
            "a: [1, -2.5, 1e3, True, null, ~, '1', !!str 2]\nb:",
            {"a": [1, -2.5, 1000.0, True, None, None, "1", "2"], "b": None},
        ),
        ("1: a\n1.10: b\ntrue: c\nnull: d", {"1": "a", "1.10": "b", "true": "c", "null": "d"}),
        ("schemaVersion: 1.0", {"schemaVersion": "1.0"}),
        ("a: Hi {{ inputs.x }} # {{ note }}", {"a": "Hi {{ inputs.x }}"}),
        ("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", {"a": {"x": 1, "y": 2}, "b": {"y": 3, "x": 1}}),
        ("---\na: 1\n---\n", {"a": 1}),
    ],
)
def test_yaml_means_what_it_looks_like(text, expected):
    assert json.dumps(parse_graph(text.encode(), "g.yaml")) == json.dumps(expected)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "line", "said"),
    [
        ("g.yaml", "a: 1\nb: {{ inputs.x }}", 2, "in quotes"),
        ("g.yaml", "a: 1\nb: {{ inputs.x }} and more\nc: 1", 2, "in quotes"),
        ("g.yaml", 'a:\n  - {{ inputs.x | join(", ") }}', 2, "in quotes"),
        ("g.yaml", "a: 1\nb: {c: Hi {{ inputs.x }}}", 2, "in quotes"),
        ("g.yaml", "a: Order #{{ inputs.n }}", 1, "comment"),
        ("g.yaml", "format: #,##0.00\nb: 1", 1, "comment"),
        ("g.yaml", "a:\n\tb: 1", 2, "tabs"),
        ("g.yaml", "a:\xa0x\nb: 1", 2, "U+00A0"),
        ("g.yaml", "a: 1\nb：x\nc: 1", 3, "U+FF1A"),
        ("g.yaml", "```yaml\na: 1\n```", 1, "code fence"),
        ("g.yaml", "a: Note: this", 1, "in quotes"),
        ("g.yaml", 'a: "C:\\data"', 1, "single quotes"),
        ("g.yaml", 'a: 1\nb: "open\nc: 2\n', 2, "end of stream"),
        ("g.yaml", "a:\n  b: 1\n  'b': 2", 3, '"b" appears twice'),
        ("g.yaml", "a: .nan", 1, "NaN"),
        ("g.yaml", "a: 1e999", 1, "Infinity"),
        ("g.yaml", "a: !!python/object:os.system x", 1, "tag"),
        ("g.yaml", "a: &a [*a]", 1, "anchor"),
        ("g.yaml", "[a]: 1", 1, "A key must be text"),
        ("g.yaml", "a: 1\nb: \0", 2, "U+0000"),
        ("g.yaml", "a: 1\n---\nb: 2", 3, "second document"),
        ("g.yaml", "# nothing", 1, "is empty"),
        ("g.yaml", BOMB, 7, "aliases"),
        ("g.yaml", "a: " + "[" * 200, 1, "100 deep"),
        ("g.yaml", "a: " + "[" * 100_000, 1, "nest"),
        ("g.json", '{"a": {"b": 1},\n "b": "\\"b\\":",\n "a": 2}', 3, '"a" appears twice'),
        ("g.json", '{"a": 1,\n}', 2, "Remove the comma"),
        ("g.json", '{\n// note\n"a": 1}', 2, "no comments"),
        ("g.json", '{"a": {{ inputs.x }}}', 1, "in quotes"),
        ("g.json", '{"a": "NaN",\n "b": NaN}', 2, "NaN"),
        ("g.json", '{"a":\n1e999}', 2, "Infinity"),
        ("g.json", "[" * 100_000, 1, "100 deep"),
        ("g.json", "[]", 1, "does not hold an object"),
        ("g.json", "", 1, "is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(name, text, line, said):
    error = error_of(parse_graph, text.encode(), name)
    assert error.code == Code.GRAPH_INVALID
    assert error.message.startswith(f"{name}, line {line}: ")
    assert said in error.message
    assert "\n" not in error.message


def test_files_that_cannot_be_read(tmp_path):
    assert "No such file" in error_of(read_graph, tmp_path / "nope.json").message
    assert "line 2: This is not UTF-8" in error_of(parse_graph, "a: 1\nb: 报告".encode("gbk"), "g.yaml").message
    assert error_of(parse_graph, b"a: 123456", "g.yaml", max_bytes=5).code == Code.LIMIT_EXCEEDED


@pytest.mark.parametrize(("name", "text"), [("g.yaml", YAML + "x: &x {a: [1]}\ny: *x"), ("g.json", json.dumps(GRAPH))])
def test_a_damaged_file_gives_json_or_a_message(name, text):
    chance = random.Random(3)
    for _ in range(2000):
        damaged = bytearray(text.encode())
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(len(damaged))] = chance.choice(b"{}[]:,\"'\\&*!|>%#?-\t\n \0\xff1e.<")
        try:
            json.dumps(parse_graph(bytes(damaged), name), allow_nan=False)
        except WorkflowError as error:
            assert error.message.startswith(f"{name}, line ")  # noqa: PT017


def test_yaml_that_a_library_wrote_reads_back():
    graph = {
        "nodes": [GRAPH, GRAPH],
        "texts": ["no", "1", "", "{{ x }}", "a #{{ b }}", "null", "a: b"],
        "n": [1e-7, -0.5],
    }
    assert parse_graph(yaml.safe_dump(graph).encode(), "g.yaml") == graph
