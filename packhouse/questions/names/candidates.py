"""Lists every stretch of a question that could be a name, key or contact detail of an entity that the caller can see.

Each step works on visible entries alone, so a hidden entity never changes which match is found or which one is best.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from packhouse.core.name_folding import is_chinese
from packhouse.core.name_matching import MAX_NAME_TOKENS
from packhouse.questions.entity_names import MAX_BEARERS, is_key_number
from packhouse.questions.names import ordinary_words
from packhouse.questions.names.term_index import Numbers, VisibleEntries, intersection, is_among, of_types, union
from packhouse.questions.names.wording import Wording
from packhouse.release import name_index
from packhouse.release.name_index import CODE, EMAIL

_LEGAL_FORMS = re.compile(rf"(?:(?:and )?(?:{name_index.LEGAL_FORM}) )+")
_NUMBER = re.compile(r"(?<![A-Za-z\d])(?:[A-Za-z]{1,4}-?)?\d(?:[ ().-]{0,2}\d){5,30}[A-Za-z]?(?![A-Za-z\d])")
_TELLS_APART = set("一二三四五六七八九十甲乙丙丁东南西北")  # 华东仓库 is no typo for 华南仓库
_MAX_WORDS_CORRECTED = 24
_MAX_COMPARED = 50


class Fit(IntEnum):
    """How a text fits a name, best first."""

    EXACT = 0
    WHOLE = 1
    """Apart from accents, script, word order or a legal suffix."""
    PART = 2
    WHOLE_WITH_TYPO = 3
    PART_WITH_TYPO = 4

    @property
    def is_part(self) -> bool:
        return self in (Fit.PART, Fit.PART_WITH_TYPO)

    @property
    def has_typo(self) -> bool:
        return self >= Fit.WHOLE_WITH_TYPO


class Candidate(NamedTuple):
    start: int
    end: int
    fit: Fit
    nodes: Numbers
    """In rising order, each once."""
    is_identifier: bool = False
    """Whether it is a key or contact detail, which no ordinary word resembles."""


def exact_candidates(wording: Wording) -> list[Candidate]:
    return [
        Candidate(mention.start, mention.end, Fit.EXACT, np.array(sorted(nodes)), any(map(str.isdigit, mention.name)))
        for mention, nodes in wording.names.mentions(wording.view, wording.text, wording.tokens).items()
    ]


def all_candidates(wording: Wording, *, is_name: bool = False) -> list[Candidate]:
    """List the exact and the near ones. `is_name` says that the whole text is a name, so any word may be misspelt."""
    exact = exact_candidates(wording)  # which also applies the latest live events to the index
    near = [*_identifiers(wording), *_names(wording, is_name)]
    counted = {one[:2] for one in near if one.fit == Fit.WHOLE}
    exact = [one for one in exact if len(one.nodes) < MAX_BEARERS or one[:2] not in counted]  # a cut list
    emails = [wording.places(match.span()) for match in EMAIL.finditer(wording.text)]
    return [
        one
        for one in exact + near
        if not any(start < one.end and one.start < end and (start, end) != one[:2] for start, end in emails)
    ]


def _identifiers(wording: Wording) -> Iterator[Candidate]:
    index, words = wording.names.index, wording.words
    wanted: list[tuple[tuple[int, int], list[str | None]]] = [
        (wording.places(match.span()), [name_index.email_term(match[0])]) for match in EMAIL.finditer(wording.text)
    ]
    wanted += [
        (wording.places(match.span()), [name_index.phone_term(match[0]), name_index.identifier_term(match[0])])
        for match in _NUMBER.finditer(wording.text)
    ]
    for place, word in enumerate(words):
        if not (code := CODE.fullmatch(word)):
            continue
        if code[1]:
            if len(word) >= 4 or wording.follows_one_type(place):
                wanted.append(((place, place + 1), [name_index.code_term(*code.groups())]))
        elif is_key_number(wording.normal_text, words, place, typed=True):
            if wording.follows_one_type(place):
                wanted.append(((place, place + 1), [name_index.code_term("", code[2])]))
            elif place and (wording.gap_before(place) == "-" or wording.follows_one_type(place - 1)):
                wanted.append(((place - 1, place + 1), [name_index.code_term(words[place - 1], code[2])]))
    for (start, end), terms in wanted:
        nodes = union([index.visible(wording.view, index.holding(filter(None, terms))).nodes])
        if terms[0] and terms[0].removeprefix("#").isdecimal():  # the number of a key, without its letters
            nodes = of_types(wording.view, nodes, wording.types_before(start))
        if len(nodes):
            yield Candidate(start, end, Fit.WHOLE, nodes, is_identifier=True)


def _names(wording: Wording, is_name: bool) -> Iterator[Candidate]:
    """Find each run of terms that one name holds, in any order, as they were typed or with a slip in some."""
    index, terms = wording.names.index, name_index.terms_in(wording.words)
    as_typed = {term.text: index.holding([term.text]) for term in terms}
    misspelt = [word for word in as_typed if _may_be_misspelt(wording, word, is_name)][:_MAX_WORDS_CORRECTED]
    corrected = dict(as_typed)
    for word, own in as_typed.items():
        if word in misspelt:
            others = ordinary_words.one_edit_away(word)
        elif len(word) > 3 and word.isalpha() and word not in wording.schema_words:
            others = {other_number(word)}
        else:
            continue
        if len(more := index.holding(others)):
            corrected[word] = union([own, more])
    for term in terms:
        if term.text in misspelt:
            yield from _run_together(wording, term)
    for first, opening in enumerate(terms):
        exact, near, seen = as_typed[opening.text], corrected[opening.text], set[str]()
        for closing in terms[first : first + MAX_NAME_TOKENS]:
            if closing.text in seen and not is_chinese(closing.text):
                break
            if seen:
                exact, near = intersection(exact, as_typed[closing.text]), intersection(near, corrected[closing.text])
            seen.add(closing.text)
            if not len(near):
                break
            if is_name or not all(map(wording.is_grammar, range(opening.start, closing.end))):
                visible = index.visible(wording.view, near)
                yield from _of_run(wording, opening.start, closing.end, len(seen), visible, exact)


def other_number(word: str) -> str:
    """Give the plural of a singular, or the singular of a plural."""
    return word[:-1] if word.endswith("s") else f"{word}s"


def _run_together(wording: Wording, term: name_index.Term) -> Iterator[Candidate]:
    """Find the names of two words that were typed as one, as in "quickstop"."""
    index, word = wording.names.index, term.text
    halves = [intersection(index.holding([word[:cut]]), index.holding([word[cut:]])) for cut in range(1, len(word) - 1)]
    if len(numbers := union(halves)):
        visible = index.visible(wording.view, numbers)
        for fit, kept in ((Fit.WHOLE, visible.sizes == 2), (Fit.PART_WITH_TYPO, visible.sizes > 2)):
            if kept.any():
                yield Candidate(term.start, term.end, fit, union([visible.nodes[kept]]))


def _may_be_misspelt(wording: Wording, word: str, is_name: bool = False) -> bool:
    """Tell whether to look for the word's neighbours. A familiar word or name is no typo: Mark is not Mary."""
    if not 4 <= len(word) <= ordinary_words.LONGEST_WORD or not word.isalpha():
        return False
    return is_name or (word not in wording.schema_words and ordinary_words.frequency(word) < ordinary_words.FAMILIAR)


