"""The policy, against loopback servers of the tests' own. The address ranges are in test_policy.py."""

import gzip
import ssl
import subprocess
import time
from contextlib import closing

import pytest

from tests.http.calls import calling, register
from tests.http.peer import Peer, reply
from tests.kit.graphs import fields

DENIED = "WORKFLOW_HTTP_POLICY_DENIED"
KEY = "k3y-of-the-source"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1", "127.1"])
def test_loopback_is_refused_even_while_a_source_holds_a_connection_to_it(api, peer, source, host):
    unregistered = api.publish(calling(None, "{{ inputs.url }}", method="POST"))
    api.output(calling(source, "/registered"))
    error = api.error(unregistered, url=f"http://{host}:{peer.server_port}/")
    assert (error["code"], peer.targets) == (DENIED, ["/registered"])


@pytest.mark.parametrize("host", ["127.0.0.01", "127.1", "2130706433"])
def test_an_address_in_an_old_notation_is_not_guessed_at(api, peer, host):
    error = api.error(calling(register(api, f"http://{host}:{peer.server_port}")))
    assert (error["code"], peer.arrivals) == (DENIED, [])
    assert "four decimal numbers" in error["message"]


def test_a_source_needs_permission_for_a_private_address(api, peer):
    error = api.error(calling(register(api, peer.url, allowPrivateNetwork=False)))
    assert (error["code"], peer.arrivals) == (DENIED, [])
    assert "allowPrivateNetwork" in error["message"]


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("/users/{{ inputs.v }}/orders", ".."),
        ("/users/{{ inputs.v }}", "."),
        ("/users/.{{ inputs.v }}?a=1", "."),
        ("/users/{{ inputs.v }}", "../../admin"),
        ("{{ inputs.v }}", "{peer}/v1/../admin"),
        ("{{ inputs.v }}", "{peer}/v10"),
        ("{{ inputs.v }}", "{stranger}/v1"),
        ("{peer}{{ inputs.v }}/v1", "@{stranger}"),
    ],
)
def test_a_value_cannot_leave_the_base_url(api, peer, stranger, url, value):
    graph = calling(register(api, f"{peer.url}/v1"), url.replace("{peer}", peer.url))
    error = api.error(graph, v=value.format(peer=peer.url, stranger=stranger.url))
    assert (error["code"], peer.arrivals, stranger.arrivals) == (DENIED, [], [])


def test_a_credential_ref_lends_secrets_only_under_its_base_url(api, peer, stranger):
    source = register(api, f"{peer.url}/v1", headers={"X-Key": KEY})
    version = api.publish(calling(None, "{{ inputs.url }}", credentialRef=source))
    api.output(version, url=f"{peer.url}/v1/a?b=%2F")
    assert [(arrival.target, arrival.headers["X-Key"]) for arrival in peer.arrivals] == [("/v1/a?b=%2F", KEY)]
    assert (api.error(version, url=f"{stranger.url}/v1/a")["code"], stranger.arrivals) == (DENIED, [])


def test_a_method_cannot_be_smuggled_in_a_header(api, peer):
    source = register(api, peer.url, allowedMethods=["POST"])
    error = api.error(calling(source, method="POST", headers={"X-HTTP-Method-Override": "delete"}))
    assert (error["code"], peer.arrivals) == (DENIED, [])


@pytest.mark.parametrize(("status", "method", "content"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"1")])
def test_a_redirect_under_the_base_keeps_the_credentials(api, peer, status, method, content):
    peer.script["/a/b"] = reply(status=status, Location="c?d=%2F")
    source = register(api, peer.url, headers={"X-Key": KEY})
    api.output(calling(source, "/a/b", method="POST", body={"json": 1}, followRedirects=True))
    last = peer.arrivals[1]
    assert (last.method, last.target, last.content, last.headers["X-Key"]) == (method, "/a/c?d=%2F", content, KEY)


@pytest.mark.parametrize("place", ["query", "body"])
def test_credentials_do_not_follow_to_another_origin_nor_back(api, peer, stranger, place):
    peer.script["/go"] = lambda arrival: reply(status=307, Location=stranger.url + arrival.target)
    stranger.script["/go"] = reply(status=307, Location=f"{peer.url}/back")
    source = register(api, peer.url, headers={"X-Key": KEY}, auth={"type": place, "secrets": {"key": KEY}})
    headers = {"Authorization": "{{ inputs.own }}", "X-Own": "{{ inputs.own }}"}
    graph = calling(source, "/go?a=1", method="POST", headers=headers, body={"json": {"b": 2}}, followRedirects=True)
    api.output(graph, own=KEY)
    first, *later = [f"{each.target} {each.headers} {each.content}" for each in peer.arrivals + stranger.arrivals]
    assert (first.count(KEY), [text.count(KEY) for text in later]) == (4, [0, 0])
    assert (stranger.targets, stranger.arrivals[0].content) == (["/go?a=1"], b'{"b":2}')


