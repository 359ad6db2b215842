import pytest

from tests.coze.canvases import Page


@pytest.fixture(scope="session")
def page(api):
    return Page(api)
