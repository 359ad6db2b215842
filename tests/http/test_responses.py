"""What comes back, and what is repeated when it does not."""

import gzip
import socket
import time
import zlib
from email.utils import formatdate

import pytest

from tests.http.calls import calling, register
from tests.http.peer import HANG_UP, reply


@pytest.mark.parametrize(
    ("answer", "wanted", "body"),
    [
        (reply({"n": 2**70 + 1, "a": None}), "auto", {"n": 2**70 + 1, "a": None}),
        (reply(b'\xef\xbb\xbf["\\ud800"]', type="Application/Problem+JSON"), "auto", ["\ufffd"]),
        (reply('["价"]'.encode("gbk"), type="application/json;charset=GBK"), "auto", ["价"]),
        (reply(gzip.compress(b"[1]"), Content_Encoding="gzip"), "auto", [1]),
        (reply(zlib.compress(b"[1]"), Content_Encoding="deflate"), "auto", [1]),
        (reply(b"OK"), "auto", "OK"),
        (reply(b"[1]"), "text", "[1]"),
        (reply(b"[1]", type="text/html"), "json", [1]),
        (reply("镕价".encode("gbk"), type='text/plain; charset="gb2312"'), "auto", "镕价"),
        (reply("é".encode("latin-1"), type="text/csv; charset=ISO-8859-1"), "auto", "é"),
        (reply("价".encode("utf-16"), type="text/xml; charset=utf-16"), "auto", "价"),
        (reply("价".encode(), type=None), "auto", "价"),
        (reply(status=204, type=None), "auto", None),
    ],
)
def test_bodies(api, peer, source, answer, wanted, body):
    peer.script["/"] = answer
    assert api.output(calling(source, responseType=wanted))["body"] == body


@pytest.mark.parametrize(
    ("answer", "wanted", "words"),
    [
        (reply("价格".encode("gbk"), type="text/plain"), "auto", "cannot be read as 'UTF-8'"),
        (reply(b"a", type="text/plain; charset=klingon"), "auto", "klingon"),
        (reply(b'{"a": '), "auto", "not with valid JSON"),
        (reply(b"[NaN]"), "auto", "NaN"),
        (reply(b"[" * 5000 + b"]" * 5000), "auto", "nested"),
        (reply(b"<html>", type="text/html"), "json", "not with valid JSON"),
        (reply(b"abc", type="text/plain", Content_Length=10, Connection="close"), "auto", "cut short"),
        (reply(b"not gzip", Content_Encoding="gzip"), "auto", "unpacked"),
        (reply(gzip.compress(b"1,2\n" * 999)[:-12], type="text/csv", Content_Encoding="gzip"), "auto", "cut short"),
        (reply(zlib.compress(b"1,2\n" * 999)[:-6], type="text/csv", Content_Encoding="deflate"), "auto", "cut short"),
        (reply(b"abc", type="text/csv", Content_Encoding="br"), "auto", "unpacked"),
        (b"SSH-2.0\r\n\r\n", "auto", "not valid HTTP"),
    ],
    ids=range(12),
)
def test_an_unreadable_body_is_never_garbled(api, peer, source, answer, wanted, words):
    peer.script["/"] = answer
    error = api.error(calling(source, responseType=wanted))
    assert error["code"] == "WORKFLOW_HTTP_FAILED"
    assert words in error["message"]


def test_head_gives_the_headers_of_a_body_of_any_size(api, peer, source):
    peer.script["/"] = reply(type="application/zip", Content_Length=10**12, Link="<a>", link="<b>")
    headers = {"content-type": "application/zip", "content-length": str(10**12), "link": "<a>, <b>"}
    assert api.output(calling(source, method="HEAD")) == {"status": 200, "headers": headers, "body": None}


