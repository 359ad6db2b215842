import runpy
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect

from tests.kit.graphs import fields, flow

host_app = runpy.run_path(str(Path(__file__).parents[2] / "examples/embed/host.py"))["host_app"]


def origin_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def hosting(listener, api, workflow_id, actions, ticket_origin=None):
    """The example's host page. Yields its address."""
    app = host_app(api.url, api.token, workflow_id, ticket_origin or origin_of(listener), actions)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=[[listener.dup()]])
    thread.start()
    try:
        yield origin_of(listener)
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def workflow_id(api):
    return api.publish(flow(inputSchema=fields(name="string"), output={"greeting": "Hello {{ inputs.name }}"}))[
        "workflowId"
    ]


def test_an_allowed_page_shows_one_workflow_with_only_the_granted_actions(new_page, api, host_sockets, workflow_id):
    page, urls = new_page(), []
    page.on("request", lambda request: urls.append(request.url))
    frame = page.frame_locator("iframe")
    with hosting(host_sockets[0], api, workflow_id, ["view", "run"]) as host:
        page.goto(host)
        expect(frame.locator(".card")).to_have_count(2)
        expect(frame.get_by_text("Read only")).to_be_visible()
        expect(
            frame.locator(".palette, [aria-label=Back]").or_(frame.get_by_role("button", name="Publish"))
        ).to_have_count(0)

        frame.get_by_role("button", name="Run", exact=True).click()
        frame.get_by_role("textbox", name="name").fill("there")
        frame.get_by_role("button", name="Start the run").click()
        expect(frame.get_by_role("region", name="Output")).to_contain_text("Hello there")
        expect(page.get_by_role("status")).to_contain_text("is completed")
    assert [url for url in urls if "dt_" in url or not url.startswith((host, api.url))] == []
    assert page.context.cookies() == []


def test_a_signed_in_admin_gets_no_more_in_the_frame_than_the_ticket_gives(studio, api, host_sockets, workflow_id):
    frame = studio.page.frame_locator("iframe")
    with hosting(host_sockets[0], api, workflow_id, ["view"]) as host:
        studio.page.goto(host)
        expect(frame.get_by_text("Read only")).to_be_visible()
        expect(frame.get_by_role("button", name="Run", exact=True)).to_have_count(0)


def test_a_ticket_for_another_origin_is_refused(new_page, api, host_sockets, workflow_id):
    page = new_page()
    frame = page.frame_locator("iframe")
    with hosting(host_sockets[1], api, workflow_id, ["view"], ticket_origin=origin_of(host_sockets[0])) as host:
        page.goto(host)
        expect(frame.get_by_text("This page may not show the workflow")).to_be_visible()
        expect(frame.locator(".card")).to_have_count(0)


def test_a_page_that_is_not_allowed_cannot_frame_the_studio(new_page, api, host_sockets, workflow_id):
    page = new_page()
    with (
        socket.create_server(("127.0.0.1", 0)) as stranger,
        hosting(stranger, api, workflow_id, ["view"], origin_of(host_sockets[0])) as host,
    ):
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.goto(host)
        expect(page.get_by_role("status")).to_have_text("Opening the workflow…")
    new_page.faults.clear()
