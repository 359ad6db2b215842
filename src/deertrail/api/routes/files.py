from typing import Any
from urllib.parse import quote

from fastapi import Response, UploadFile
from fastapi.responses import StreamingResponse

from deertrail.api.routing import WORKFLOWS, Call, Paging, new_router
from deertrail.services import files
from deertrail.services.files import ArtifactReply, FilePreview
from deertrail.services.replies import Listing

router = new_router(WORKFLOWS, "files")

_BYTES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
}


@router.post("/files", status_code=201)
async def upload_file(call: Call, file: UploadFile) -> ArtifactReply:
    """Give the reply as the value of an input whose schema has `format: file`."""
    return await files.upload(call.deps, call.actor, file.filename or "", file.content_type or "", file.file)


@router.get("/runs/{run_id}/artifacts")
async def list_artifacts(call: Call, run_id: str, page: Paging) -> Listing[ArtifactReply]:
    """The files that the run made."""
    return await files.list_for_run(call.deps, call.actor, run_id, page)


@router.get("/runs/{run_id}/artifacts/{artifact_id}", response_class=Response, responses=_BYTES)
async def download_artifact(call: Call, run_id: str, artifact_id: str) -> Response:
    """A file that the run made or was given."""
    artifact, chunks = await files.download(call.deps, call.actor, run_id, artifact_id)
    plain_name = "".join(char if char.isascii() and char not in "%;" else "_" for char in artifact.name)
    full_name = quote(artifact.name, safe="")
    headers = {
        "Content-Type": artifact.mime_type,
        "Content-Length": str(artifact.size),
        "Content-Disposition": f"attachment; filename=\"{plain_name}\"; filename*=UTF-8''{full_name}",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "private, no-store",
    }
    return StreamingResponse(chunks, headers=headers)


@router.get("/runs/{run_id}/artifacts/{artifact_id}/preview")
async def preview_artifact(call: Call, run_id: str, artifact_id: str) -> FilePreview:
    """The beginning of a PDF, Word, Excel, CSV or text file, as the `extract` node reads it."""
    return await files.preview(call.deps, call.actor, run_id, artifact_id)


@router.delete("/runs/{run_id}/artifacts/{artifact_id}", status_code=204)
async def delete_artifact(call: Call, run_id: str, artifact_id: str) -> None:
    await files.delete(call.deps, call.actor, run_id, artifact_id)
