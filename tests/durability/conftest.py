"""Everything here runs on each of the three databases."""

import pytest

from tests.kit.site import STORES


@pytest.fixture(scope="module", params=STORES)
def store(request):
    return request.param


@pytest.fixture(scope="module")
def site(open_site, store):
    with open_site(store) as opened:
        yield opened


@pytest.fixture(scope="module")
def api(site):
    return site.serve()
