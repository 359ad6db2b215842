import pytest

import deertrail
from tests.kit.graphs import fields, flow, node


@pytest.fixture
def client(api):
    with deertrail.Client(api.url, api.token, trust_env=False) as connected:
        yield connected


@pytest.fixture
def approval():
    """Takes a number, asks about it, and makes a file."""
    ask = node("ask", "human_input", prompt="Buy {{ inputs.n }}?", formSchema=fields(count="integer"))
    note = node("note", "document", name="结果", format="markdown", content="{{ nodes.ask.data.values.count }} bought")
    output = {"n": "{{ inputs.n }}", "count": "{{ nodes.ask.data.values.count }}"}
    return flow([ask, note], output=output, inputSchema=fields(n="integer"))


@pytest.fixture
def reading():
    schema = fields(doc={"format": "file"})
    return flow([node("read", "extract", file="{{ inputs.doc }}")], output="{{ nodes.read.data }}", inputSchema=schema)
