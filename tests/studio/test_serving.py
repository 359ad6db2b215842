import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from deertrail.api import studio
from deertrail.errors import WorkflowError


def client(bundle, origins=()):
    app = FastAPI()
    app.include_router(studio.router(origins, bundle))
    return TestClient(app)


def policy(response):
    return dict(rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; "))


@pytest.fixture
def bundle(tmp_path):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/app-1.js").write_text("let a;" * 500)
    (tmp_path / "index.html").write_text('<meta nonce="CSP_NONCE">')
    return tmp_path


def test_without_a_bundle_the_page_says_how_to_get_one(tmp_path):
    page = client(tmp_path / "absent").get("/")
    assert page.status_code == 200
    assert "Node.js" in page.text
    assert "make studio" in page.text


def test_only_the_embed_page_may_be_framed_and_only_by_allowed_origins(bundle):
    origins = ["https://a.example", "http://127.0.0.1:3000"]
    assert policy(client(bundle, origins).get("/embed"))["frame-ancestors"] == " ".join(origins)
    assert policy(client(bundle, origins).get("/"))["frame-ancestors"] == "'none'"
    assert policy(client(bundle).get("/embed"))["frame-ancestors"] == "'none'"


def test_each_page_has_its_own_nonce_and_nothing_unsafe_or_remote(bundle):
    first, second = client(bundle).get("/"), client(bundle).get("/")
    [nonce] = re.findall('nonce="(.+)"', first.text)
    assert f"'nonce-{nonce}'" in policy(first)["style-src"]
    assert nonce not in second.text
    assert (policy(first)["default-src"], policy(first)["script-src"]) == ("'none'", "'self'")
    assert not re.search(r"unsafe|https?:|\*", first.headers["Content-Security-Policy"])


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_assets_are_compressed_for_those_who_accept_it(bundle, encoding):
    script = client(bundle).get("/assets/app-1.js", headers={"Accept-Encoding": encoding})
    assert (script.text, script.headers.get("Content-Encoding", "identity")) == ("let a;" * 500, encoding)
    assert script.headers["Content-Type"].startswith("text/javascript")


@pytest.mark.parametrize("name", ["absent.js", "..%5Cindex.html", "*", "%00"])
def test_nothing_else_is_an_asset(bundle, name):
    with pytest.raises(WorkflowError, match="There is no file"):
        client(bundle).get(f"/assets/{name}")
