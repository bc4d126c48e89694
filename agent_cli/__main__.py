import sys

# `python -m` puts the current folder first, where a json.py of the workspace's would be run.
if not sys.flags.safe_path:
    del sys.path[0]

from .cli import main

raise SystemExit(main())
