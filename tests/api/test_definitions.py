from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kit.client import body_of
from tests.kit.graphs import fields, flow, transform


def save(api, workflow, revision, graph):
    return api.put(f"{workflow}/draft", json={"expectedRevision": revision, "graph": graph})


def test_a_new_workflow_can_be_published_as_it_is(api):
    made = body_of(api.post("", json={"name": " 月报\0 "}), 201)
    assert (made["name"], made["status"], made["draftRevision"]) == ("月报\0", "draft", 1)
    assert body_of(api.post(f"{made['id']}/publish"), 201)["versionNumber"] == 1
    assert api.read(made["id"])["status"] == "active"


def test_of_simultaneous_saves_exactly_one_wins(api):
    workflow = api.create(flow())
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: save(api, workflow, 1, flow(output={"n": n})), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    assert {reply.json()["details"]["currentRevision"] for reply in replies if reply.is_error} == {2}
    winner = next(n for n, reply in enumerate(replies) if reply.is_success)
    assert api.read(workflow)["graph"] == flow(output={"n": winner})


def test_simultaneous_publishes_get_their_own_numbers(api):
    workflow = api.create(flow())
    with ThreadPoolExecutor(6) as pool:
        numbers = list(pool.map(lambda _: api.act(f"{workflow}/publish")["versionNumber"], range(6)))
    assert sorted(numbers) == [1, 2, 3, 4, 5, 6]
    first = api.read(f"{workflow}/versions", limit=4)
    second = api.read(f"{workflow}/versions", cursor=first["nextCursor"])
    assert [each["versionNumber"] for each in first["items"] + second["items"]] == [6, 5, 4, 3, 2, 1]
    assert second["nextCursor"] is None


def test_versions_keep_their_graphs_and_can_be_compared(api):
    first = api.publish(flow([transform("a", v=1)]))
    workflow = first["workflowId"]
    save(api, workflow, 1, flow([transform("a", v=2), transform("b")]))
    assert api.post(f"{workflow}/publish", json={"expectedRevision": 1}).status_code == 409
    second = api.act(f"{workflow}/publish", changeNote="more")
    assert api.read(f"{workflow}/versions/{first['id']}")["graph"] == flow([transform("a", v=1)])
    assert api.read(f"{workflow}/versions/2")["changeNote"] == "more"
    nodes = api.read(f"{workflow}/versions/{first['id']}/diff/{second['id']}")["nodes"]
    assert [each["id"] for each in nodes["added"]] == ["b"]
    assert nodes["changed"] == [{"id": "a", "fields": [{"path": "config.values.v", "before": 1, "after": 2}]}]
    assert api.get(f"{api.create(flow())}/versions/{first['id']}").status_code == 404


def test_a_draft_run_uses_a_snapshot_and_makes_no_version(api):
    workflow = api.create(flow(output={"v": 1}))
    assert api.post(f"{workflow}/runs").status_code == 409
    run = api.act(f"{workflow}/runs", executionMode="draft")
    save(api, workflow, 1, {"nodes": []})
    assert (api.result(run), run["executionMode"], run["versionNumber"]) == ({"v": 1}, "draft", None)
    assert api.read(f"{workflow}/versions")["items"] == []
    assert api.read(f"{workflow}/versions/{run['versionId']}")["graph"] == flow(output={"v": 1})
    assert api.post(f"{workflow}/runs", json={"executionMode": "draft"}).json()["code"] == "WORKFLOW_GRAPH_INVALID"


def test_rename_search_copy_archive_and_restore(api):
    def found(text, **filters):
        return [each["id"] for each in api.read("", q=text, **filters)["items"]]

    workflow = api.publish(flow(output={"v": 1}))["workflowId"]
    api.patch(workflow, json={"name": '50% "Näme" 报告'})
    copy = api.act(f"{workflow}/copy")
    assert (copy["graph"], copy["latestVersionId"]) == (flow(output={"v": 1}), None)
    assert (found('0% "näme" 报'), found('0_ "näme')) == ([copy["id"], workflow], [])
    assert body_of(api.delete(workflow))["status"] == "archived"
    assert (found('"näme"'), found('"näme"', status="archived")) == ([copy["id"]], [workflow])
    assert {api.post(f"{workflow}/{action}").status_code for action in ("runs", "publish")} == {409}
    assert body_of(api.patch(workflow, json={"status": "active"}))["status"] == "active"


def test_the_catalogues(api):
    types = {each["type"]: each for each in api.read("node-types")["items"]}
    assert types["transform"]["configSchema"]["properties"]["template"]["description"]
    assert types["loop"]["ports"] == ["continue", "done", "exhausted"]
    assert all(each["description"] for each in types.values())
    assert {"assistant", "analyst", "writer", "reviewer"} <= {
        each["id"] for each in api.read("resources/agents")["items"]
    }
    version = api.publish(flow(inputSchema=fields(n="integer")))
    newest = api.read("resources/subworkflows")["items"][0]
    assert (newest["versionId"], newest["inputSchema"]) == (version["id"], fields(n="integer"))


@pytest.mark.parametrize(
    ("method", "url", "request_", "status", "words"),
    [
        ("POST", "", {"json": {"nmae": "x"}}, 400, 'Did you mean "name"'),
        ("POST", "", {"json": [1]}, 400, "object"),
        ("POST", "", {}, 400, "body"),
        ("POST", "", {"content": '{"name": "x"}'}, 400, "Content-Type"),
        ("POST", "", {"content": '{\n"name": x}', "headers": {"Content-Type": "application/json"}}, 400, "line 2"),
        ("POST", "", {"content": b'{"name": "\xff"}', "headers": {"Content-Type": "application/json"}}, 400, "utf-8"),
        ("GET", "?limit=1001", {}, 400, "limit"),
        ("GET", "no%00thing", {}, 404, "no workflow"),
        ("GET", "runs/none/stream", {}, 404, "no run"),
        ("GET", "/nowhere", {}, 404, "/nowhere"),
        ("PUT", "", {}, 405, "PUT"),
        ("GET", "", {"headers": {"Authorization": ""}}, 401, "Bearer"),
    ],
)
def test_a_bad_request_gets_the_error_object(api, method, url, request_, status, words):
    error = body_of(api.request(method, f"/api/workflows{url}" if url.startswith("?") else url, **request_), status)
    assert set(error) == {"code", "message", "retryable", "nodeId", "details"}
    assert words in error["message"]
