"""Decides which candidates a question really means as names, and which entities each of them stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from packhouse.core.name_folding import is_chinese
from packhouse.questions.names.candidates import Candidate, Fit, other_number
from packhouse.questions.names.ordinary_words import (
    COMMON,
    FAMILIAR,
    frequency,
    is_common,
    is_known_name,
    is_misspelt,
    is_ordinary,
)
from packhouse.questions.names.term_index import of_types
from packhouse.questions.names.wording import Wording

CODE = re.compile(r"(?<![A-Za-z\d_-])(?:#[A-Za-z]*\d{3,}|[A-Za-z]{1,4}-?\d{4,}|[0-9a-f]{32})(?![A-Za-z\d])")
CHINESE_GRAMMAR = set(
    "的了吗呢吧啊呀是在和与跟及或我你他她它们这那哪谁有没不买卖下给对从向把被查找问看叫请都还也又最共个几多要能会到帮"
)
_DETERMINERS = {"the", "my", "our", "your", "a", "an", "this", "that", "these", "those", "many", "much", "any"}


def choose_names(wording: Wording, candidates: Iterable[Candidate]) -> tuple[list[Candidate], list[tuple[int, int]]]:
    """Give the names that were found, in order, and the places of the names of which only a part is an entity's.

    Of two that overlap, the longer wins, and then the closer fit.
    """
    by_place: dict[tuple[int, int], list[Candidate]] = defaultdict(list)
    for one in sorted(candidates, key=lambda one: (one.start - one.end, one.fit, one.start)):
        by_place[one.start, one.end].append(one)
    chosen: list[Candidate] = []
    codes = [wording.places(match.span()) for match in CODE.finditer(wording.text)]
    for (start, end), rivals in by_place.items():
        # The "INV" of INV-99871 is a part of every invoice's number, and names none of them.
        is_in_code = any(first <= start and end <= last and end - start < last - first for first, last in codes)
        if is_in_code and not (rivals := [one for one in rivals if not one.fit.is_part]):
            continue
        if not any(start < one.end and one.start < end for one in chosen) and (best := _best(wording, rivals)):
            chosen.append(best)
    taken = {place for one in chosen if not _is_weak(one) for place in range(one.start, one.end)}
    found, strangers = [], []
    for one in sorted(chosen, key=lambda one: one.start):
        start, end = one.start, one.end
        if _is_weak(one):
            while start - 1 not in taken and _continues_name(wording, start - 1, gap=start):
                start -= 1
            while end not in taken and _continues_name(wording, end, gap=end):
                end += 1
        if (start, end) == one[:2]:
            found.append(one)
        else:
            strangers.append((start, end))
    return found, list(dict.fromkeys(strangers))


def _is_weak(one: Candidate) -> bool:
    return one.fit.is_part or (one.fit.has_typo and one.end - one.start == 1)


def _best(wording: Wording, rivals: list[Candidate]) -> Candidate | None:
    """Choose among the candidates for the same words. A type word next to them outranks a closer fit."""
    start, end = rivals[0][:2]
    before = wording.types_before(start)
    for types in (before if wording.follows_one_type(start) else set(), wording.types_after(end), before):
        for one in rivals if types else ():
            if len(nodes := of_types(wording.view, one.nodes, types)) and _reads_as_name(wording, one, typed=True):
                return one._replace(nodes=nodes)
    return rivals[0] if _reads_as_name(wording, rivals[0], typed=False) else None


def _reads_as_name(wording: Wording, one: Candidate, *, typed: bool) -> bool:
    """Weigh the signs of a name against how ordinary the words are. `typed` says that its type stands next to it."""
    start, end, is_whole = one.start, one.end, not one.fit.is_part
    if one.is_identifier or wording.is_titled(start):
        return True
    if wording.is_quoted(start, end) and (typed or (one.fit <= Fit.WHOLE and not wording.is_field_value(start, end))):
        return True
    if end - start == len(wording.words) and is_whole and not one.fit.has_typo:
        return True
    if is_chinese(wording.words[start]):
        return _reads_as_chinese_name(wording, one, typed=typed)
    after_its_type = typed and wording.follows_one_type(start)
    if not (places := [place for place in range(start, end) if not wording.is_reserved(place)]):
        is_marked = wording.is_capitalised(start) or (end == len(wording.words) and not wording.is_grammar(start))
        if after_its_type and is_marked and wording.words[start] not in wording.schema_words:
            return True
        return is_whole and (after_its_type or end - start > 1) and wording.is_capitalised(start)
    telling = [wording.words[place] for place in places]
    if not is_whole and not any(map(str.isalpha, telling)):
        return False
    capitalised, common = all(map(wording.is_capitalised, places)), all(map(is_common, telling))
    if typed and capitalised:
        return True
    if after_its_type or (typed and wording.types_after(end)):
        # "the product time" names Time, and "which customer paid most" names no customer called Paid.
        if is_whole and not one.fit.has_typo and (not after_its_type or wording.ends_phrase(end)):
            return True
        if not common and not (one.fit.has_typo and all(map(is_ordinary, telling))):
            return True
    if is_whole and end - start > 1 and (not common or len(telling) > 1 + one.fit.has_typo):
        return True
    if not capitalised and not _stands_out(wording, one, telling):
        return False
    is_rare_name = is_whole and not one.fit.has_typo and (capitalised or not all(map(is_ordinary, telling)))
    return is_rare_name or not wording.is_field_value(start, end)


def _stands_out(wording: Wording, one: Candidate, telling: list[str]) -> bool:
    """Tell whether words with no capital and no type word are still more likely a name than ordinary words."""
    start, end, several = one.start, one.end, len(telling) > 1
    rarest = min(telling, key=frequency)
    if not all(map(is_ordinary, telling)):
        if several or wording.is_possessive(end):
            return True
        if one.fit.has_typo:
            return not is_misspelt(rarest, wording.schema_words)
        return len(rarest) > 2 or wording.is_led_to(start)
    if one.fit.has_typo and not several:  # an ordinary word is taken as typed, apart from its plural
        index = wording.names.index
        if not np.isin(one.nodes, index.visible(wording.view, index.holding([other_number(rarest)])).nodes).any():
            return False
    has_determiner = bool(start) and wording.words[start - 1] in _DETERMINERS
    if all(map(is_known_name, telling)) and not has_determiner:  # "king" and "john" are both words and names
        if several or wording.is_possessive(end):
            return True
        if wording.is_led_to(start) and frequency(rarest) < 5.5:
            return wording.ends_phrase(end) or wording.words[start - 1] in ("did", "does", "has")
    if frequency(rarest) >= COMMON:
        return False
    if not one.fit.is_part or several or not frequency(rarest):
        return True
    is_object = has_determiner or wording.is_led_to(start) or end - start == len(wording.words)
    return frequency(rarest) < FAMILIAR and is_object


def _reads_as_chinese_name(wording: Wording, one: Candidate, *, typed: bool) -> bool:
    start, end = one.start, one.end
    name = "".join(wording.words[start:end])
    if name in wording.schema_words:
        return False
    if not one.fit.is_part:
        return typed or frequency(name) < COMMON or wording.is_possessive(end)
    if not CHINESE_GRAMMAR.isdisjoint((name[0], name[-1])) and not typed:
        return False
    if frequency(name) >= FAMILIAR and not (typed and wording.follows_one_type(start)):
        return False
    if not (_is_word_boundary(wording, start, -1) and _is_word_boundary(wording, end, 1)):
        return False
    return typed or not wording.is_field_value(start, end)


def _is_word_boundary(wording: Wording, place: int, side: int) -> bool:
    """Chinese has no spaces, so 王小 is a word only if what is next to it is one too, as 刚 in 王小刚 is not."""
    beside = wording.words[place : place + 2] if side > 0 else wording.words[max(0, place - 2) : place]
    if not beside or wording.gap_before(place):
        return True
    nearest, pair = beside[0 if side > 0 else -1], "".join(beside)
    return (
        not is_chinese(nearest)
        or nearest in CHINESE_GRAMMAR
        or pair in wording.schema_words
        or (len(beside) == 2 and frequency(pair) >= FAMILIAR)
    )


def _continues_name(wording: Wording, place: int, gap: int) -> bool:
    """Tell whether a word next to a part of a name makes it another name, as "Jones" does in "Nancy Jones"."""
    if not 0 <= place < len(wording.words) or wording.gap_before(gap) not in (" ", "-"):
        return False
    word = wording.words[place]
    if len(word) == 1 and word != "i" and word.isascii() and place == gap:  # Plan C is not Plan A
        return wording.is_capitalised(place) and wording.gap_before(place + 1)[:1] != "."
    if wording.is_reserved(place) or is_chinese(word) or not word.isalpha() or wording.is_titled(place + 1):
        return False
    if wording.is_capitalised(place):
        return True
    if is_ordinary(word):
        return is_known_name(word) and frequency(word) < 5 and place == gap and wording.ends_phrase(place + 1)
    return not is_misspelt(word, wording.schema_words)
