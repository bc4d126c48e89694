"""What a server sends, as text and pictures for the model."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from ...core.encoding import decode
from ...core.errors import ToolError
from ...core.images import image_url
from ...core.outcome import Outcome

_SHORTEST_REPEAT = 64  # shorter base64 could be an ordinary word


def outcome_of(parts: Iterable[Any], structured: Any = None) -> Outcome:
    """Reads content blocks or resource contents.

    Base64 never reaches the text, though servers often repeat it there.
    """
    texts = []
    images = []
    encoded = []
    for block in parts:
        part = getattr(block, "resource", block)
        data = getattr(part, "data", None) or getattr(part, "blob", None)
        if data is not None:
            encoded.append(data)
            text, image = _binary(part, data)
            texts += [text] if text else []
            images += [image] if image else []
        elif hasattr(part, "text"):
            texts.append(part.text)
        else:
            texts.append(f"[{part.type} {getattr(part, 'name', '')} {getattr(part, 'uri', '')}]")
    if structured is not None and not any(texts):
        texts = [json.dumps(_without(structured, encoded), ensure_ascii=False)]
    text = "\n".join(texts)
    for data in encoded:
        text = text.replace(data, "[attached]") if len(data) >= _SHORTEST_REPEAT else text
    return Outcome(text or ("A picture is attached." if images else ""), images=images)


def _binary(part: Any, data: str) -> tuple[str, str | None]:
    """The text that stands for base64 data, or the picture that it holds."""
    label = " ".join(filter(None, [part.mime_type, str(getattr(part, "uri", ""))])) or "data"
    try:
        raw = base64.b64decode(data)
        image = image_url(raw, label)
        if image:
            return "", image
    except ValueError:
        return f"[{label}: not valid base64]", None
    except ToolError as error:
        return f"[{error.english}]", None
    if label.startswith(("text/", "application/json", "image/svg")):
        file = decode(raw)
        if not file.binary:
            return file.text, None
    return f"[{label}: {len(raw)} bytes that cannot be shown]", None


def _without(value: Any, encoded: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, encoded) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, encoded) for item in value]
    return "[attached]" if value in encoded else value
