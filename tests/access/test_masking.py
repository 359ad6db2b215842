"""The fields that no reader is shown, whatever their rights."""

import pytest

from tests.kit.graphs import flow, transform


@pytest.fixture(scope="module")
def masking_api(open_site):
    with open_site(sensitive_fields=["pin", "密码", "İsim", 'a"b']) as site:
        yield site.serve()


@pytest.mark.parametrize("padding", [0, 100_000])
@pytest.mark.parametrize("name", ["Cookie", "PIN", "密码", "İsim", 'a"b'])
def test_a_sensitive_field_is_masked_for_readers_but_not_for_nodes(masking_api, name, padding):
    graph = flow([transform("copy", rows="{{ inputs.rows }}")], output={"rows": "{{ nodes.copy.data.rows }}"})
    rows = [{name: "s3cret", "note": "x" * padding}]
    run = masking_api.run(graph, rows=rows)
    assert (run["inputs"]["rows"][0][name], run["output"]["rows"]) == ("***", rows)
    assert "s3cret" not in str([masking_api.nodes(run), masking_api.events(run, "node.completed")])
