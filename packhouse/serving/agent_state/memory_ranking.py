"""Ranks memories for a question, by the words that they share with it and by meaning."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from math import log

import numpy as np

from packhouse.core import name_matching
from packhouse.core.api_schemas import Memory
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.reader.search.similarity_scale import Matrix, truncate_vectors

_RELATED = 0.27
"""The least cosine, of centred vectors, at which a memory is recalled by meaning alone."""
_SHARE_OF_BEST = 0.85
_MEANING_WEIGHT = 4
"""Makes a memory that is only just related worth about as much as one word in common."""
_EVERYDAY_QUESTIONS = (
    *("hi there", "thank you", "can you help me?", "what should I do", "is that right?", "tell me more", "你好"),
    *("请问怎么办", "where is my order", "what does the policy say", "how much does it cost", "when will it be ready"),
)
_EVERYDAY_FACTS = "Likes it that way", "Has a good reason", "Works at a company", "用户有一个习惯"
_LINUX = "linux", "ubuntu", "debian", "centos", "rhel", "fedora"
_PLATFORMS = ("windows",), _LINUX, ("macos", "mac", "osx"), ("android",), ("ios", "iphone")


class MemoryEncoder:
    """Embeds memories and questions with a release's encoder. `name` is empty where the release has none."""

    def __init__(self, release: OpenRelease) -> None:
        self._index, self._model = release.index, release.index.pins.model
        self.name = self._model.encoder if self._model else ""

    def encode(self, memory: Memory) -> bytes:
        """Return a memory's vector as it is stored."""
        return self._embed(text_of(memory)).astype("<f2").tobytes() if self._model else b""

    def related(self, query: str, vectors: Mapping[str, bytes]) -> dict[str, float]:
        """Return the cosine of each vector that is close to the query.

        It must also be nearly as close as the closest, and closer than any everyday question, such as a greeting.
        """
        if not vectors:
            return {}
        stored = np.frombuffer(b"".join(vectors.values()), "<f2").reshape(len(vectors), -1).astype(np.float32)
        asked = self._centred(self._embed(query))
        cosines = (self._centred(stored) @ asked).tolist()
        least = max(_RELATED, _SHARE_OF_BEST * max(cosines), float((self._centred(self._everyday) @ asked).max()))
        return {key: cosine for key, cosine in zip(vectors, cosines, strict=True) if cosine >= least}

    def _embed(self, text: str) -> Matrix:
        vector = self._index.embed(text)
        assert vector is not None
        return vector

    @cached_property
    def _everyday(self) -> Matrix:
        return np.array([self._embed(text) for text in _EVERYDAY_QUESTIONS])

    @cached_property
    def _centre(self) -> Matrix:
        """Average what short, everyday sentences have in common, which would otherwise make them all look related."""
        assert self._model
        chat = np.array([*self._everyday, *map(self._embed, _EVERYDAY_FACTS)])
        questions = self._model.scale.mean_question
        return np.asarray((truncate_vectors(chat, len(questions)).mean(axis=0) + questions) / 2, np.float32)

    def _centred(self, vectors: Matrix) -> Matrix:
        moved = truncate_vectors(vectors, len(self._centre)) - self._centre
        return np.asarray(moved / np.linalg.norm(moved, axis=-1, keepdims=True), np.float32)


def text_of(memory: Memory) -> str:
    """Return the text that a question is matched with."""
    return f"{memory.subject}: {memory.fact}" if memory.subject else memory.fact


def ranked(memories: Sequence[Memory], query: str, related: Mapping[str, float]) -> list[Memory]:
    """Keep those that are `related` or share a word with the query, and order them by fit, importance and use."""
    # One Chinese character in common says little.
    asked = {term for term in analyse(query) if len(term) > 1} - FUNCTION_WORDS
    shared = {one.id: sorted(_terms(text_of(one)) & asked) for one in memories}
    spread = Counter(term for terms in shared.values() for term in terms)

    def worth(one: Memory) -> float:
        rarity = sum(log(1 + len(memories) / spread[term]) for term in shared[one.id])
        return (rarity + _MEANING_WEIGHT * related.get(one.id, 0)) * (10 + one.importance + min(one.uses, 5))

    return sorted((one for one in memories if shared[one.id] or one.id in related), key=worth, reverse=True)


def is_about_a_rival(query: str, fact: str, exclusive: Sequence[Sequence[str]]) -> bool:
    """Tell whether the two name different operating systems, or different members of an `exclusive` group."""

    def named(text: str, group: Sequence[Sequence[str]]) -> set[int]:
        words = name_matching.padded_tokens(text)
        return {
            place
            for place, own in enumerate(group)
            if any(f" {name_matching.normalise_name(name)}" in words for name in own)
        }

    groups = [_PLATFORMS, *([(name,) for name in group] for group in exclusive)]
    pairs = ((named(query, group), named(fact, group)) for group in groups)
    return any(asked and held and asked.isdisjoint(held) for asked, held in pairs)


@lru_cache(maxsize=20_000)  # each recall reads all of a caller's memories
def _terms(text: str) -> frozenset[str]:
    return frozenset(analyse(text))
