"""A request from an editor: its blocks as words, pictures and attached text."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ...dialects import attached

# The fragment of a link that names lines: `L10`, `L10-L20` or `10:20`.
_LINES = re.compile(r"L?(\d+)(?:[:-]L?(\d+))?")


@dataclass
class EditorPrompt:
    words: str = ""
    images: list[str] = field(default_factory=list)
    attached: list[str] = field(default_factory=list)


def _mention(uri: str, root: Path) -> str:
    """A linked file becomes a mention, so that it passes the gate."""
    link = urlsplit(uri)
    if link.scheme != "file":
        return uri
    path = Path(os.path.realpath(url2pathname(link.path)))
    lines = _LINES.fullmatch(link.fragment)
    span = f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path
    return f'@"{name}{span}"'


def read_prompt(blocks: list[Any], root: Path, is_command: Callable[[str], bool]) -> EditorPrompt:
    prompt = EditorPrompt()
    after_text = False
    for block in blocks:
        resource = getattr(block, "resource", None)
        if block.type == "text" and after_text and is_command(block.text.strip()):
            # CodeCompanion puts its rules and shared buffers in front of what the user typed.
            prompt.attached.append(prompt.words.strip())
            prompt.words = block.text
        elif block.type == "text":
            prompt.words += ("\n\n" if after_text else " ") + block.text
        elif block.type == "resource_link":
            prompt.words += " " + _mention(block.uri, root)
        elif block.type == "image":
            prompt.images.append(f"data:{block.mime_type};base64,{block.data}")
        elif resource and hasattr(resource, "text"):
            prompt.attached.append(attached(resource.uri, resource.text))
        elif resource and (resource.mime_type or "").startswith("image/"):
            prompt.images.append(f"data:{resource.mime_type};base64,{resource.blob}")
        else:
            prompt.attached.append(
                f"[{getattr(resource, 'uri', block.type)} is attached, and cannot be shown.]"
            )
        after_text = block.type == "text"
    prompt.words = prompt.words.strip() or "See what is attached."
    return prompt
