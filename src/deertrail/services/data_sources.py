"""Registering databases and APIs, and looking into them."""

import hashlib

import msgspec

from deertrail.connectors.http import policy, urls
from deertrail.connectors.sql.source import DEFAULT_PORTS
from deertrail.engine.nodes import DataSource
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.jsontext import Json
from deertrail.nodes.sql_read import SqlReader
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, listing
from deertrail.services.source_models import (
    SECRET_FIELDS,
    Introspection,
    Label,
    QueryIssue,
    QueryValidation,
    SourceDetail,
    SourceEntry,
    take_apart,
)
from deertrail.store import audit, data_sources
from deertrail.store.columns import new_id, now
from deertrail.store.data_sources import SourceRecord
from deertrail.store.paging import PageRequest
from deertrail.store.permissions import may_change_source, may_register_sources, may_use_source

# What a reply holds besides the source's own fields. It is ignored in an update, so that a reply can be sent back.
_REPORTED = (
    *("id", "revision", "createdBy", "createdAt", "updatedAt"),
    *("hasSecrets", "credentialVersion", "canChange", "warnings"),
)


async def create(deps: Deps, actor: Actor, fields: dict[str, Json], id: str | None = None) -> SourceDetail:
    _require_manager(actor)
    label, config, secrets = take_apart(fields)
    record = SourceRecord(
        id=id or new_id("ds"),
        **_label_fields(label),
        kind=fields["kind"],
        config=config,
        secrets=deps.store.cipher.seal(secrets) if secrets else "",
        revision=1,
        credential_version=1,
        created_by=actor.id,
        created_at=(created_at := now()),
        updated_at=created_at,
    )
    warnings = await _vet(deps, record)
    await deps.store.write(data_sources.add, record)
    return _detail(record, actor, warnings)


async def update(deps: Deps, actor: Actor, id: str, changes: dict[str, Json]) -> SourceDetail:
    """A field that is left out stays as it is, and null takes it back to its default."""
    before = await _changeable(deps, actor, id)
    label, config, given_secrets = take_apart(_merged(before, changes))
    record = msgspec.structs.replace(
        before, **_label_fields(label), config=config, revision=before.revision + 1, updated_at=now()
    )
    touched = [name for name in SECRET_FIELDS if name in changes]
    moved = _address(record) != _address(before)
    if moved or touched:
        kept = _untouched_secrets(deps, before, touched)
        if moved and kept:
            names = " and ".join(f'"{name}"' for name in kept)
            message = f"A stored secret is never sent to a new address. Give {names} again, or null to remove it."
            raise WorkflowError(Code.INPUT_INVALID, message, details={"missing": list(kept)})
        if touched and (given_secrets or before.secrets):
            sealed = deps.store.cipher.seal(secrets) if (secrets := kept | given_secrets) else ""
            record = msgspec.structs.replace(record, secrets=sealed, credential_version=before.credential_version + 1)
    # A source that is broken, or whose key is lost, can still be renamed and disabled.
    warnings = await _vet(deps, record) if touched or config != before.config else []
    old, new = _written(before), _written(record)
    changed = [name for name in old | new if old.get(name) != new.get(name)] + touched
    await deps.store.write(data_sources.replace, before, record, changed, actor.id)
    await _close_connections(deps, record)
    return _detail(record, actor, warnings)


async def delete(deps: Deps, actor: Actor, id: str) -> None:
    record = await _changeable(deps, actor, id)
    await deps.store.write(data_sources.remove, record, actor.id)
    await _close_connections(deps, record)


async def get(deps: Deps, actor: Actor, id: str) -> SourceDetail:
    actor.require_unconfined()
    return _detail(await _visible(deps, actor, id), actor)


async def list_all(deps: Deps, actor: Actor, kind: str | None, request: PageRequest) -> Listing[SourceDetail]:
    actor.require_unconfined()
    page = await deps.store.read(data_sources.page_for, actor.user, request, kind, only_enabled=False)
    return listing(Listing[SourceDetail], page, lambda record: _detail(record, actor))


async def list_usable(deps: Deps, actor: Actor, kind: str | None, request: PageRequest) -> Listing[SourceEntry]:
    actor.require_editor()
    page = await deps.store.read(data_sources.page_for, actor.user, request, kind, only_enabled=True)
    return listing(
        Listing[SourceEntry], page, lambda each: SourceEntry.model_validate(_written(each) | {"dataSourceId": each.id})
    )


async def introspect(deps: Deps, actor: Actor, id: str) -> Introspection:
    source = await _open_for_inspection(deps, actor, id, "data_source.introspect", {})
    reader = await deps.connectors.use(SqlReader)
    return Introspection.model_validate(await reader.introspect(source))


