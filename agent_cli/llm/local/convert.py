"""Safetensors weights to an 8-bit GGUF file, one tensor at a time."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from safetensors import safe_open

from ...core.errors import ConfigError
from ...core.i18n import _
from ...core.threads import stop_if_abandoned

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0
_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)  # numpy knows the weights' type only once this is imported


def convert(folder: Path, target: Path, progress: Callable[[str], None]) -> None:
    try:
        config, tokenizer, chat = (
            json.loads((folder / name).read_bytes())
            for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
        )
        if config["model_type"] not in _ARCHITECTURES or config.get("rope_scaling") or "quantization_config" in config:
            raise ValueError(config["model_type"])
        writer = gguf.GGUFWriter(target, config["model_type"])
        _describe(writer, config)
        _add_vocabulary(writer, config, tokenizer, chat)
        template = folder / "chat_template.jinja"
        writer.add_chat_template(template.read_text("utf-8") if template.exists() else chat["chat_template"])
        _write_tensors(writer, config, sorted(folder.glob("*.safetensors")), progress)
    except (FileNotFoundError, LookupError, ValueError) as error:
        raise ConfigError(
            "These weights cannot be converted here ({reason}). Name a GGUF copy of the model, such as NAME-GGUF.",
            reason=error,
        ) from None


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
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
    qwen = config["model_type"] != "llama"
    if not qwen and "Digits" not in json.dumps(tokenizer["pre_tokenizer"]):  # the mark of SmolLM's tokenizer
        raise ValueError("tokenizer")
    entries = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        entries[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
        )
    texts, kinds = zip(
        *(entries.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(config["vocab_size"])),
        strict=True,
    )
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2" if qwen else "smollm")
    writer.add_token_list(list(texts))
    writer.add_token_types(list(kinds))
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(texts.index(chat["eos_token"]))
    writer.add_add_bos_token(False)


def _write_tensors(
    writer: gguf.GGUFWriter, config: dict[str, Any], shards: list[Path], progress: Callable[[str], None]
) -> None:
    names = gguf.get_tensor_name_map(_ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
    opened = [safe_open(shard, "np") for shard in shards]
    tensors = [(shard, key) for shard in opened for key in list(shard.keys())]
    if not tensors:
        raise FileNotFoundError("*.safetensors")
    # The header lists every tensor, so the sizes are worked out before any weights are read.
    for shard, key in tensors:
        name, shape = names.get_name(key, try_suffixes=(".weight", ".bias")), shard.get_slice(key).get_shape()
        if name is None:
            raise ValueError(key)
        if len(shape) == 2:
            packed = gguf.quant_shape_to_byte_shape(shape, _EIGHT_BIT)
            writer.add_tensor_info(name, packed, np.dtype(np.uint8), int(np.prod(packed)), _EIGHT_BIT)
        else:
            writer.add_tensor_info(name, shape, np.dtype(np.float32), 4 * int(np.prod(shape)))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (shard, key) in enumerate(tensors):
            stop_if_abandoned()
            progress(_("Preparing the model, once: {percent}%", percent=100 * done // len(tensors)))
            values = shard.get_tensor(key).astype(np.float32)
            if config["model_type"] == "llama" and (".q_proj." in key or ".k_proj." in key):
                values = values[_rotary_order(len(values), config)]
            writer.write_tensor_data(gguf.quantize(values, _EIGHT_BIT) if values.ndim == 2 else values)
    finally:
        writer.close()


def _rotary_order(rows: int, config: dict[str, Any]) -> list[int]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    return [row - row % size + row % size // 2 + row % 2 * size // 2 for row in range(rows)]
