"""`cpython` code reaches granted hosts through the proxy, and nothing else. Every server here is the test's own."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deertrail.engine.nodes import File
from deertrail.errors import Code
from tests.sandbox.sources import main

HERE = ["127.0.0.1"]
FETCH = "import os, ssl, urllib.request\n" + main(
    "trust = ssl.create_default_context(cafile='/inputs/cert.pem') if os.listdir('/inputs') else None",
    "body = inputs.get('body', '').encode() or None",
    "request = urllib.request.Request(inputs['url'], body, inputs.get('headers', {}))",
    "return {'body': urllib.request.urlopen(request, context=trust).read().decode()}",
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers["Host"]))
        moved = self.path == "/moved"
        self.send_response(302 if moved else 200)
        if moved:
            self.send_header("Location", f"http://localhost:{self.server.server_port}/")
        self.end_headers()
        self.wfile.write(b"x" * 5000 if self.path == "/big" else b"got " + body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen = []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


async def test_a_granted_host_answers_urllib_unchanged(cpython, server):
    cpython.configure(sandbox={"private_domains": HERE})
    announced = []

    async def on_request(method, host):
        announced.append((method, host, len(server.seen)))

    inputs = {"url": f"{server.url}/a%2Fb?q=%E6%96%87+1", "body": "文" * 200_000, "headers": {"Host": "other.test"}}
    value = await cpython.value(FETCH, inputs, allowed_domains=HERE, on_request=on_request)
    assert value == {"body": "got " + inputs["body"]}
    assert server.seen == [("POST", "/a%2Fb?q=%E6%96%87+1", server.url.removeprefix("http://"))]
    assert announced == [("POST", "127.0.0.1", 0)]


async def test_https_goes_through_a_tunnel(cpython, tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {subject}".split(), cwd=tmp_path, check=True, capture_output=True)  # noqa: ASYNC221
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    job = {"files": [File("cert.pem", "text/plain", (tmp_path / "cert.pem").read_bytes())], "allowed_domains": HERE}
    with serving(tls) as server:
        cpython.configure(sandbox={"private_domains": HERE})
        assert await cpython.value(FETCH, {"url": server.url, "body": "it"}, **job) == {"body": "got it"}
        cpython.configure(sandbox={"private_domains": HERE}, http={"allowed_methods": ["GET"]})
        assert "ALLOWED_METHODS" in (await cpython.error(FETCH, {"url": server.url, "body": "it"}, **job)).message
        assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("granted", "private", "http", "said"),
    [
        ([], HERE, {}, "only the hosts in its allowedDomains"),
        (["localhost"], HERE, {}, "not in the node's allowedDomains"),
        (HERE, [], {}, "DEERTRAIL_SANDBOX__PRIVATE_DOMAINS"),
        (HERE, HERE, {"allowed_domains": ["localhost"]}, "DEERTRAIL_HTTP__ALLOWED_DOMAINS"),
        (HERE, HERE, {"allowed_methods": ["GET"]}, "DEERTRAIL_HTTP__ALLOWED_METHODS"),
    ],
)
async def test_a_refused_request_is_never_sent(cpython, server, granted, private, http, said):
    cpython.configure(sandbox={"private_domains": private}, http=http)
    error = await cpython.error(FETCH, {"url": server.url, "body": "x"}, allowed_domains=granted)
    assert (error.code, said in error.message, server.seen) == (Code.CODE_FAILED, True, [])


async def test_a_name_is_judged_by_its_address(cpython, server):
    url = f"http://localhost:{server.server_port}/"
    assert "is not public" in (await cpython.error(FETCH, {"url": url}, allowed_domains=["localhost"])).message
    assert server.seen == []


async def test_a_redirect_is_checked_again(cpython, server):
    cpython.configure(sandbox={"private_domains": [*HERE, "localhost"]})
    error = await cpython.error(FETCH, {"url": f"{server.url}/moved"}, allowed_domains=HERE)
    assert '"localhost" is not in' in error.message
    assert len(server.seen) == 1


async def test_a_grant_opens_no_way_around_the_proxy(cpython, server):
    cpython.configure(sandbox={"private_domains": HERE})
    source = main("import socket", "socket.create_connection(('127.0.0.1', inputs['port']))")
    error = await cpython.error(source, {"port": server.server_port}, allowed_domains=HERE)
    assert error.details["exception"] == "ConnectionRefusedError"


async def test_a_response_past_the_limit_fails_the_call_rather_than_being_cut(cpython, server):
    cpython.configure(sandbox={"private_domains": HERE}, http={"max_response_bytes": 1000})
    error = await cpython.error(FETCH, {"url": f"{server.url}/big"}, allowed_domains=HERE)
    assert (error.code, "DEERTRAIL_HTTP__MAX_RESPONSE_BYTES" in error.message) == (Code.LIMIT_EXCEEDED, True)


async def test_publishing_reports_a_domain_outside_the_policy(cpython):
    cpython.configure(http={"allowed_domains": HERE})
    [problem] = (await cpython.check(FETCH, allowed_domains=[*HERE, "localhost"])).problems
    assert (problem.code, problem.place) == (Code.HTTP_POLICY_DENIED, ("allowedDomains", 1))
