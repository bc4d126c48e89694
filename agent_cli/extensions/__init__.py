"""The built-in features, one to a folder. `loading/built_in.py` lists them.

A folder's `__init__.py` may have `declare(app)`, for its settings and commands, and `setup(app)`.
`--help` imports it, so it imports the rest of the folder only inside `setup`.
"""