@pytest.mark.parametrize("location", ["http://localhost:{port}/", "ftp://127.0.0.1:{port}/", "http://[bad/"])
def test_each_redirect_is_checked(api, peer, stranger, source, location):
    peer.script["/"] = reply(status=302, Location=location.format(port=stranger.server_port))
    assert (api.error(calling(source, followRedirects=True))["code"], stranger.arrivals) == (DENIED, [])


def test_redirects_end(api, peer, source):
    peer.script["/"] = reply(status=302, Location="/")
    error = api.error(calling(source, followRedirects=True))
    assert (error["details"]["setting"], len(peer.arrivals)) == ("DEERTRAIL_HTTP__MAX_REDIRECTS", 6)


def certificate(folder, name):
    path = folder / f"{name}.pem"
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*words.split(), "-subj", f"/CN={name}", "-keyout", path, "-out", path], check=True)
    return path


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return {name: certificate(folder, name) for name in ("trusted", "unknown")}


@pytest.fixture(scope="module")
def strict_api(open_site, certificates):
    limits = {"max_response_bytes": 1000, "max_upload_bytes": 10, "read_timeout_seconds": 1}
    lists = {"allowed_domains": ["127.0.0.1"], "allowed_methods": ["GET", "POST"]}
    with open_site(env={"SSL_CERT_FILE": str(certificates["trusted"])}, http=limits | lists) as site:
        yield site.serve()


def test_the_allow_lists_bind_sources_too(strict_api, peer):
    by_name = register(strict_api, peer.url.replace("127.0.0.1", "localhost"))
    assert "ALLOWED_DOMAINS" in strict_api.error(calling(by_name, "/{{ inputs.v }}"), v=1)["message"]
    [issue] = strict_api.issues(calling(register(strict_api, peer.url), method="PUT"))
    assert (issue["code"], peer.arrivals) == (DENIED, [])


@pytest.mark.parametrize(
    "answer",
    [
        reply(b"1" * 1001),
        reply(Content_Length=10**10),
        reply(b"1" * 1001, Content_Length=None, Connection="close"),
        reply(gzip.compress(b"1" * 500_000), Content_Encoding="gzip"),
    ],
    ids=["plain", "announced", "unannounced", "compressed"],
)
def test_the_size_limit(strict_api, peer, answer):
    peer.script |= {"/over": answer, "/at": reply(b"1" * 1000, type="text/plain")}
    source = register(strict_api, peer.url)
    assert strict_api.error(calling(source, "/over"))["details"]["setting"] == "DEERTRAIL_HTTP__MAX_RESPONSE_BYTES"
    assert strict_api.output(calling(source, "/at"))["body"] == "1" * 1000


def test_the_upload_limit_counts_all_files(strict_api, peer):
    body = {"multipart": {"docs": ["{{ inputs.doc }}", "{{ inputs.doc }}"]}}
    graph = calling(register(strict_api, peer.url), method="POST", body=body)
    graph["inputSchema"] = fields(doc={"type": "object", "format": "file"})
    error = strict_api.error(graph, doc=strict_api.upload("a.txt", b"123456"))
    assert (error["details"]["setting"], peer.arrivals) == ("DEERTRAIL_HTTP__MAX_UPLOAD_BYTES", [])


def test_silence_times_out_unless_the_node_waits_longer(strict_api, peer):
    peer.script["/never"] = lambda _: peer.closing.wait(60) and reply({})
    peer.script["/half"] = reply(b"{", Content_Length=10)
    peer.script["/slow"] = lambda _: time.sleep(1.3) or reply({})
    source, once = register(strict_api, peer.url), {"maxAttempts": 1}
    graphs = [calling(source, url, retry=once) for url in ("/never", "/half")]
    graphs += [calling(source, "/never", method="POST"), calling(source, "/slow", timeoutSeconds=60)]
    never, half, write, patient = map(strict_api.rest, [strict_api.start(graph) for graph in graphs])
    assert [run["error"]["code"] for run in (never, half)] == ["WORKFLOW_TIMEOUT"] * 2
    assert (write["status"], patient["status"]) == ("awaiting_input", "completed")


@pytest.mark.parametrize(("name", "status"), [("trusted", "completed"), ("unknown", "failed")])
def test_certificates_are_verified(strict_api, certificates, name, status):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates[name])
    with closing(Peer(tls)) as peer:
        run = strict_api.run(calling(register(strict_api, peer.url), method="POST"))
    assert (run["status"], len(peer.arrivals)) == (status, int(status == "completed"))
    assert status == "completed" or "SSL_CERT_FILE" in run["error"]["message"]
