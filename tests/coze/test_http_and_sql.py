"""The nodes into which Coze pastes values as text. Here a value stays a value."""

import json
import sqlite3
import threading
from contextlib import closing
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.coze.canvases import START, Page, block, canvas, lit, params, ref

HOSTILE = 'a/b?c=1&d#"\\, "admin": true'


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append({"target": self.path, "headers": headers, "body": body})
        if self.path.endswith("/hang-up"):
            return
        self.send_response(500 if self.path.endswith("/broken") else 200)
        self.send_header("X-Kind", "echo")
        self.end_headers()
        self.wfile.write(b'{"ok": true}')

    do_POST = do_GET  # noqa: N815

    def log_message(self, *words):
        pass


@pytest.fixture(scope="module")
def echo_server(api):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        access = {"allowedMethods": ["GET", "POST"], "allowPrivateNetwork": True, "headers": {"X-Stored": "s3cret-1"}}
        api.add_source(kind="http", baseUrl=server.url, **access)
        yield server
        server.shutdown()


@pytest.fixture
def echo(echo_server):
    echo_server.seen = []
    return echo_server


def at(name):
    return f"{{{{block_output_{START}.{name}}}}}"


def requesting(url, method="POST", **fields):
    outputs = {"body": "string", "statusCode": "integer", "headers": "string"}
    node = block("http", 45, None, outputs, apiInfo={"method": method, "url": url}, **fields)
    shapes = {"s": "string", "n": "integer", "o": {"k": ["integer"]}, "text": "string"}
    return canvas([node], inputs=shapes, output={name: ref(f"http:{name}", shape) for name, shape in outputs.items()})


def test_values_are_encoded_and_the_data_source_of_the_url_adds_its_credentials(page, echo):
    unselected = {"formURLEncoded": params({"old": ref("gone:x")}), "rawText": "{{block_output_9.x}}"}
    template = (
        f'{{"in": "<{at("s")}>", "bare": {at("s")}, "n": {at("n")}, "o": {at("o")}, "{at("n")}": [{at("text")}]}}'
    )
    drawn = requesting(
        f"{echo.url}/{at('s')}?first={at('o.k[0]')}",
        params=params({"q": ref("s"), "": ""}),
        headers=params({"X-Count": ref("n", "integer"), "Content-Length": "1"}),
        body={"bodyType": "JSON", "bodyData": {"json": template} | unselected},
        auth={
            "authOpen": False,
            "authType": "BEARER_AUTH",
            "authData": {"bearerTokenData": params({"token": ref("x:y")})},
        },
    )
    result = page.output(drawn, s=HOSTILE, n=2, o={"k": [7]}, text='{"a": 1}')
    assert (result["body"], result["statusCode"], json.loads(result["headers"])["x-kind"]) == (
        '{"ok": true}',
        200,
        "echo",
    )
    (seen,) = echo.seen
    encoded = "a%2Fb%3Fc%3D1%26d%23%22%5C%2C%20%22admin%22%3A%20true"
    assert seen["target"] == f"/api/{encoded}?first=7&q={encoded}"
    assert json.loads(seen["body"]) == {"in": f"<{HOSTILE}>", "bare": HOSTILE, "n": 2, "o": {"k": [7]}, "2": [{"a": 1}]}
    assert (seen["headers"]["x-count"], seen["headers"]["x-stored"]) == ("2", "s3cret-1")
    assert "authorization" not in seen["headers"]


def test_authentication_from_a_runs_inputs(page, echo):
    custom = params({"Key": ref("text"), "Value": ref("s")})
    for kind, place in (("BEARER_AUTH", "header"), ("CUSTOM_AUTH", "header"), ("CUSTOM_AUTH", "query")):
        data = {"bearerTokenData": params({"token": ref("s")}), "customData": {"addTo": place, "data": custom}}
        drawn = requesting(echo.url, "GET", auth={"authOpen": True, "authType": kind, "authData": data})
        page.output(drawn, s="given", text="x-pass")
    bearer, header, query = echo.seen
    assert (bearer["headers"]["authorization"], header["headers"]["x-pass"]) == ("Bearer given", "given")
    assert query["target"] == "/api?x-pass=given"


