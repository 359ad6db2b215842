"""Real Chromium on the built Studio. Any script error or breach of the content security policy fails a test."""

import shutil
import socket
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from deertrail.api.studio import BUNDLE
from tests.kit.needs import missing
from tests.studio.driver import CHROMIUM_FLAGS, Studio

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    """One a module, because Playwright keeps an event loop running that async tests must not meet."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    if not (BUNDLE / "index.html").is_file():
        missing("The Studio's bundle (make studio)")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)) as it,
    ):
        yield it


@pytest.fixture(scope="session")
def host_sockets():
    """The addresses of the two pages that may embed the Studio."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        yield first, second


@pytest.fixture(scope="session")
def studio_site(open_site, host_sockets):
    origins = [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in host_sockets]
    with open_site(embed__allowed_origins=origins) as site:
        yield site


@pytest.fixture(scope="session")
def api(studio_site):
    return studio_site.serve()


def is_breach(line):
    """Chromium also reports its own attempts to carry a style along when highlighted text is typed over."""
    return "Content Security Policy" in line.text and not (
        "style attributes" in line.text and "/assets/" not in line.location["url"]
    )


@pytest.fixture
def new_page(browser):
    contexts, faults = [], []

    def open_page(**options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1440, "height": 900}, "locale": "en-US"} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: is_breach(line) and faults.append(f"{line.text} {line.location}"))
        return page

    open_page.faults = faults
    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def open_studio(new_page):
    """Signs a client's user in, in a browser profile of their own."""
    return lambda client, **options: Studio(new_page(**options), client)


@pytest.fixture
def studio(open_studio, api):
    return open_studio(api)


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE sales (year TEXT, country TEXT, revenue INTEGER, buyer TEXT)")
        rows = [("2026", "Norway", 120, "a"), ("2026", "Chile", 80, "b"), ("2025", "Kenya", 95, "c")]
        database.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", rows)
    return path
