"""Artifacts on a real S3-compatible store."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.faults.proxy import Proxy
from tests.faults.servers import Seaweed
from tests.kit.graphs import fields, flow, node

NOTE = node("note", "document", name="备忘 1.md", format="markdown", content="# Hello")
TAKES_A_FILE = fields(file={"type": "object", "format": "file"})


@pytest.fixture(scope="module")
def bucket():
    with closing(Seaweed()) as server:
        yield server


@pytest.fixture(scope="module")
def network(bucket):
    with closing(Proxy(bucket.url)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def env(bucket, network):
    return bucket.keys | {"AWS_ENDPOINT_URL": network.url, "AWS_REGION": "us-east-1"}


@pytest.fixture(scope="module")
def site(open_site, env):
    with open_site(env=env, artifacts_url="s3://files/made") as opened:
        yield opened


@pytest.fixture(scope="module")
def api(site):
    return site.serve()


def test_an_upload_of_several_parts_comes_back_whole(site, api, bucket):
    content = random.Random(1).randbytes(12 * 1024 * 1024)
    file = api.upload("big.bin", content)
    run = api.run(flow(inputSchema=TAKES_A_FILE), file=file)
    assert api.get(f"runs/{run['id']}/artifacts/{file['artifactId']}").content == content
    assert file["artifactId"] in bucket.names("made")
    assert not (site.home / "artifacts").exists()


def test_a_retry_keeps_files_and_the_last_delete_removes_the_bytes(api, bucket, remote):
    remote.script["/send"] = lambda _: 400
    read = node("read", "extract", file="{{ nodes.note.data }}")
    failed = api.run(flow([NOTE, api.http_nodes(remote)("send"), read], output={"text": "{{ nodes.read.data.text }}"}))
    assert failed["status"] == "failed"
    remote.script.clear()
    retry = api.act(f"runs/{failed['id']}/retry")
    assert "Hello" in api.result(retry)["text"]
    [file] = api.read(f"runs/{retry['id']}/artifacts")["items"]
    assert api.read(f"runs/{failed['id']}/artifacts")["items"] == [file]

    assert api.delete(f"runs/{failed['id']}/artifacts/{file['artifactId']}").is_success
    assert api.files(retry)["备忘 1.md"].strip() == b"# Hello"
    assert file["artifactId"] in bucket.names("made")
    assert api.delete(f"runs/{retry['id']}/artifacts/{file['artifactId']}").is_success
    assert file["artifactId"] not in bucket.names("made")


def test_wrong_credentials_or_a_wrong_address_are_named(new_site, env):
    amiss = new_site(env=env | {"AWS_SECRET_ACCESS_KEY": "wrong"}, artifacts_url="s3://files/made")
    assert "refuses the credentials" in amiss.serve().post("files", files={"file": ("a.txt", b"a")}).json()["message"]
    amiss.set(artifacts_url="files/made")
    said = amiss.command("worker").stderr
    assert "must look like s3://bucket/prefix" in said
    assert "Traceback" not in said


def test_a_short_outage_goes_unnoticed(api, network):
    version = api.publish(flow([NOTE]))
    network.refuse(0.5)
    assert list(api.files(api.run(version))) == ["备忘 1.md"]


def test_a_store_that_is_down_gives_clear_errors_and_loses_nothing(api, network):
    version = api.publish(flow([NOTE]))
    earlier = api.run(version)
    [file] = api.read(f"runs/{earlier['id']}/artifacts")["items"]
    network.refuse(600)
    run = api.start(version)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(api.post, "files", files={"file": ("a.txt", b"a")})
        replies = [api.get(f"runs/{earlier['id']}/artifacts/{file['artifactId']}"), upload.result()]
    assert [reply.status_code for reply in replies] == [503, 503]
    for error in (*(reply.json() for reply in replies), api.rest(run)["error"]):
        assert (error["code"], error["retryable"]) == ("WORKFLOW_UNAVAILABLE", True)
    assert "cannot be reached" in replies[0].json()["message"]
    assert api.files(run) == {}

    network.refuse(0)
    assert api.files(api.rest(api.act(f"runs/{run['id']}/retry"))) == api.files(earlier) != {}
