"""A model's published files, in a folder or on Hugging Face, read a part at a time."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...models import hub

MAX_HEADER_BYTES = 100 << 20
_ITEM_BYTES = {"BF16": 2, "F16": 2, "F32": 4}


@dataclass(frozen=True)
class Tensor:
    key: str
    kind: str
    shape: list[int]
    file: str
    offset: int

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * _ITEM_BYTES[self.kind]


@dataclass(frozen=True)
class Checkpoint:
    version: str  # differs whenever the content does
    files: list[str]
    read: Callable[[str, range | None], bytes]  # these bytes of a file, or all of it
    is_remote: bool = False

    @classmethod
    def in_folder(cls, folder: Path) -> "Checkpoint":
        def read(name: str, span: range | None) -> bytes:
            with (folder / name).open("rb") as file:
                file.seek(span.start if span else 0)
                return file.read(len(span) if span else -1)

        files = sorted(file for file in folder.iterdir() if file.is_file())
        stamps = repr([(file.name, file.stat().st_mtime_ns) for file in files])
        return cls(hashlib.sha256(stamps.encode()).hexdigest(), [file.name for file in files], read)

    @classmethod
    def published(cls, repository: str) -> "Checkpoint":
        """The copy that another program has downloaded, if it is whole, or else the repository."""
        for folder in hub.snapshots(repository):
            copy = cls.in_folder(folder)
            if copy.is_whole():
                return copy
        revision, files = hub.latest(repository)
        return cls(
            revision,
            files,
            lambda name, span: hub.read(repository, revision, name, span),
            is_remote=True,
        )

    def json(self, name: str) -> Any:
        if name not in self.files:
            raise FileNotFoundError(name)
        return json.loads(self.read(name, None))

    def is_whole(self) -> bool:
        try:
            has_template = "chat_template.jinja" in self.files
            if not has_template:
                has_template = "chat_template" in self.json("tokenizer_config.json")
            needed = {"config.json", "tokenizer.json", "tokenizer_config.json"}
            return has_template and needed <= set(self.files) and bool(self._shards())
        except (OSError, ValueError):
            return False

    def _shards(self) -> list[str]:
        """The files of weights; none if one is missing."""
        shards = sorted(
            name
            for name in self.files
            if name.startswith("model") and name.endswith(".safetensors")
        )
        count = shards[0].removesuffix(".safetensors").partition("-of-")[2] if shards else ""
        return shards if len(shards) == int(count or 1) else []

    def tensors(self) -> Iterator[Tensor]:
        """The tensors of all shards.

        A safetensors file starts with the length of a JSON table. The table says where each tensor
        lies after it.
        """
        if not self._shards():
            raise FileNotFoundError("model*.safetensors")
        for shard in self._shards():
            end = 8 + int.from_bytes(self.read(shard, range(8)), "little")
            if not 8 < end < MAX_HEADER_BYTES:
                raise ValueError(shard)
            for key, entry in json.loads(self.read(shard, range(8, end))).items():
                if key != "__metadata__":
                    yield Tensor(
                        key, entry["dtype"], entry["shape"], shard, end + entry["data_offsets"][0]
                    )
