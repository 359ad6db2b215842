from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("tests.faults.orders")

from tests.faults import rigs  # noqa: E402
from tests.faults.crew import Crew  # noqa: E402
from tests.kit.site import STORES  # noqa: E402


@pytest.fixture(scope="module", params=STORES)
def site(request, open_site):
    with open_site(request.param) as opened:
        yield opened


@pytest.fixture(scope="module")
def api(site):
    return site.serve("--no-worker")


@pytest.fixture
def hire(site):
    """`hire((rig, *arguments), …)` gives a crew for the length of the test. `lease` is in seconds."""
    with ExitStack() as stack:

        def hire_crew(*rigged, lease=15, **options):
            site.set(lease_seconds=lease)
            return stack.enter_context(closing(Crew(site, (rigs.brisk,), *rigged, **options)))

        yield hire_crew
