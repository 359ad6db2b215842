import json

import docx
from playwright.sync_api import expect

from tests.kit.graphs import condition, flow, foreach, node, transform, when
from tests.studio.driver import middle, routes


def build_query(studio):
    studio.select("start")
    studio.button("Add a field").click()
    studio.rename(studio.field("Field name"), "year")
    studio.field("Required").check()

    studio.add("SQL query", "sales")
    studio.field("Data source").select_option(label="Shop")
    studio.field("Query").fill("SELECT country, revenue FROM sales WHERE year = :year")
    studio.button("year", studio.panel).click()
    studio.field("year").press_sequentially("{{")
    studio.page.get_by_role("option", name="inputs.year").click()


def build_review(studio):
    studio.add("Agent", "writer")
    studio.field("Agent").select_option("writer")
    studio.field("Prompt").press_sequentially("WRITE {{ nodes.sales.data.rows | table }}")

    studio.add("Agent", "reviewer")
    studio.field("Prompt").fill("REVIEW {{ nodes.writer.data.answer }}")
    studio.field("Response mode").select_option("json")
    studio.button("Add a field").click()
    studio.rename(studio.field("Field name"), "approved")
    studio.field("Field type").select_option(label="Yes or no")

    studio.add("Condition", "verdict")
    studio.field("Value to test").press_sequentially("{{appr")
    studio.page.get_by_role("option", name="nodes.reviewer.data.approved").click()
    studio.field("Comparison").select_option(label="is true")

    # A port dragged onto empty canvas asks what to add there.
    studio.fit()
    studio.drag(studio.port("verdict", 1), studio.port("verdict", 1), by=(20, 120))
    studio.add("Loop", "again")
    studio.fit()
    studio.drag(studio.port("again", 2), studio.card("writer"))
    expect(studio.wire("again", "writer")).to_have_attribute("data-loop", "true")


def build_delivery(studio):
    studio.drag(studio.port("verdict", 0), studio.port("verdict", 0), by=(20, -120))
    studio.add("Document", "word")
    studio.field("Content").fill("{{ nodes.writer.data.answer }}")
    studio.fit()
    studio.drag(studio.port("word"), studio.card("output"))
    studio.select("verdict")
    studio.panel.get_by_text("Connections").click()
    studio.button("Remove", studio.panel.locator(".connection", has_text="Output")).click()
    studio.button("Tidy the layout").click()


def test_the_report_is_built_by_mouse_then_published_and_run(studio, api, model, shop):
    api.add_source(name="Shop", kind="sqlite", connection={"path": str(shop)})
    model.answer("# Too short", '{"approved": false}', ["# Sales\n\n", "Norway **leads**."], '{"approved": true}')
    studio.go("/")
    studio.button("New workflow").first.click()
    studio.field("Name", studio.dialog).fill("Sales report")
    studio.button("Create").click()
    build_query(studio)
    build_review(studio)
    build_delivery(studio)
    assert routes(studio.draft()) == {
        *("start sales", "sales writer", "writer reviewer", "reviewer verdict"),
        *("verdict.yes word", "word output", "verdict.else again", "again.continue writer"),
    }

    studio.button("Publish").click()
    studio.field("Change note", studio.dialog).fill("First cut")
    studio.button("Publish", studio.dialog).click()
    expect(studio.page.locator(".topbar")).to_contain_text("Published (v1)")
    studio.button("Run").click()
    studio.button("Published (v1)", studio.dialog).click()
    studio.field("year", studio.dialog).fill("2026")
    studio.button("Start the run").click()
    studio.expect_status("Completed")
    assert "| Norway | 120 |" in model.prompts[0]
    assert "Kenya" not in model.prompts[0]
    expect(studio.card("writer")).to_contain_text("×2")
    expect(studio.card("writer")).to_contain_text("300 tokens")

    studio.button("Preview report.docx").click()
    expect(studio.dialog).to_contain_text("Norway leads.")
    with studio.page.expect_download() as download:
        studio.button("Download", studio.dialog).click()
    assert "Norway leads." in [paragraph.text for paragraph in docx.Document(download.value.path()).paragraphs]


def without_positions(value):
    if isinstance(value, dict):
        return {key: without_positions(item) for key, item in value.items() if key != "position"}
    return [without_positions(item) for item in value] if isinstance(value, list) else value


