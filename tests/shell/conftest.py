import os
import re

import pytest


@pytest.fixture(autouse=True)
def no_tool_settings(monkeypatch):
    """The caches, mirrors and proxies are those of the throwaway home."""
    for name in list(os.environ):
        if re.search(
            r"(?i)_proxy$|^(p?npm_config|uv|pip|cargo|corepack|pnpm|pre_commit|maven|gradle)_|^GO[A-Z]+$", name
        ):
            monkeypatch.delenv(name)
