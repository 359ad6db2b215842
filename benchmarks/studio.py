"""Times the built Studio in Chromium, as a user meets it. Prints the figures of docs/studio.md.

python -m benchmarks.studio [PART ...]
"""

import math
import shutil
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.kit.graphs import flow, foreach, node, transform
from tests.kit.model import Delay, ScriptedModel
from tests.kit.site import Site
from tests.studio.driver import CHROMIUM_FLAGS, Studio

BYTES_LOADED = """() => [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
    .filter((entry) => !entry.name.includes("/api/")).reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""

# Playwright's own locators search the whole page at every step, which would be timed too.
HELPERS = """
    window.one = (selector) => document.querySelector(selector);
    window.all = (selector) => [...document.querySelectorAll(selector)];
    window.named = (text) => all("button, summary, a").find((it) => (it.ariaLabel ?? it.textContent.trim()) === text);
    window.painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    window.freezes = [];
    new PerformanceObserver((tasks) => freezes.push(...tasks.getEntries().map((task) => task.duration)))
        .observe({ type: "longtask" });"""

# Moves the pointer once a frame for a second and a half, and gives the frames a second.
SWEEP = """async ([x, y]) => {
    const started = await new Promise(requestAnimationFrame);
    for (let step = 1; ; step++) {
        const at = { clientX: x + 200 * Math.sin(step / 15), clientY: y + 100 * Math.sin(step / 22), bubbles: true };
        one(".gedit-playground").dispatchEvent(new MouseEvent("mousemove", at));
        const spent = (await new Promise(requestAnimationFrame)) - started;
        if (spent > 1500) return (1000 * step) / spent;
    }
}"""

EMPTY_SPOT = """() => { for (let x = 300, y = 90; ; x += 7, y += 3)
    if (!document.elementFromPoint(x, y).closest(".gedit-flow-render-layer")) return [x, y]; }"""

SECTION = (
    "## Finding {0}\n\nRevenue in **region {0}** rose, as [the ledger](https://example.com/{0}) shows. "
    "The cause is not `price`, which held still, but the number of orders from returning buyers.\n\n"
    "- Orders are up\n- Refunds are *flat*\n\n| Year | Revenue |\n|---|---|\n| 2025 | 95 |\n| 2026 | 120 |\n\n"
)


class TimedStudio(Studio):
    def until(self, condition):
        self.page.wait_for_function(f"() => {condition}", timeout=60_000)
        self.page.evaluate("painted()")

    @contextmanager
    def timed(self, what, done="true", times=1):
        """From the first input until `done` holds and is on the screen."""
        self.page.evaluate("window.freezes = []")
        started = time.perf_counter()
        yield
        self.until(done)
        wait = 1000 * (time.perf_counter() - started) / times
        print(f"  {what}: {wait:.0f} ms, longest freeze {self.page.evaluate('Math.max(0, ...freezes)'):.0f} ms")

    @contextmanager
    def watched(self, what, done):
        """For what takes as long as the server or the model does: how much of that time the page is busy."""
        session = self.page.context.new_cdp_session(self.page)
        session.send("Performance.enable")
        with self.timed(what, done):
            yield
        spent = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        print(f"    the page was busy for {1000 * spent['TaskDuration']:.0f} ms of it")

    def open(self, what, path, done):
        with self.timed(what, done):
            self.go(path)

    def middle(self, element):
        box = self.page.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, what, element, done):
        spot = self.middle(element)
        with self.timed(what, done):
            self.page.mouse.click(*spot)

    def press(self, what, keys, done):
        with self.timed(what, done):
            self.page.keyboard.press(keys)

    def type(self, what, element, text, done):
        self.page.evaluate(f"{element}.focus()")
        with self.timed(what, done, times=len(text)):
            for key in text:
                self.page.keyboard.press(key)
                self.page.evaluate("painted()")

    def sweep(self, what, spot, moving):
        """Drags from a spot. The element `moving` must follow."""
        self.page.mouse.move(*spot)
        before = self.middle(moving)
        self.page.mouse.down()
        self.page.mouse.move(spot[0] + 6, spot[1] + 6, steps=2)
        print(f"  {what}: {self.page.evaluate(SWEEP, spot):.0f} frames/s")
        self.page.mouse.up()
        assert self.middle(moving) != before

    def find_step(self):
        """Moves the pointer out from the middle of the canvas until it is on a step, and gives the step's id."""
        x, y = self.middle("one('.canvas')")
        for turn in range(200):
            self.page.mouse.move(*(spot := (x + 3 * turn * math.sin(turn), y + 3 * turn * math.cos(turn))))
            self.page.evaluate("painted().then(painted)")
            id = self.page.evaluate("(at) => document.elementFromPoint(...at).closest('.card')?.dataset.node", spot)
            if id and id.startswith("step"):
                return id
        raise AssertionError("No step is in view.")

    def settle(self):
        self.until("one('.save-state').textContent === 'Saved'")


