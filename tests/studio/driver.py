"""The Studio, as a person with a mouse uses it."""

from playwright.sync_api import expect

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Studio:
    def __init__(self, page, api):
        self.page, self.api = page, api
        self.panel, self.dialog = page.locator(".panel"), page.get_by_role("dialog")
        assert page.request.post(f"{api.url}/api/auth/session", data={"token": api.token}).ok

    def go(self, path):
        self.page.goto(f"{self.api.url}/#{path}")

    def edit(self, graph, name="test"):
        """Opens a new workflow, and returns its id."""
        id = self.api.create(graph, name)
        self.go(f"/workflows/{id}")
        expect(self.page.locator(".card").first).to_be_visible()
        return id

    def watch(self, run):
        self.go(f"/runs/{run['id']}")

    @property
    def id(self):
        """That of the workflow or run on the screen."""
        return self.page.url.partition("#")[2].split("/")[2]

    def draft(self):
        """The graph as the server has it, once everything is saved."""
        expect(self.page.locator(".save-state")).to_have_text("Saved")
        return self.api.read(self.id)["graph"]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def field(self, label, within=None):
        return (within or self.panel).get_by_label(label, exact=True).and_(self.page.locator(":not([role=group])"))

    def card(self, id):
        return self.page.locator(f'.card[data-node="{id}"]')

    def wire(self, source, target):
        return self.page.locator(f'[data-edge="{source}>{target}"]')

    def port(self, id, index=0):
        return self.page.locator(f'.card[data-node="{id}"] ~ .port-output').nth(index)

    def fit(self):
        self.button("Fit to view").click()

    def select(self, id):
        self.fit()
        self.card(id).locator(".card-head").click()
        expect(self.card(id)).to_have_attribute("aria-pressed", "true")

    def add(self, title, id):
        """Clicks in the palette, and gives the new node an id."""
        self.button(title, self.page.get_by_role("navigation", name="Nodes").last).click()
        expect(self.panel.get_by_role("heading", level=2)).to_have_text(title)
        self.rename(self.field("Id"), id)
        expect(self.card(id)).to_be_visible()

    def rename(self, box, name):
        box.fill(name)
        box.press("Enter")

    def menu(self, item, within=None):
        self.button("More actions", within or self.page.locator(".topbar")).click()
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    def drag(self, source, target, by=(0, 0)):
        """From the middle of one element to that of another, and on by so many pixels."""
        source.hover()
        (x, y), (to_x, to_y) = middle(source), middle(target)
        self.page.mouse.down()
        self.page.mouse.move(x + 6, y + 6, steps=2)
        self.page.mouse.move(to_x + by[0], to_y + by[1], steps=4)
        self.page.mouse.up()

    def expect_status(self, status):
        expect(self.panel.locator("> header [role=status]")).to_have_text(status)

    def picture(self):
        """What the canvas and the timeline show of a run."""
        return self.page.evaluate(
            """() => {
                const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
                return {
                    cards: Object.fromEntries(all(".card", ({ dataset }) => [dataset.node, dataset.status])),
                    wires: Object.fromEntries(all("[data-edge]", ({ dataset }) => [dataset.edge, dataset.state])),
                    steps: all(".timeline > li", (step) => step.textContent),
                };
            }"""
        )


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def routes(body):
    """A body's edges, as in `tests.kit.graphs.wired`."""
    return {
        ".".join(filter(None, [edge["source"], edge.get("sourcePort")])) + " " + edge["target"]
        for edge in body["edges"]
    }
