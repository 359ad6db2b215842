"""Files over MCP: as text for a model, as bytes for a program, and as a link for a person."""

import base64
import io
import mimetypes
import re
from collections.abc import AsyncIterator

from mcp import types
from pydantic import AnyUrl

from deertrail.api.routing import WORKFLOWS, Call
from deertrail.errors import Code, WorkflowError, not_found
from deertrail.jsontext import Json
from deertrail.services import files
from deertrail.store.artifacts import artifact_of_run

IMAGE_BYTES = 5 * 1024 * 1024

_URI = "deertrail://runs/{runId}/files/{artifactId}"
_URI_PATTERN = re.compile(_URI.format(runId=r"(\w+)", artifactId=r"(\w+)"))
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def with_addresses(call: Call, run_id: str, file: dict[str, Json]) -> dict[str, Json]:
    """Not a resource link: some clients pass those to the model as file URLs, which Chat Completions refuses."""
    auth, id = call.deps.settings.auth, file["artifactId"]
    called = call.base_url.replace(path=call.scope.get("root_path", ""))
    server = str(auth.public_url if "public_url" in auth.model_fields_set else called).rstrip("/")
    url = f"{server}{WORKFLOWS}/runs/{run_id}/artifacts/{id}"
    return file | {"url": url, "resource": _URI.format(runId=run_id, artifactId=id)}


async def upload(call: Call, name: str, text: str | None, encoded: str | None) -> dict[str, Json]:
    if (text is None) == (encoded is None):
        raise WorkflowError(Code.INPUT_INVALID, 'Give either "text" or "base64".')
    try:
        content = (
            text.encode() if text is not None else base64.b64decode("".join((encoded or "").split()), validate=True)
        )
    except ValueError:
        raise WorkflowError(Code.INPUT_INVALID, '"base64" is not valid Base64. Give plain text as "text".') from None
    mime_type = mimetypes.guess_type(name)[0] or ("" if text is None else "text/plain")
    return (await files.upload(call.deps, call.actor, name, mime_type, io.BytesIO(content))).model_dump()


async def for_a_model(call: Call, run_id: str, id: str) -> list[types.ContentBlock]:
    artifact = await call.deps.store.lookup(artifact_of_run, run_id, id)  # Either way on checks the caller's rights.
    if artifact and artifact.mime_type in _IMAGES and artifact.size <= IMAGE_BYTES:
        _, chunks = await files.download(call.deps, call.actor, run_id, id)
        return [types.ImageContent(type="image", mimeType=artifact.mime_type, data=await _base64(chunks))]
    preview = await files.preview(call.deps, call.actor, run_id, id)
    cut = len(preview.text) >= files.PREVIEW_CHARS
    note = f"\n\n[Only the first {files.PREVIEW_CHARS:,} characters are shown.]" if cut else ""
    return [types.TextContent(type="text", text=preview.text + note)]


async def list_resources(_: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def list_templates(_: object) -> types.ListResourceTemplatesResult:
    template = types.ResourceTemplate(
        name="run_file", uriTemplate=_URI, description="The bytes of one of a run's files."
    )
    return types.ListResourceTemplatesResult(resourceTemplates=[template])


async def read_resource(call: Call, uri: str) -> types.ReadResourceResult:
    if not (named := _URI_PATTERN.fullmatch(uri)):
        raise not_found("resource", uri)
    artifact, chunks = await files.download(call.deps, call.actor, named[1], named[2])
    if artifact.size > (limits := call.deps.settings.limits).max_result_bytes:
        raise limits.exceeded("max_result_bytes", "Download this file from its url: it has more bytes")
    content = types.BlobResourceContents(uri=AnyUrl(uri), mimeType=artifact.mime_type, blob=await _base64(chunks))
    return types.ReadResourceResult(contents=[content])


async def _base64(chunks: AsyncIterator[bytes]) -> str:
    return base64.b64encode(b"".join([chunk async for chunk in chunks])).decode()
