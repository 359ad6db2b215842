"""Graphs with more cards than a page holds: those in use are drawn in full, over a sketch of the rest."""

import pytest
from playwright.sync_api import expect

from tests.kit.graphs import flow, transform
from tests.studio.driver import middle, routes

COLUMNS, ROWS, ACROSS, DOWN = 20, 20, 340, 200
COLOUR_AT = """([x, y]) => {
    const sketch = document.querySelector(".sketch"), box = sketch.getBoundingClientRect();
    return [...sketch.getContext("2d").getImageData(x - box.x - 1, y - box.y - 8, 1, 16).data];
}"""


def grid():
    """A chain of 400 nodes, row by row. The node at a place is `n<row × 20 + column>`."""
    graph = flow([transform(f"n{index}", n=index) for index in range(1, COLUMNS * ROWS - 1)])
    for index, node in enumerate(graph["nodes"]):
        node["position"] = {"x": index % COLUMNS * ACROSS, "y": index // COLUMNS * DOWN}
    return graph


def spot(studio, column, row):
    (left, top), (right, bottom) = middle(studio.card("start")), middle(studio.card("end"))
    return left + (right - left) * column / (COLUMNS - 1), top + (bottom - top) * row / (ROWS - 1)


def point_at(studio, column, row):
    studio.page.mouse.move(*spot(studio, column, row))
    expect(card := studio.card(f"n{row * COLUMNS + column}")).to_be_visible()
    return card


def moved(studio):
    before = {node["id"]: node["position"] for node in grid()["nodes"]}
    return {node["id"] for node in studio.draft()["nodes"] if node["position"] != before[node["id"]]}


@pytest.fixture
def large(studio):
    studio.edit(grid())
    expect(studio.button("No issues")).to_be_visible()
    return studio


def test_sketched_nodes_and_edges_are_edited_with_the_mouse(large):
    mouse = large.page.mouse
    expect(large.page.locator(".card")).to_have_count(2)
    point_at(large, 3, 3)
    large.port("n63").hover()
    mouse.down()
    mouse.move(*spot(large, 8, 9), steps=30)
    mouse.up()
    expect(large.button("Undo")).to_be_enabled()
    assert routes(large.draft()) - routes(grid()) == {"n63 n188"}

    mouse.move(*spot(large, 5.5, 15))
    expect(large.wire("n305", "n306")).to_be_attached()
    mouse.move(*spot(large, 5.51, 15))
    large.button("Remove the connection").click()
    assert routes(grid()) - routes(large.draft()) == {"n305 n306"}

    large.drag(card := point_at(large, 2, 12), card, by=(0, 16))
    assert moved(large) == {"n242"}
    expect(large.field("Id")).to_have_value("n242")
    expect(large.page.locator(".gedit-flow-activity-node").nth(10)).not_to_be_attached()


def test_an_area_selects_sketched_nodes_and_they_move_together(large):
    mouse, keyboard = large.page.mouse, large.page.keyboard
    corner, opposite = spot(large, 1.5, 1.3), spot(large, 9.5, 8.3)
    mouse.move(*corner)
    keyboard.down("Shift")
    mouse.down()
    mouse.move(*opposite, steps=4)
    mouse.up()
    point_at(large, 15, 15).click()
    keyboard.up("Shift")
    expect(large.card("n315")).to_have_attribute("aria-pressed", "true")
    point_at(large, 5, 5)
    mouse.move(*spot(large, 5.1, 5), steps=2)
    mouse.down()
    mouse.move(*spot(large, 5, 5.6), steps=4)
    mouse.up()
    expect(large.button("Undo")).to_be_enabled()
    assert moved(large) == {"n315", *(f"n{row * COLUMNS + column}" for row in range(2, 9) for column in range(2, 10))}


def test_clearing_a_selection_clears_its_sketched_nodes_too(large):
    mouse, keyboard = large.page.mouse, large.page.keyboard
    mouse.click(*(beside := spot(large, -0.8, 3)))
    keyboard.press("Control+a")
    expect(large.card("end")).to_have_attribute("aria-pressed", "true")
    keyboard.down("Shift")
    mouse.click(*beside)
    keyboard.up("Shift")
    expect(point_at(large, 5, 5)).to_have_attribute("aria-pressed", "false")
    keyboard.press("Delete")
    assert large.draft() == grid()


def test_an_edges_buttons_leave_the_sketched_node_beneath_them_alone(studio):
    graph = grid()
    graph["edges"].append({"source": "n62", "target": "n106"})  # Its middle is over n84.
    studio.edit(graph)
    expect(studio.button("No issues")).to_be_visible()
    on_the_edge = spot(studio, 3.69, 3.6)
    studio.page.mouse.move(*on_the_edge)
    expect(studio.wire("n62", "n106")).to_be_attached()
    studio.page.mouse.click(*on_the_edge)
    studio.button("Remove the connection").click()
    expect(studio.button("Undo")).to_be_enabled()
    assert studio.draft() == grid()
    expect(studio.panel).not_to_be_attached()


def test_the_keyboard_reaches_every_node_and_zooming_in_draws_those_in_view(large):
    large.page.keyboard.press("Tab")
    large.card("start").focus()
    for id in ["n1", "n2", "n3"]:
        expect(large.card(id)).to_be_attached()
        large.page.keyboard.press("Tab")
        expect(large.card(id)).to_be_focused()
    large.card("end").focus()
    large.page.keyboard.press("Tab")
    expect(large.button("Zoom out")).to_be_focused()

    large.page.mouse.move(*spot(large, 10, 10))
    while int(large.page.locator(".zoom").inner_text().rstrip("%")) < 60:
        large.page.mouse.wheel(0, -100)
    expect(large.wire("n231", "n232")).to_be_attached()
    expect(large.card("n42")).not_to_be_attached()


def test_a_run_colours_the_sketch_and_a_tap_opens_a_step(open_studio, api):
    graph = grid()
    graph["nodes"][210]["config"]["values"]["n"] = "{{ run.id | add(1) }}"
    studio = open_studio(api, has_touch=True)
    studio.watch(api.run(graph))
    expect(studio.panel.locator("[data-path=n210] [data-status=failed]")).to_be_visible()

    def leans_to(channel, at):
        return f"""() => ({COLOUR_AT})({list(at)}).some((value, index, all) =>
            index % 4 === {channel} && value > all[index + {1 - 2 * channel}] + 20)"""

    studio.page.wait_for_function(leans_to(0, spot(studio, 10, 10)))
    studio.page.wait_for_function(leans_to(1, spot(studio, 4, 4)))
    studio.page.touchscreen.tap(*spot(studio, 4, 4))
    expect(studio.panel.get_by_role("heading", level=2)).to_have_text("n84")
