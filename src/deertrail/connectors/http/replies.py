"""What an answer becomes: JSON, text, a file or an error, with no stored secret left in it."""

import codecs
import mimetypes
import re
import time
from email.message import Message
from email.utils import collapse_rfc2231_value, mktime_tz, parsedate_tz
from functools import lru_cache
from http.client import responses
from typing import Literal, NamedTuple
from urllib.parse import unquote

from deertrail import jsontext
from deertrail.connectors.http.wire import Answer
from deertrail.connectors.scrub import Scrubber
from deertrail.engine.nodes import File
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json
from deertrail.nodes.http import HttpReply, ResponseType

_JSON = re.compile(r"\w+/(x-|.+\+)?json")
_TEXT = re.compile(r"text/.*|application/(xml|.+\+xml|(x-)?(javascript|yaml|ndjson|www-form-urlencoded)|jsonl|csv)")
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
_CHARSET = re.compile(r';\s*charset\s*=[ "]*([^ ";]+)', re.IGNORECASE)
# Servers that declare a national charset commonly use its later extensions.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949", "ascii": "utf-8"}
_NOT_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
_PREVIEW_LENGTH = 2000


class _ContentType(NamedTuple):
    media_type: str
    kind: Literal["json", "text"] | None
    charset: str
    codec: str | None


@lru_cache(maxsize=256)
def _content_type(header: str) -> _ContentType:
    media_type = header.partition(";")[0].strip().lower()
    charset = declared[1] if (declared := _CHARSET.search(header)) else "UTF-8"
    try:
        codec = None if (name := codecs.lookup(charset).name) in _NOT_CHARSETS else _SUPERSETS.get(name, name)
    except (LookupError, ValueError):
        codec = None
    if _JSON.fullmatch(media_type):
        return _ContentType(media_type, "json", charset, codec)
    return _ContentType(media_type, "text" if _TEXT.fullmatch(media_type) else None, charset, codec)


def _type_of(answer: Answer) -> _ContentType:
    return _content_type(answer.headers.get("Content-Type", "")[:1000])


def read(answer: Answer, wanted: ResponseType, scrubber: Scrubber, max_depth: int) -> HttpReply:
    headers: dict[str, str] = {}
    for raw_name, raw_value in answer.headers.items():
        name, value = scrubber.text(raw_name).lower(), scrubber.text(jsontext.clean_text(raw_value))
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    reply = HttpReply(answer.status, headers, None, [])
    kind = _kind(answer) if wanted == "auto" else wanted
    if kind == "file":
        reply.body = _file(answer, scrubber, reply.warnings)
    elif kind == "text":
        reply.body = scrubber.text(_text(answer))
    elif kind == "json" and (text := _text(answer)).strip():
        try:
            reply.body = scrubber.json(jsontext.parse(text, max_depth))
        except ValueError as error:
            fault = f"{answer.target.host} answered {answer.status}, but not with valid JSON: {error}."
            # An API that labels a plain "OK" as JSON has still done its work. Broken JSON must not pass for text.
            if wanted == "json" or text.lstrip().startswith(("{", "[")):
                raise WorkflowError(Code.HTTP_FAILED, f'{fault} "responseType": "text" reads it as it is.') from None
            reply.body = scrubber.text(text)
            reply.warnings.append(scrubber.text(f"{fault} The body is given as text."))
    return reply


def _kind(answer: Answer) -> str | None:
    media_type, kind, _, _ = _type_of(answer)
    if kind != "json" and answer.headers.get("Content-Disposition", "").lower().startswith("attachment"):
        return "file" if answer.content else None
    if kind or not answer.content:
        return kind
    return "file" if media_type else "text"


def _text(answer: Answer) -> str:
    _, _, charset, codec = _type_of(answer)
    try:
        if codec:
            return answer.content.decode(codec).removeprefix("\ufeff")
    except (LookupError, ValueError):
        pass
    raise WorkflowError(
        Code.HTTP_FAILED,
        f"{answer.target.host} answered {answer.status}, but its text cannot be read as {charset[:40]!a}. "
        'Set "responseType" to "file", and read that with an extract node and its "encoding".',
    )


def _file(answer: Answer, scrubber: Scrubber, warnings: list[str]) -> File:
    media_type = scrubber.text(_type_of(answer).media_type)
    if not _MEDIA_TYPE.fullmatch(media_type):
        media_type = "application/octet-stream"
    content = scrubber.bytes(answer.content)
    if content != answer.content:
        warnings.append("The file held a stored secret, which was replaced by ***.")
    return File(_file_name(answer, media_type, scrubber), media_type, content)


def _file_name(answer: Answer, media_type: str, scrubber: Scrubber) -> str:
    given = unquote(_declared_name(answer) or answer.target.path)
    name = re.split(r"[/\\]", scrubber.text(jsontext.clean_text(given)))[-1]
    name = "".join(filter(str.isprintable, name)).strip(". ")[-200:] or "download"
    if "." in name or media_type == "application/octet-stream":
        return name
    return name + (mimetypes.guess_extension(media_type) or "")


def _declared_name(answer: Answer) -> str | None:
    header = Message()
    header["Content-Disposition"] = jsontext.clean_text(answer.headers.get("Content-Disposition", ""))
    try:
        # `filename*`, which can hold any script, is listed after its plain stand-in.
        name = dict(header.get_params([], "Content-Disposition")).get("filename")
        return name and collapse_rfc2231_value(name)
    except (TypeError, ValueError):
        return None


def status_error(method: str, answer: Answer, scrubber: Scrubber) -> WorkflowError:
    status = answer.status
    message = f"{answer.target.host} answered the {method} with {status} {responses.get(status, '')}".strip() + "."
    if 300 <= status < 400 and "Location" in answer.headers:
        message += ' To go where it points, set "followRedirects" to true.'
    return WorkflowError(
        Code.HTTP_STATUS,
        message,
        retryable=status in (408, 429) or 500 <= status < 600,
        details={"status": status, "body": preview(answer, scrubber)},
        retry_after=_retry_after(answer.headers.get("Retry-After", "").strip()),
    )


def preview(answer: Answer, scrubber: Scrubber) -> Json:
    """The body of a refusal. As JSON where it is short JSON, so that its fields can be read, and masked by name."""
    try:
        text = _text(answer)
    except WorkflowError:
        return None
    try:
        value = scrubber.json(jsontext.parse(text))
    except ValueError:
        return scrubber.text(text)[:_PREVIEW_LENGTH]
    return value if len(text := jsontext.dumps(value)) <= _PREVIEW_LENGTH else text[:_PREVIEW_LENGTH]


def _retry_after(header: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", header):
        return float(header)
    try:
        return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(header)) else None
    except (ValueError, OverflowError):
        return None