async def validate_query(
    deps: Deps, actor: Actor, id: str, statement: str, parameters: dict[str, Json] | None
) -> QueryValidation:
    """A fault of the statement is reported in the reply. Any other, such as a database that is down, is raised."""
    summary = {"statementHash": hashlib.sha256(statement.encode()).hexdigest(), "parameterNames": [*(parameters or ())]}
    source = await _open_for_inspection(deps, actor, id, "data_source.validate_query", summary)
    reader = await deps.connectors.use(SqlReader)
    try:
        return QueryValidation.model_validate(await reader.validate_query(source, statement, parameters))
    except WorkflowError as error:
        if error.retryable or error.code not in (Code.SQL_POLICY_DENIED, Code.SQL_FAILED):
            raise
        return QueryValidation(valid=False, issues=[QueryIssue(code=error.code, message=error.message)])


async def rotate_key(deps: Deps) -> tuple[int, list[SourceRecord]]:
    """Returns how many sources are now under the newest key, and those that no known key opens."""
    if deps.settings.secret_key is None:
        deps.store.cipher.generate_next_key()
    return await deps.store.write(data_sources.reseal, deps.store.cipher)


def _may_change(actor: Actor, record: SourceRecord) -> bool:
    return actor.confinement is None and may_change_source(actor.user, record.created_by)


def _require_manager(actor: Actor) -> None:
    actor.require_unconfined()
    if not may_register_sources(actor.user):
        message = 'This needs the permission "manage_data_source". Ask an admin for it.'
        raise WorkflowError(Code.FORBIDDEN, message, details={"missing": ["manage_data_source"]})


async def _visible(deps: Deps, actor: Actor, id: str) -> SourceRecord:
    record = await deps.store.find_source(id)
    if record is None or not may_use_source(actor.user, record.scope, record.created_by):
        raise not_found("data source", id)
    return record


async def _changeable(deps: Deps, actor: Actor, id: str) -> SourceRecord:
    actor.require_unconfined()
    record = await _visible(deps, actor, id)
    _require_manager(actor)
    if not _may_change(actor, record):
        raise WorkflowError(Code.FORBIDDEN, "Only admins and whoever registered a data source may change it.")
    return record


async def _open_for_inspection(deps: Deps, actor: Actor, id: str, action: str, summary: dict[str, Json]) -> DataSource:
    actor.require_editor()
    record = await _visible(deps, actor, id)
    if not _may_change(actor, record):
        data_sources.usable(record, id, actor.user)
    await deps.store.write(audit.record, actor.id, action, {"dataSourceId": id, **summary})
    return record.opened(deps.store.cipher)


def _merged(record: SourceRecord, changes: dict[str, Json]) -> dict[str, Json]:
    if changes.get("kind", record.kind) != record.kind:
        raise WorkflowError(Code.INPUT_INVALID, "A data source's kind cannot be changed. Register a new one.")
    fields = _written(record)
    shown = {field.alias for field in SourceDetail.model_fields.values()}
    for name, value in changes.items():
        if name in _REPORTED or (value is None and name in shown):
            fields.pop(name, None)
        elif name == "connection" and isinstance(value, dict):
            fields[name] = fields.get(name, {}) | value
        else:
            fields[name] = value
    return fields


def _untouched_secrets(deps: Deps, record: SourceRecord, touched: list[str]) -> dict[str, Json]:
    try:
        stored = record.opened(deps.store.cipher).secrets
    except WorkflowError:
        if not touched:
            raise
        return {}  # The key is lost, and entering the secret again is the remedy.
    return {name: value for name, value in stored.items() if name not in touched}


def _address(record: SourceRecord) -> tuple[object, ...]:
    """Where the source's secrets are sent."""
    if record.kind == "http":
        return (str(urls.parse(record.config["baseUrl"])).rstrip("/"),)
    connection = record.config["connection"]
    return connection.get("host"), connection.get("port") or DEFAULT_PORTS.get(record.kind)


async def _vet(deps: Deps, record: SourceRecord) -> list[str]:
    if record.kind != "http":
        return await (await deps.connectors.use(SqlReader)).vet(record.opened(deps.store.cipher))
    try:
        policy.check_host(urls.parse(record.config["baseUrl"]).host, deps.settings.http)
    except WorkflowError as refusal:
        return [refusal.message]
    return []


async def _close_connections(deps: Deps, record: SourceRecord) -> None:
    if record.kind != "http":
        await (await deps.connectors.use(SqlReader)).forget(record.id)


def _label_fields(of: Label | SourceRecord) -> dict[str, Json]:
    return {name: getattr(of, name) for name in Label.model_fields}


def _written(record: SourceRecord) -> dict[str, Json]:
    """The source as an admin would write it, without its secrets."""
    return {**_label_fields(record), "kind": record.kind, **record.config}


def _detail(record: SourceRecord, actor: Actor, warnings: list[str] | None = None) -> SourceDetail:
    can_change = _may_change(actor, record)
    shown = msgspec.structs.asdict(record) | record.config
    return SourceDetail.model_validate(
        shown
        | {"hasSecrets": bool(record.secrets), "canChange": can_change, "warnings": warnings or []}
        | ({} if can_change else {"connection": None})
    )
