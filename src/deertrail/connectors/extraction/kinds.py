"""Tells what a file is, by its first bytes before its name."""

import io
import zipfile
from pathlib import PurePath
from typing import Literal

from deertrail.connectors.extraction.reading import Reading

Kind = Literal["pdf", "word", "excel", "csv", "text"]

_READABLE = "extract reads PDF, Word (.docx), Excel, CSV and text."
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\x00", b"MM\x00*")
_ARCHIVES = (b"\x1f\x8b", b"Rar!\x1a", b"7z\xbc\xaf")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_BINARY_EXTENSIONS = (".pdf", ".docx", ".doc", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def kind_of_file(reading: Reading) -> Kind:
    content, extension = reading.content, PurePath(reading.name).suffix.lower()
    if content.startswith(b"%PDF-") or (extension == ".pdf" and b"%PDF-" in content[:1024]):
        return "pdf"
    if content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _kind_of_zip(reading)
    if content.startswith(_OLD_OFFICE):
        return _kind_of_old_office(reading)
    if content.startswith(_PICTURES):
        raise reading.refuse(f"is a picture, and there is no text recognition (OCR). {_READABLE}")
    if content.startswith(_ARCHIVES):
        raise reading.refuse("is an archive. Unpack it and upload the file inside.")
    if content.startswith(b"{\\rtf"):
        raise reading.refuse("is in Rich Text Format. Save it as .docx.")
    if extension in _BINARY_EXTENSIONS:
        if not content:
            raise reading.refuse("is empty. Export it again.")
        raise reading.refuse(
            f"is not a real {extension} file: it is damaged, or is text or a web page under that name. "
            "Open it and save it again, or give it the right extension."
        )
    delimited = reading.mime_type.startswith(("text/csv", "text/tab-separated-values"))
    return "csv" if extension in (".csv", ".tsv") or delimited or reading.options.delimiter else "text"


def _kind_of_zip(reading: Reading) -> Kind:
    try:
        with zipfile.ZipFile(io.BytesIO(reading.content)) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise reading.damaged("its zip directory cannot be read") from None
    reading.check_unpacked_size(sum(member.file_size for member in members))
    names = [member.filename.replace("\\", "/").lower() for member in members]
    if any(name.startswith("word/") for name in names):
        return "word"
    if any(name.startswith("xl/") for name in names) or b"opendocument.spreadsheet" in reading.content[:200]:
        return "excel"
    raise reading.refuse(f"is a zip archive or another kind of document, such as slides. {_READABLE}")


def _kind_of_old_office(reading: Reading) -> Kind:
    def has_stream(name: str) -> bool:
        return name.encode("utf-16-le") in reading.content

    if has_stream("EncryptedPackage"):
        raise reading.encrypted()
    if has_stream("WordDocument") and not reading.name.lower().endswith(".xls"):
        raise reading.refuse("is in Word's old .doc format. Save it as .docx.")
    if has_stream("Workbook") or has_stream("Book\0"):
        return "excel"
    raise reading.refuse(f"is damaged, or is an old Office file of another kind. {_READABLE}")
