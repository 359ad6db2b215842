"""What the commands that open the database share."""

import asyncio
import gc
import signal
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_settings import SettingsError

from deertrail.errors import Code, WorkflowError
from deertrail.monitoring import logs
from deertrail.settings import Settings

T = TypeVar("T")


def load_settings(log_level: str = "warning") -> Settings:
    """Also sets the log up, at that level unless the settings name one."""
    try:
        settings = Settings()
    except ValidationError as invalid:
        faults = [f"DEERTRAIL_{'__'.join(map(str, each['loc'])).upper()}: {each['msg']}" for each in invalid.errors()]
        raise WorkflowError(Code.INPUT_INVALID, f"A setting is wrong. {'; '.join(faults)}.") from None
    except (SettingsError, yaml.YAMLError, TypeError, ValueError) as unreadable:
        cause = " ".join(str(unreadable).split())
        raise WorkflowError(Code.INPUT_INVALID, f"The settings cannot be read: {cause}.") from None
    if settings.auth.deerflow_login and not settings.deerflow.url:
        message = "DEERTRAIL_AUTH__DEERFLOW_LOGIN needs the Gateway's address in DEERTRAIL_DEERFLOW__URL."
        raise WorkflowError(Code.INPUT_INVALID, message)
    logs.set_up(settings.log, log_level)
    return settings


def run_async(work: Coroutine[Any, Any, T]) -> T:
    gc.freeze()  # What has been imported stays, so the collector need not look at it again.
    gc.enable()
    # While a thread computes, the event loop waits this long after each of its system calls. The default is 5 ms.
    sys.setswitchinterval(0.001)
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)


def stop_signal() -> asyncio.Event:
    """Set by the first SIGTERM or Ctrl-C. A second one ends the process at once."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    return stop
