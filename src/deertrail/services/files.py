"""Uploads and artifacts."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, BinaryIO

from pydantic import Field
from sqlalchemy import Connection

from deertrail.engine.nodes import File
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.graph.schemas import Schema
from deertrail.graph.strict import spell
from deertrail.jsontext import Json
from deertrail.nodes.extract import FileReader, ReadOptions
from deertrail.services.access import Actor, RunAccess, run_for
from deertrail.services.deps import Deps
from deertrail.services.replies import Listing, Reply, listing
from deertrail.store import artifacts, audit, questions
from deertrail.store.artifacts import Artifact
from deertrail.store.paging import Page, PageRequest
from deertrail.store.permissions import RUNNER
from deertrail.store.runs import ENDED

PREVIEW_FILE_BYTES = 20 * 1024 * 1024
PREVIEW_CHARS = 100_000
PREVIEW_ROWS = 200
PREVIEW_SECONDS = 20


class FilePreview(Reply):
    text: str
    rows: list[dict[str, Any]] | None
    truncated: bool


class ArtifactReply(Reply):
    id: str = Field(serialization_alias="artifactId")
    name: str
    mime_type: str
    size: int


async def upload(deps: Deps, actor: Actor, name: str, mime_type: str, content: BinaryIO) -> ArtifactReply:
    if actor.confinement and "run" not in actor.confinement.actions:
        raise WorkflowError(Code.FORBIDDEN, 'This page was not given the action "run", so it has no use for files.')
    artifact = artifacts.new_artifact(actor.id, name, mime_type, content.seek(0, os.SEEK_END))
    if artifact.size > deps.settings.limits.max_upload_bytes:
        raise deps.settings.limits.exceeded("max_upload_bytes", "The file has more bytes")
    content.seek(0)
    await deps.store.blobs.put(artifact.id, content)

    def add(connection: Connection) -> None:
        artifacts.add_artifact(connection, artifact)
        audit.record(connection, actor.id, "artifact.create", {"artifactId": artifact.id, "size": artifact.size})

    await deps.store.write(add)
    return ArtifactReply.model_validate(artifact)


async def admit_files(deps: Deps, actor: Actor, schema: Schema, values: Json) -> list[str]:
    """Checks the caller's right to each file in the values, and puts its true name, type and size there."""
    given = list(schema.files(values))
    if not given:
        return []
    limits = deps.settings.limits
    if len(given) > limits.max_artifacts:
        raise limits.exceeded("max_artifacts", "The run would have more files")
    found = await deps.store.read(artifacts.artifacts_by_id, [file["artifactId"] for _, file in given])
    for place, file in given:
        artifact = found.get(file["artifactId"])
        if artifact is None or not await _may_take(deps, actor, artifact):
            message = f"{spell(place)} names no file that you may use. Upload one at POST /api/workflows/files."
            raise WorkflowError(Code.INPUT_INVALID, message)
        file.update(artifact.to_json())
    return list(found)


async def _may_take(deps: Deps, actor: Actor, artifact: Artifact) -> bool:
    run_ids = await deps.store.read(artifacts.runs_with, artifact.id)
    if not run_ids:
        return artifact.owner_id == actor.id
    for run_id in run_ids:
        with suppress(WorkflowError):
            if (await run_for(deps, actor, run_id)).viewer.sees(RUNNER):
                return True
    return False


async def list_for_run(deps: Deps, actor: Actor, run_id: str, request: PageRequest) -> Listing[ArtifactReply]:
    access = await run_for(deps, actor, run_id)
    page = await deps.store.read(artifacts.made_by_run, run_id, request) if access.viewer.sees(RUNNER) else Page([])
    return listing(Listing[ArtifactReply], page, ArtifactReply.model_validate)


async def download(deps: Deps, actor: Actor, run_id: str, id: str) -> tuple[Artifact, AsyncIterator[bytes]]:
    access = await run_for(deps, actor, run_id, as_assignee=True)
    if not (access.viewer.sees(RUNNER) or await _is_attached_for(deps, access, id)):
        if not access.viewer.permissions:
            raise not_found("run", run_id)
        raise WorkflowError(
            Code.FORBIDDEN, "A run's files are for whoever started it, and need view_sensitive_output otherwise."
        )
    artifact = await _of_run(deps, run_id, id)
    await deps.store.write(audit.record, actor.id, "artifact.download", {"artifactId": id}, access.workflow.id, run_id)
    return artifact, await deps.store.blobs.stream(id)


async def preview(deps: Deps, actor: Actor, run_id: str, id: str) -> FilePreview:
    artifact, chunks = await download(deps, actor, run_id, id)
    if artifact.size > PREVIEW_FILE_BYTES:
        raise WorkflowError(Code.INPUT_INVALID, "The file is too large to preview. Download it.")
    file = File(artifact.name, artifact.mime_type, b"".join([chunk async for chunk in chunks]))
    reader = await deps.connectors.use(FileReader)
    try:
        data = (await asyncio.wait_for(reader.read(file, ReadOptions()), PREVIEW_SECONDS)).data
    except TimeoutError:
        raise WorkflowError(Code.TIMEOUT, "The file takes too long to preview. Download it.") from None
    text, rows = data["text"], data.get("rows")
    truncated = len(text) > PREVIEW_CHARS or len(rows or ()) > PREVIEW_ROWS
    return FilePreview(text=text[:PREVIEW_CHARS], rows=rows and rows[:PREVIEW_ROWS], truncated=truncated)


async def _is_attached_for(deps: Deps, access: RunAccess, id: str) -> bool:
    return any(
        access.viewer.may_answer(question.assignees.split())
        and any(file["artifactId"] == id for file in question.body["attachments"])
        for question in await deps.store.read(questions.open_questions, access.run.id)
    )


async def delete(deps: Deps, actor: Actor, run_id: str, id: str) -> None:
    """The file leaves this run. Its bytes go once no other run has it."""
    access = await run_for(deps, actor, run_id)
    access.require_steering()
    await _of_run(deps, run_id, id)
    if access.run.status not in ENDED:
        raise WorkflowError(Code.STATE_CONFLICT, "The run may still need this file. Delete it once the run has ended.")

    def remove(connection: Connection) -> bool:
        audit.record(connection, actor.id, "artifact.delete", {"artifactId": id}, access.workflow.id, run_id)
        return artifacts.remove_from_run(connection, run_id, id)

    if await deps.store.write(remove):
        await deps.store.blobs.delete(id)


async def _of_run(deps: Deps, run_id: str, id: str) -> Artifact:
    if artifact := await deps.store.lookup(artifacts.artifact_of_run, run_id, id):
        return artifact
    raise not_found("file", id)
