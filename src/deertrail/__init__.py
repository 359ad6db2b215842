"""A durable, auditable workflow runtime for AI agents. Each name here is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deertrail.api.mount import Account, mount
    from deertrail.client import Artifact, Client, Event, Question, Run, Version, Workflow
    from deertrail.errors import Code, WorkflowError
    from deertrail.inprocess import Result, run
    from deertrail.settings import Settings

__all__ = [
    "Account",
    "Artifact",
    "Client",
    "Code",
    "Event",
    "Question",
    "Result",
    "Run",
    "Settings",
    "Version",
    "Workflow",
    "WorkflowError",
    "mount",
    "run",
]

_HOMES = {
    "api.mount": ("Account", "mount"),
    "client": ("Artifact", "Client", "Event", "Question", "Run", "Version", "Workflow"),
    "errors": ("Code", "WorkflowError"),
    "inprocess": ("Result", "run"),
    "settings": ("Settings",),
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
