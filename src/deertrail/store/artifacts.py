"""Artifacts' records. One may exist before any run, and belong to several; its bytes are a blob."""

import re
from collections.abc import Collection

import msgspec
from sqlalchemy import Connection, select

from deertrail.filenames import safe_name
from deertrail.jsontext import Json
from deertrail.store.columns import new_id, now
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.tables import artifacts, run_artifacts

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}(; ?charset=[\w-]{1,40})?", re.ASCII)


class Artifact(msgspec.Struct):
    """In column order."""

    id: str
    owner_id: str
    name: str
    mime_type: str
    size: int
    created_at: int

    def to_json(self) -> dict[str, Json]:
        return {"artifactId": self.id, "name": self.name, "mimeType": self.mime_type, "size": self.size}


def new_artifact(owner_id: str, name: str, mime_type: str, size: int) -> Artifact:
    """Both the name and the type are made fit to stand in a header."""
    name = safe_name(name)
    known = _MEDIA_TYPE.match(mime_type)
    return Artifact(new_id("art"), owner_id, name, known[0] if known else "application/octet-stream", size, now())


def add_artifact(connection: Connection, artifact: Artifact) -> None:
    connection.execute(artifacts.insert(), msgspec.structs.asdict(artifact))


def artifacts_by_id(connection: Connection, ids: list[str]) -> dict[str, Artifact]:
    return {row[0]: Artifact(*row) for row in connection.execute(select(artifacts).where(artifacts.c.id.in_(ids)))}


_OF_RUNS = select(artifacts).join_from(run_artifacts, artifacts, artifacts.c.id == run_artifacts.c.artifact_id)


def artifact_of_run(connection: Connection, run_id: str, id: str) -> Artifact | None:
    row = connection.execute(_OF_RUNS.where(run_artifacts.c.run_id == run_id, artifacts.c.id == id)).first()
    return Artifact(*row) if row else None


def made_by_run(connection: Connection, run_id: str, request: PageRequest) -> Page[Artifact]:
    query = _OF_RUNS.where(run_artifacts.c.run_id == run_id, run_artifacts.c.number.is_not(None))
    page = fetch_page(connection, query, artifacts.c.id, request, newest_first=False)
    return Page([Artifact(*row) for row in page.items], page.next_cursor)


def runs_with(connection: Connection, id: str) -> list[str]:
    return list(connection.scalars(select(run_artifacts.c.run_id).where(run_artifacts.c.artifact_id == id).limit(50)))


def give_to_run(connection: Connection, run_id: str, ids: Collection[str]) -> None:
    """The run must be locked."""
    if ids:
        had = connection.scalars(select(run_artifacts.c.artifact_id).where(run_artifacts.c.run_id == run_id))
        if new := set(ids).difference(had):
            connection.execute(run_artifacts.insert(), [{"run_id": run_id, "artifact_id": id} for id in new])


def share_with_run(connection: Connection, source_run_id: str, run_id: str, kept: Collection[int]) -> None:
    """A retry or fork has the files that its source was given, and those made by the executions that it keeps."""
    rows = connection.execute(select(run_artifacts).where(run_artifacts.c.run_id == source_run_id))
    if shared := [row._asdict() | {"run_id": run_id} for row in rows if row.number is None or row.number in kept]:
        connection.execute(run_artifacts.insert(), shared)


def remove_from_run(connection: Connection, run_id: str, id: str) -> bool:
    """Says whether no run has it any longer, so that its blob should go too."""
    connection.execute(select(artifacts.c.id).where(artifacts.c.id == id).with_for_update())
    connection.execute(
        run_artifacts.delete().where(run_artifacts.c.run_id == run_id, run_artifacts.c.artifact_id == id)
    )
    if runs_with(connection, id):
        return False
    connection.execute(artifacts.delete().where(artifacts.c.id == id))
    return True
