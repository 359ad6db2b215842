"""A source's secrets reach its API, and nothing else."""

import base64
import json
from urllib.parse import parse_qsl

import pytest

from tests.http.calls import calling, register
from tests.http.peer import HANG_UP, reply
from tests.kit.graphs import flow, foreach, node

SECRET = "c4nary/s3cret+é"
OAUTH = {"type": "oauth2", "tokenUrl": "/token", "clientId": "app", "clientSecret": SECRET, "scope": "read"}


def echo(arrival):
    return {"target": arrival.target, "headers": dict(arrival.headers), "content": arrival.content.decode()}


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("auth", "body", "sent"),
    [
        ({"type": "bearer", "token": "abc"}, None, ("/?k=1", "Bearer abc", "")),
        ({"type": "basic", "username": "me", "password": "a:b"}, None, ("/?k=1", basic("me:a:b"), "")),
        ({"type": "query", "secrets": {"k": "a&b"}}, None, ("/?k=a%26b", None, "")),
        ({"type": "body", "secrets": {"k": "s"}}, {"json": {"a": 1, "k": 2}}, ("/?k=1", None, '{"a":1,"k":"s"}')),
        ({"type": "body", "secrets": {"k": "s"}}, {"form": {"k": 2, "a": 1}}, ("/?k=1", None, "a=1&k=s")),
        ({"type": "body", "secrets": {"k": "s"}}, None, ("/?k=1", None, '{"k":"s"}')),
    ],
)
def test_fixed_credentials(api, peer, auth, body, sent):
    api.output(calling(register(api, peer.url, auth=auth), "/?k=1", method="POST", body=body))
    assert [(each.target, each.headers["Authorization"], each.content.decode()) for each in peer.arrivals] == [sent]


@pytest.mark.parametrize(
    "answer",
    [
        lambda arrival: reply(echo(arrival), X_Seen=arrival.target),
        lambda arrival: reply(echo(arrival), type="text/plain"),
        lambda arrival: reply(echo(arrival), type="application/pdf"),
        lambda arrival: reply(echo(arrival), 400),
        lambda arrival: reply(b"x" * 1990 + SECRET.encode(), 400, type="text/plain"),
        lambda arrival: b"HTTP/1.1 " + arrival.target.encode() + b"\r\n\r\n",
        lambda arrival: HANG_UP,
    ],
    ids=["json", "text", "file", "refusal", "cut refusal", "not http", "no answer"],
)
def test_a_repeated_secret_shows_nowhere(api, site, peer, answer):
    peer.script["/"] = answer
    headers = {"Authorization": "Bearer c4nary-token", "Cookie": "a=c4nary-cookie; b=1"}
    run = api.run(calling(register(api, peer.url, headers=headers, auth={"type": "query", "secrets": {"k": SECRET}})))
    assert "c4nary" in peer.targets[0]
    assert "c4nary" not in f"{run} {api.events(run)} {api.nodes(run)} {api.files(run)} {site.log()}"
    assert not [file for file in site.home.rglob("*") if file.is_file() and b"c4nary" in file.read_bytes()]


def test_everyday_header_values_leave_the_result_alone(api, peer):
    headers = {"X-Version": "1", "Accept": "application/json", "User-Agent": "reporter", "X-Api-Date": "2024-06-01"}
    peer.script["/"] = reply(body := {"n": 1, "all": " ".join(headers.values())})
    assert api.output(calling(register(api, peer.url, headers=headers)))["body"] == body


def issue_tokens(peer, path, shape):
    peer.script[path] = lambda _: reply(shape(f"t0ken-{sum(each.path == path for each in peer.arrivals)}"))


