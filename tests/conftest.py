"""`api` is the admin's client of a server that tests share. TEST_STORE=postgres or mysql chooses its database."""

import os
from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("tests.kit")

from tests.kit.databases import mysql_database, postgres_database  # noqa: E402, F401
from tests.kit.model import ScriptedModel  # noqa: E402
from tests.kit.remote import Remote  # noqa: E402
from tests.kit.site import Site  # noqa: E402

DEFAULT_STORE = os.environ.get("TEST_STORE", "sqlite")


@pytest.fixture(scope="session")
def model_server():
    with closing(ScriptedModel()) as server:
        yield server


@pytest.fixture
def model(model_server):
    yield model_server
    model_server.reset()


@pytest.fixture(scope="session")
def remote_server():
    with closing(Remote()) as server:
        yield server


@pytest.fixture
def remote(remote_server):
    yield remote_server
    remote_server.reset()


@pytest.fixture(scope="session")
def open_site(tmp_path_factory, model_server):
    """`with open_site(store, **settings) as site`, for fixtures of any scope. Its agents use the scripted model."""

    def open_one(store=DEFAULT_STORE, env=None, **settings):
        env = {"OPENAI_BASE_URL": model_server.url, "OPENAI_API_KEY": "unused"} | (env or {})
        return closing(Site(tmp_path_factory.mktemp("site"), store, env, **{"model": "scripted"} | settings))

    return open_one


@pytest.fixture
def new_site(open_site):
    """Makes sites of the test's own, whose processes it may kill."""
    with ExitStack() as stack:
        yield lambda *args, **settings: stack.enter_context(open_site(*args, **settings))


@pytest.fixture(scope="session")
def site(open_site):
    with open_site() as shared:
        yield shared


@pytest.fixture(scope="session")
def api(site):
    return site.serve()
