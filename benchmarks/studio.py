"""Times the built Studio in Chromium: its first load, a 300-node graph, and a run of 10,000 events.

python -m benchmarks.studio
"""

import shutil
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.kit.graphs import flow, foreach, transform
from tests.kit.site import Site
from tests.studio.driver import CHROMIUM_FLAGS, Studio

BYTES_LOADED = """() => [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
    .filter((entry) => !entry.name.includes("/api/")).reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""

# Moves the pointer once a frame while its button is down, and gives the time between frames.
PAN = """async ([x, y]) => {
    const gaps = [];
    for (let step = 0, last = await new Promise(requestAnimationFrame); step < 180; step++) {
        const at = { clientX: x + 200 * Math.sin(step / 15), clientY: y + 100 * Math.sin(step / 22), bubbles: true };
        document.querySelector(".gedit-playground").dispatchEvent(new MouseEvent("mousemove", at));
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


def wide_graph(count):
    nodes = [transform(f"step{index}", value=index) for index in range(count - 2)]
    forks = [f"step{index} step{index + 2}" for index in range(0, count - 4, 10)]
    return flow(nodes, " ".join(["start", *(each["id"] for each in nodes), "end"]), *forks)


def timed_open(studio, path, ready):
    started = time.perf_counter()
    studio.go(path)
    studio.page.wait_for_function("(ready) => document.querySelector(ready)", arg=ready)
    return time.perf_counter() - started


def pan(studio):
    box = studio.page.locator(".canvas").bounding_box()
    empty_spot = studio.page.evaluate(
        """([left, y]) => { for (let x = left + 300; ; x += 7, y += 3)
            if (!document.elementFromPoint(x, y).closest(".gedit-flow-render-layer")) return [x, y]; }""",
        [box["x"], box["y"] + 20],
    )
    studio.page.mouse.move(*empty_spot)
    before = studio.card("start").bounding_box()
    studio.page.mouse.down()
    gaps = studio.page.evaluate(PAN, empty_spot)
    assert studio.card("start").bounding_box() != before
    studio.page.mouse.up()
    return f"{1000 / statistics.mean(gaps):.0f} frames/s, p95 {statistics.quantiles(gaps, n=20)[-1]:.0f} ms"


def measure(api, fresh):
    small = api.run(flow([transform("a")]))
    screens = {
        "workflow list": ("/", "tbody tr"),
        "editor": (f"/workflows/{small['workflowId']}", ".card"),
        "run": (f"/runs/{small['id']}", ".card[data-status]"),
    }
    for name, screen in screens.items():
        timed_open(studio := fresh(), *screen)
        studio.page.wait_for_timeout(500)
        print(f"First load, {name}: {studio.page.evaluate(BYTES_LOADED) / 1000:.0f} kB gzipped")

    seconds = timed_open(studio := fresh(), f"/workflows/{api.create(wide_graph(300))}", '[data-edge$=">end"]')
    studio.button("No issues").wait_for()
    print(f"300 nodes with no positions: open in {seconds:.2f} s; panning with all in view, {pan(studio)}")

    run = api.run(
        flow([foreach("each", list(range(1000)), [transform(f"t{n}", n="{{ loops.each.item }}") for n in range(5)])])
    )
    times = [timed_open(fresh(), f"/runs/{run['id']}", '[data-node="end"][data-status="completed"]') for _ in range(5)]
    print(f"A run of {run['lastSeq']:,} events, cold: open in {statistics.median(times):.2f} s (median of 5)")


def main():
    with tempfile.TemporaryDirectory() as folder, closing(Site(Path(folder))) as site, sync_playwright() as playwright:
        api = site.serve()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)

        def fresh():
            for context in browser.contexts:
                context.close()
            return Studio(browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-US"), api)

        measure(api, fresh)


if __name__ == "__main__":
    main()