@pytest.mark.parametrize("client_auth", ["basic", "body"])
def test_parallel_requests_share_one_oauth_token(api, peer, client_auth):
    issue_tokens(peer, "/token", lambda token: {"access_token": token, "expires_in": "3600"})
    peer.script["/"] = lambda arrival: reply(arrival.headers["Authorization"])
    source = register(api, peer.url, allowedMethods=["GET"], auth=OAUTH | {"clientAuth": client_auth})
    each = foreach(
        "each", [1] * 8, [node("c", "http", dataSourceId=source, url="/")], collect="{{ nodes.c.data.body }}"
    )
    assert api.output(flow([each], output={"all": "{{ nodes.each.data.results }}"})) == {"all": ["Bearer ***"] * 8}
    exchange, *calls = peer.arrivals
    assert [call.headers["Authorization"] for call in calls] == ["Bearer t0ken-1"] * 8
    form, header = {"grant_type": "client_credentials", "scope": "read"}, basic("app:c4nary%2Fs3cret%2B%C3%A9")
    expected = (
        (form, header) if client_auth == "basic" else (form | {"client_id": "app", "client_secret": SECRET}, None)
    )
    assert (dict(parse_qsl(exchange.content.decode())), exchange.headers["Authorization"]) == expected


def test_an_expired_token_is_replaced_before_use(api, peer):
    issue_tokens(peer, "/auth", lambda token: {"code": 0, "data": {"token": token}, "expire": 0.000001})
    auth = {"type": "token", "tokenUrl": "/auth", "parameters": {"app_id": "a"}, "secrets": {"app_secret": SECRET}}
    auth |= {"tokenField": "data.token", "expiresField": "expire", "header": "X-Token", "prefix": ""}
    version = api.publish(calling(register(api, peer.url, auth=auth)))
    for _ in range(2):
        api.output(version)
    assert [each.headers["X-Token"] for each in peer.arrivals] == [None, "t0ken-1", None, "t0ken-2"]
    assert json.loads(peer.arrivals[0].content) == {"app_id": "a", "app_secret": SECRET}


@pytest.mark.parametrize("refusal", [reply({}, 401), reply({"errcode": 42001})], ids=["status", "code"])
def test_a_kept_token_that_is_refused_is_replaced_once(api, peer, refusal):
    issue_tokens(peer, "/gettoken", lambda token: {"access_token": token, "expires_in": 7200})
    auth = {"type": "token", "tokenUrl": "/gettoken", "sendAs": "query", "secrets": {"corpsecret": "s"}}
    auth |= {"queryParameter": "access_token", "expiredCodes": [42001]}
    version = api.publish(calling(register(api, peer.url, auth=auth), method="POST"))
    api.output(version)
    peer.script["/"] = lambda arrival: refusal if "t0ken-1" in arrival.target else reply({"errcode": 0})
    assert api.output(version)["body"] == {"errcode": 0}
    peer.script["/"] = refusal
    api.run(version)
    ask, one, two, three = "/gettoken?corpsecret=s", *(f"/?access_token=t0ken-{n}" for n in (1, 2, 3))
    assert peer.targets == [ask, one, one, ask, two, two, ask, three]


@pytest.mark.parametrize(
    "answer",
    [reply({"error": f"bad {SECRET}"}, 401), reply({"token": "c4nary-misnamed"}), reply(b"<html>"), HANG_UP],
    ids=["refused", "misnamed", "not json", "no answer"],
)
def test_without_a_token_a_write_fails_for_certain(api, peer, answer):
    peer.script["/token"] = answer
    error = api.error(calling(register(api, peer.url, auth=OAUTH), method="POST"))
    assert (error["code"], set(peer.targets)) == ("WORKFLOW_HTTP_FAILED", {"/token"})
    assert "got no token" in error["message"]
    assert "c4nary" not in str(error)


def test_the_token_url_is_under_the_address_policy(api, peer, stranger):
    auth = OAUTH | {"tokenUrl": f"http://localhost:{stranger.server_port}/token"}
    error = api.error(calling(register(api, peer.url, auth=auth)))
    assert (error["code"], peer.arrivals, stranger.arrivals) == ("WORKFLOW_HTTP_POLICY_DENIED", [], [])
