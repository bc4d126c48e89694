"""The built-in model: llama.cpp inside this process."""

import hashlib
import importlib.util
import json
import os
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...config.endpoint import Endpoint
from ...config.folders import make_private
from ...config.settings import Settings
from ...core.errors import ConfigError, ModelError
from ...core.events import Live, Sink
from ...core.i18n import _
from ...core.threads import in_thread, on_loop
from ..failures import Failure
from ..request import Message, Request
from ..wire.base import Wire
from .hub import download, hub_files

SMALL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
WINDOW = 8192
KEPT_PREFIXES = 3
_CHECKPOINT = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja", "model*.safetensors"]
Progress = Callable[[str], None]


class Engine:
    """A running llama.cpp server. It stops when this object is dropped."""

    def __init__(self, server: Any, weights: Path, prefixes: Path, emit: Sink) -> None:
        self._server, self._weights, self._prefixes, self._emit = server, weights, prefixes, emit
        self._primed = False

    async def prime(self, wire: Wire, request: Request) -> None:
        """Has the engine read the instructions. That takes a CPU a minute, so its state is kept on disk."""
        if self._primed:
            return
        transport, messages = wire.transport, [*request.messages[: request.fixed_messages], Message("user", ".")]
        fixed = wire.body(Request(replace(request.profile, output_cap=1), request.system, messages, request.tools))
        identity = json.dumps([str(self._weights), self._weights.stat().st_mtime_ns, fixed])
        file = self._prefixes / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.bin"
        slot = f"{self._server.listening_address}/slots/0?action="
        try:
            if file.exists():
                file.touch()
                await transport.request(slot + "restore", {"filename": file.name}, timeout=60)
            else:
                self._emit(Live("progress", _("Reading the instructions, once")))
                await transport.request(wire.path, fixed | {"stream": False}, timeout=3600)
                latest_first = sorted(self._prefixes.glob("*.bin"), key=os.path.getmtime, reverse=True)
                for old in latest_first[KEPT_PREFIXES - 1 :]:
                    old.unlink(missing_ok=True)
                await transport.request(slot + "save", {"filename": file.name}, timeout=60)
        except (Failure, OSError):  # it is only a cache, and the real request reports what is wrong
            file.unlink(missing_ok=True)
        self._primed = True


async def start_engine(endpoint: Endpoint, settings: Settings, emit: Sink) -> Engine:
    """Starts the engine, and points the endpoint at it."""
    if not importlib.util.find_spec("xllamacpp"):
        raise ConfigError('The built-in model is not installed. Run pip install ".[local]" in the source folder.')
    progress: Progress = on_loop(lambda text: emit(Live("progress", text)))
    name = SMALL if endpoint.model == "small" else endpoint.model
    file = await in_thread(lambda: find_gguf(name, settings.folders.cache / "models", progress))
    progress(_("Loading {name}", name=name))
    # The engine listens on loopback; the key keeps this machine's other users out.
    endpoint.key, prefixes = secrets.token_hex(16), make_private(settings.folders.cache / "prefixes")
    server = await in_thread(lambda: _serve(file, endpoint.key, settings.context_window or WINDOW, prefixes))
    endpoint.url = f"{server.listening_address}/v1"
    return Engine(server, file, prefixes, emit)


def _serve(file: Path, key: str, window: int, prefixes: Path) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.api_keys = [key]
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.n_ctx, params.n_parallel = window, 1
    params.verbosity, params.ui, params.warmup = -1, False, False
    params.n_batch = 128  # a cancelled request stops at the end of a batch
    params.cache_ram_mib = 0
    params.slot_save_path = os.path.join(prefixes, "")
    params.sampling.temp = 0.0
    if hasattr(os, "sched_getaffinity"):  # llama.cpp counts the machine's cores, not those that it may use
        allowed = len(os.sched_getaffinity(0))
        if allowed <= 4 or allowed < (os.cpu_count() or 0):
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError("The engine could not load {path}: {reason}", path=file, reason=error) from None


def find_gguf(name: str, cache: Path, progress: Progress) -> Path:
    """A GGUF file for a file, a folder or a Hub name. Other weights are converted once and kept."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        if chosen := _choose([file.name for file in path.glob("*.gguf")], ""):
            return path / chosen
        stamp = max((file.stat().st_mtime_ns for file in path.glob("*.safetensors")), default=0)
        return _converted(lambda: path, cache / f"{path.resolve().name}-{stamp}.gguf", progress)
    if name.endswith(".gguf") or name.count("/") != 1 or name.startswith(("/", ".", "~")):
        raise ConfigError("{name} is not a file, a folder or a Hub name such as Qwen/Qwen3-4B-GGUF.", name=name)
    repository, _colon, quantisation = name.partition(":")
    target = cache / f"{repository.replace('/', '--')}.gguf"
    if target.exists():
        return target
    files = hub_files(repository, lambda names: _choose(names, quantisation) is not None)
    if chosen := _choose(files, quantisation):
        return download(repository, [chosen.replace("00001-of-", "*-of-")], progress) / chosen
    return _converted(lambda: download(repository, _CHECKPOINT, progress), target, progress)


def _choose(files: list[str], quantisation: str) -> str | None:
    candidates = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file)
    for wanted in [quantisation] if quantisation else ["q4_k_m", "q8_0", ""]:
        if fitting := [file for file in candidates if wanted.lower() in file.lower()]:
            return fitting[0]
    return None


def _converted(checkpoint: Callable[[], Path], target: Path, progress: Progress) -> Path:
    from filelock import FileLock

    from .convert import convert

    make_private(target.parent)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            draft = target.with_suffix(".part")
            try:
                convert(checkpoint(), draft, progress)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    return target
