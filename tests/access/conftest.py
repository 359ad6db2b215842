"""`admin` is the client of a server that lets HOST_PAGE embed. `person()` gives the client of a new user there."""

import pytest

from tests.access.people import HOST_PAGE, add_person


@pytest.fixture(scope="session")
def company(open_site):
    with open_site(embed__allowed_origins=[HOST_PAGE]) as site:
        yield site


@pytest.fixture(scope="session")
def admin(company):
    return company.serve()


@pytest.fixture(scope="session")
def person(company, admin):
    return lambda **rights: add_person(company, admin, **rights)


@pytest.fixture
def stranger(company, admin):
    """Has no token, and keeps cookies as a browser does."""
    return company.client(admin.url)


@pytest.fixture(scope="session")
def embed(company, admin):
    """`embed(user, workflow_id, "run")` gives the client of a frame."""

    def open_frame(user, workflow_id, *actions):
        ticket = user.act("/api/workflow-embed/tickets", workflowId=workflow_id, origin=HOST_PAGE, actions=actions)
        access = admin.act("/api/workflow-embed/tickets/exchange", ticket=ticket["ticket"], origin=HOST_PAGE)
        return company.client(admin.url, access["accessToken"], user.user_id)

    return open_frame
