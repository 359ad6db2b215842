"""Registered databases and APIs."""

import msgspec
from sqlalchemy import Connection, bindparam, or_, select

from deertrail.engine.nodes import DataSource
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.jsontext import Json
from deertrail.store import audit
from deertrail.store.cipher import Cipher
from deertrail.store.direct import Executor
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.permissions import GROUP, User, may_use_source
from deertrail.store.tables import data_sources


class SourceRecord(msgspec.Struct, frozen=True):
    id: str
    name: str
    description: str
    kind: str
    scope: str
    enabled: bool
    config: dict[str, Json]
    secrets: str
    revision: int
    credential_version: int
    created_by: str
    created_at: int
    updated_at: int

    def opened(self, cipher: Cipher) -> DataSource:
        secrets = cipher.open(self.secrets) if self.secrets else {}
        return DataSource(self.id, self.name, self.kind, self.revision, self.credential_version, self.config, secrets)


_BY_ID = select(data_sources).where(data_sources.c.id.in_(bindparam("keys", expanding=True)))


def sources_by_id(connection: Executor, ids: list[str]) -> dict[str, SourceRecord]:
    return {row[0]: SourceRecord(*row) for row in connection.execute(_BY_ID, {"keys": ids})}


def usable(record: SourceRecord | None, id: str, publisher: User | None) -> SourceRecord:
    """The record, if a graph of that publisher's may use it."""
    if record is None or publisher is None or not may_use_source(publisher, record.scope, record.created_by):
        raise not_found("data source", id)
    if not record.enabled:
        raise WorkflowError(Code.FORBIDDEN, f'The data source "{record.name}" is disabled. Enable it, or use another.')
    return record


def page_for(
    connection: Connection, user: User, request: PageRequest, kind: str | None, *, only_enabled: bool
) -> Page[SourceRecord]:
    """The sources that `may_use_source` gives the user."""
    query = select(data_sources)
    if not user.admin:
        scopes = ["global", *(GROUP + group for group in user.groups)]
        query = query.where(or_(data_sources.c.created_by == user.id, data_sources.c.scope.in_(scopes)))
    if kind:
        query = query.where(data_sources.c.kind == kind)
    if only_enabled:
        query = query.where(data_sources.c.enabled)
    page = fetch_page(connection, query, data_sources.c.id, request)
    return Page([SourceRecord(*row) for row in page.items], page.next_cursor)


def add(connection: Connection, record: SourceRecord) -> None:
    connection.execute(data_sources.insert(), msgspec.structs.asdict(record))
    audit.record(connection, record.created_by, "data_source.create", _summary(record))


def replace(connection: Connection, old: SourceRecord, record: SourceRecord, changed: list[str], actor_id: str) -> None:
    """Only over the revision that was read, or one update's secret could end up beside another's address."""
    before = (data_sources.c.id == record.id) & (data_sources.c.revision == old.revision)
    # Secrets that did not change are not written back, since the key may have been rotated meanwhile.
    values = {name: value for name, value in msgspec.structs.asdict(record).items() if value != getattr(old, name)}
    if not connection.execute(data_sources.update().where(before), values).rowcount:
        message = f'The data source "{record.name}" was changed or deleted meanwhile. Read it, and try again.'
        raise WorkflowError(Code.STATE_CONFLICT, message)
    audit.record(connection, actor_id, "data_source.update", _summary(record) | {"changed": changed})


def remove(connection: Connection, record: SourceRecord, actor_id: str) -> None:
    if connection.execute(data_sources.delete().where(data_sources.c.id == record.id)).rowcount:
        audit.record(connection, actor_id, "data_source.delete", _summary(record))


def reseal(connection: Connection, cipher: Cipher) -> tuple[int, list[SourceRecord]]:
    """Encrypts every secret with the newest key. Returns how many, and the sources that no known key opens."""
    query = select(data_sources).where(data_sources.c.secrets != "").order_by(data_sources.c.id).with_for_update()
    records = [SourceRecord(*row) for row in connection.execute(query).all()]
    unreadable = []
    for record in records:
        try:
            sealed = cipher.seal(cipher.open(record.secrets))
        except WorkflowError:
            unreadable.append(record)
        else:
            connection.execute(data_sources.update().where(data_sources.c.id == record.id), {"secrets": sealed})
    resealed = len(records) - len(unreadable)
    audit.record(connection, audit.SYSTEM, "key.rotate", {"dataSources": resealed, "unreadable": len(unreadable)})
    return resealed, unreadable


def _summary(record: SourceRecord) -> dict[str, Json]:
    return {
        "dataSourceId": record.id,
        "name": record.name,
        "kind": record.kind,
        "scope": record.scope,
        "credentialVersion": record.credential_version,
    }
