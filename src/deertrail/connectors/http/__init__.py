"""Requests to other systems, under the HTTP policy."""

from typing import Any


def __getattr__(name: str) -> Any:
    # The policy and the source's models are read at start-up, which should not pay for the rest.
    if name != "HttpConnector":
        raise AttributeError(name)
    from deertrail.connectors.http.connector import HttpConnector

    return HttpConnector
