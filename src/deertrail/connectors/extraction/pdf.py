"""The text of a PDF, page by page."""

import io

from pypdf import PdfReader

from deertrail.connectors.extraction.reading import Reading
from deertrail.graph.results import NodeResult
from deertrail.jsontext import clean_text


def read_pdf(reading: Reading) -> NodeResult:
    document = PdfReader(io.BytesIO(reading.content))
    # A PDF that only forbids printing or editing opens with the empty password.
    if document.is_encrypted and not document.decrypt(""):
        raise reading.encrypted()
    texts, blank, size = [], [], 0
    for number, page in enumerate(document.pages, 1):
        if text := clean_text(page.extract_text()).strip():
            texts.append(text)
            reading.check_result_size(size := size + len(text))
        else:
            blank.append(str(number))
    if not texts:
        raise reading.refuse("has no text: its pages are scanned pictures, or blank. Run text recognition (OCR) on it.")
    if blank:
        pages = ", ".join(blank[:20]) + (" and more" if len(blank) > 20 else "")
        reading.warnings.append(f"Pages with no text, which may be scanned pictures, were left out: {pages}.")
    metadata = {"format": "pdf", "pages": len(document.pages)}
    return NodeResult(data={"text": "\n\n".join(texts)}, metadata=metadata, warnings=reading.warnings)
