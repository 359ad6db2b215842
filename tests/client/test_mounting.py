import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

import deertrail
from tests.kit.graphs import flow
from tests.kit.site import kill
from tests.kit.waiting import eventually

API = "/flows/api/workflows"


def host(tmp_path, **options):
    @asynccontextmanager
    async def lifespan(app):
        app.state.people = {"ann": deertrail.Account("ann", id=1, groups=["sales"]), "bob": deertrail.Account("bob")}
        yield

    def login(request):
        if request.cookies.get("who") == "banned":
            raise HTTPException(403, "You are banned.")
        return request.app.state.people.get(request.cookies.get("who"))

    app = FastAPI(lifespan=lifespan)
    settings = deertrail.Settings(home=tmp_path, database_url=None)
    deertrail.mount(app, "/flows/", login=login, settings=settings, **options)
    return TestClient(app)


def test_the_hosts_login_decides_who_is_calling(tmp_path):
    with host(tmp_path) as browser:
        assert browser.get(API).json()["code"] == "WORKFLOW_UNAUTHENTICATED"
        assert "<title>deertrail" in browser.get("/flows").text
        browser.cookies["who"] = "ann"
        assert browser.get("/flows/api/auth/me").json()["groups"] == ["sales"]
        id = browser.post(API, json={"name": "w", "graph": flow(output={"by": "{{ run.userId }}"})}).json()["id"]
        assert browser.post(f"{API}/{id}/publish", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert browser.post(f"{API}/{id}/publish").status_code == 201
        assert browser.post(f"{API}/{id}/runs?wait=60").json()["output"] == {"by": "ann"}
        browser.cookies["who"] = "bob"
        assert browser.get(f"{API}/{id}").status_code == 404
        browser.cookies["who"] = "banned"
        assert browser.get(API).json()["code"] == "WORKFLOW_FORBIDDEN"


@pytest.mark.parametrize(("accept_tokens", "status"), [(False, 401), (True, 200)])
def test_own_tokens_count_only_when_asked_for(tmp_path, accept_tokens, status):
    with host(tmp_path, accept_tokens=accept_tokens) as browser:
        token = browser.post("/flows/api/auth/tokens", json={}, headers={"Cookie": "who=ann"}).json()["token"]
        assert browser.get(API, headers={"Authorization": f"Bearer {token}"}).status_code == status


def test_the_manuals_host_serves_the_client_and_stops_with_a_stream_open(tmp_path, approval, request):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (tmp_path / "host.py").write_text(re.search(r"```python\n(# host.py.*?)```", manual, re.DOTALL)[1])
    with (tmp_path / "log").open("w") as log:
        command = [sys.executable, "-m", "uvicorn", "host:app", "--port", "0"]
        server = subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True)
    request.addfinalizer(lambda: kill(server))
    url = eventually(lambda: re.search(r"http://[\d.]+:\d+(?= )", (tmp_path / "log").read_text()), 90)[0]
    cookies = httpx.post(f"{url}/try-it", trust_env=False).cookies
    with deertrail.Client(f"{url}/flows", "", cookies=cookies, trust_env=False) as client:
        run = client.wait(client.start(client.create(approval), {"n": 1}, draft=True))
        assert run.status == "awaiting_input"
        events = client.events(run)
        next(events)
        server.terminate()
        server.wait(60)
    assert "Application shutdown complete" in (tmp_path / "log").read_text()
