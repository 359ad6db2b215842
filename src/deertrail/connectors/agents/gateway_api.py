"""Calls to a DeerFlow Gateway, as one of its users."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from yarl import URL

from deertrail import jsontext
from deertrail.connectors.agents import wire
from deertrail.connectors.agents.backend import failure
from deertrail.connectors.agents.chat import scrubber_for
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.settings.agents import DeerFlowSettings

_PROMPT = aiohttp.ClientTimeout(sock_connect=wire.CONNECT_SECONDS, sock_read=60)
"""An idle stream gets a comment every 15 s."""


class GatewayApi:
    def __init__(self, settings: DeerFlowSettings, pool: wire.Wire, user_id: str) -> None:
        self._pool = pool
        url = str(settings.url)
        self._base = URL(url.rstrip("/").removesuffix("/api"))
        token = settings.internal_token.get_secret_value().strip() if settings.internal_token else ""
        # The token does not exempt a request from the CSRF check, which any two equal values pass.
        csrf = secrets.token_hex(16)
        self._headers = {"X-DeerFlow-Owner-User-Id": user_id, "X-CSRF-Token": csrf, "Cookie": f"csrf_token={csrf}"}
        if token:
            self._headers["X-DeerFlow-Internal-Token"] = token
        self.scrubber = scrubber_for({"token": token, "url": url})

    @asynccontextmanager
    async def open(
        self, method: str, path: str, headers: dict[str, str] | None = None, **more: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`path` is under /api, and not yet percent-encoded."""
        url = self._base / "api" / path
        try:
            async with self._pool.session.request(
                method,
                url,
                headers=self._headers | (headers or {}),
                timeout=_PROMPT,
                proxy=wire.proxy_for(self._base),
                allow_redirects=False,
                **more,
            ) as response:
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except wire.NETWORK_FAULTS as fault:
            cause = wire.brief(str(fault) or type(fault).__name__, self.scrubber)
            message = f"The connection to the DeerFlow Gateway at {url.origin()} failed: {cause}."
            raise failure(message, retryable=True) from None

    async def json(self, method: str, path: str, body: Json = None) -> Json:
        async with self.open(method, path, json=body) as response:
            content = await response.read()
        try:
            return jsontext.parse(content or b"null")
        except ValueError:
            raise not_a_gateway() from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> WorkflowError:
        message = f"The DeerFlow Gateway answered {response.status}: {await wire.complaint(response, self.scrubber)}."
        if response.status == 401:
            message += " DEERTRAIL_DEERFLOW__INTERNAL_TOKEN must equal the Gateway's DEER_FLOW_INTERNAL_AUTH_TOKEN."
        retryable = wire.is_transient(response.status)
        return WorkflowError(Code.AGENT_FAILED, message, retryable=retryable, details={"status": response.status})


def not_a_gateway() -> WorkflowError:
    return failure("DEERTRAIL_DEERFLOW__URL does not answer as a DeerFlow Gateway does. Check the address.")