def _of_run(
    wording: Wording, start: int, end: int, terms: int, visible: VisibleEntries, exact: Numbers
) -> Iterator[Candidate]:
    if not len(visible.numbers):
        return
    fits = np.where(visible.sizes > terms, Fit.PART.value, Fit.WHOLE.value) + 2 * ~is_among(visible.numbers, exact)
    suffix = _LEGAL_FORMS.match(" ".join([*wording.words[end : end + 10], ""]))
    for fit in Fit:
        if len(nodes := visible.nodes[fits == fit.value]):
            yield Candidate(start, end + (suffix[0].count(" ") if suffix else 0), fit, union([nodes]))
    if len(partial := np.flatnonzero(fits == Fit.PART.value)) <= _MAX_COMPARED:
        close: dict[tuple[int, int], list[int]] = {}
        for number, node in zip(visible.numbers[partial].tolist(), visible.nodes[partial].tolist(), strict=True):
            if window := _close_window(wording, start, end, wording.names.index.text(number).split()):
                close.setdefault(window, []).append(node)
        yield from (Candidate(*window, Fit.WHOLE_WITH_TYPO, np.unique(own)) for window, own in close.items())


def _close_window(wording: Wording, start: int, end: int, name: list[str]) -> tuple[int, int] | None:
    """Find the words around a part of a name that spell all of it, with two slips or one wrong Chinese character."""
    joined, words = "".join(name), wording.words
    if chinese := is_chinese(joined):
        allowed, sizes = int(len(name) >= 4), [len(name)]
    else:
        allowed, sizes = min(2, len(joined) // 5), [len(name), len(name) - 1, len(name) + 1]

    def is_slip(place: int) -> bool:
        if chinese:
            return words[place] not in _TELLS_APART and words[place].isalpha() and not wording.is_grammar(place)
        return _may_be_misspelt(wording, words[place])

    for size in (size for size in sizes if size > end - start):
        for first in range(max(0, end - size), min(start, len(words) - size) + 1):
            distance = OSA.distance("".join(words[first : first + size]), joined, score_cutoff=allowed)
            wrong = (place for place in range(first, first + size) if words[place] not in name)
            if not distance or (distance <= allowed and all(map(is_slip, wrong))):
                return first, first + size
    return None
