"""Pictures as data URLs."""

import base64
import os

from .errors import ConfigError, ToolError

MAX_IMAGE_BYTES = 5 << 20
_SIGNATURES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def image_url(content: bytes, name: str) -> str | None:
    """A data URL, if the content is a picture."""
    kind = next((kind for start, kind in _SIGNATURES.items() if content.startswith(start)), None)
    kind = "webp" if content[:4] + content[8:12] == b"RIFFWEBP" else kind
    if kind and len(content) > MAX_IMAGE_BYTES:
        raise ToolError("The picture {path} is larger than 5 MB. Scale it down first.", path=name)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}" if kind else None


def load_image(path: str | os.PathLike[str]) -> str:
    """A picture that the user names outside a request, so it may lie anywhere."""
    try:
        with open(path, "rb") as file:
            url = image_url(file.read(MAX_IMAGE_BYTES + 1), str(path))
    except OSError as error:
        raise ConfigError(
            "Cannot read {path}: {reason}.", path=path, reason=error.strerror
        ) from None
    except ToolError as error:
        raise ConfigError(str(error)) from None
    if url is None:
        raise ConfigError("{path} is not a PNG, JPEG, GIF or WebP picture.", path=path)
    return url
