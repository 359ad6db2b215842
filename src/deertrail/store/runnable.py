"""Finding a published workflow when all that is known is a hash of its id."""

import hashlib

from sqlalchemy import Connection, select

from deertrail.store.permissions import User
from deertrail.store.tables import workflows
from deertrail.store.workflows import visible_to


def short_key(workflow_id: str) -> str:
    return hashlib.sha256(workflow_id.encode()).hexdigest()[:10]


def id_by_short_key(connection: Connection, user: User, key: str) -> str | None:
    query = select(workflows.c.id).where(visible_to(user), workflows.c.latest_version_id.is_not(None))
    return next((id for id in connection.scalars(query).all() if short_key(id) == key), None)
