import sys

if not sys.flags.safe_path:
    del sys.path[
        0
    ]  # `python -m` puts the current folder first, where a json.py of the workspace's would be run

from .cli import main

raise SystemExit(main())
