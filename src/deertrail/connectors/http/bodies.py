"""The body of a request, as bytes."""

from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

from deertrail import jsontext
from deertrail.engine.nodes import File
from deertrail.errors import Code, WorkflowError
from deertrail.nodes.http import Payload


def encode(body: Payload | None, secret_fields: Mapping[str, str]) -> tuple[str | None, bytes | None]:
    """Returns the content type and the content. The secret fields replace any of the same name."""
    match body:
        case None:
            return encode(Payload("json", {}), secret_fields) if secret_fields else (None, None)
        case Payload("json", value) if not secret_fields:
            return "application/json", jsontext.encode(value)
        case Payload("json", dict(value)):
            return "application/json", jsontext.encode({**value, **secret_fields})
        case Payload("text", text) if not secret_fields:
            return "text/plain; charset=utf-8", text.encode()
        case Payload("file", file) if not secret_fields:
            return file.mime_type, file.content
        case Payload("form", fields):
            return "application/x-www-form-urlencoded", urlencode(_adding(fields, secret_fields)).encode()
        case Payload("multipart", fields):
            return _multipart(_adding(fields, secret_fields))
    raise WorkflowError(
        Code.TYPE_MISMATCH,
        "The data source adds its secret to the body, so the body must be a JSON object, a form or multipart.",
    )


def _adding(fields: Iterable[tuple[str, str | File]], more: Mapping[str, str]) -> list[tuple[str, str | File]]:
    return [*(field for field in fields if field[0] not in more), *more.items()]


def _multipart(fields: list[tuple[str, str | File]]) -> tuple[str | None, bytes]:
    # httpx writes names as browsers do. aiohttp percent-encodes them, and servers then keep "%E6%8A%A5.pdf".
    import httpx

    parts = [
        (name, (part.name, part.content, part.mime_type) if isinstance(part, File) else (None, part.encode(), None))
        for name, part in fields
    ]
    request = httpx.Request("POST", "/", files=parts)
    return request.headers.get("Content-Type"), request.read()
