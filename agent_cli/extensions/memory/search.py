"""Finding memories by their words and, with the `[memory]` extra, by their meaning."""

import importlib.util
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...config.settings import Settings
from ...core.errors import AgentError
from ...core.i18n import _
from .store import Item, Memory, terms

if TYPE_CHECKING:
    from .vectors import Vectors

# The multilingual model takes "ship" for a boat, so English is matched with English by a model of
# its own.
ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The least cosine similarity at which a fact is added to a request, and at which a search shows it.
_THRESHOLDS = {ENGLISH: (0.26, 0.18), MULTILINGUAL: (0.42, 0.3)}
_USUAL_THRESHOLDS = (0.33, 0.2)
_RANK_OFFSET = 60  # the usual constant of reciprocal rank fusion


def _shares_enough(query: str, item: Item) -> bool:
    """Whether enough words are shared. One will do in a short request, but not in a long one."""
    asked = {term[:5] for term in terms(query)}
    stored = {term[:5] for term in terms(item.text)}
    return len(asked) <= 8 or len(asked & stored) >= min(2, len(stored))


class Recall:
    def __init__(
        self,
        store: Memory,
        settings: Settings,
        warn: Callable[[str], None],
        progress: Callable[[str], None],
    ) -> None:
        self._store = store
        self._settings = settings
        self._warn = warn
        self._progress = progress
        self._vectors: dict[str, Vectors] = {}
        self._by_meaning_too = settings["embeddings"].get("model") != "off"

    async def find(self, query: str, with_tasks: bool, strict: bool) -> list[Item]:
        by_words = self._store.matching(query, with_tasks)
        by_words = [item for item in by_words if not strict or _shares_enough(query, item)]
        scores: Counter[Item] = Counter()
        for ranking in (by_words, *await self._by_meaning(query, strict)):
            for rank, item in enumerate(ranking):
                scores[item] += 1 / (_RANK_OFFSET + rank)  # type: ignore[assignment]
        return [item for item, _score in scores.most_common(10)]

    async def _by_meaning(self, query: str, strict: bool) -> list[list[Item]]:
        if not self._by_meaning_too or not self._store.has_facts():
            return []
        try:
            if not all(map(importlib.util.find_spec, ("sqlite_vec", "apsw"))):
                self._by_meaning_too = False
                if self._settings["embeddings"]:
                    raise AgentError(
                        "The [memory] extra is not installed. "
                        'Run pip install ".[memory]" in the source folder.'
                    )
                return []
            chosen = self._settings["embeddings"].get("model")
            if chosen:
                return [await self._nearest(chosen, query, strict)]
            rankings = []
            if query.isascii():
                nearest = await self._nearest(ENGLISH, query, strict)
                rankings.append([item for item in nearest if item.text.isascii()])
            if not query.isascii() or self._store.has_facts_beyond_ascii():
                rankings.append(await self._nearest(MULTILINGUAL, query, strict))
            return rankings
        except AgentError as error:
            self._by_meaning_too = False
            self._warn(_("Memory is searched by words only: {reason}", reason=error))
            return []

    async def _nearest(self, model: str, query: str, strict: bool) -> list[Item]:
        from .vectors import Vectors

        if model not in self._vectors:
            config = self._settings["embeddings"] | {"model": model}
            self._vectors[model] = Vectors(
                self._store, config, self._settings.folders.cache, self._progress
            )
        for_requests, for_searches = _THRESHOLDS.get(model, _USUAL_THRESHOLDS)
        return await self._vectors[model].nearest(query, for_requests if strict else for_searches)
