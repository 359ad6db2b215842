"""Everything in a .docx but its body: styles, numbering, links, the footer, and the zip around them."""

from collections.abc import Iterable, Iterator
from html import escape
from string import Template

from deertrail.connectors.documents.markdown import needs_no_escape, printable
from deertrail.connectors.documents.packing import gathered, pack, template
from deertrail.connectors.documents.typography import east_asian_language
from deertrail.errors import Code, WorkflowError

# Lengths are in twentieths of a point, on A4.
_SHORT_SIDE, _LONG_SIDE, _MARGIN = 11906, 16838, 1247
PAGE_WIDTH = _SHORT_SIDE - 2 * _MARGIN
INDENT = 440
MAX_LIST_LEVEL = 8

_FONTS = {"zh-CN": "Microsoft YaHei", "ja-JP": "Yu Gothic", "ko-KR": "Malgun Gothic"}
_RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TEXT = '<w:t xml:space="preserve">'
_MAX_BODY_BYTES = 512 * 1024 * 1024
_PARTS = {
    "_rels/.rels": "package.rels",
    "docProps/core.xml": "core.xml",
    "word/_rels/document.xml.rels": "document.rels",
    "word/styles.xml": "styles.xml",
    "word/numbering.xml": "numbering.xml",
    "word/settings.xml": "settings.xml",
    "word/footer1.xml": "footer.xml",
}


def xml_text(text: str) -> str:
    return escape(printable(text))


def run(text: str, properties: str = "") -> str:
    if not text:
        return ""
    if not needs_no_escape(text):
        text = xml_text(text).replace("\n", f"</w:t><w:br/>{_TEXT}").replace("\t", f"</w:t><w:tab/>{_TEXT}")
    return f"<w:r>{properties and f'<w:rPr>{properties}</w:rPr>'}{_TEXT}{text}</w:t></w:r>"


class Package:
    def __init__(self, title: str, text: str) -> None:
        self.landscape = False
        self._title = title
        self._language = east_asian_language(text) or "zh-CN"
        self._links: dict[str, str] = {}
        self._numberings: list[str] = []

    @property
    def width(self) -> int:
        return _LONG_SIDE - 2 * _MARGIN if self.landscape else PAGE_WIDTH

    def link(self, address: str) -> str:
        return self._links.setdefault(address, f"link{len(self._links)}")

    def numbering(self, level: int, start: int | None) -> int:
        """The id for a list's items. Each numbered list has its own, or it would count on from the one before."""
        if start is None:
            return 1
        number = len(self._numberings) + 2
        self._numberings.append(
            f'<w:num w:numId="{number}"><w:abstractNumId w:val="1"/>'
            f'<w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{start}"/></w:lvlOverride></w:num>'
        )
        return number

    def zip(self, body: Iterable[str]) -> bytes:
        return pack(self._parts(body))

    def _parts(self, body: Iterable[str]) -> Iterator[tuple[str, Iterable[str]]]:
        """The links, the numberings and the page's shape are known only once the body has been written."""
        yield "[Content_Types].xml", [template("content-types.xml")]
        yield "word/document.xml", self._document(body)
        values = self._values()
        for path, name in _PARTS.items():
            yield path, [Template(template(name)).substitute(values)]

    def _document(self, body: Iterable[str]) -> Iterator[str]:
        before, after = template("document.xml").split("$body")
        yield before
        size = 0
        for xml in gathered(body):
            if (size := size + len(xml.encode())) > _MAX_BODY_BYTES:
                message = "The document passes the 512 MB that Word can open. Write its tables as xlsx or csv."
                raise WorkflowError(Code.LIMIT_EXCEEDED, message)
            yield xml
        yield Template(after).substitute(self._values())

    def _values(self) -> dict[str, object]:
        upright, sideways = (_SHORT_SIDE, _LONG_SIDE, "portrait"), (_LONG_SIDE, _SHORT_SIDE, "landscape")
        levels = range(MAX_LIST_LEVEL + 1)
        return {
            "title": xml_text(self._title[:255]),
            "language": self._language,
            "font": _FONTS[self._language],
            "page": 'w:w="{}" w:h="{}" w:orient="{}"'.format(*sideways if self.landscape else upright),
            "margin": _MARGIN,
            "bullet_levels": "".join(_level(level, "bullet", "•◦▪"[level % 3]) for level in levels),
            "number_levels": "".join(_level(level, "decimal", f"%{level + 1}.") for level in levels),
            "numberings": "".join(self._numberings),
            "links": "".join(
                f'<Relationship Id="{link}" Type="{_RELATIONSHIP}/hyperlink" '
                f'Target="{xml_text(address)}" TargetMode="External"/>'
                for address, link in self._links.items()
            ),
        }


def _level(level: int, format: str, text: str) -> str:
    return (
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/>'
        f'<w:lvlJc w:val="left"/><w:pPr><w:ind w:left="{INDENT * (level + 1)}" w:hanging="{INDENT}"/></w:pPr></w:lvl>'
    )
