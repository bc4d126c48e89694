"""The journal's tables.

Its version is the number of steps that it has taken, and a released step never changes.
"""

_FIRST = (
    "CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB)",
    "CREATE TABLE turns (number INTEGER PRIMARY KEY, id TEXT UNIQUE, session TEXT, label TEXT,"
    " time REAL, undone INTEGER DEFAULT 0)",
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, turn TEXT, change TEXT)",
    "CREATE INDEX changes_of_turn ON changes (turn)",
    "CREATE TABLE tree (folder BLOB PRIMARY KEY, entries TEXT)",
    "CREATE TABLE commands (id TEXT PRIMARY KEY, turn TEXT)",
    "CREATE TABLE notes (session TEXT, text TEXT)",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value)",
)
_SECOND = (
    # A root is known by the prefix of its paths, which is empty for the workspace's own.
    "CREATE TABLE roots (prefix BLOB PRIMARY KEY, generation INTEGER)",
    "INSERT INTO roots SELECT x'', value FROM facts WHERE name = 'generation'",
    "CREATE TABLE folders (prefix BLOB, folder BLOB, entries TEXT, PRIMARY KEY (prefix, folder))",
    "INSERT INTO folders SELECT x'', folder, entries FROM tree",
    "DROP TABLE tree",
    """ALTER TABLE commands ADD COLUMN roots TEXT DEFAULT '[""]'""",
    "ALTER TABLE changes ADD COLUMN by_command INTEGER DEFAULT 0",
    "CREATE TABLE traces (turn TEXT, trace TEXT)",
    "CREATE TABLE kept (number INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, state BLOB,"
    " time REAL, cause TEXT, label TEXT, UNIQUE (path, state))",
)
_THIRD = (
    "ALTER TABLE commands ADD COLUMN files TEXT DEFAULT '{}'",
    "ALTER TABLE commands ADD COLUMN line TEXT DEFAULT ''",
    "ALTER TABLE commands ADD COLUMN is_job INTEGER DEFAULT 0",
    "ALTER TABLE commands ADD COLUMN alone_since REAL",
    "ALTER TABLE commands ADD COLUMN looked_at REAL DEFAULT 0",
    "CREATE TABLE restored (path BLOB, state BLOB, time REAL, PRIMARY KEY (path, state))",
)
STEPS = (_FIRST, _SECOND, _THIRD)
