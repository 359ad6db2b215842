import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

from tests.access.people import document, grant
from tests.kit.client import body_of
from tests.kit.graphs import flow, node, transform


def trail(admin, **filters):
    return admin.read("audit", limit=1000, **filters)["items"][::-1]


def test_a_workflows_whole_life_is_on_record_without_its_data(admin, person, remote, tmp_path):
    ann = person(managesDataSources=True)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript("CREATE TABLE t (name); INSERT INTO t VALUES ('row-canary')")
    shop = ann.add_source(kind="sqlite", connection={"path": str(tmp_path / "shop.db")})
    ann.act(f"data-sources/{shop}/introspect")
    service = ann.add_source(
        kind="http",
        baseUrl=remote.url,
        allowedMethods=["GET"],
        allowPrivateNetwork=True,
        headers={"X-Key": "key-canary"},
    )
    statement = "SELECT name FROM t WHERE name <> :name AND name <> 'literal-canary'"
    steps = [
        node("query", "sql_read", dataSourceId=shop, statement=statement, parameters={"name": "{{ inputs.name }}"}),
        node("fetch", "http", dataSourceId=service, method="GET", url="/people", query={"q": "{{ inputs.name }}"}),
        document(content="{{ nodes.query.data.rows[0].name }}"),
        node("ask", "human_input"),
        transform("boom", v="{{ inputs.name | fail }}"),
    ]
    workflow = ann.create({})
    body_of(ann.put(f"{workflow}/draft", json={"expectedRevision": 1, "graph": flow(steps)}))
    version = ann.act(f"{workflow}/publish")
    grant(ann, workflow, "group:sales", "run")
    grant(ann, workflow, "group:sales")
    run = ann.run(version, name="input-canary")
    assert run["error"] is None
    body_of(admin.answer(run, run["pendingInputs"][0], note="answer-canary"))
    ann.events(run)
    [file] = ann.read(f"runs/{run['id']}/artifacts")["items"]
    ann.files(run)
    ann.rest(ann.act(f"runs/{run['id']}/retry"))
    body_of(ann.delete(f"runs/{run['id']}/artifacts/{file['artifactId']}"))
    waiting = ann.rest(ann.act(f"runs/{run['id']}/fork", fromNodeId="ask"))
    ann.act(f"runs/{waiting['id']}/cancel")
    body_of(ann.delete(workflow))

    records = trail(admin, workflowId=workflow)
    assert [each["action"] for each in records] == [
        *("workflow.create", "workflow.save", "workflow.publish", "grant.set", "grant.revoke", "run.create"),
        *("sql.query", "http.request", "artifact.create", "run.resume", "artifact.download", "run.retry"),
        *("artifact.delete", "run.fork", "run.cancel", "workflow.archive"),
    ]
    by_action = {each["action"]: each for each in records}
    assert {each["action"] for each in records if each["actorId"] != ann.user_id} == {"run.resume"}
    assert by_action["run.resume"]["summary"]["action"] == "submit"
    assert by_action["grant.revoke"]["summary"] == {"subject": "group:sales", "permissions": [], "before": ["run"]}
    assert by_action["workflow.publish"]["summary"]["graphHash"] == version["graphHash"]
    assert by_action["sql.query"]["summary"]["rowCount"] == 1
    request = by_action["http.request"]["summary"]
    assert (request["host"], request["status"], request["credentialVersions"]) == ("127.0.0.1", 200, {service: 1})
    sources = trail(admin, actorId=ann.user_id, action="data_source")
    assert [each["action"].partition(".")[2] for each in sources] == ["create", "introspect", "create"]
    assert "canary" not in str(records + sources)
    assert trail(admin, runId=waiting["id"]) == records[-3:-1]


def test_a_refused_change_leaves_no_record(admin):
    workflow = admin.create({})
    assert admin.put(f"{workflow}/draft", json={"expectedRevision": 9, "graph": {}}).status_code == 409
    assert admin.post(f"{workflow}/publish").status_code == 400
    assert [each["action"] for each in trail(admin, workflowId=workflow)] == ["workflow.create"]


def test_records_are_found_by_time_and_kind_and_come_in_pages(admin, person):
    ann = person()
    for _ in range(5):
        ann.create({})
    records = trail(admin, actorId=ann.user_id, action="workflow.create")
    assert len(records) == 5
    moment = records[2]["createdAt"]
    in_beijing = datetime.fromisoformat(moment).astimezone(timezone(timedelta(hours=8))).isoformat()
    for since in (moment, in_beijing, moment.removesuffix("+00:00")):
        assert trail(admin, actorId=ann.user_id, since=since) == [
            each for each in records if each["createdAt"] >= moment
        ]
    assert trail(admin, actorId=ann.user_id, until=moment) == [each for each in records if each["createdAt"] < moment]
    assert trail(admin, actorId=ann.user_id, action="work") == trail(admin, action="%") == []
    first = admin.read("audit", actorId=ann.user_id, limit=3)
    second = admin.read("audit", actorId=ann.user_id, limit=3, cursor=first["nextCursor"])
    assert (first["items"] + second["items"], second["nextCursor"]) == (records[::-1], None)
