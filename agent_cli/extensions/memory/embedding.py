"""Text to vectors, from an endpoint or from a model on this machine."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.errors import AgentError
from ...core.threads import in_thread, on_loop
from ...models import Failure, Transport, clean_url, download, hub_files
from ...workspace import Mask
from .store import key_words

MAX_TOKENS = 128
Array = NDArray[Any]
# Smallest first. Weights without an ONNX export are run with numpy.
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
    "model.safetensors",
)


class Embedder:
    def __init__(self, config: dict[str, str], progress: Callable[[str], None]) -> None:
        self._model = config.get("model", "")
        self._url = config.get("base_url", "")
        self._key = config.get("api_key", "")
        self._progress = progress
        self._local: Callable[[list[str]], Array] | None = None
        self.identity = f"{self._url} {self._model}"

    async def embed(self, texts: list[str]) -> Array:
        if self._url:
            vectors = await self._ask_endpoint(texts)
        else:
            progress = on_loop(self._progress)
            local = self._local or await in_thread(lambda: _load(self._model, progress))
            self._local = local
            vectors = await in_thread(lambda: local(texts))
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)

    async def _ask_endpoint(self, texts: list[str]) -> Array:
        transport = Transport(clean_url(self._url), self._key)
        try:
            answer = await transport.request(
                "/embeddings", {"model": self._model, "input": texts}, timeout=30
            )
            rows = [row["embedding"] for row in answer["data"]]
            return np.array(rows, np.float32).reshape(len(texts), -1)
        except (Failure, LookupError, TypeError, ValueError) as error:
            reason = Mask([self._key])(error.message if isinstance(error, Failure) else repr(error))
            raise AgentError("The embeddings endpoint failed: {reason}", reason=reason) from None
        finally:
            await transport.close()


def _load(name: str, progress: Callable[[str], None]) -> Callable[[list[str]], Array]:
    from tokenizers import Tokenizer

    folder = Path(name).expanduser()
    is_here = folder.is_dir()
    if is_here:
        files = [file for file in _WEIGHTS if (folder / file).exists()]
    else:
        files = hub_files(name, lambda names: bool({*names} & {*_WEIGHTS}))
    weights = next((file for file in _WEIGHTS if file in files), None)
    if weights is None:
        raise AgentError("{name} has neither ONNX nor safetensors weights.", name=name)
    if not is_here:
        folder = download(name, [weights, "tokenizer.json", "config.json"], progress)
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        encode = _onnx(folder / weights) if weights.endswith(".onnx") else _bert(folder)
    except Exception as error:  # both libraries raise plain Exception
        raise AgentError("Cannot load {path}: {reason}", path=name, reason=error) from None

    def vector(text: str) -> Array:
        encoding = tokenizer.encode(key_words(text[:1000]))
        ids = [
            token for token, real in zip(encoding.ids, encoding.attention_mask, strict=True) if real
        ]
        if len(ids) > MAX_TOKENS:
            ids = [*ids[: MAX_TOKENS - 1], ids[-1]]
        return np.asarray(encode(np.array(ids, np.int64)).mean(axis=0))

    return lambda texts: np.stack(list(map(vector, texts)))


def _onnx(path: Path) -> Callable[[Array], Array]:
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def encode(ids: Array) -> Array:
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return np.asarray(session.run(None, {name: given[name][None] for name in names})[0][0])

    return encode


def _bert(folder: Path) -> Callable[[Array], Array]:
    from safetensors import safe_open

    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] != "bert":
        raise ValueError("only BERT models run without an ONNX export")
    file = safe_open(folder / "model.safetensors", "np")
    # This is most of the file, and only a few rows are ever needed.
    words = file.get_slice("embeddings.word_embeddings.weight")
    weights = {
        key: file.get_tensor(key) for key in list(file.keys()) if "word_embeddings" not in key
    }
    heads = config["num_attention_heads"]

    def dense(x: Array, name: str) -> Array:
        return np.asarray((weights[f"{name}.weight"] @ x.T).T + weights[f"{name}.bias"])

    def normalise(x: Array, name: str) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        x = (x - x.mean(-1, keepdims=True)) / deviation
        return np.asarray(
            x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]
        )

    def encode(ids: Array) -> Array:
        x = np.concatenate([words[int(token) : int(token) + 1] for token in ids])
        x += (
            weights["embeddings.position_embeddings.weight"][: len(ids)]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        x = normalise(x, "embeddings")
        for layer in (f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])):
            query, key, value = (
                dense(x, f"{layer}.attention.self.{part}")
                .reshape(len(ids), heads, -1)
                .swapaxes(0, 1)
                for part in ("query", "key", "value")
            )
            scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
            scores = np.exp(scores - scores.max(-1, keepdims=True))
            attention = scores / scores.sum(-1, keepdims=True)
            attended = (attention @ value).swapaxes(0, 1).reshape(x.shape)
            x = normalise(
                x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output"
            )
            wide = _gelu(dense(x, f"{layer}.intermediate.dense"))
            x = normalise(x + dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        return np.asarray(x)

    return encode


def _gelu(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))))
