import json
import threading

from playwright.sync_api import expect

from tests.kit.graphs import condition, fields, flow, foreach, node, transform, when
from tests.kit.model import Cut, ToolCall

WRITER = node("writer", "agent", agentId="writer", promptTemplate="Write")


def test_an_approval_is_given_from_the_assignees_inbox(open_studio, studio, studio_site, api):
    approver = studio_site.new_user(api)
    form = fields(amount={"type": "integer", "title": "Amount"}, team={"enum": ["ops", "sales"]})
    question = node(
        "ask",
        "human_input",
        prompt="Pay **Acme**?",
        formSchema=form,
        actions=["approve", "reject"],
        assignees=[approver.user_id],
    )
    run = api.start(
        flow(
            [question, transform("refused")],
            "start ask.approve end",
            "ask.reject refused",
            output={"given": "{{ nodes.ask.data.values }}"},
        )
    )
    studio.watch(run)
    studio.expect_status("Waiting for an answer")
    expect(studio.card("ask")).to_have_attribute("data-status", "awaiting_input")

    theirs = open_studio(approver)
    theirs.go("/inbox")
    form = theirs.page.get_by_role("form", name="Question")
    expect(form.locator("strong")).to_have_text("Acme")
    theirs.field("Amount", form).fill("1.5")
    theirs.field("team", form).select_option("ops")
    theirs.button("Approve").click()
    expect(form.get_by_role("alert")).to_contain_text("integer")
    theirs.field("Amount", form).fill("9007199254740993")
    theirs.button("Approve").click()
    expect(theirs.page.get_by_text("Nothing is waiting for you")).to_be_visible()

    studio.expect_status("Completed")
    assert api.result(run) == {"given": {"amount": 9007199254740993, "team": "ops"}}
    expect(studio.panel.get_by_role("region", name="Output")).to_contain_text("9007199254740993")
    expect(studio.wire("ask", "end")).to_have_attribute("data-state", "active")
    expect(studio.wire("ask", "refused")).to_have_attribute("data-state", "pruned")


def test_a_reload_or_a_dropped_line_in_mid_stream_ends_in_the_same_picture(open_studio, api, model):
    go_on = threading.Event()
    model.answer(["a false start", Cut()], ["The first half, ", go_on, "and the second."])
    writer = node("writer", "agent", **WRITER["config"], retry={"backoffSeconds": 0})
    run = api.start(
        flow(
            [writer, condition("c", no=when(1, "eq", 2)), transform("unused")], "start writer c.else end", "c.no unused"
        )
    )
    steady, reloaded, dropped = viewers = [open_studio(api) for _ in range(3)]

    def cut_short(route):
        frames = [f"data: {line}\n\n" for line in map(json.dumps, api.read(f"runs/{run['id']}/events")["items"])]
        route.fulfill(content_type="text/event-stream", body="".join(frames)[:-40])

    for viewer in viewers:
        if viewer is dropped:
            dropped.page.route("**/stream*", cut_short, times=1)
        viewer.watch(run)
        expect(viewer.panel.locator(".streamed")).to_have_text("The first half,")
    expect(steady.wire("start", "writer")).to_have_attribute("data-state", "flowing")
    reloaded.page.reload()
    expect(reloaded.panel.locator(".streamed")).to_have_text("The first half,")
    go_on.set()

    for viewer in viewers:
        expect(viewer.card("end")).to_have_attribute("data-status", "completed")
        expect(viewer.panel.locator(".streamed")).to_have_text("The first half, and the second.")
    assert steady.picture() == reloaded.picture() == dropped.picture()
    assert steady.picture()["cards"]["unused"] == "skipped"


def test_a_failed_item_is_found_on_its_node_then_retried_then_run_again(studio, api, remote):
    remote.script["/send"] = lambda received: 400 if received.json == "b" else None
    send = api.http_nodes(remote)("send", body={"json": "{{ loops.each.item }}"})
    run = api.run(flow([foreach("each", ["a", "b"], [send], parallelism=1), transform("last")]))
    studio.watch(run)
    expect(studio.card("send").locator(".card-error")).to_contain_text("400")
    studio.select("send")
    expect(studio.field("Pass or item")).to_have_value("each[1]/send")
    expect(studio.panel.get_by_role("alert")).to_contain_text("WORKFLOW_HTTP_STATUS")
    studio.button("Previous").click()
    expect(studio.panel.get_by_role("region", name="Output")).to_contain_text("gota")

    remote.script.clear()
    studio.button("Retry").click()
    studio.expect_status("Completed")
    studio.select("last")
    studio.button("Run again from here").click()
    studio.button("Start the run").click()
    studio.expect_status("Completed")
    assert [each.json for each in remote.received] == ["a", "b", "b"]

    studio.page.get_by_role("link", name="Runs").click()
    expect(studio.page.locator("tbody .status")).to_have_text(["Completed", "Completed", "Failed"])


