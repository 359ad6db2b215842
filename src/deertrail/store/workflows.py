"""Workflows, their drafts, their grants and their versions."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, bindparam, func, or_, select, true, type_coerce

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.store.columns import now
from deertrail.store.direct import Executor
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.permissions import Permission, User, permissions_on
from deertrail.store.tables import drafts, grants, versions, workflows

WorkflowStatus = Literal["draft", "active", "archived"]


class Workflow(msgspec.Struct):
    id: str
    name: str
    description: str
    owner_id: str
    status: WorkflowStatus
    draft_revision: int
    latest_version_id: str | None
    latest_version_number: int
    created_at: int
    updated_at: int
    grants: dict[str, list[Permission]] = {}
    """Only those of the users for whom it was looked up: a workflow may have thousands."""

    def permissions_of(self, user: User) -> frozenset[Permission]:
        return permissions_on(user, self.owner_id, self.grants)


class Draft(msgspec.Struct):
    revision: int
    graph: dict[str, Json]
    canvas: Json


class Version(msgspec.Struct):
    id: str
    workflow_id: str
    version_number: int | None
    graph_hash: str
    published_by: str
    published_at: int
    change_note: str | None
    runtimes: dict[str, str]
    graph: dict[str, Json] = {}
    """Left out of lists."""


class Interface(msgspec.Struct, rename="camel"):
    """What a version takes and gives."""

    input_schema: dict[str, Json] = {}
    output_schema: dict[str, Json] = {}


_KEYS = bindparam("keys", type_=workflows.c.id.type, expanding=True)
_SUBJECTS = bindparam("subjects", type_=grants.c.subject.type, expanding=True)
_SUBJECTS_AT_ONCE = 10_000
_BY_ID = (
    select(workflows, grants.c.subject, grants.c.permissions)
    .outerjoin_from(workflows, grants, (grants.c.workflow_id == workflows.c.id) & grants.c.subject.in_(_SUBJECTS))
    .where(workflows.c.id.in_(_KEYS))
)
_GRAPH_TEXTS = select(versions.c.id, type_coerce(versions.c.graph, Text)).where(versions.c.id.in_(_KEYS))
_GRAPHS_AT_ONCE = 50
_read_interface = msgspec.json.Decoder(Interface).decode


def workflows_by_id(connection: Executor, ids: list[str], subjects: list[str]) -> dict[str, Workflow]:
    """With the grants of those subjects, of which there is at least one."""
    found: dict[str, Workflow] = {}
    for first in range(0, len(subjects), _SUBJECTS_AT_ONCE):
        keys = {"keys": ids, "subjects": subjects[first : first + _SUBJECTS_AT_ONCE]}
        for *columns, subject, permissions in connection.execute(_BY_ID, keys):
            workflow = found.setdefault(columns[0], Workflow(*columns))
            if subject is not None:
                workflow.grants[subject] = permissions
    return found


def visible_to(user: User) -> ColumnElement[bool]:
    granted = select(grants.c.workflow_id).where(grants.c.subject.in_(user.subjects))
    return true() if user.admin else or_(workflows.c.owner_id == user.id, workflows.c.id.in_(granted))


def list_workflows(
    connection: Connection, user: User, only_id: str | None, statuses: Sequence[str], text: str, request: PageRequest
) -> Page[Workflow]:
    query = select(workflows).where(visible_to(user), workflows.c.status.in_(statuses))
    if only_id:
        query = query.where(workflows.c.id == only_id)
    if text:
        stored = jsontext.dumps(text.lower())[1:-1]
        prose = (func.lower(type_coerce(column, Text)) for column in (workflows.c.name, workflows.c.description))
        query = query.where(or_(*(column.contains(stored, autoescape=True) for column in prose)))
    page = fetch_page(connection, query, workflows.c.id, request)
    found = {row[0]: Workflow(*row) for row in page.items}
    own = select(grants).where(grants.c.subject.in_(user.subjects), grants.c.workflow_id.in_(found))
    for id, subject, permissions in connection.execute(own):
        found[id].grants[subject] = permissions
    return Page(list(found.values()), page.next_cursor)


def add_workflow(connection: Connection, workflow: Workflow, graph: Json, canvas: Json) -> None:
    connection.execute(workflows.insert(), {name: getattr(workflow, name) for name in workflows.columns.keys()})  # noqa: SIM118
    connection.execute(drafts.insert(), {"workflow_id": workflow.id, "graph": graph, "canvas": canvas})


def change_workflow(connection: Connection, id: str, **changes: Any) -> None:
    connection.execute(workflows.update().where(workflows.c.id == id).values(updated_at=now(), **changes))


def get_draft(connection: Connection, id: str) -> Draft:
    query = select(workflows.c.draft_revision, drafts.c.graph, drafts.c.canvas).where(
        workflows.c.id == id, drafts.c.workflow_id == id
    )
    return Draft(
        *connection.execute(query.select_from(workflows.join(drafts, drafts.c.workflow_id == workflows.c.id))).one()
    )


def save_draft_if_at(connection: Connection, id: str, revision: int, graph: Json, canvas: Json) -> int:
    """Returns the new revision."""
    unchanged = workflows.update().where(workflows.c.id == id, workflows.c.draft_revision == revision)
    if not connection.execute(unchanged.values(draft_revision=revision + 1, updated_at=now())).rowcount:
        current = connection.scalar(select(workflows.c.draft_revision).where(workflows.c.id == id))
        message = f"The draft is at revision {current}, not {revision}: someone has saved it. Reload it or save a copy."
        raise WorkflowError(Code.DRAFT_CONFLICT, message, details={"currentRevision": current})
    connection.execute(drafts.update().where(drafts.c.workflow_id == id).values(graph=graph, canvas=canvas))
    return revision + 1


def _lock(connection: Connection, id: str) -> int:
    query = select(workflows.c.latest_version_number).where(workflows.c.id == id).with_for_update()
    return int(connection.execute(query).scalar_one())


def add_version(connection: Connection, version: Version) -> Version:
    """Gives the version the next number, and makes it the latest."""
    version.version_number = _lock(connection, version.workflow_id) + 1
    latest = {"latest_version_id": version.id, "latest_version_number": version.version_number}
    change_workflow(connection, version.workflow_id, status="active", **latest)
    connection.execute(versions.insert(), msgspec.structs.asdict(version))
    return version


def add_snapshot(connection: Connection, version: Version) -> None:
    """A snapshot's id comes from its content, so running an unchanged draft again stores nothing."""
    _lock(connection, version.workflow_id)
    # Its time is renewed, since retention deletes a snapshot that has long gone unused.
    if not connection.execute(versions.update().where(versions.c.id == version.id).values(published_at=now())).rowcount:
        connection.execute(versions.insert(), msgspec.structs.asdict(version))


