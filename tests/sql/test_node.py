"""The node in real runs, through the HTTP API."""

import json

import pytest

from tests.kit.graphs import flow, node
from tests.kit.waiting import eventually
from tests.sql.test_limits import ENDLESS, is_running


def reading(source, statement, **config):
    query = node("query", "sql_read", dataSourceId=source, statement=statement, **config)
    return flow([query], output={"data": "{{ nodes.query.data }}"})


def test_a_run_binds_its_inputs_and_gets_masked_rows(api, shop):
    source = api.add_source(**shop.body(maskedColumns=["customer.email"]))
    graph = reading(
        source,
        "SELECT name, email AS contact, '{{ inputs.ids }}' AS note FROM customer WHERE id IN :ids ORDER BY id",
        parameters={"ids": "{{ inputs.ids }}"},
        maxRows=1,
        onOverflow="truncate",
    )
    run = api.start(graph, ids=[2, 4])
    assert api.result(run)["data"] == {
        "columns": ["name", "contact", "note"],
        "rows": [{"name": "李雷", "contact": "***", "note": "{{ inputs.ids }}"}],
        "rowCount": 1,
        "truncated": True,
    }
    assert "secret.example" not in json.dumps([api.events(run), api.nodes(run)])


def test_validation_reports_the_policy_and_the_parameters_together(api, shops):
    source = api.add_source(**shops("sqlite").body(allowedTables=["sale"]))
    issues = api.issues(reading(source, "SELECT * FROM payroll WHERE pay > :least", parameters={"leest": 1}))
    assert {issue["nodeId"] for issue in issues} == {"query"}
    policy, missing, unused = issues
    assert policy["code"] == "WORKFLOW_SQL_POLICY_DENIED"
    assert ":least" in missing["message"]
    assert 'Did you mean "least"' in unused["message"]


def test_an_http_source_is_no_database(api, remote):
    source = api.add_source(kind="http", baseUrl=remote.url, allowedMethods=["GET"], allowPrivateNetwork=True)
    [issue] = api.issues(reading(source, "SELECT 1"))
    assert "HTTP API" in issue["message"]


def test_a_tightened_policy_holds_for_a_published_graph(api, shops):
    body = shops("sqlite").body(name="tightened")
    source = api.add_source(**body)
    version = api.publish(reading(source, "SELECT upper(email) FROM customer"))
    assert api.output(version)["data"]["rowCount"] == 4
    api.put(f"data-sources/{source}", json=body | {"maskedColumns": ["customer.email"]}).raise_for_status()
    error = api.error(version)
    assert (error["code"], error["details"]["rule"]) == ("WORKFLOW_SQL_POLICY_DENIED", "masked_column")


def test_a_database_that_is_down_is_tried_three_times(api, shops, closed_port):
    source = api.add_source(**shops("postgres").body(connection=closed_port))
    run = api.run(reading(source, "SELECT * FROM sale", retry={"backoffSeconds": 0}))
    assert (run["error"]["code"], api.nodes(run)["query"]["attempt"]) == ("WORKFLOW_SQL_FAILED", 3)


@pytest.mark.parametrize("how", ["cancel", "timeout"])
def test_stopping_a_node_stops_its_query(api, shop, how):
    config = {"timeoutSeconds": 0.3, "retry": {"maxAttempts": 1}} if how == "timeout" else {}
    run = api.start(reading(api.add_source(**shop.body(statementTimeoutMs=120_000)), ENDLESS, **config))
    if how == "cancel":
        eventually(lambda: "query" in api.nodes(run) and is_running(shop))
        api.act(f"runs/{run['id']}/cancel")
    assert api.rest(run)["status"] == {"cancel": "cancelled", "timeout": "failed"}[how]
    eventually(lambda: not is_running(shop))


def test_each_execution_is_audited_without_its_values(api, shops):
    source = api.add_source(**shops("sqlite").body())
    statement = "SELECT name FROM customer WHERE country = :country"
    api.output(reading(source, statement, parameters={"country": "CN"}))
    api.error(reading(source, statement, parameters={"country": "DE"}, maxRows=1))
    records = [item["summary"] for item in api.read("audit", action="sql.query", limit=1000)["items"]]
    failed, completed = sorted(
        (item for item in records if item["dataSourceId"] == source), key=lambda item: item["status"]
    )
    assert (completed["status"], completed["rowCount"], completed["parameterNames"]) == ("completed", 1, ["country"])
    assert (failed["status"], failed["sqlHash"]) == ("WORKFLOW_LIMIT_EXCEEDED", completed["sqlHash"])
    assert completed["durationMs"] >= 0
    assert not [text for text in ("CN", "李雷", "customer") if text in str(completed)]


def test_rows_that_were_cut_to_size_fit_in_a_result(new_site, shops):
    api = new_site(limits__max_result_bytes=20_000).serve()
    source = api.add_source(**shops("sqlite").body())
    query = node(
        "query",
        "sql_read",
        dataSourceId=source,
        statement="SELECT * FROM digit a, digit b, digit c, digit d",
        onOverflow="truncate",
    )
    output = api.output(
        flow([query], output={"cut": "{{ nodes.query.data.truncated }}", "n": "{{ nodes.query.data.rowCount }}"})
    )
    assert output["cut"]
    assert 500 < output["n"] < 1000