def test_the_other_bodies(page, echo):
    file = lit(f"{echo.url}/file") | {"assistType": 1}
    data = {
        "rawText": f"{at('n')} {{{{other}}}} {at('o')}",
        "formURLEncoded": params({"a": ref("s")}),
        "formData": {"data": params({"a": ref("s"), "doc": file})},
        "binary": {"fileURL": file},
    }
    for kind in ("RAW_TEXT", "FORM_URLENCODED", "FORM_DATA", "BINARY", "EMPTY"):
        page.output(requesting(echo.url, body={"bodyType": kind, "bodyData": data}), s="x&y")
    raw, form, parts, binary, empty = [each for each in echo.seen if each["target"] != "/api/file"]
    assert [each["body"] for each in (raw, form, binary, empty)] == [
        '0 {{other}} {"k":null}',
        "a=x%26y",
        '{"ok": true}',
        "",
    ]
    message = message_from_bytes(f"Content-Type: {parts['headers']['content-type']}\r\n\r\n{parts['body']}".encode())
    assert [(bool(part.get_filename()), part.get_payload()) for part in message.get_payload()] == [
        (False, "x&y"),
        (True, '{"ok": true}'),
    ]


def test_its_own_retries_are_for_transport_errors_alone(page, echo):
    on_error = {"switch": True, "dataOnErr": '{"body": "fallback", "statusCode": 400, "headers": "none"}'}
    for path in ("broken", "hang-up"):
        drawn = requesting(
            f"{echo.url}/{path}", "GET", setting={"retryTimes": 2, "timeout": 30}, settingOnError=on_error
        )
        run = page.api.start(page.publish(drawn))
        assert page.api.result(run) == {"body": "fallback", "statusCode": 400, "headers": "none"}
        assert page.api.nodes(run)["http"]["attempt"] == (1 if path == "broken" else 3)


def test_no_data_source_is_used_that_the_author_may_not_use_or_that_the_url_could_leave(page, site, echo):
    def source_of(author, url):
        return author.api.read(author.save(requesting(url)))["graph"]["nodes"][2]["config"].get("credentialRef")

    assert source_of(page, echo.url)
    assert not source_of(page, echo.url + at("s"))
    assert not source_of(page, f"{echo.url}s")
    assert not source_of(Page(site.new_user(page.api)), echo.url)


def test_a_url_may_start_with_a_value(page, echo):
    run = page.api.run(page.publish(requesting(f"{at('text')}/x/{at('s')}?q={at('s')}")), text=echo.url, s="a/b")
    assert page.api.nodes(run)["http"]["input"]["url"] == f"{echo.url}/x/a%2Fb?q=a%2Fb"
    assert (run["error"]["code"], echo.seen) == ("WORKFLOW_HTTP_POLICY_DENIED", [])


@pytest.fixture(scope="module")
def database(api, tmp_path_factory):
    path = tmp_path_factory.mktemp("coze") / "pets.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE pets (id INTEGER, name TEXT, tame INTEGER);"
            "INSERT INTO pets VALUES (1, 'Rex', 1), (2, 'O''Malley', 0), (3, 'Tom', 1);"
        )
    api.add_source(name="7000000000000000012", kind="sqlite", connection={"path": str(path)})
    return "7000000000000000012"


def querying(database, sql):
    shapes, rows = {"s": "string", "n": "integer", "b": "boolean", "ids": ["integer"]}, [{"id": "string"}]
    inputs = {name: ref(name, shape) for name, shape in shapes.items()}
    node = block("sql", 12, inputs, {"outputList": rows}, sql=sql, databaseInfoList=[{"databaseInfoID": database}])
    output = {"rows": ref("sql:outputList", rows), "count": ref("sql:rowNum", "integer")}
    return canvas([node], inputs=shapes, output=output)


@pytest.mark.parametrize(
    ("where", "inputs", "ids"),
    [
        ("name = '{{s}}'", {"s": "O'Malley"}, "2"),
        ("name = {{s}} -- {{n}}", {"s": "'' OR 1=1"}, ""),
        ("name LIKE '%''{{s}}%'", {"s": "M"}, "2"),
        ("tame = {{b}} AND id > {{n}}", {"b": True, "n": 1}, "3"),
        ("id = `{{n}}` OR tame = '{{b}}'", {"n": 1, "b": False}, "12"),
        ("id IN ({{ids}}) LIMIT {{s}}", {"ids": [1, 2, 3], "s": "2"}, "12"),
    ],
)
def test_every_value_is_bound(page, database, where, inputs, ids):
    result = page.output(querying(database, f"SELECT id FROM pets WHERE {where}"), **inputs)
    assert result == {"rows": [{"id": id} for id in ids], "count": len(ids)}


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT id FROM pets WHERE {{s}}", "paste"),
        ("SELECT id FROM pets ORDER BY {{n}}", "paste"),
        ("SELECT id FROM pets WHERE id IN ({{s}})", "paste"),
        ("SELECT id FROM pets_{{n}}", "paste"),
        ("SELECT {{unknown}} FROM pets", "not one of the node's inputs"),
        ("DELETE FROM pets", ""),
    ],
)
def test_what_cannot_be_bound_or_is_no_read_is_refused(page, database, sql, words):
    assert any(node == "sql" and words in message for node, message in page.issues(querying(database, sql)))
