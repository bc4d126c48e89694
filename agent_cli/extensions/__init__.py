"""The built-in features, one to a folder. `loading/built_in.py` lists them.

A folder's `__init__.py` may have three functions, each of which takes `app`:

- `declare` names its settings and commands. `--help` runs it, so the file imports the rest of the
  folder only inside the other two.
- `setup` registers all else.
- `watch` names its set-up files. It runs even if the extension is left out, so that such a run
  cannot change unnoticed what a later one would use.
"""
