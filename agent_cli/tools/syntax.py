"""Whether a write broke a file that parsed before."""

import json
import re
import warnings

MAX_CHECKED_CHARACTERS = 2 << 20
_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.[^/]+|\.(?:vscode|devcontainer|zed)/.+|(?:dev|api-|app|launch)?(?:container|extractor"
    r"|settings)[^/]*|deno|tslint|typedoc|turbo|biome|nx|rush|cspell|pyrightconfig|wrangler|keybindings"
    r"|language-configuration)\.json$|\.jsonc$",
    re.IGNORECASE,
)
_STRING = r'"(?:\\.|[^"\\\n])*"'


def _allows_comments(path: str, old: str) -> bool:
    """Whether the file's readers take comments and trailing commas: they are known to, or it has some already."""
    return bool(_WITH_COMMENTS.search(path)) or _without_comments(old) != old


def _without_comments(text: str) -> str:
    """The text with blanks for its comments and trailing commas, so that an error keeps its place."""
    for extra in (r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)", r",(?=\s*[\]}])"):
        text = re.sub(
            f"({_STRING})|{extra}", lambda match: match[1] or re.sub(".", " ", match[0]), text
        )
    return text


def _problem(path: str, text: str, old: str) -> str:
    try:
        if path.endswith((".py", ".pyi")):
            with warnings.catch_warnings(action="ignore"):
                compile(text, path, "exec", dont_inherit=True)
        elif path.endswith((".json", ".jsonc", ".ipynb")):
            json.loads(_without_comments(text) if _allows_comments(path, old) else text)
        elif path.endswith(".toml"):
            import tomllib

            tomllib.loads(text)
    except SyntaxError as error:
        return f"{error.msg} at line {error.lineno}: {(error.text or '').strip()[:200]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return ""


def new_syntax_error(path: str, old: str | None, new: str) -> str:
    problem = _problem(path, new, old or "") if 0 < len(new) <= MAX_CHECKED_CHARACTERS else ""
    return (
        f"It now has a syntax error: {problem}"
        if problem and not (old and _problem(path, old, old))
        else ""
    )
