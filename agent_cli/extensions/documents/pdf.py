"""The text of a PDF."""

import io
import logging
import time

from ...core.errors import ToolError
from ...core.text import plain
from ...core.threads import Abandoned, stop_if_abandoned

SIGNATURE = b"%PDF-"
SECONDS = 20


def pdf_text(raw: bytes, path: str, enough_lines: int) -> str:
    """The text under a heading for each page, up to the page that goes past `enough_lines`.

    It is empty if the PDF has no text.
    """
    import pypdf

    # pypdf warns of every flaw that it gets around.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages: list[str] = []
    deadline = time.monotonic() + SECONDS
    lines = 0
    has_text = False
    try:
        reader = pypdf.PdfReader(io.BytesIO(raw))
        for number, page in enumerate(reader.pages, 1):
            stop_if_abandoned()
            if lines > enough_lines and has_text:
                break
            if time.monotonic() > deadline:
                return "".join(pages) + "[The later pages take too long to read.]\n"
            text = plain(page.extract_text()).strip()
            pages.append(f"[Page {number} of {len(reader.pages)}]\n{text}\n")
            lines += pages[-1].count("\n")
            has_text = has_text or bool(text)
    except pypdf.errors.FileNotDecryptedError:
        raise ToolError("{path} is a PDF that needs a password.", path=path) from None
    except Abandoned:
        raise
    except Exception as error:  # a damaged file can make the library fail in any way
        raise ToolError(
            "{path} is a PDF that cannot be read: {reason}", path=path, reason=error
        ) from None
    return "".join(pages) if has_text else ""
