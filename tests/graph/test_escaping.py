import random

import pytest
from markdown_it import MarkdownIt

from deertrail.graph.expressions import Text
from tests.graph.place import Place

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def written(template, x, format):
    return Text(template).text(Place({"x": x}), format)


@pytest.mark.parametrize(
    "text",
    ["12.5", "-3", "+86 10", "2024-01-05", "销售额：1,234（元）。", "user_name", "R&D (new), 50%!", "#1", "a > b"],
)
def test_ordinary_text_stays_readable(text):
    assert written("{{ inputs.x }}", text, "markdown") == text


@pytest.mark.parametrize(
    ("format", "template", "x", "expected"),
    [
        ("html", "{{ inputs.x }}", '<b a="\'">&', "&lt;b a=&quot;&#x27;&quot;&gt;&amp;"),
        ("html", "{{ inputs.x | raw }}", "<b>", "<b>"),
        ("html", "{{ inputs.x }}", ["<"], "[&quot;&lt;&quot;]"),
        ("html", '{{ inputs.x | join(", ") }}', ["<", ">"], "&lt;, &gt;"),
        ("html", '{{ inputs.x | join(", ") | raw }}', ["<", ">"], "<, >"),
        (
            "html",
            '{{ inputs.x | each("<i>{{ item }}</i>") | join("<br>") }}',
            ["<", "&"],
            "<i>&lt;</i><br><i>&amp;</i>",
        ),
        ("html", '{{ inputs.x | each("<i>{{ item }}</i>") | join | trim | raw }}', ["<"], "<i>&lt;</i>"),
        ("html", '{{ inputs.x | each("{{ item | raw }}") | join }}', ["<b>"], "<b>"),
        ("html", '{{ inputs.x | each("<hr>") | join(inputs.x[0]) }}', ["<", 2], "<hr>&lt;<hr>"),
        ("html", '{{ inputs.x | each("<hr>") | concat(inputs.x) | join }}', ["<"], "<hr>&lt;"),
        ("html", '{{ "<p>?</p>" | raw | replace("?", inputs.x) }}', "<", "<p>&lt;</p>"),
        (
            "html",
            "{{ inputs.x | table }}",
            [{"<": "&"}],
            "<table>\n<thead>\n<tr><th>&lt;</th></tr>\n</thead>\n<tbody>\n<tr><td>&amp;</td></tr>\n</tbody>\n</table>",
        ),
        ("markdown", "**{{ inputs.x }}**", "*a*", "**\\*a\\***"),
        ("markdown", "{{ inputs.x | raw }}", "# *a*", "# *a*"),
        ("markdown", '{{ inputs.x | each("- {{ item }}") | join("\\n") }}', ["[a]", "b"], "- \\[a\\]\n- b"),
        ("markdown", "{{ inputs.x | table }}", [{"a": "*\n"}], "| a |\n| --- |\n| \\*&#10; |"),
        ("markdown", "# T\n\n{{ inputs.x }}\n", "one\n\n# two", "# T\n\none\n\n\\# two\n"),
        ("markdown", "```\n{{ inputs.x }}\n```\n{{ inputs.x }}", "[*]", "```\n[*]\n```\n\\[\\*\\]"),
        ("markdown", "Run `{{ inputs.x }}`", "a*b", "Run `a*b`"),
        ("text", "{{ inputs.x }}!", "<*>", "<*>!"),
    ],
)
def test_values_are_escaped_once(format, template, x, expected):
    assert written(template, x, format) == expected


def outline(markdown):
    """The document's structure, and its text."""
    tokens = [inner for token in MARKDOWN.parse(markdown) for inner in token.children or [token]]
    texts = ("text", "text_special")
    return [token.type for token in tokens if token.type not in texts], "".join(token.content for token in tokens)


PIECES = [
    *"\\`*_[]()<>|~&#;!-+=:.\"' \t\n\ra1字",
    "\n\n",
    "    ",
    "```",
    "---",
    "1. ",
    "&amp;",
    "<b>",
    "http://a",
    "\u3000",
]


def hostile_texts():
    chance = random.Random(2)
    return ["".join(chance.choices(PIECES, k=chance.randint(1, 6))) for _ in range(600)]


@pytest.mark.parametrize(
    "template",
    [
        "@ end",
        "start @",
        "@@",
        "# @",
        "- @\n- b",
        "> @",
        "a **@** b",
        "[@](u)",
        "@[t](u)",
        "[t]@",
        "| h | i |\n| - | - |\n| @ | b |",
    ],
)
def test_a_value_in_markdown_is_only_ever_its_own_text(template):
    structure, text = outline(template.replace("@", "Q"))
    for x in hostile_texts():
        markdown = written(template.replace("@", "{{ inputs.x }}"), x, "markdown")
        assert outline(markdown) == (structure, text.replace("Q", x)), markdown


def test_a_value_with_lines_of_its_own_makes_only_paragraphs():
    for x in hostile_texts():
        structure, text = outline(written("before\n{{ inputs.x }}\nafter", x, "markdown"))
        assert set(structure) <= {"paragraph_open", "paragraph_close", "softbreak"}, x
        assert text == "before" + x.replace("\n", "").replace("\r", "") + "after"


def test_a_value_cannot_leave_a_code_block_or_a_link():
    for x in hostile_texts():
        assert outline(written("```{{ inputs.x }}\n{{ inputs.x }}\n```", f"{x}a", "markdown"))[0] == ["fence"], x
        assert outline(written("```\n{{ inputs.x }}\n```", x, "markdown"))[0] == ["fence"], x
        assert outline(written("[t](/{{ inputs.x }})", x, "markdown")) == outline("[t](/)"), x
