"""The audit trail. A record is written in the transaction of the change that it records."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from deertrail.jsontext import Json
from deertrail.store.columns import new_id, now
from deertrail.store.tables import audit

SYSTEM = "(system)"
"""The actor of what nobody asked for. No user can have this id."""


def entry(
    actor_id: str, action: str, summary: Json, workflow_id: str | None = None, run_id: str | None = None
) -> dict[str, Any]:
    """The summary holds names, hashes and counts, never secrets or row data."""
    values = (new_id("aud"), now(), actor_id, action, workflow_id, run_id, summary)
    return dict(zip(_COLUMNS, values, strict=True))


def record(
    connection: Connection,
    actor_id: str,
    action: str,
    summary: Mapping[str, Json],
    workflow_id: str | None = None,
    run_id: str | None = None,
) -> None:
    connection.execute(audit.insert(), entry(actor_id, action, summary, workflow_id, run_id))


_COLUMNS = audit.columns.keys()
