"""What an endpoint's error means. The wordings are the providers' own."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from ..core.text import one_line

Meaning = Literal["overflow", "quota", "key", "model", "address", "images", "transient", "refused"]

_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceed the configured limit|exceeds the context window"
    r"|exceed max message tokens|range of input length|exceeded model token limit|prompt (is )?too long"
    r"|prompt exceeds max length|exceeds the maximum number of tokens|exceed_context_size|available context size"
    r"|greater than the context length|context length of only|context size has been exceeded|>= n_ctx"
    r"|context_window_exceeded|request too large|exceeds? (the )?(model's )?(max(imum)? )?context length"
    r'|"code": "?1261\b',
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r'(?:"n_ctx": |n_ctx \(|n_ctx: |maximum context length is |configured limit of |should be \[1, ?|token limit: '
    r"|tokens allowed \(|tokens > |context length of only |context size \()(\d+)",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient_quota|credit_balance|spend_limit_exceeded|AccountOverdue|SetLimitExceeded|\bQuotaExceeded|Arrearage"
    r'|exceeded_current_quota|PerDay|credit balance is too low|"code": "?(1113|130[89]|131\d|132[01])\b'
)
_KEY = re.compile(
    r"invalid.{0,3}api.?key|api.?key.{0,12}(not valid|invalid|incorrect)|incorrect api key", re.IGNORECASE
)
_MODEL = re.compile(
    r"model.{0,80}(not.?found|not.?exist|not.?open)|(unknown|invalid|no such|not a valid|not found the) ?model"
    r"|DeploymentNotFound|supported (api )?model names|模型不存在",
    re.IGNORECASE,
)
_IMAGES = re.compile(r"image|vision|multi.?modal|content.{0,40}(string|type)", re.IGNORECASE)


@dataclass
class Failure(Exception):
    """`status` is None for a broken connection and for an error inside a stream."""

    status: int | None
    body: Any
    retry_after: float | None = None

    @property
    def text(self) -> str:
        return self.body if isinstance(self.body, str) else json.dumps(self.body, ensure_ascii=False, default=str)

    @property
    def message(self) -> str:
        body = self.body[0] if isinstance(self.body, list) and self.body else self.body
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
            raw = isinstance(body.get("metadata"), dict) and body["metadata"].get("raw")
            body = f"{inner}: {raw}" if raw else inner
        return one_line(str(body or ""), 400)

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(self.text))

    @property
    def window(self) -> int | None:
        match = _WINDOW.search(self.text)
        return int(match[1]) if match else None

    @property
    def wait(self) -> float | None:
        match = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', self.text)
        return float(match[1]) if match else self.retry_after

    def meaning(self, provider: str, sent_images: bool) -> Meaning:
        text, status = self.text, self.status
        if status is None and isinstance(self.body, dict) and self.body.get("code") in range(400, 600):
            status = self.body["code"]
        if self.is_overflow or status == 413:
            return "overflow"
        merely_too_fast = status == 429 and (provider == "dashscope" or "aliyun" in text or "alibabacloud" in text)
        if status == 402 or (_QUOTA.search(text) and not merely_too_fast):
            return "quota"
        if status == 401 or _KEY.search(text):
            return "key"
        if sent_images and status != 429 and _IMAGES.search(text):
            return "images"
        if status != 429 and _MODEL.search(text):
            return "model"
        if status is None or status in (408, 409, 425, 429) or status >= 500:
            return "transient"
        return "key" if status == 403 else "address" if status in (200, 404, 405) else "refused"
