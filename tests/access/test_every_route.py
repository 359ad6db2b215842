"""Walks the OpenAPI document. A route must refuse everyone without a right to it, unless it is listed here."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from deertrail.api.app import create_app
from deertrail.api.routing import GuardedRoute
from deertrail.settings import Settings
from tests.access.people import grant
from tests.access.things import make_things, snake_case
from tests.kit.client import body_of

NEED_NO_TOKEN = {"is_alive", "is_ready", "sign_in", "sign_out", "exchange_ticket", "deliver_webhook"}
"""Those that have something to guard do it by a secret of their own."""
UNDOCUMENTED_AND_OPEN = {"/openapi.json", "/", "/embed", "/assets/{name}"}
FOR_ANY_USER = {
    *("get_me", "list_tokens", "create_token", "create_workflow", "upload_file", "list_data_sources"),
    *("list_usable_data_sources", "list_agents", "list_skills", "list_models"),
    *("import_workflow", "coze_create", "coze_model_list", "exchange_mcp_message"),
}
FOR_ANY_FRAME_TOO = {
    *("list_workflows", "list_inbox", "list_node_types", "list_subworkflows", "list_examples"),
    *("coze_node_template_list", "coze_space_list", "coze_workflow_detail_info"),
}
"""These two kinds may answer, but with nothing of anyone else's."""

BODIES = {
    "create_data_source": lambda _: {
        "name": "x",
        "kind": "http",
        "baseUrl": "http://127.0.0.1",
        "allowedMethods": ["GET"],
    },
    "create_trigger": lambda _: {"kind": "webhook"},
    "import_workflow": lambda _: {"text": '{"nodes": []}'},
    "coze_canvas": lambda things: {"space_id": "1", "workflow_id": things["workflow_id"]},
    "coze_workflow_detail_info": lambda things: {"workflow_filter_list": [{"workflow_id": things["workflow_id"]}]},
}
"""For routes that the plainest body that fits the schema does not get as far as their check of rights."""


@pytest.fixture(scope="module")
def things(person, remote_server, model_server):
    return make_things(person(managesDataSources=True), remote_server, model_server)


class Route:
    def __init__(self, document, path, method, things):
        self._schemas, self._things = document["components"]["schemas"], things
        self._operation = operation = document["paths"][path][method]
        self.name, self.method, self.is_guarded = operation["operationId"], method, "security" in operation
        unknown = set(re.findall(r"\{(\w+)\}", path)) - set(things)
        assert not unknown, f"{self.name} takes {unknown}. Make a real one in things.py."
        self.url = path.format(**things)

    def ask(self, client):
        content = self._operation.get("requestBody", {}).get("content", {})
        wanted = (each for each in self._operation.get("parameters", ()) if each["in"] == "query" and each["required"])
        request = {"params": {each["name"]: self._plainest(each["schema"], each["name"]) for each in wanted}}
        if "multipart/form-data" in content:
            request["files"] = {"file": ("a.txt", b"a")}
        elif self.name in BODIES:
            request["json"] = BODIES[self.name](self._things)
        elif content:
            request["json"] = self._plainest(content["application/json"]["schema"])
        with client.stream(self.method, self.url, **request) as reply:
            if "event-stream" not in reply.headers.get("content-type", ""):
                reply.read()
            return reply

    def _plainest(self, schema, name=""):
        if thing := self._things.get(snake_case(name)):
            return thing
        if "$ref" in schema:
            return self._plainest(self._schemas[schema["$ref"].rpartition("/")[2]])
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self._plainest(choices[0])
        if values := schema.get("examples") or schema.get("enum") or ([schema["const"]] if "const" in schema else []):
            return values[0]
        if schema.get("type", "object") == "object":
            return {key: self._plainest(schema["properties"][key], key) for key in schema.get("required", ())}
        return {"string": "x", "array": [], "boolean": False}.get(schema["type"], 1)


@pytest.fixture(scope="module")
def routes(admin, things):
    document = admin.read("/openapi.json")
    return [Route(document, path, method, things) for path, methods in document["paths"].items() for method in methods]


def is_refusal(reply):
    """Coze's page is told with status 200 and a code of its own: not found, or forbidden."""
    if reply.status_code == 200 and reply.is_stream_consumed and reply.text.startswith('{"code":'):
        return reply.json()["code"] in (720702004, 777777775)
    return reply.status_code in (403, 404)


def let_through(routes, client, allowed, things):
    """What was not refused for want of a right, or told of someone else's things."""
    faults = {}
    for route in (route for route in routes if route.is_guarded):
        reply = route.ask(client)
        if route.name not in allowed and not is_refusal(reply):
            faults[route.name] = f"{reply.status_code}: refuse this caller, or list the route in this file"
        elif reply.is_success and any(mark in reply.text for mark in ("canary", things["run_id"], things["user_id"])):
            faults[route.name] = reply.text
    return faults


def test_only_the_listed_routes_need_no_token(routes):
    assert {route.name for route in routes if not route.is_guarded} == NEED_NO_TOKEN


def test_no_open_route_hides_from_the_document(tmp_path):
    app = create_app(Settings(home=tmp_path))
    found = (context.original_route for context in iter_route_contexts(app.routes))
    hidden = (route for route in found if not getattr(route, "include_in_schema", False))
    assert {route.path for route in hidden if not isinstance(route, GuardedRoute)} == UNDOCUMENTED_AND_OPEN


@pytest.mark.parametrize("token", [None, "dt_made-up"])
def test_every_other_route_refuses_a_stranger(company, admin, routes, token):
    stranger = company.client(admin.url, token)
    replies = {route.name: route.ask(stranger) for route in routes if route.name not in NEED_NO_TOKEN}
    assert {name: reply.status_code for name, reply in replies.items()} == dict.fromkeys(replies, 401)


def test_every_route_refuses_a_user_with_no_grant(person, routes, things):
    assert let_through(routes, person(), FOR_ANY_USER | FOR_ANY_FRAME_TOO, things) == {}


def test_every_route_refuses_an_admins_frame_for_another_workflow(admin, embed, routes, things):
    assert let_through(routes, embed(admin, admin.create({})), FOR_ANY_FRAME_TOO, things) == {}


def test_a_viewer_changes_nothing(admin, person, routes, things):
    grant(admin, things["workflow_id"], viewer := person(), "view", "view_sensitive_output")
    harmless = FOR_ANY_USER | {"validate_workflow", "copy_workflow", "create_ticket"}
    harmless |= FOR_ANY_FRAME_TOO | {"coze_canvas", "coze_validate_tree"}
    changing = [route for route in routes if route.is_guarded and route.method != "get" and route.name not in harmless]
    assert let_through(changing, viewer, set(), things) == {}


def test_the_walk_names_things_that_exist(company, admin, routes, things):
    """Otherwise the refusals above would prove nothing."""
    body_of(admin.patch(f"/api/auth/users/{things['user_id']}", json={"admin": True}))
    owner = company.client(admin.url, admin.act("/api/auth/tokens", userId=things["user_id"])["token"])
    assert [route.name for route in routes if route.method == "get" and is_refusal(route.ask(owner))] == []
