"""Finds the parts of a question that are written as a name or a key, and that matched no entity."""

import re
from collections.abc import Iterator
from itertools import groupby

from packhouse.core.name_folding import is_chinese
from packhouse.questions.entity_names import is_key_number
from packhouse.questions.names.choice import CHINESE_GRAMMAR, CODE
from packhouse.questions.names.ordinary_words import (
    CALENDAR,
    COMMON,
    frequency,
    is_known_name,
    is_misspelt,
    is_ordinary,
)
from packhouse.questions.names.wording import Wording
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import KeywordClause
from packhouse.reader.search.keywords import Postings
from packhouse.release.name_index import EMAIL

Places = tuple[int, int]
_YEAR = re.compile(r"(?:19|20)\d\d")
_NOT_IN_CHINESE_NAMES = CHINESE_GRAMMAR | set("年月日天号点上本今去前后两每各第单件笔次钱款货元块")
_AFTER_CHINESE_NAME = ("的", "呢", "是谁", "公司", "先生", "女士", "买", "下了", "有多少", "有几", "有哪")
_MAX_CHECKED = 20


def unknown_names(release: OpenRelease, wording: Wording, taken: set[int], strangers: list[Places]) -> list[Places]:
    """List them in order. `taken` has the places of the words that found an entity.

    A field's value is not among them. Nor is what a visible passage mentions, unless a type word marks it as an entity.
    """
    written, taken = list[Places](), set(taken)
    patterns = (wording.places(match.span()) for one in (EMAIL, CODE) for match in one.finditer(wording.text))
    for source in (patterns, _keys(wording), strangers, _names(wording, taken), _chinese_names(wording, taken)):
        for start, end in source:
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                written.append((start, end))
    return [
        (start, end)
        for start, end in sorted(written)[:_MAX_CHECKED]
        if not wording.is_field_value(start, end)
        and (wording.follows_one_type(start) or not _is_in_passage(release, wording, start, end))
    ]


def _passage_postings(release: OpenRelease) -> list[Postings]:
    return [Postings(release.folder / "search" / part) for part in ("text", "titles")]


def _is_in_passage(release: OpenRelease, wording: Wording, start: int, end: int) -> bool:
    if not len(wording.view.graph.passages) or not (terms := tuple(analyse(wording.typed(start, end)))):
        return False
    visible, clause = wording.view.searchable(archive=True), KeywordClause((terms,), 1)
    return any(len(one.matching(clause).among(visible).passages) for one in release.part(_passage_postings))


def _keys(wording: Wording) -> Iterator[Places]:
    """Find what follows a type as its key would, in "order 99" but not in "order 2 teapots" or "my order 2024"."""
    words = wording.words
    for place in filter(wording.follows_one_type, range(len(words))):
        word, gap, end = words[place], wording.gap_before(place), place + 1
        while end < len(words) and wording.gap_before(end) in ("-", "_"):
            end += 1
        if word.isdecimal():
            has_sign = gap.strip() in ("#", ":") or words[place - 1] in ("no", "number", "id", "号")
            stands_apart = wording.ends_phrase(end) or len(word) >= 4 or is_chinese(words[end])
            is_key = has_sign or (stands_apart and not _YEAR.fullmatch(word) and not re.search("[$€£¥<>=]", gap))
            if is_key and is_key_number(wording.normal_text, words, place, typed=True):
                yield place, end
        elif (gap == ":" or re.search(r"\d", "".join(words[place:end]))) and word not in CALENDAR:
            yield place, end


def _names(wording: Wording, taken: set[int]) -> Iterator[Places]:
    """Find each row of words that could all be names, and keep it if the wording marks it as one."""
    words, start = wording.words, 0

    def could_be_name(place: int) -> bool:
        word = words[place]
        if not word.isalpha() or is_chinese(word) or place in taken or wording.is_reserved(place):
            return False
        is_rare = frequency(word) < (5.5 if is_known_name(word) else 3.5)
        return is_rare or _is_unusual(wording, place) or wording.is_titled(place)

    while start < len(words):
        end = start
        while (
            end < len(words) and could_be_name(end) and (end == start or wording.gap_before(end) in (" ", "-", " & "))
        ):
            end += 1
        if end > start and _is_written_as_name(wording, start, end):
            yield start, end
        start = max(end, start + 1)


def _is_unusual(wording: Wording, place: int) -> bool:
    word = wording.words[place]
    if wording.is_capitalised(place):
        return frequency(word) < 6 and not (wording.typed(place, place + 1).isupper() and is_ordinary(word))  # URGENT
    return not is_ordinary(word) and len(word) > 2


def _is_written_as_name(wording: Wording, start: int, end: int) -> bool:
    words, several = wording.words, end - start > 1
    unusual = [place for place in range(start, end) if _is_unusual(wording, place)]
    if wording.is_titled(start) or any(map(wording.is_capitalised, unusual)):
        return True
    before = " ".join(words[max(0, start - 2) : start])
    is_asked = before.endswith(("who is", "who s", "whos", "what about", "how about"))
    is_owner = wording.is_possessive(end) and words[start - 1 : start] not in (["the"], ["my"], ["a"])
    is_introduced = wording.follows_one_type(start) or wording.is_led_to(start) or wording.is_quoted(start, end)
    if not unusual:  # "bob" and "smith" are ordinary words too
        is_marked = is_owner or (wording.ends_phrase(end) and (is_asked or (several and is_introduced)))
        return is_marked and all(map(is_known_name, words[start:end]))
    is_full_name = len(unusual) > 1 or (several and all(map(is_known_name, words[start:end])))
    if all(is_misspelt(words[place], wording.schema_words) for place in unusual):
        return is_owner or (several and is_introduced)
    return is_owner or is_introduced or is_full_name or end - start == len(words) or wording.typed(start, end).istitle()


def _chinese_names(wording: Wording, taken: set[int]) -> Iterator[Places]:
    """Cut out the grammar and the common words, and keep what is left where a name would stand."""
    words = wording.words
    free = [
        bool(is_chinese(word)) and word not in _NOT_IN_CHINESE_NAMES and at not in taken
        for at, word in enumerate(words)
    ]
    for size in (4, 3, 2) if any(free) else ():
        for place in range(len(words) - size + 1):
            word = "".join(words[place : place + size])
            if is_chinese(word) and (word in wording.schema_words or frequency(word) >= COMMON):
                free[place : place + size] = [False] * size
    for is_free, group in groupby(range(len(words)), free.__getitem__):
        places = list(group)
        start, end = places[0], places[-1] + 1
        if not is_free or not 2 <= end - start <= 8 or _is_known(words[start:end]):
            continue
        is_marked = wording.follows_one_type(start) or wording.is_quoted(start, end)
        if is_marked or "".join(words[end : end + 3]).startswith(_AFTER_CHINESE_NAME):
            yield start, end


def _is_known(characters: list[str]) -> bool:
    """Tell whether the characters are a row of known words of two characters or more."""
    return not characters or any(
        frequency("".join(characters[:size])) and _is_known(characters[size:]) for size in range(2, len(characters) + 1)
    )
