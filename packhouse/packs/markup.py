"""The text between fragments: headings, citation marks, links and flags."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from packhouse.release.manifest import MarkupTokens
from packhouse.release.plan import SLOTS, LinkType, Plan
from packhouse.release.rendering import Count, escape_text, quote_text
from packhouse.release.token_counter import words
from packhouse.release.type_layouts import TypeLayout

MAX_FRAGMENTS = 999
HEADINGS = {slot: f"{slot.title()}:\n" for slot in SLOTS}
TOTALS_PREFIX = "query:totals:"
"""What the id starts with of a fact that holds the `totals` of a type's `pack`."""
ROW_MARK = "n"
"""In a table's header, it stands for the mark that each row gives after its own."""
RELATED_PASSAGES, DOCUMENT_PARTS, SECTION_PARTS = "related passages", "parts of the document", "parts of the section"
"""What the text can call the passages that hang from no entity."""
_TABLE_WORDS = " | all rows: =", "Only of rows and for are shown\n"
_LONGEST_COUNT = 12
_words = lru_cache(4096)(words)


def link_name(link_type: LinkType) -> str:
    return "TIMELINE" if link_type.slot == "process" and not link_type.searched else link_type.name


def link(link_type: LinkType, mark: int | str) -> str:
    """A triple with this fragment as its missing end: `([1] PLACED_BY)`, or against the arrow `(ITEM_OF [1])`."""
    return f" ([{mark}] {link_name(link_type)})" if link_type.outward else f" ({link_type.name} [{mark}])"


def flags(stale: bool, overdue: bool) -> str:
    return (" stale:" if stale else "") + (" overdue:" if overdue else "")


def notes(unresolved: list[str], sentences: Sequence[str]) -> str:
    """Writes the lines that a pack opens with. Each note stays on one line, whatever it quotes."""
    if not (unresolved or sentences):
        return ""
    lines = [f"Nothing was found for: {', '.join(map(quote_text, unresolved))}\n"] if unresolved else []
    return "".join(lines + [f"Note: {escape_text(' '.join(sentence.split()))}\n" for sentence in sentences])


def number_text(number: int) -> str:
    return str(number) if number <= MAX_FRAGMENTS else f"{MAX_FRAGMENTS}+"


def earlier_steps_note(number: int) -> str:
    return f" {number_text(number)} earlier;"


def dated_heading(time: str) -> str:
    return f"Facts, updated {time} unless dated:\n"


@lru_cache(1024)
def timeline_source(source: str) -> str:
    return f" ({source})\n"


def left_out_note(omitted: dict[str, int]) -> str:
    return "Left out: " + ", ".join(f"{number_text(count)} {slot}" for slot, count in omitted.items() if count) + "\n"


def tokens(glue: MarkupTokens, text: str) -> int:
    return sum(map(glue.words.__getitem__, _words(text)))


def count_markup_tokens(plan: Plan, layouts: Mapping[str, TypeLayout], count: Count) -> MarkupTokens:
    marks = range(1, MAX_FRAGMENTS + 1)
    texts = [*HEADINGS.values(), flags(True, True), left_out_note(dict.fromkeys(SLOTS, 1))]
    texts += [left_out_note({slot: 1}) for slot in SLOTS]
    texts += [earlier_steps_note(number) for number in (*marks, MAX_FRAGMENTS + 1)]
    texts += [timeline_source(step.source) for step in plan.steps]
    texts += [*_TABLE_WORDS, *(timeline_source(plan.source_of(name)) for name in layouts)]
    texts += [f" {name}" for name in (*layouts, RELATED_PASSAGES, DOCUMENT_PARTS, SECTION_PARTS)]
    vocabulary = sorted({word for text in texts for word in words(text)})
    return MarkupTokens(
        mark=max(count([f"[{mark}]" for mark in marks])),
        links=tuple(
            max(count([link(link_type, mark) for mark in (*marks, ROW_MARK)])) for link_type in plan.link_types
        ),
        note=count([left_out_note(dict.fromkeys(SLOTS[:3], MAX_FRAGMENTS + 1))])[0],
        words=dict(zip(vocabulary, count(vocabulary), strict=True)),
        reference=max(count([f" [{mark}]" for mark in marks])),
        dated_heading=count([dated_heading("").replace("  ", " ")])[0] - count([HEADINGS["facts"]])[0],
        numbers=(0, *(_number_tokens(digits, count) for digits in range(1, _LONGEST_COUNT + 1))),
    )


def _number_tokens(digits: int, count: Count) -> int:
    """Finds the most that a number of this length takes after a space. No digit takes more than one token."""
    short = count([f" {number:0{min(digits, 3)}}" for number in range(10 ** min(digits, 3))])
    if digits <= 3:
        return max(short)
    return count([" " + "1234567890123"[:digits]])[0] if len(set(short)) == 1 else digits + 1
