"""The API, the Studio and a worker inside another FastAPI application, behind that application's login."""

import asyncio
import inspect
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from deertrail import jsontext
from deertrail.api.app import create_app
from deertrail.api.identify import identify, require_own_page
from deertrail.api.routing import Call
from deertrail.connectors.logins import Login
from deertrail.errors import Code, WorkflowError
from deertrail.monitoring import logs
from deertrail.services import logins
from deertrail.services.access import Actor
from deertrail.services.deps import running
from deertrail.settings import Settings
from deertrail.store.users import TOKEN_PREFIX


@dataclass(frozen=True)
class Account:
    """Someone whom the application has signed in. They become a user here on their first request."""

    name: str
    """Their user id here, which grants and assignees name."""
    id: str | int | None = None
    """What the application knows them by for good, if a name can change or pass to someone else."""
    admin: bool | None = None
    groups: Sequence[str] | None = None
    """None, like `admin`, leaves it to deertrail's own admins."""

    def __post_init__(self) -> None:
        if not isinstance(self.admin, bool | None) or isinstance(self.groups, str):
            raise TypeError("An account's `admin` is True, False or None, and its `groups` are a list of names.")


WhoIs: TypeAlias = Callable[[Request], Account | Awaitable[Account | None] | None]


def mount(
    app: FastAPI,
    prefix: str,
    *,
    login: WhoIs,
    settings: Settings | None = None,
    worker: bool = True,
    accept_tokens: bool = False,
) -> None:
    """Serves deertrail under `prefix`, from the application's start-up to its shutdown.

    `login` says who sent a request, or None. With `accept_tokens`, deertrail's own API and embed tokens count too.
    """
    settings = settings or Settings()
    inner = create_app(settings, _identifier(app, login, accept_tokens))
    own_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(host: Any) -> AsyncIterator[Any]:
        async with own_lifespan(host) as state, running(settings, worker=worker) as deps:
            inner.state.deps = deps
            try:
                with _on_stop_signal(deps.store.hub.close):
                    yield state
            finally:
                del inner.state.deps

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if not hasattr(inner.state, "deps"):
            raise RuntimeError("deertrail starts with the lifespan of the application it is mounted in. Run that.")
        await inner(scope, receive, send)

    app.router.lifespan_context = lifespan
    app.mount(f"/{prefix.strip('/')}", serve)


def _identifier(host: FastAPI, login: WhoIs, accept_tokens: bool) -> Callable[[Call], Awaitable[Actor]]:
    async def by_host(call: Call) -> Actor:
        scheme, _, token = call.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            require_own_page(call)  # A browser adds cookies and Basic credentials whichever page asks.
        elif accept_tokens and token.strip().startswith(TOKEN_PREFIX):
            return await identify(call)
        account = await _ask(login, Request({**call.scope, "app": host}))
        key = jsontext.dumps(["name", account.name] if account.id is None else ["id", str(account.id)])
        groups = None if account.groups is None else list(account.groups)
        actor = await logins.actor_for(call.deps, Login(f"host {key}", account.name, groups, account.admin))
        logs.enter_request(actor.id, call.path_params)
        return actor

    return by_host


async def _ask(login: WhoIs, request: Request) -> Account:
    try:
        found = login(request) if inspect.iscoroutinefunction(login) else await run_in_threadpool(login, request)
        account = await found if inspect.isawaitable(found) else found
    except HTTPException as refusal:
        code = {403: Code.FORBIDDEN}.get(refusal.status_code, Code.UNAUTHENTICATED)
        raise WorkflowError(Code.UNAVAILABLE if refusal.status_code >= 500 else code, str(refusal.detail)) from None
    if account is None:
        raise WorkflowError(Code.UNAUTHENTICATED, "Sign in to the application that this server is part of.")
    if not isinstance(account, Account):
        raise TypeError(f"`login` must return a deertrail.Account or None, not a {type(account).__name__}.")
    return account


@contextmanager
def _on_stop_signal(end_streams: Callable[[], None]) -> Iterator[None]:
    """A server ends the lifespan only once its connections have closed, and an event stream would never close."""
    loop = asyncio.get_running_loop()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {int(number): handler for number in numbers if callable(handler := signal.getsignal(number))}

    def on_signal(number: int, frame: Any) -> None:
        loop.call_soon_threadsafe(end_streams)
        handlers[number](number, frame)

    for number in handlers:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is on_signal:
                signal.signal(number, handler)
