"""Whether a write broke a file that parsed before."""

import json
import warnings

MAX_CHECKED_CHARACTERS = 2 << 20


def _problem(path: str, text: str) -> str:
    try:
        if path.endswith((".py", ".pyi")):
            with warnings.catch_warnings(action="ignore"):
                compile(text, path, "exec", dont_inherit=True)
        elif path.endswith(".json"):
            json.loads(text)
        elif path.endswith(".toml"):
            import tomllib

            tomllib.loads(text)
    except SyntaxError as error:
        return f"{error.msg} at line {error.lineno}: {(error.text or '').strip()[:200]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return ""


def new_syntax_error(path: str, old: str | None, new: str) -> str:
    problem = _problem(path, new) if 0 < len(new) <= MAX_CHECKED_CHARACTERS else ""
    return f"It now has a syntax error: {problem}" if problem and not (old and _problem(path, old)) else ""
