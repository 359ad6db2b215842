from contextlib import closing

import pytest

from tests.http.calls import register
from tests.http.peer import Peer


@pytest.fixture
def peer():
    with closing(Peer()) as server:
        yield server


@pytest.fixture
def stranger():
    """Another origin."""
    with closing(Peer()) as server:
        yield server


@pytest.fixture
def source(api, peer):
    return register(api, peer.url)