def test_opening_and_saving_loses_nothing(studio, api):
    odd = {"id": "root", "type": "from_a_plugin", "config": {"2024": 2**70, "2023": [None, {}]}, "colour": "red"}
    nodes = [
        transform("数据", big=2**53 + 1),
        odd,
        condition("c", yes=when(1, "eq", 1)),
        foreach("each", "[]", [transform("in")]),
    ]
    graph = flow(nodes, "start 数据 root c.yes each end", "c.typo end", "c gone", "nowhere end", team={"9": 1, "1": 2})
    id = studio.edit(graph)
    expect(studio.card("root")).to_have_class("card invalid")
    expect(studio.card("c").locator(".card-port")).to_have_text(["yes", "else", "typo"])
    assert api.read(id)["draftRevision"] == 1

    studio.select("数据")
    expect(studio.field("big")).to_have_value("9007199254740993")
    studio.field("Title").fill("Numbers")
    graph["nodes"][1]["name"] = "Numbers"
    assert json.dumps(without_positions(studio.draft())) == json.dumps(graph)


def test_a_typed_id_is_kept_by_a_click_on_another_node_or_by_saving(studio):
    studio.edit(flow([transform("a", x="1"), transform("b", y="{{ nodes.a.data.x }}")]))
    studio.select("a")
    studio.field("Id").fill("first")
    studio.card("b").locator(".card-head").click()
    expect(studio.field("y")).to_have_text("{{ nodes.first.data.x }}")

    studio.field("Id").fill("second")
    studio.field("Id").press("Control+s")
    expect(studio.card("second")).to_be_visible()
    assert routes(studio.draft()) == {"start first", "first second", "second end"}


def test_issues_show_on_their_nodes_and_hold_up_publishing(studio):
    studio.edit(flow([transform("a", x="{{ nodes.nobody.data }}")]))
    expect(studio.card("a").locator(".card-problems")).to_have_text("1")
    studio.button("Publish").click()
    studio.panel.get_by_role("button", name="nobody").click()
    expect(studio.panel.locator(".field-problem")).to_contain_text("nobody")
    studio.field("x").fill("{{ run.id }}")
    expect(studio.button("No issues")).to_be_visible()
    expect(studio.card("a").locator(".card-problems")).to_have_count(0)


def test_nodes_are_dragged_into_a_foreach_and_each_step_can_be_undone(studio):
    studio.edit(flow([foreach("each", "[]", []), transform("loose")], "start each end"))
    studio.drag(studio.button("Code"), studio.card("each").locator(".card-well"))
    expect(studio.card("code")).to_be_visible()
    studio.fit()
    studio.drag(studio.card("loose"), studio.card("code"), by=(0, 36))
    studio.button("Tidy the layout").click()
    studio.fit()
    studio.drag(studio.port("code"), studio.card("loose"))
    expect(studio.wire("code", "loose")).to_be_attached()
    body = studio.draft()["nodes"][1]["config"]["body"]
    assert ([each["id"] for each in body["nodes"]], routes(body)) == (["code", "loose"], {"code loose"})

    for _ in range(4):
        studio.button("Undo").click()
    expect(studio.button("Undo")).to_be_disabled()
    assert [each["id"] for each in studio.draft()["nodes"]] == ["start", "each", "loose", "end"]


def test_edges_are_split_and_deleted_and_a_box_selects(studio):
    def gap(source, target):
        (x, y), (to_x, _) = middle(studio.card(source)), middle(studio.card(target))
        return (x + to_x) / 2, y

    studio.edit(flow([transform("a")]))
    mouse = studio.page.mouse
    mouse.move(*gap("a", "end"), steps=2)
    studio.button("Insert a node").click()
    studio.add("Merge", "m")
    assert routes(studio.draft()) == {"start a", "a m", "m end"}

    studio.fit()
    x, y = gap("start", "a")
    mouse.move(x + 4, y, steps=2)
    expect(studio.button("Insert a node")).to_be_visible()
    studio.button("Remove the connection").click()
    assert routes(studio.draft()) == {"a m", "m end"}

    start, other = studio.card("start").bounding_box(), studio.card("a").bounding_box()
    studio.page.keyboard.down("Shift")
    mouse.move(start["x"] - 20, start["y"] - 40)
    mouse.down()
    mouse.move(other["x"] + 40, other["y"] + 80, steps=4)
    mouse.up()
    studio.page.keyboard.up("Shift")
    expect(studio.page.locator(".card.selected")).to_have_count(2)
    studio.page.keyboard.press("Delete")
    assert {each["id"] for each in studio.draft()["nodes"]} == {"m", "end"}


