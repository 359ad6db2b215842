import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import make_url

from tests.kit.client import body_of
from tests.kit.graphs import flow, node
from tests.kit.site import STORES

SECRET = "st0red-s3cret"


@pytest.fixture
def crm(remote):
    """The fields of an HTTP source."""
    fields = {"name": "CRM", "kind": "http", "baseUrl": remote.url, "allowedMethods": ["GET"]}
    return fields | {"allowPrivateNetwork": True, "headers": {"X-Key": SECRET}}


@pytest.fixture
def shop(tmp_path):
    """The fields of a SQLite source."""
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE people (id INTEGER, email TEXT); INSERT INTO people VALUES (1, 'ann@example.com');"
            "CREATE TABLE wages (amount INTEGER);"
        )
    fields = {"name": "Shop", "kind": "sqlite", "connection": {"path": str(path)}}
    return fields | {"allowedTables": ["people"], "maskedColumns": ["people.email"]}


@pytest.fixture(scope="module")
def guest(site, api):
    return site.new_user(api)


def change(api, id, **fields):
    return api.put(f"data-sources/{id}", json=fields)


def reading(source):
    return flow([node("call", "http", dataSourceId=source, url="/")])


def sent_keys(remote):
    return [each.headers.get("X-Key") for each in remote.received]


def test_a_source_from_creation_to_deletion(api, crm):
    made = body_of(api.post("data-sources", json=crm | {"description": "客户\0"}), 201)
    url = f"data-sources/{made['id']}"
    assert (made["scope"], made["enabled"], made["hasSecrets"], made["description"]) == ("user", True, True, "客户\0")
    assert api.read(url) == made == api.read("data-sources", limit=1, kind="http")["items"][0]
    [entry] = api.read("resources/data-sources", limit=1)["items"]
    assert (entry["dataSourceId"], entry["baseUrl"], entry["allowedMethods"]) == (made["id"], crm["baseUrl"], ["GET"])
    assert SECRET not in f"{made} {entry}"

    changed = body_of(api.put(url, json=made | {"name": "Sales", "description": None}))
    assert (changed["name"], changed["description"], changed["hasSecrets"]) == ("Sales", "", True)
    body_of(api.delete(url), 204)
    assert [api.get(url).status_code, api.delete(url).status_code, api.put(url, json={}).status_code] == [404] * 3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "postgresql"}, 'Did you mean "postgres"'),
        ({"kind": ["http"]}, "kind"),
        ({"name": " "}, "name"),
        ({"baseUrl": "crm.example.com"}, "https://"),
        ({"baseUrl": f"https://me:{SECRET}@crm.example.com"}, "password"),
        ({"baseUrl": f"https://crm.example.com/?key={SECRET}"}, "query"),
        ({"baseUrl": "https://crm.example.com/#a"}, "fragment"),
        ({"allowedMethods": []}, "allowedMethods"),
        ({"allowedMethods": ["TRACE"]}, "allowedMethods[0]"),
        ({"scope": "group:"}, "scope"),
        ({"header": {"X-Key": SECRET}}, 'Did you mean "headers"'),
        ({"headers": {"X-Key": f"{SECRET}\nX-Admin: 1"}}, "line break"),
        ({"auth": {"type": SECRET}}, "oauth2"),
        ({"auth": {"type": "oauth2", "clientSecret": SECRET}}, "tokenUrl"),
        ({"auth": SECRET}, "auth"),
    ],
)
def test_bad_fields_are_named_without_repeating_secrets(api, crm, fields, words):
    error = body_of(api.post("data-sources", json=crm | fields), 400)
    assert words in error["message"]
    assert SECRET not in str(error)


def test_a_new_secret_serves_published_graphs_and_each_execution_records_its_version(api, crm, remote):
    version = api.publish(reading(source := api.add_source(**crm)))
    runs = [api.run(version)]
    assert body_of(change(api, source, name="Renamed"))["credentialVersion"] == 1
    assert body_of(change(api, source, headers={"X-Key": "n3w-secret\n"}))["credentialVersion"] == 2
    runs.append(api.run(version))
    assert sent_keys(remote) == [SECRET, "n3w-secret"]
    assert [api.nodes(run)["call"]["output"]["metadata"]["credentialVersion"] for run in runs] == [1, 2]


def test_secrets_do_not_move_to_a_new_base_url(api, crm, remote):
    source = api.add_source(**crm, auth={"type": "bearer", "token": SECRET})
    moved = {"baseUrl": f"{remote.url}/v2"}
    assert body_of(change(api, source, **moved), 400)["details"] == {"missing": ["headers", "auth"]}
    assert body_of(change(api, source, **moved, auth=None), 400)["details"] == {"missing": ["headers"]}
    body_of(change(api, source, baseUrl=f"{remote.url}/"))
    body_of(change(api, source, **moved, auth=None, headers={"X-Key": "other"}))
    api.output(reading(source))
    [received] = remote.received
    assert (received.path, received.headers["X-Key"], "Authorization" in received.headers) == ("/v2/", "other", False)


@pytest.mark.parametrize("connection", [{"host": "localhost"}, {"port": 1}])
def test_a_password_does_not_move_to_a_new_server(api, postgres_database, connection):
    url = make_url(postgres_database)
    first = {"host": url.host, "port": url.port, "database": url.database, "user": url.username}
    made = api.act("data-sources", name="pg", kind="postgres", connection=first, password=SECRET)
    assert "can write" in made["warnings"][0]
    assert body_of(change(api, made["id"], connection=connection), 400)["details"] == {"missing": ["password"]}
    assert api.read(f"data-sources/{made['id']}")["connection"] == first