def test_a_tool_step_shows_its_input_and_what_came_of_it(studio, api, model):
    model.answer(ToolCall("look_up", {"city": "Oslo"}), "I could not look it up.")
    studio.watch(api.run(flow([WRITER])))
    studio.panel.get_by_text("look_up", exact=True).click()
    expect(studio.panel.locator(".tool").get_by_role("region", name="Input")).to_contain_text("Oslo")
    expect(studio.panel.locator(".tool summary").get_by_role("img")).to_have_accessible_name("Failed")


def test_a_run_is_cancelled(studio, api, model):
    model.answer(["Thinking", threading.Event()])
    studio.watch(api.start(flow([WRITER])))
    expect(studio.panel.locator(".streamed")).to_have_text("Thinking")
    studio.button("Cancel the run").click()
    studio.expect_status("Cancelled")
    expect(studio.card("writer")).to_have_attribute("data-status", "cancelled")
    assert model.requests[0].closed.wait(10)


def test_the_run_form_takes_defaults_choices_and_a_file(studio, api):
    schema = fields(
        table={"type": "object", "format": "file"},
        limit={"type": "number", "default": 2.5},
        urgent="boolean",
        day={"type": "string", "format": "date"},
    )
    read = node("read", "extract", file="{{ inputs.table }}")
    studio.edit(
        flow(
            [read],
            inputSchema=schema,
            output={
                "rows": "{{ nodes.read.data.rows }}",
                "rest": ["{{ inputs.limit }}", "{{ inputs.urgent }}", "{{ inputs.day }}"],
            },
        )
    )
    studio.button("Run").click()
    studio.field("table", studio.dialog).set_input_files(
        {"name": "城市.csv", "mimeType": "text/csv", "buffer": "city\n北京\n".encode()}
    )
    expect(studio.dialog).to_contain_text("城市.csv")
    studio.field("day", studio.dialog).fill("2026-03-01")
    studio.button("Start the run").click()
    studio.expect_status("Completed")
    assert api.result({"id": studio.id}) == {"rows": [{"city": "北京"}], "rest": [2.5, False, "2026-03-01"]}


def test_a_models_text_stays_text(studio, api, model, remote):
    model.answer(
        f'# Hi\n\n![chart]({remote.url}/chart.png) <img src="{remote.url}/raw.png"> <b>bold</b> '
        "[go](javascript:void(0))"
    )
    studio.watch(api.run(flow([WRITER | {"name": "<i>Writer</i>"}])))
    text = studio.panel.locator(".streamed")
    expect(text.get_by_role("heading")).to_have_text("Hi")
    expect(text).to_contain_text("<b>bold</b>")
    expect(text.locator("img, b, a")).to_have_count(0)
    expect(studio.card("writer")).to_contain_text("<i>Writer</i>")
    assert remote.received == []


def test_a_viewer_sees_the_shape_of_a_run_and_nothing_to_press(open_studio, studio_site, api):
    viewer = studio_site.new_user(api)
    run = api.run(flow([transform("pay", salary="{{ inputs.salary }}")]), salary="a-private-figure")
    api.put(f"{run['workflowId']}/grants/{viewer.user_id}", json={"permissions": ["view"]}).raise_for_status()
    theirs = open_studio(viewer)
    theirs.watch(run)
    theirs.select("pay")
    expect(theirs.panel).to_contain_text("only to those who may view sensitive output")
    expect(theirs.page.get_by_role("button", name="Run again")).to_have_count(0)
    theirs.page.get_by_role("link", name="Graph").click()
    theirs.select("pay")
    expect(theirs.field("Title")).to_be_disabled()
    theirs.page.keyboard.press("Delete")
    expect(theirs.card("pay")).to_be_visible()


def test_a_run_whose_events_have_expired_is_drawn_from_its_records(studio, api):
    run = api.run(flow([condition("c", no=when(1, "eq", 2)), transform("unused")], "start c.else end", "c.no unused"))
    gone = {"code": "WORKFLOW_EVENTS_EXPIRED", "message": "Expired."}
    studio.page.route("**/stream*", lambda route: route.fulfill(status=410, json=gone))
    studio.watch(run)
    expect(studio.wire("c", "end")).to_have_attribute("data-state", "active")
    assert studio.picture()["cards"] == dict.fromkeys(["start", "c", "end"], "completed") | {"unused": "skipped"}
