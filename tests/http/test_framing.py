"""Where an answer ends, however the server frames it, and that no byte of it reaches another request."""

import random
import time

import pytest

from tests.http.calls import calling, register
from tests.http.peer import reply
from tests.kit.graphs import flow, node

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n"
ONCE = {"maxAttempts": 1}
FRAMINGS = {
    "length": OK + b"Content-Length: 5\r\n\r\nhello",
    "chunks": CHUNKED + b"\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\n\r\n",
    "padded chunks": CHUNKED + b"\r\n5  \r\nhello\r\n0\r\n\r\n",
    "trailer": CHUNKED + b"\r\n5\r\nhello\r\n0\r\nContent-Encoding: gzip\r\n\r\n",
    "until closed": OK + b"Connection: close\r\n\r\nhello",
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nhello",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    "no reason": b"HTTP/1.1 200\r\nContent-Length: 5\r\n\r\nhello",
    "interim answers": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nContent-Type: image/png\r\n\r\n"
    + OK
    + b"Content-Length: 5\r\n\r\nhello",
    "an offer to upgrade": OK + b"Upgrade: h2\r\nConnection: Upgrade\r\nContent-Length: 5\r\n\r\nhello",
    "a line break too many": OK + b"Content-Length: 5\r\n\r\nhello\r\n",
    "a second answer": OK + b"Content-Length: 5\r\n\r\nhello" + OK + b"Content-Length: 5\r\n\r\nstray",
    "more than announced": OK + b"Content-Length: 5\r\n\r\nhello, and more",
}


def in_turn(source, *calls):
    nodes = [node(f"n{at}", "http", dataSourceId=source, retry=ONCE, **call) for at, call in enumerate(calls)]
    return flow(nodes, output={"bodies": [f"{{{{ nodes.{each['id']}.data.body }}}}" for each in nodes]})


@pytest.mark.parametrize("name", FRAMINGS)
def test_each_answer_is_its_requests_own(api, peer, source, name):
    peer.script |= {"/first": FRAMINGS[name], "/next": reply({"mine": True})}
    assert api.output(in_turn(source, {"url": "/first"}, {"url": "/next"}))["bodies"] == ["hello", {"mine": True}]


@pytest.mark.parametrize("name", list(FRAMINGS)[:10])
def test_an_answer_may_arrive_in_any_pieces(api, peer, source, name):
    answer, dice = FRAMINGS[name], random.Random(name)

    def in_pieces(arrival):
        cuts = sorted(dice.sample(range(1, len(answer)), 12))
        return [answer[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    peer.script["/"] = in_pieces
    assert api.output(in_turn(source, *[{"url": "/"}] * 3))["bodies"] == ["hello"] * 3


@pytest.mark.parametrize(
    ("method", "answer"),
    [("HEAD", reply(b"stray", type="text/plain")), ("GET", reply(status=204, Content_Length=10**10))],
)
def test_a_head_may_describe_a_body_that_is_not_to_be_read(api, peer, source, method, answer):
    peer.script |= {"/first": answer, "/next": reply(7)}
    assert api.output(in_turn(source, {"url": "/first", "method": method}, {"url": "/next"}))["bodies"][1] == 7


def test_headers_are_read_as_they_were_meant(api, peer, source):
    peer.script["/"] = OK + "Empty:\r\nName:  小鹿 \t\r\nTwice: a\r\ntwice: b\r\nContent-Length: 0\r\n\r\n".encode()
    headers = api.output(calling(source))["headers"]
    assert headers == {
        "content-type": "text/plain",
        "empty": "",
        "name": "小鹿",
        "twice": "a, b",
        "content-length": "0",
    }


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"SSH-2.0-OpenSSH\r\n", "not valid HTTP"),
        (reply(status="099"), "not valid HTTP"),
        (b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", "not valid HTTP"),
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nhi", "not valid HTTP"),
        (OK + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "not valid HTTP"),
        (OK + b"Endless: " + b"x" * 600_000, "not valid HTTP"),
        (OK + b"Connection: close\r\n", "lost before it answered"),
        (OK + b"Connection: close\r\nContent-Length: 9\r\n\r\nhello", "cut short"),
        (CHUNKED + b"Connection: close\r\n\r\n5\r\nhello\r\n", "cut short"),
        (OK + b"Connection: close\r\nContent-Length : 9\r\n\r\nhello", "cut short"),
        (
            OK + b"Connection: close\r\nTransfer-Encoding: identity\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n",
            "cut short",
        ),
        (CHUNKED + b"\r\n5\r\nhello\r\nzz\r\n", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_answer_is_never_taken_for_a_whole_one(api, peer, source, answer, words):
    peer.script["/"] = answer
    assert words in api.error(calling(source, retry=ONCE))["message"]


def test_a_large_body_goes_both_ways_whole(api, peer, source):
    text = random.Random(1).randbytes(1_500_000).hex()
    peer.script["/"] = lambda arrival: reply(arrival.content, type="text/plain")
    graph = calling(source, method="POST", body={"text": "{{ inputs.text }}"})
    assert api.output(graph, text=text)["body"] == text


def test_an_idle_connection_is_not_used_past_its_time(new_site, peer):
    api = new_site(http={"keep_alive_seconds": 0.2}).serve()
    version = api.publish(calling(register(api, peer.url)))
    api.output(version)
    time.sleep(0.3)
    api.output(version)
    assert len({arrival.client_port for arrival in peer.arrivals}) == 2
