"""Safetensors weights to a quantised GGUF file.

The work is done in pieces, so the original is never stored, and the work can resume.
"""

import itertools
import json
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Kind

from ...core.errors import ConfigError
from ...core.meter import Meter
from ...core.threads import stop_if_abandoned
from .capacity import require_disk, require_memory
from .checkpoint import Checkpoint, Tensor

PIECE_BYTES = 16 << 20
WORKERS = 4
FOUR_BITS_FROM = 2_000_000_000  # weights; a smaller model loses too much by it
_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe", "qwen2": "qwen2", "qwen3": "qwen2"}
_NUMBERS: dict[str, Any] = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}


@dataclass(frozen=True)
class _Piece:
    """Some rows of a tensor."""

    tensor: Tensor
    rows: range
    kind: Kind
    size: int  # in the GGUF file, with the padding that follows a tensor


def convert(checkpoint: Checkpoint, draft: Path, meter: Meter) -> None:
    """Writes the file, or the rest of it if an earlier run has left its start."""
    try:
        config = checkpoint.json("config.json")
        is_known = config["model_type"] in _ARCHITECTURES
        if not is_known or config.get("rope_scaling") or "quantization_config" in config:
            raise ValueError(config["model_type"])
        header, pieces = _plan(checkpoint, config, draft.with_suffix(".header"))
        starts = list(itertools.accumulate((piece.size for piece in pieces), initial=len(header)))
        kept = _usable_bytes(draft, header)
        require_memory(starts[-1])
        require_disk(draft.parent, starts[-1] - kept)
        # The last piece of an interrupted run may be only partly on the disk.
        done = max(0, sum(start <= kept for start in starts) - 2)
        with draft.open("r+b" if kept else "wb") as file:
            file.write(header)
            file.truncate(file.seek(starts[done]))
            meter.show(file.tell(), starts[-1])
            for data in _converted(checkpoint, config, pieces[done:]):
                file.write(data)
                meter.show(file.tell(), starts[-1])
    except (FileNotFoundError, LookupError, ValueError, gguf.QuantError) as error:
        raise ConfigError(
            "These weights cannot be converted here ({reason}). Name a GGUF copy of the model, "
            "such as NAME-GGUF.",
            reason=error,
        ) from None


def _usable_bytes(draft: Path, header: bytes) -> int:
    if not draft.exists():
        return 0
    with draft.open("rb") as file:
        return draft.stat().st_size if file.read(len(header)) == header else 0


def _plan(
    checkpoint: Checkpoint, config: dict[str, Any], scratch: Path
) -> tuple[bytes, list[_Piece]]:
    """The file's header, and the pieces that follow it."""
    writer = gguf.GGUFWriter(scratch, config["model_type"])
    chat = checkpoint.json("tokenizer_config.json")
    writer.add_version(checkpoint.version)  # so that a draft of other weights is not taken up
    _describe(writer, config)
    _add_vocabulary(writer, config, checkpoint.json("tokenizer.json"), chat)
    if "chat_template.jinja" in checkpoint.files:
        writer.add_chat_template(checkpoint.read("chat_template.jinja", None).decode())
    else:
        writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(
        _ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    tensors = list(checkpoint.tensors())
    pieces = list[_Piece]()
    is_large = sum(math.prod(tensor.shape) for tensor in tensors) >= FOUR_BITS_FROM
    for tensor in tensors:
        name = names.get_name(tensor.key, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(tensor.key)
        if len(tensor.shape) == 1:
            kind = Kind.F32
        elif is_large and name.startswith("blk."):
            # llama.cpp rearranges this kind for the processor, which makes reading much quicker.
            kind = Kind.Q4_0
        else:
            kind = Kind.Q8_0
        packed = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
        writer.add_tensor_info(name, packed, np.dtype(np.uint8), math.prod(packed), kind)
        pieces += _pieces(tensor, kind, math.prod(packed), _head_size(config))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    header = scratch.read_bytes()
    scratch.unlink()
    return header + bytes(-len(header) % gguf.GGUF_DEFAULT_ALIGNMENT), pieces


def _pieces(tensor: Tensor, kind: Kind, size: int, head_size: int) -> Iterator[_Piece]:
    """Each holds whole heads, as their rows may have to be put in another order."""
    count = tensor.shape[0]
    step = max(1, PIECE_BYTES // tensor.row_bytes // head_size) * head_size
    for start in range(0, count, step):
        rows = range(start, min(start + step, count))
        padding = -size % gguf.GGUF_DEFAULT_ALIGNMENT if rows.stop == count else 0
        yield _Piece(tensor, rows, kind, size // count * len(rows) + padding)


def _converted(
    checkpoint: Checkpoint, config: dict[str, Any], pieces: list[_Piece]
) -> Iterator[bytes]:
    """Works a few pieces ahead, so that the network and the cores are busy together."""
    with ThreadPoolExecutor(WORKERS) as pool:
        jobs = (pool.submit(_convert_piece, checkpoint, config, piece) for piece in pieces)
        started = deque(itertools.islice(jobs, WORKERS))
        while started:
            data = started.popleft().result()
            stop_if_abandoned()
            started.extend(itertools.islice(jobs, 1))
            yield data


def _convert_piece(checkpoint: Checkpoint, config: dict[str, Any], piece: _Piece) -> bytes:
    tensor = piece.tensor
    rows = piece.rows
    span = range(
        tensor.offset + rows.start * tensor.row_bytes, tensor.offset + rows.stop * tensor.row_bytes
    )
    raw = checkpoint.read(tensor.file, span)
    if len(raw) != len(span):
        raise ValueError(tensor.file)
    values = np.frombuffer(raw, _NUMBERS[tensor.kind]).reshape(len(rows), *tensor.shape[1:])
    is_query_or_key = ".q_proj." in tensor.key or ".k_proj." in tensor.key
    if config["model_type"] in ("llama", "smollm3") and is_query_or_key:
        values = values[_rotary_order(len(rows), _head_size(config))]
    data: bytes = gguf.quantize(values.astype(np.float32), piece.kind).tobytes()
    return data.ljust(piece.size, b"\0")


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = _head_size(config)
    for add, value in (
        (writer.add_context_length, config["max_position_embeddings"]),
        (writer.add_embedding_length, config["hidden_size"]),
        (writer.add_feed_forward_length, config["intermediate_size"]),
        (writer.add_block_count, config["num_hidden_layers"]),
        (writer.add_head_count, heads),
        (writer.add_head_count_kv, config.get("num_key_value_heads", heads)),
        (writer.add_key_length, head_size),
        (writer.add_value_length, head_size),
        (writer.add_rope_dimension_count, head_size),
    ):
        add(value)
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], chat: dict[str, Any]
) -> None:
    # Of the many models with Llama's shape, only SmolLM2 is known here, by its tokenizer.
    if config["model_type"] == "llama" and "Digits" not in json.dumps(tokenizer["pre_tokenizer"]):
        raise ValueError("tokenizer")
    entries = {
        number: (text, gguf.TokenType.NORMAL)
        for text, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        entries[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
        )
    vocabulary = [
        entries.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED))
        for number in range(config["vocab_size"])
    ]
    texts, kinds = zip(*vocabulary, strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(list(texts))
    writer.add_token_types(list(kinds))
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_eos_token_id(texts.index(chat["eos_token"]))
    writer.add_add_bos_token(False)


def _rotary_order(rows: int, size: int) -> list[int]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return [row - row % size + row % size // 2 + row % 2 * size // 2 for row in range(rows)]
