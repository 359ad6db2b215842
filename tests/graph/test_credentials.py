import json

import pytest

from deertrail.errors import Code
from deertrail.graph.credentials import credential_in_text, refuse_literal_credentials
from tests.graph.place import error_of

SECRET = "q7Zp2Lx9Vb4Nc8Rt"


def graph(type, config):
    body = {"nodes": [{"id": "n", "type": type, "config": config}]}
    return {"nodes": [None, {"id": "each", "type": "foreach", "config": {"body": body}}]}


@pytest.mark.parametrize(
    ("type", "config", "field"),
    [
        ("http", {"headers": {"authorization": f"Bearer {SECRET}"}}, "headers.authorization"),
        (
            "http",
            {"headers": {"Authorization": f'Bearer {{{{ inputs.t | default("{SECRET}") }}}}'}},
            "headers.Authorization",
        ),
        ("http", {"headers": {"Cookie": f"lang={{{{ inputs.l }}}}; sid={SECRET}"}}, "headers.Cookie"),
        ("http", {"headers": {"X-API-Key": SECRET}}, "headers.X-API-Key"),
        ("http", {"headers": {"X-Vault-Token": SECRET}}, "headers.X-Vault-Token"),
        ("http", {"headers": [{"name": "Api-Key", "value": SECRET}]}, "headers[0].value"),
        ("http", {"query": {"access_token": SECRET}}, "query.access_token"),
        ("http", {"query": {"token": "my-own-little-token"}}, "query.token"),
        ("http", {"query": {"key": SECRET}}, "query.key"),
        ("http", {"body": {"json": {"users": [{"password": 123456}]}}}, "body.json.users[0].password"),
        ("http", {"body": {"form": {"clientSecret": SECRET}}}, "body.form.clientSecret"),
        ("http", {"body": {"text": f'{{"token": "{SECRET}"}}'}}, "body.text"),
        ("http", {"url": f"https://a.example/{{{{ inputs.p }}}}?a=1&corpsecret={SECRET}"}, "url"),
        ("http", {"url": "https://me:pass@a.example"}, "url"),
        ("sql_read", {"connection": {"password": SECRET}}, "connection.password"),
        ("agent", {"apiKey": SECRET}, "apiKey"),
        ("agent", {"promptTemplate": f"Use sk-proj-{SECRET}{SECRET} {{{{ half"}, "promptTemplate"),
        ("code", {"source": f'db = "postgres://app:{SECRET}@db/x"'}, "source"),
        ("code", {"source": f'db = "Server=db;Uid=app;Pwd={SECRET};"'}, "source"),
        ("transform", {"values": ["-----BEGIN RSA PRIVATE" + f" KEY-----\n{SECRET * 4}"]}, "values[0]"),
        ("transform", {"values": {"a": "AKIA" + SECRET.upper()}}, "values.a"),
        ("transform", {"values": {f"ghp_{SECRET * 2}abcd": 1}}, "values"),
        ("transform", {"values": f"eyJ{SECRET}.eyJ{SECRET}.{SECRET}"}, "values"),
        (
            "human_input",
            {"formSchema": {"properties": {"password": {"default": SECRET}}}},
            "formSchema.properties.password.default",
        ),
    ],
)
def test_a_literal_credential_is_refused_by_its_place(type, config, field):
    error = error_of(refuse_literal_credentials, graph(type, config))
    assert (error.code, error.node_id, error.details) == (Code.GRAPH_INVALID, "n", {"field": f"config.{field}"})
    assert f"config.{field}" in error.message
    assert "dataSourceId" in error.message
    assert SECRET.lower() not in json.dumps(error.to_json()).lower()


def test_the_rest_of_the_graph_is_checked_too():
    error = error_of(refuse_literal_credentials, {"inputSchema": {"properties": {"apiKey": {"default": SECRET}}}})
    assert error.details == {"field": "inputSchema.properties.apiKey.default"}


@pytest.mark.parametrize(
    ("type", "config"),
    [
        ("http", {"headers": {"Authorization": "Bearer {{ inputs.t }}", "X-Api-Key": '{{ inputs.k | default("") }}'}}),
        ("http", {"headers": {"Authorization": "Bearer {{ inputs.", "X-Api-Key": "<your key>", "X-Token": ""}}),
        ("http", {"headers": {"Authorization": "Bearer ", "Idempotency-Key": SECRET, "X-Page-Token": SECRET}}),
        ("http", {"headers": {"Cookie": "lang=en; sid={{ nodes.login.data.body.sid }}"}, "credentialRef": SECRET}),
        ("http", {"query": {"page_token": SECRET, "nextToken": SECRET, "key": "orders_2024", "token": "ETH"}}),
        ("http", {"body": {"json": {"max_tokens": 100, "secret": False, "password": None, "sort_key": SECRET}}}),
        ("http", {"body": {"json": {"schema": {"properties": {"password": {"type": "string"}}}, "cookie": "ginger"}}}),
        ("http", {"url": "https://{{ inputs.u }}:{{ inputs.p }}@a.example:8443/@me?api_key={{ inputs.k }}&to=a@b"}),
        ("http", {"url": "https://a.example:8443?to=a@b"}),
        ("agent", {"promptTemplate": "Never reveal a password: a URL is like postgres://user:password@host."}),
        ("agent", {"promptTemplate": "See task-0123456789abcdef0123456789 and sk-learn-for-complete-beginners."}),
        ("agent", {"promptTemplate": "Keys start with -----BEGIN PRIVATE KEY----- or sk-xxxxxxxxxxxxxxxxxxxxxxxx."}),
        ("code", {"source": 'connect(host=h, password=inputs["p"]); url = f"mysql://{user}:{secret}@db"'}),
        ("human_input", {"formSchema": {"properties": {"password": {"type": "string", "title": "Password"}}}}),
        ("transform", {"values": {"password": "must be changed"}}),
        ("http", "half-made"),
    ],
)
def test_innocent_graphs_are_saved(type, config):
    assert refuse_literal_credentials(graph(type, config)) is None


@pytest.mark.parametrize("piece", ["://a:", "sk-", "eyJ", "host=", "{{", "=", "PRIVATE KEY-----", "://{{ inputs.a }}"])
def test_long_repetitive_text_is_read_through(piece):
    assert credential_in_text("=" + piece * 30_000) is None
