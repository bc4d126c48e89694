"""The gate to the files, with searching, editing and the masking of secrets. Start at `Workspace`.

Other parts import only what is listed here.
"""

from . import editing
from .atomic import (
    draft_of,
    is_link,
    is_real_folder,
    make_folders,
    missing_folders,
    remove,
    remove_empty_folder,
    remove_file,
    rename,
    replacing,
    write_atomically,
)
from .definitions import MAX_CHARACTERS, Definition, Source, language_of
from .diffs import (
    Hunk,
    apply_hunks,
    changed_ranges,
    common_start,
    counts,
    hunks,
    line_counts,
    masked,
    unified,
    unified_hunks,
    untested_in,
)
from .editing import rewrite
from .finder import Finder, Hit
from .gate import Use, Workspace, looks_secret
from .git_head import branch_of, git_folder
from .globs import glob_matcher
from .ignore import Ignore, repository_root
from .matching import NotFound, find_edits
from .own_program import import_folders, program_paths, runs_at_start_up
from .paths import fetch_unsaved_text, locate, missing, plain_name, require_file
from .places import (
    TO_CHANGE,
    TO_ENTER,
    TO_LIST,
    AnyPath,
    entries_of,
    names_in,
    open_file,
    open_path,
    place_of,
    read_bytes,
    set_mode,
    status_of,
)
from .prefilter import required_bytes
from .secrets.contents import Content, stamp_of
from .secrets.looks import SHORTEST_RANDOM, is_word
from .secrets.masking import MASKED, Mask, Secrets
from .secrets.variables import secret_variables, without_login

__all__ = [
    "MASKED",
    "MAX_CHARACTERS",
    "SHORTEST_RANDOM",
    "TO_CHANGE",
    "TO_ENTER",
    "TO_LIST",
    "AnyPath",
    "Content",
    "Definition",
    "Finder",
    "Hit",
    "Hunk",
    "Ignore",
    "Mask",
    "NotFound",
    "Secrets",
    "Source",
    "Use",
    "Workspace",
    "apply_hunks",
    "branch_of",
    "changed_ranges",
    "common_start",
    "counts",
    "draft_of",
    "editing",
    "entries_of",
    "fetch_unsaved_text",
    "find_edits",
    "git_folder",
    "glob_matcher",
    "hunks",
    "import_folders",
    "is_link",
    "is_real_folder",
    "is_word",
    "language_of",
    "line_counts",
    "locate",
    "looks_secret",
    "make_folders",
    "masked",
    "missing",
    "missing_folders",
    "names_in",
    "open_file",
    "open_path",
    "place_of",
    "plain_name",
    "program_paths",
    "read_bytes",
    "remove",
    "remove_empty_folder",
    "remove_file",
    "rename",
    "replacing",
    "repository_root",
    "require_file",
    "required_bytes",
    "rewrite",
    "runs_at_start_up",
    "secret_variables",
    "set_mode",
    "stamp_of",
    "status_of",
    "unified",
    "unified_hunks",
    "untested_in",
    "without_login",
    "write_atomically",
]
