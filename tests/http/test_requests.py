"""What is sent: values stay values."""

import json
import random
from email import message_from_bytes, policy
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import pytest
import yaml

from tests.http.calls import calling, register
from tests.http.peer import reply
from tests.kit.graphs import fields, flow, foreach, node


def test_values_are_encoded_for_their_place_and_wording_is_kept(api, peer, source):
    url = "/a%2fb:c/{{ inputs.v }}?flag&x=1+2&v={{ inputs.v }}#top"
    query = {"n": 5, "on": True, "gone": None, "tag": ["a b", "é"], "empty": ""}
    api.output(calling(source, url, query=query), v="a/b?c&d=% #")
    value = "a%2Fb%3Fc%26d%3D%25%20%23"
    assert peer.targets == [f"/a%2fb:c/{value}?flag&x=1+2&v={value}&n=5&on=true&tag=a%20b&tag=%C3%A9&empty="]


def test_any_text_arrives_as_it_was(api, peer, source):
    chance = random.Random(7)
    texts = ["x" + "".join(chance.choices("a./\\?#&=%+ \r\n\0\"'{}中😀", k=12)) for _ in range(30)]
    item = "{{ loops.each.item }}"
    call = node("call", "http", dataSourceId=source, method="POST", url=f"/{item}?a={item}", query={"b": item})
    call["config"]["body"] = {"form": {"c": item}}
    api.output(flow([foreach("each", "{{ inputs.texts }}", [call], parallelism=1)]), texts=texts)
    for text, arrival in zip(texts, peer.arrivals, strict=True):
        sent = parse_qsl(arrival.target.partition("?")[2]) + parse_qsl(arrival.content.decode())
        assert (unquote(arrival.path), sent) == (f"/{text}", [("a", text), ("b", text), ("c", text)])


@pytest.mark.parametrize(
    ("body", "media_type", "content"),
    [
        ({"json": {"v": "{{ inputs.v }}", "n": 2**70}}, "application/json", f'{{"v":"\\"é\\"","n":{2**70}}}'),
        ({"json": None}, "application/json", "null"),
        ({"text": "<{{ inputs.v }}>"}, "text/plain; charset=utf-8", '<"é">'),
        ({"form": {"a": [1, 2], "b": None}}, "application/x-www-form-urlencoded", "a=1&a=2"),
    ],
)
def test_bodies(api, peer, source, body, media_type, content):
    api.output(calling(source, method="post", body=body), v='"é"')
    [arrival] = peer.arrivals
    assert (arrival.headers["Content-Type"], arrival.content.decode()) == (media_type, content)


def test_a_file_goes_into_a_multipart_body_under_its_own_name(api, peer, source):
    content = bytes(range(256))
    graph = calling(source, method="POST", body={"multipart": {"note": "你好", "doc": "{{ inputs.doc }}"}})
    graph["inputSchema"] = fields(doc={"type": "object", "format": "file"})
    api.output(graph, doc=api.upload("报告 1.pdf", content, "application/pdf"))
    [arrival] = peer.arrivals
    head = f"Content-Type: {arrival.headers['Content-Type']}\r\n\r\n".encode()
    note, doc = message_from_bytes(head + arrival.content, policy=policy.HTTP).iter_parts()
    assert note.get_payload(decode=True).decode() == "你好"
    assert (doc.get_filename(), doc.get_content_type(), doc.get_content()) == ("报告 1.pdf", "application/pdf", content)


def test_a_file_is_the_whole_body(api, peer, source):
    content = bytes(range(256)) * 8000
    graph = calling(source, method="PUT", body={"file": "{{ inputs.doc }}"})
    graph["inputSchema"] = fields(doc={"type": "object", "format": "file"})
    api.output(graph, doc=api.upload("a.pdf", content, "application/pdf"))
    assert [(each.headers["Content-Type"], each.content) for each in peer.arrivals] == [("application/pdf", content)]


def test_headers_of_the_node_and_the_source(api, peer):
    source = register(api, peer.url, headers={"X-Tenant": "a"})
    headers = {"x-tenant": "b", "X-Count": 3, "X-Gone": None, "Content-Type": "text/xml"}
    api.output(calling(source, method="PUT", headers=headers, body={"text": "<a/>"}))
    sent = peer.arrivals[0].headers
    assert [sent.get_all(name) for name in headers] == [["a"], ["3"], None, ["text/xml"]]


@pytest.mark.parametrize("headers", [{"X-Note": "a\r\nX-Admin: 1"}, {"X-A: 1\r\nX-B": "2"}, {"Host": "other.example"}])
def test_a_value_cannot_add_a_header(api, peer, source, headers):
    error = api.error(calling(source, headers="{{ inputs.headers }}"), headers=headers)
    assert (error["code"], peer.arrivals) == ("WORKFLOW_HTTP_POLICY_DENIED", [])


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"method": "DELETE"}, "allows GET, not DELETE"),
        ({"url": "/../admin"}, "not under the baseUrl"),
        ({"dataSourceId": None, "url": "{{ inputs.base }}/a"}, "one expression alone"),
        ({"dataSourceId": "ds_unknown"}, "no data source"),
        ({"credentialRef": "another"}, "one data source"),
        ({"body": {"json": 1, "text": "a"}}, "exactly one"),
        ({"query": "a=1"}, "should be an object"),
        ({"headers": {"Content-Length": 1}}, "set by the connection"),
    ],
)
def test_mistakes_are_found_before_publishing(api, peer, config, words):
    source = register(api, f"{peer.url}/v1", allowedMethods=["GET"])
    assert words in " ".join(issue["message"] for issue in api.issues(calling(source, **config)))
    assert peer.arrivals == []


def test_connections_are_kept_and_cookies_are_not(new_site, peer):
    api = new_site(http__keep_alive_seconds=60).serve()
    peer.script["/"] = reply({}, Set_Cookie="session=1")
    version = api.publish(calling(register(api, peer.url.replace("127.0.0.1", "localhost"))))
    for _ in range(2):
        api.output(version)
    first, second = peer.arrivals
    assert (second.client_port, second.headers["Cookie"]) == (first.client_port, None)


def test_the_example_reads_every_page(api, peer, source):
    def page(arrival):
        asked = dict(parse_qsl(arrival.target.partition("?")[2]))
        start = json.loads(asked.get("cursor", '{"at": 0}'))["at"]
        end = min(start + int(asked["limit"]), 7)
        return reply({"items": list(range(start, end)), "nextCursor": json.dumps({"at": end}) if end < 7 else None})

    peer.script["/orders"] = page
    graph = yaml.safe_load((Path(__file__).parents[2] / "examples/paginated-api.yaml").read_text())
    assert api.issues(graph) == []
    graph["nodes"][1]["config"]["dataSourceId"] = source
    assert api.output(graph, url=f"{peer.url}/orders", pageSize=3) == {"pages": 3, "items": list(range(7))}
