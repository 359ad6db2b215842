"""A node's attachments, as the model takes them: images as they are, and documents as text."""

import base64

from deertrail import jsontext
from deertrail.connectors.agents.backend import Attempt, Content
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.nodes.extract import FileReader, ReadOptions
from deertrail.settings.agents import AgentSettings

_IMAGES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


async def attach(attempt: Attempt, settings: AgentSettings) -> tuple[str, Content]:
    """The prompt with the documents' text, and the same with the images. The files are kept for the agent's tools."""
    work, room = attempt.work, settings.max_attachment_bytes
    parts: list[str] = [attempt.task.prompt]
    images: list[Json] = []
    for artifact in attempt.task.attachments:
        try:
            file = await work.open_file(artifact, room)
        except WorkflowError as error:
            raise (_too_large(settings) if error.code is Code.LIMIT_EXCEEDED else error) from None
        attempt.attachments.append(file)
        name = jsontext.dumps(file.name)
        if file.mime_type in _IMAGES:
            parts.append(f"<image name={name} />")
            url = f"data:{file.mime_type};base64,{base64.b64encode(file.content).decode()}"
            images.append({"type": "image_url", "image_url": {"url": url}})
            room -= len(file.content)
        else:
            read = await (await work.use(FileReader)).read(file, ReadOptions())
            text = read.data["text"]
            for warning in read.warnings:
                attempt.warn(f"{file.name}: {warning}")
            parts.append(f"<attachment name={name}>\n{text}\n</attachment>")
            room -= max(len(file.content), len(text))
        if room < 0:
            raise _too_large(settings)
    question = "\n\n".join(parts)
    return question, [{"type": "text", "text": question}, *images] if images else question


def _too_large(settings: AgentSettings) -> WorkflowError:
    return settings.exceeded("max_attachment_bytes", "The attachments have more bytes")