def get_version(connection: Connection, id: str) -> Version | None:
    row = connection.execute(select(versions).where(versions.c.id == id)).first()
    return Version(*row) if row else None


def get_numbered_version(connection: Connection, workflow_id: str, number: int) -> Version | None:
    query = select(versions).where(versions.c.workflow_id == workflow_id, versions.c.version_number == number)
    row = connection.execute(query).first()
    return Version(*row) if row else None


def interfaces(connection: Connection, version_ids: list[str]) -> dict[str, Interface]:
    """The rest of each graph is skipped, not decoded."""
    return {
        id: _read_interface(text)
        for first in range(0, len(version_ids), _GRAPHS_AT_ONCE)
        for id, text in connection.execute(_GRAPH_TEXTS, {"keys": version_ids[first : first + _GRAPHS_AT_ONCE]})
    }


def list_versions(connection: Connection, workflow_id: str, request: PageRequest) -> Page[Version]:
    query = select(*list(versions.columns)[:-1]).where(
        versions.c.workflow_id == workflow_id, versions.c.version_number.is_not(None)
    )
    page = fetch_page(connection, query, versions.c.version_number, request)
    return Page([Version(*row) for row in page.items], page.next_cursor)


def list_grants(connection: Connection, workflow_id: str, request: PageRequest) -> Page[tuple[str, list[Permission]]]:
    query = select(grants.c.subject, grants.c.permissions).where(grants.c.workflow_id == workflow_id)
    page = fetch_page(connection, query, grants.c.subject, request, newest_first=False)
    return Page([(row.subject, row.permissions) for row in page.items], page.next_cursor)


def get_grant(connection: Connection, workflow_id: str, subject: str) -> list[Permission]:
    """The name is compared here, since MySQL takes it to be the same with spaces at its end."""
    workflow = workflows_by_id(connection, [workflow_id], [subject]).get(workflow_id)
    return workflow.grants.get(subject, []) if workflow else []


def set_grant(connection: Connection, workflow_id: str, subject: str, permissions: Sequence[Permission]) -> None:
    """With no permissions, the grant is removed."""
    _lock(connection, workflow_id)
    connection.execute(grants.delete().where(grants.c.workflow_id == workflow_id, grants.c.subject == subject))
    if permissions:
        connection.execute(
            grants.insert(), {"workflow_id": workflow_id, "subject": subject, "permissions": permissions}
        )