def test_the_keyboard_alone_copies_wires_and_deletes(studio):
    studio.edit(flow([transform("a", x=1), transform("b", y="{{ nodes.a.data.x }}")]))
    keys = studio.page.keyboard
    studio.card("a").press("Space")
    studio.card("b").press("Shift+Space")
    keys.press("ControlOrMeta+c")
    keys.press("ControlOrMeta+v")
    expect(studio.wire("a_2", "b_2")).to_be_attached()

    studio.card("b_2").press("Enter")
    expect(studio.panel).to_be_focused()
    studio.panel.get_by_text("Connections").press("Enter")
    studio.field("Leads to").select_option("end")
    studio.card("b").press("Space")
    keys.press("Delete")
    graph = studio.draft()
    assert routes(graph) == {"start a", "a_2 b_2", "b_2 end"}
    assert graph["nodes"][-1]["config"]["values"] == {"y": "{{ nodes.a_2.data.x }}"}
    keys.press("ControlOrMeta+z")
    expect(studio.wire("a", "b")).to_be_attached()


def edit_under_a_conflict(studio, api):
    id = studio.edit(flow([transform("a")]), "Contested")
    api.put(f"{id}/draft", json={"expectedRevision": 1, "graph": flow([transform("theirs")])}).raise_for_status()
    studio.select("a")
    studio.field("Title").fill("Mine")
    expect(studio.dialog).to_contain_text("Someone else has changed this draft")
    return id


def test_a_save_conflict_can_end_in_a_copy(studio, api):
    id = edit_under_a_conflict(studio, api)
    studio.button("Save mine as a copy").click()
    expect(studio.page.get_by_role("heading", level=1)).to_have_text("Contested (copy)")
    assert studio.draft()["nodes"][1]["name"] == "Mine"
    assert api.read(id)["graph"]["nodes"][1]["id"] == "theirs"


def test_a_save_conflict_can_end_in_a_reload(studio, api):
    edit_under_a_conflict(studio, api)
    studio.button("Reload theirs").click()
    studio.select("theirs")
    studio.field("Title").fill("Ours")
    assert [each.get("name") for each in studio.draft()["nodes"]] == [None, "Ours", None]


def test_a_save_whose_answer_is_lost_is_no_conflict(studio):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    studio.edit(flow([transform("a")]))
    studio.page.route("**/draft", lose_the_answer, times=1)
    studio.select("a")
    studio.field("Title").fill("First")
    expect(studio.page.get_by_role("alert")).to_contain_text("Your changes are kept here")
    studio.field("Title").fill("Second")
    assert studio.draft()["nodes"][1]["name"] == "Second"


def test_a_credential_typed_into_a_node_is_not_saved_and_the_reason_is_shown(studio, api, remote):
    id = studio.edit(flow([node("call", "http", url=remote.url, headers={"Authorization": ""})]))
    studio.select("call")
    studio.field("Authorization").fill("Bearer abc123def456ghi789")
    expect(studio.page.get_by_role("alert")).to_contain_text("data source")
    assert "abc123" not in api.get(id).text


def test_versions_show_what_changed_and_can_be_restored(studio, api):
    id = api.publish(flow([transform("a", text="old words"), transform("dropped")]))["workflowId"]
    api.put(
        f"{id}/draft", json={"expectedRevision": 1, "graph": flow([transform("a", text="new words"), transform("b")])}
    )
    api.act(f"{id}/publish", changeNote="Reworded")
    studio.go(f"/workflows/{id}/versions")
    for name, change in {"a": "changed", "b": "added", "dropped": "removed"}.items():
        expect(studio.card(name)).to_have_attribute("data-change", change)
    expect(studio.panel.locator("del, ins")).to_have_text(["old", "new"])
    expect(studio.page.get_by_role("button", name="Reworded")).to_have_attribute("aria-pressed", "true")

    studio.page.get_by_role("button", name="v1").click()
    studio.button("Restore to the draft").click()
    assert routes(studio.draft()) == {"start a", "a dropped", "dropped end"}