def card(id):
    return f"one('.card[data-node={id}]')"


def large_graph(shape, count):
    """A chain has a fork at every tenth node. In a wide graph, all nodes run between the start and the end."""
    nodes = [transform(f"step{index}", value=f"text {index}") for index in range(count - 2)]
    if shape == "wide":
        return flow(nodes, *(f"start {each['id']} end" for each in nodes))
    forks = [f"step{index} step{index + 2}" for index in range(0, count - 4, 10)]
    return flow(nodes, " ".join(["start", *(each["id"] for each in nodes), "end"]), *forks)


def first_load(api, _model, fresh):
    small = api.run(flow([transform("a")]))
    screens = {
        "workflow list": ("/", "tbody tr"),
        "editor": (f"/workflows/{small['workflowId']}", ".card"),
        "run": (f"/runs/{small['id']}", ".card[data-status]"),
    }
    for name, (path, ready) in screens.items():
        (studio := fresh()).open(name, path, f"one('{ready}')")
        studio.page.wait_for_timeout(500)
        print(f"    {studio.page.evaluate(BYTES_LOADED) / 1000:.0f} kB gzipped")


def lists(api, _model, fresh):
    for index in range(2000):
        api.create(flow(), f"Workflow {index}")
    asking = api.publish(flow([node("ask", "human_input", prompt=SECTION.format(1))], "start ask.submit end"))
    api.rest([api.start(asking) for _ in range(2000)][-1])
    fresh().open("2,000 runs", f"/workflows/{asking['workflowId']}/runs", "one('tbody tr')")
    fresh().open("2,000 questions", "/inbox", "one('.question table')")
    (studio := fresh()).open("2,000 workflows", "/", "one('tbody tr')")
    with studio.timed("search", "all('tbody tr').length === 1"):
        studio.page.get_by_label("Search workflows").fill("Workflow 1234")


def editing(shape, count, api, _model, fresh):
    id, added = api.create(large_graph(shape, count - 1)), card("transform")
    (studio := fresh()).open("open, with no positions", f"/workflows/{id}", card("end"))
    studio.until("named('No issues')")
    studio.sweep("pan", studio.page.evaluate(EMPTY_SPOT), card("start"))
    studio.click("fit", "named('Fit to view')", "true")
    chosen = card(step := studio.find_step())
    studio.click("select", chosen, f"one('.panel input.mono')?.value === '{step}'")
    studio.until("one('.panel .cm-content')")
    studio.type("a key in the title", "one('.panel input')", "Renamed", f"{chosen}.ariaLabel === 'Renamed'")
    studio.type("a key in a value", "one('.panel .cm-content')", "changed", "true")
    with studio.timed("offer what is upstream", "one('.cm-tooltip-autocomplete li')"):
        studio.page.keyboard.type("{{")
    studio.page.keyboard.type("run.id}}")
    studio.press("save", "Control+s", "one('.save-state').textContent === 'Saved'")
    studio.sweep("drag a node", studio.middle(chosen), chosen)
    studio.settle()
    studio.click("add", "named('Transform')", added)
    studio.settle()
    studio.click("list the connections", "named('Connections')", "one('.panel .connection')")
    listed = "all('.panel .connection').length"
    with studio.timed("connect", f"{listed} > {studio.page.evaluate(listed)}"):
        studio.page.locator(".panel details select").select_option(index=1)
    studio.settle()
    studio.page.evaluate("one('.canvas').focus()")
    studio.press("delete", "Delete", f"!{added}")
    studio.press("undo", "Control+z", added)
    studio.click("tidy the layout", "named('Tidy the layout')", "true")
    studio.settle()
    studio.click("check before publishing", "named('Publish')", "one('[role=dialog] [type=submit]')")
    studio.click("publish", "one('[role=dialog] [type=submit]')", "!one('[role=dialog]')")
    studio.find_step()
    with studio.timed("zoom in until it can be read", "all('.card').length > 8"):
        while studio.page.evaluate("parseInt(one('.zoom').textContent)") < 40:
            studio.page.mouse.wheel(0, -100)
    nodes = {each["id"]: each for each in api.read(id)["graph"]["nodes"]}
    assert len(nodes) == count
    assert "changed" in nodes[step]["config"]["values"]["value"]


