"""Which help a model gets."""

from ...agent.scope import Scope


def gets_examples(scope: Scope) -> bool:
    return _is_on(scope, "examples")


def gets_grammar(scope: Scope) -> bool:
    return _is_on(scope, "grammar")


def _is_on(scope: Scope, key: str) -> bool:
    chosen: bool | None = scope.settings[key]
    return scope.profile.small if chosen is None else chosen
