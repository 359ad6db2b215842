import uuid

import pytest


@pytest.fixture
def new_user(api, site):
    def make():
        id = f"user-{uuid.uuid4().hex[:8]}"
        api.act("/api/auth/users", id=id)
        return site.client(api.url, api.act("/api/auth/tokens", name="mcp", userId=id)["token"], id)

    return make


@pytest.fixture
def user(new_user):
    """Their only tools are those that the test publishes."""
    return new_user()
