import uuid

import pytest

from tests.kit.client import body_of


@pytest.fixture
def member(site, api):
    """`member(workflow, "run")` is the client of a new user with that grant."""

    def add(workflow=None, *permissions):
        name = api.act("/api/auth/users", id=f"user-{uuid.uuid4().hex[:8]}")["id"]
        if workflow:
            body_of(api.put(f"{workflow}/grants/{name}", json={"permissions": permissions}))
        return site.client(api.url, api.act("/api/auth/tokens", name="test", userId=name)["token"], name)

    return add
