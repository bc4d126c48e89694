"""Where the program's own folders are. `--help` needs this, so it imports next to nothing."""

import os


def own_folders() -> tuple[str, str, str]:
    """For settings, for data, and for what can be made again."""
    if home := os.path.expanduser(os.environ.get("AGENT_CLI_HOME", "")):
        return home, home, os.path.join(home, "cache")
    import platformdirs

    usual = platformdirs.PlatformDirs("agent-cli", appauthor=False)
    return usual.user_config_dir, usual.user_data_dir, usual.user_cache_dir