@pytest.mark.parametrize(
    ("url", "disposition", "name"),
    [
        ("/files/a%20b.pdf", None, "a b.pdf"),
        ("/", None, "download.pdf"),
        ("/", "attachment; filename*=UTF-8''%E6%8A%A5%E5%91%8A.pdf; filename=r.pdf", "报告.pdf"),
        ("/", "attachment; FileName=Q1 report.pdf", "Q1 report.pdf"),
        ("/", "attachment; filename*=a; filename*0*='", "download.pdf"),
        ("/", 'attachment; filename="../../报告.pdf"', "报告.pdf"),
    ],
)
def test_a_file_becomes_an_artifact(api, peer, source, url, disposition, name):
    content = bytes(range(256)) * 2000
    peer.script[url] = reply(content, type="application/pdf", Content_Disposition=disposition)
    run = api.start(calling(source, url))
    file = api.result(run)["body"]
    assert (file["name"], file["mimeType"], api.files(run)) == (name, "application/pdf", {name: content})


@pytest.mark.parametrize(("status", "requests"), [(302, 1), (404, 1), (408, 3), (429, 3), (500, 3)])
def test_only_passing_failures_are_retried(api, peer, source, status, requests):
    peer.script["/"] = reply({"why": "no"}, status, Location="/elsewhere")
    error = api.error(calling(source))
    assert (error["code"], error["details"]["status"]) == ("WORKFLOW_HTTP_STATUS", status)
    assert (error["details"]["body"], peer.targets) == ({"why": "no"}, ["/"] * requests)


@pytest.mark.parametrize("header", [lambda: 1, lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(api, peer, source, header):
    times = []

    def busy_once(arrival):
        times.append(time.time())
        return reply({}) if times[1:] else reply({}, 429, Retry_After=header())

    peer.script["/"] = busy_once
    api.output(calling(source))
    assert times[1] - times[0] >= 0.95


def test_an_idempotent_write_repeats_under_one_key(api, peer, source):
    peer.script["/"] = lambda _: HANG_UP if len(peer.arrivals) < 3 else reply({})
    version = api.publish(calling(source, method="POST", idempotent=True, retry={"backoffSeconds": 0}))
    for _ in range(2):
        api.output(version)
    *first_run, second_run = [arrival.headers["Idempotency-Key"] for arrival in peer.arrivals]
    assert len(first_run) == 3
    assert len(set(first_run)) == 1
    assert second_run not in (None, *first_run)


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_write_on_a_connection_that_drops_is_sent_once_and_then_asked_about(api, peer, source, method):
    peer.script["/write"] = HANG_UP
    write = api.publish(calling(source, "/write", method=method))
    api.output(calling(source, "/warm"))
    run = api.run(write)
    assert [question["kind"] for question in run["pendingInputs"]] == ["uncertain_effect"]
    assert (peer.targets, peer.arrivals[1].headers["Idempotency-Key"]) == (["/warm", "/write"], None)


def test_a_refused_connection_is_a_definite_failure(api):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        source = register(api, f"http://127.0.0.1:{unused.getsockname()[1]}")
        error = api.error(calling(source, method="POST"))
    assert (error["code"], error["retryable"]) == ("WORKFLOW_HTTP_FAILED", True)


@pytest.mark.parametrize(
    "answer",
    [reply(b"{", Content_Length=10, Connection="close"), reply(status=303, Location="/down")],
    ids=["cut body", "failing redirect"],
)
def test_an_accepted_write_is_not_repeated_for_what_fails_after_it(api, peer, source, answer):
    peer.script |= {"/write": answer, "/down": reply({}, 503)}
    error = api.error(calling(source, "/write", method="POST", followRedirects=True))
    assert (peer.targets.count("/write"), error["retryable"]) == (1, False)
    assert "was accepted" in error["message"]


@pytest.mark.parametrize("status", [302, 303])
def test_a_write_that_points_to_its_result_is_not_repeated_by_a_retry_of_the_run(api, peer, source, status):
    peer.script["/write"] = reply({}, status, Location="/done")
    failed = api.run(calling(source, "/write", method="POST"))
    again = api.rest(api.act(f"runs/{failed['id']}/retry"))
    assert ([each["kind"] for each in again["pendingInputs"]], peer.targets) == (["uncertain_effect"], ["/write"])