def test_a_disabled_or_deleted_source_fails_its_nodes(api, crm, remote):
    version = api.publish(reading(source := api.add_source(**crm)))
    body_of(change(api, source, enabled=False))
    assert "disabled" in api.error(version)["message"]
    assert source not in api.get("resources/data-sources").text
    body_of(api.delete(f"data-sources/{source}"))
    assert (api.error(version)["code"], remote.received) == ("WORKFLOW_NOT_FOUND", [])


def test_scope_decides_who_sees_and_uses_a_source(api, guest, shop):
    url = f"data-sources/{(source := api.add_source(**shop, scope='group:finance'))}"
    graph = flow([node("read", "sql_read", dataSourceId=source, statement="SELECT id FROM people")])
    assert [guest.get(url).status_code, guest.post(f"{url}/introspect").status_code] == [404, 404]
    assert source not in guest.get("data-sources").text + guest.get("resources/data-sources").text
    assert guest.issues(graph)

    body_of(change(api, source, scope="global"))
    assert (guest.read(url)["connection"], guest.read("data-sources")["items"][0]["id"]) == (None, source)
    guest.output(version := guest.publish(graph))
    refused = [guest.post("data-sources", json=shop), change(guest, source, maskedColumns=None), guest.delete(url)]
    assert [response.status_code for response in refused] == [403] * 3

    body_of(change(api, source, scope="user"))
    assert guest.error(version)["code"] == "WORKFLOW_NOT_FOUND"


def test_a_manager_changes_only_their_own_sources(site, api, crm):
    manager = site.new_user(api)
    user_url = f"/api/auth/users/{manager.user_id}"
    body_of(api.patch(user_url, json={"managesDataSources": True, "groups": ["sales"]}))
    own, shared = manager.add_source(**crm), api.add_source(**crm, scope="group:sales")
    listed = {each["id"]: each["canChange"] for each in manager.read("data-sources", limit=2)["items"]}
    assert listed == {own: True, shared: False}
    assert [change(manager, source, name="Mine").status_code for source in (own, shared)] == [200, 403]
    body_of(api.patch(user_url, json={"managesDataSources": False}))
    assert change(manager, own, name="Still mine").status_code == 403


def test_introspection_shows_what_is_allowed_and_no_rows(api, shop):
    [table] = api.act(f"data-sources/{api.add_source(**shop)}/introspect")["tables"]
    columns = [{"name": "id", "type": "INTEGER", "masked": False}, {"name": "email", "type": "TEXT", "masked": True}]
    assert (table["name"], table["columns"]) == ("people", columns)


def test_a_query_is_checked_and_explained(api, shop, crm):
    url = f"data-sources/{api.add_source(**shop)}/validate-query"
    fine = api.act(url, statement="SELECT email FROM people WHERE id = :id", parameters={"id": 1})
    assert (fine["valid"], fine["parameters"], bool(fine["plan"]), "@" in str(fine)) == (True, ["id"], True, False)
    for statement in ("SELECT * FROM wages", "DELETE FROM people"):
        refused = api.act(url, statement=statement)
        assert (refused["valid"], refused["issues"][0]["code"]) == (False, "WORKFLOW_SQL_POLICY_DENIED")
    assert "not a database" in body_of(api.post(f"data-sources/{api.add_source(**crm)}/introspect"), 400)["message"]


def test_changes_and_requests_are_audited_and_the_own_database_is_refused(new_site, crm, shop):
    site = new_site("sqlite")
    api = site.serve()
    own = {"connection": {"path": str(site.home / "deertrail.db")}}
    body_of(api.post("data-sources", json=shop | own), 400)
    body_of(change(api, api.add_source(**shop), **own), 400)
    api.output(reading(source := api.add_source(**crm)))
    body_of(change(api, source, enabled=False, headers={"X-Key": SECRET}))
    body_of(api.delete(f"data-sources/{source}"))
    with closing(sqlite3.connect(site.home / "deertrail.db")) as database:
        rows = database.execute("SELECT action, summary FROM audit WHERE summary LIKE ? ORDER BY id", [f"%{source}%"])
        audited = {action: json.loads(summary) for action, summary in rows}
    assert list(audited) == ["data_source.create", "http.request", "data_source.update", "data_source.delete"]
    assert audited["data_source.update"]["changed"] == ["enabled", "headers"]
    assert audited["http.request"].items() >= {"host": "127.0.0.1", "method": "GET", "status": 200}.items()
    assert SECRET not in str(audited)


def test_a_generated_key_is_rotated_under_a_running_server(new_site, crm, remote):
    site = new_site()
    api = site.serve()
    api.output(version := api.publish(reading(api.add_source(**crm))))
    assert "1 data source with a new key" in site.command("key", "rotate").stdout
    newest, _ = (site.home / "secret.key").read_text().split()
    (site.home / "secret.key").write_text(newest)
    api.output(version)
    assert (sent_keys(remote), site.command("key", "rotate").returncode) == ([SECRET] * 2, 0)


@pytest.mark.parametrize("store", STORES)
def test_a_set_key_is_rotated_and_a_lost_one_is_survived(new_site, crm, remote, store):
    site = new_site(store, secret_key="the first key")
    api = site.serve()
    version = api.publish(reading(source := api.add_source(**crm)))
    site.set(secret_key="the second key")
    without_old_key = site.command("key", "rotate")
    assert (without_old_key.returncode, source in without_old_key.stderr) == (1, True)
    site.set(old_secret_keys=["the first key"])
    assert site.command("key", "rotate").returncode == 0

    # The server still has only the first key, which now opens nothing.
    assert "DEERTRAIL_SECRET_KEY" in api.error(version)["message"]
    body_of(change(api, source, name="Still listed"))
    body_of(change(api, source, headers={"X-Key": "entered again"}))
    api.output(version)
    assert sent_keys(remote) == ["entered again"]
