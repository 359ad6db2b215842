import shutil
from functools import partial

import pytest

from tests.agents.helpers import write_files

KEY = "sk-our-own-key-123456"
ENV = {"OPENAI_API_KEY": KEY, "SHOP_TOKEN": "shop-secret-123456"}
PRICES = {"priced": {"input_per_million": 1000, "output_per_million": 2000}}


@pytest.fixture(scope="package")
def site(open_site, tmp_path_factory, remote_server):
    """A server of this folder's own, whose agents and skills the tests change."""
    library = tmp_path_factory.mktemp("library")
    tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": remote_server.url, "LANGSMITH_API_KEY": "x"}
    limits = {"agents__max_tool_rounds": 4, "agents__max_attachment_bytes": 200_000}
    with open_site(env=ENV | tracing, agents__folder=library, agents__prices=PRICES, **limits) as own:
        own.library = library
        yield own


@pytest.fixture(scope="package")
def api(site):
    return site.serve()


@pytest.fixture
def install(site):
    """`install({path: content})` puts files in the server's library for one test."""
    yield partial(write_files, site.library)
    shutil.rmtree(site.library)
    site.library.mkdir()
