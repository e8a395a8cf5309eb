"""Turns a query into keyword clauses that any search back end can run."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packhouse.reader.search.analyser import analyse, is_unspaced

FUNCTION_WORDS = frozenset(
    analyse(
        """
        a about am an and any are as at be been being but by can could did do does for from had has have he her him
        his how i i'm if in into is it its me my of on or our please shall she should so some than that the their them
        then there these they this those to was we were what when where which who whom whose why will with would you
        your 的 了 吗 呢 吧 啊 是 在 和 与 我 你 他 她 它 们 这 那 哪 谁 什么 怎么 如何
        """
    )
)
# The IT of "IT policy" and the A of "Schedule A" are names.
_CAPITALS = re.compile(r"(?<![A-Za-z])(?:[A-Z]{2,}|(?<=\w )A)(?![A-Za-z])")
# Its two characters count on their own as well, and many a pair straddles two words.
_PAIR_WEIGHT = 0.3

Phrase = tuple[str, ...]


class KeywordClause(NamedTuple):
    """One query term with its synonyms. A passage matches if it has every term of one of the `phrases`."""

    phrases: tuple[Phrase, ...]
    weight: float


class Synonyms:
    """The synonym groups of `packhouse.yml`, split into terms."""

    def __init__(self, groups: Iterable[Sequence[str]]) -> None:
        self._by_first_term: dict[str, list[tuple[Phrase, list[Phrase]]]] = {}
        for group in groups:
            phrases = [phrase for word in group if (phrase := tuple(analyse(word)))]
            for phrase in phrases:
                others = [other for other in phrases if other != phrase]
                self._by_first_term.setdefault(phrase[0], []).append((phrase, others))

    def within(self, terms: Sequence[str]) -> dict[str, list[Phrase]]:
        """Map each of the terms that is part of a synonym to the phrases that can replace it."""
        standing: dict[str, list[Phrase]] = {}
        for first in dict.fromkeys(terms):
            for phrase, others in self._by_first_term.get(first, ()):
                if _holds(terms, phrase):
                    for term in phrase:
                        standing.setdefault(term, []).extend(others)
        return standing


def keyword_clauses(query: str, synonyms: Synonyms) -> list[KeywordClause]:
    """Return one clause for each distinct term of the query."""
    terms = analyse(query)
    standing = synonyms.within(terms)
    names = () if query.isupper() else analyse(" ".join(_CAPITALS.findall(query)))
    telling = [term for term in terms if term not in FUNCTION_WORDS or term in names]
    return [
        KeywordClause(
            tuple(dict.fromkeys([(term,), *standing.get(term, ())])),
            _PAIR_WEIGHT if len(term) == 2 and is_unspaced(term) else 1.0,
        )
        for term in dict.fromkeys(telling or terms)
    ]


def _holds(terms: Sequence[str], phrase: Phrase) -> bool:
    """Return whether the terms contain the phrase without a gap. Words and character pairs are listed separately."""

    def line(some: Sequence[str], unspaced: bool) -> str:
        return "".join(f" {term}" for term in some if is_unspaced(term) == unspaced) + " "

    return all(line(phrase, unspaced) in line(terms, unspaced) for unspaced in (False, True))
