"""What one command may touch, whichever sandbox enforces it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

CREDENTIALS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc",
    ".pgpass", ".my.cnf", ".env", ".vault-token", ".password-store", ".bash_history", ".zsh_history", ".aliyun",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings-security.xml", ".terraform.d",
    ".config/gh", ".config/gcloud", ".config/git/credentials", ".config/rclone", ".local/share/keyrings",
    ".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".local/share/uv/credentials", ".codex", ".claude",
    ".mozilla", ".config/google-chrome", ".config/chromium", "Library/Keychains",
)  # fmt: skip


@dataclass(kw_only=True)
class Policy:
    root: Path
    temporary: Path
    writable: list[Path] = field(default_factory=list)
    visible: list[Path] = field(default_factory=list)  # readable even under /tmp, which may be the command's own
    git_data: list[Path] = field(default_factory=list)  # read-only; Landlock cannot enforce this
    program: list[Path] = field(default_factory=list)  # read-only; Landlock enforces it at a price
    hidden: list[Path] = field(default_factory=list)
    caches: list[Path] = field(default_factory=list)  # writable, though inside what is hidden
    layers: dict[Path, Path] = field(default_factory=dict)  # a cache of the user's -> the view that takes the writes
    stand_ins: dict[Path, Path] = field(default_factory=dict)  # a settings file -> its copy without tokens
    network: bool = False  # the host's own, unfiltered
    proxy_port: int = 0
    namespaces: list[int] = field(default_factory=list)  # descriptors of those to join, in order


def credentials() -> list[Path]:
    names = [*CREDENTIALS, *(f"{cargo}/credentials.toml" for cargo in [os.environ.get("CARGO_HOME")] if cargo)]
    return [Path(os.path.realpath(Path.home() / name)) for name in names]
