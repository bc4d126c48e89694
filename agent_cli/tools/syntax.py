"""Whether a write broke a file that parsed before."""

import json
import re
import warnings

MAX_CHECKED_CHARACTERS = 2 << 20
# A JSON file whose readers are known to take comments: `tsconfig.json`, `.vscode/tasks.json`.
_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.[^/]+|\.(?:vscode|devcontainer|zed)/.+"
    r"|(?:dev|api-|app|launch)?(?:container|extractor|settings)[^/]*"
    r"|deno|tslint|typedoc|turbo|biome|nx|rush|cspell|pyrightconfig|wrangler|keybindings"
    r"|language-configuration)\.json$|\.jsonc$",
    re.IGNORECASE,
)
_STRING = r'"(?:\\.|[^"\\\n])*"'  # "a \"quoted\" word"
_COMMENT = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"  # `// note` or `/* note */`
_TRAILING_COMMA = r",(?=\s*[\]}])"  # the comma in `[1,]`


def _allows_comments(path: str, old: str) -> bool:
    """Whether the file is known to take comments and trailing commas, or has some already."""
    return bool(_WITH_COMMENTS.search(path)) or _without_comments(old) != old


def _without_comments(text: str) -> str:
    """The text with blanks for comments and trailing commas, so that an error keeps its place."""

    def blank_unless_string(match: re.Match[str]) -> str:
        return match[1] or re.sub(".", " ", match[0])

    for extra in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(f"({_STRING})|{extra}", blank_unless_string, text)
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
    if not 0 < len(new) <= MAX_CHECKED_CHARACTERS:
        return ""
    problem = _problem(path, new, old or "")
    if not problem:
        return ""
    was_broken = old and _problem(path, old, old)
    return "" if was_broken else f"It now has a syntax error: {problem}"