def bulk(api, _model, fresh):
    id = api.publish(large_graph("chain", 1000))["workflowId"]
    (studio := fresh()).open("open 1,000 nodes", f"/workflows/{id}", "named('No issues')")
    studio.page.evaluate("one('.canvas').focus()")
    studio.press("select all", "Control+a", "one('.card.selected')")
    edits = [("duplicate them", "Control+d", 2000), ("delete them", "Delete", 1000), ("undo", "Control+z", 2000)]
    for what, keys, count in edits:
        studio.press(what, keys, "true")
        studio.settle()
        assert len(api.read(id)["graph"]["nodes"]) == count


def versions(api, _model, fresh):
    id = api.publish(large_graph("chain", 2000))["workflowId"]
    draft = {"expectedRevision": api.read(id)["draftRevision"], "graph": large_graph("chain", 1000)}
    api.put(f"{id}/draft", json=draft).raise_for_status()
    api.act(f"{id}/publish")
    removed = "one('.card[data-change=removed]') && one('.change')"
    fresh().open("compare 2,000 nodes with half of them", f"/workflows/{id}/versions", removed)


def watch(what, graph, api, model, fresh, reply=("ok",)):
    """The graph begins with the agent `first`, which answers once the page is open."""
    opened = threading.Event()
    model.answer([opened, *reply])
    run, studio = api.start(graph), fresh()
    studio.open("open", f"/runs/{run['id']}", "one('.timeline [data-path=first]')")
    with studio.watched(what, f"{card('end')}.dataset.status === 'completed'"):
        opened.set()
    return studio, api.rest(run)


FIRST = node("first", "agent", agentId="assistant", promptTemplate="Begin")


def live(api, model, fresh):
    steps = [transform(f"step{index}", value=index) for index in range(1997)]
    watch("2,000 nodes", flow([FIRST, *steps]), api, model, fresh)
    each = foreach("each", list(range(5000)), [transform(f"t{n}", n="{{ loops.each.item }}") for n in range(2)])
    graph = flow([FIRST, each], settings={"maxLoopIterations": 5000, "maxSteps": 20_000})
    studio, run = watch("5,000 items", graph, api, model, fresh)
    studio.click("select a node of 5,000 passes", card("t1"), "one('.panel .data-view')")
    fresh().open(f"open its {run['lastSeq']:,} events", f"/runs/{run['id']}", f"{card('end')}?.dataset.status")


def streaming(api, model, fresh):
    text = "".join(SECTION.format(index) for index in range(200))
    reply = [step for at in range(0, len(text), 150) for step in (text[at : at + 150], Delay(0.02))]
    studio, _ = watch(f"an answer of {len(text) // 1000} kB", flow([FIRST]), api, model, fresh, reply)
    assert studio.page.evaluate("all('.streamed table').length") == 200
    model.answer(text[:20_000])
    run = api.run(flow([foreach("each", list(range(40)), [FIRST])]))
    fresh().open("open a run with 40 answers of 20 kB", f"/runs/{run['id']}", "one('.streamed table')")


def results(api, _model, fresh):
    rows = [{"id": index, "name": f"Buyer {index}", "total": index / 7, "paid": True} for index in range(50_000)]
    nested = [{"id": index, "lines": [{"n": n, "tags": {"a": n}} for n in range(60)]} for index in range(200)]
    graph = flow([transform("rows", rows="{{ inputs.rows }}"), transform("nested", orders="{{ inputs.nested }}")])
    run = api.run(graph, rows=rows, nested=nested)
    (studio := fresh()).open("open a run with 3 MB of inputs", f"/runs/{run['id']}", f"{card('end')}?.dataset.status")
    studio.click("a table of 50,000 rows", card("rows"), "one('.panel .data-table td')")
    with studio.timed("the same as JSON", "one('.panel pre')"):
        studio.page.evaluate(
            "all('.data-view header :is(button, label)').find((it) => it.textContent === 'JSON').click()"
        )
    studio.click("12,000 nested records", card("nested"), "one('.panel .data-view')?.textContent.includes('lines')")


GRAPHS = [("chain", 10), ("chain", 100), ("chain", 300), ("wide", 300), ("chain", 2000), ("wide", 2000)]
PARTS = {
    **{f"{shape}-{count}": partial(editing, shape, count) for shape, count in GRAPHS},
    **{part.__name__: part for part in (first_load, bulk, versions, live, streaming, results, lists)},
}


def main(parts):
    with tempfile.TemporaryDirectory() as folder, closing(ScriptedModel()) as model, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused"}
        with closing(Site(Path(folder), env=env, model="stand-in")) as site:
            api = site.serve()

            def fresh():
                """A page with an empty cache."""
                for context in browser.contexts:
                    context.close()
                page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-US")
                page.add_init_script(HELPERS)
                return TimedStudio(page, api)

            for part in parts:
                print(part)
                PARTS[part](api, model, fresh)


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
