"""Splits a text into passages: its clauses, cut into windows if they are long, with their ids, tags and summaries."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from packhouse.pipeline.documents.outline import HEADING, Clause, clauses
from packhouse.pipeline.documents.summaries import omits_exception, paragraph_summary, section_summary
from packhouse.pipeline.documents.tags import intents, tags
from packhouse.pipeline.documents.windows import MAX_TOKENS, Count, may_be_long, windows


class Text(NamedTuple):
    """A document's title and Markdown, to be split into passages."""

    title: str
    text: str
    is_row: bool


class Passage(msgspec.Struct, array_like=True, gc=False):
    """One clause or window of a document, with its summaries and tags."""

    anchor: str
    """What follows `#` in the id."""
    headings: tuple[str, ...]
    text: str
    summary: str
    section: str
    """What follows `#` in the section's id, or ''."""
    section_summary: str
    tags: str
    intents: tuple[str, ...]
    section_depth: int = 0
    """How many of the headings, from the first, are the section's."""
    summary_omits: bool = False
    """Whether the summary leaves out an exception."""
    section_omits: bool = False

    def as_clause(self) -> tuple[str, str]:
        """Return the passage's own heading and its text."""
        return "".join(self.headings[-1:]), self.text

    def set_summary(self, summary: str) -> None:
        self.summary, self.summary_omits = summary, omits_exception(summary, [self.as_clause()])


def passages(texts: Sequence[Text], count: Count) -> list[list[Passage]]:
    """Return the passages of each text. It takes several texts so that their tokens are counted in one batch."""
    outlines = [
        [Clause((), (), text)] if is_row and not HEADING.search(text) else clauses(text, title)
        for title, text, is_row in texts
    ]
    doubtful = list({clause.text: None for outline in outlines for clause in outline if may_be_long(clause.text)})
    counts = zip(doubtful, count(doubtful) if doubtful else (), strict=True)
    long = {text: windows(text, count) for text, tokens in counts if tokens > MAX_TOKENS}
    return [_passages(text.title, outline, long) for text, outline in zip(texts, outlines, strict=True)]


def _passages(title: str, outline: list[Clause], long: dict[str, list[str]]) -> list[Passage]:
    found: list[Passage] = []
    taken = Counter[str]()

    def unique(name: str) -> str:
        taken[name] += 1
        return f"{name}~{taken[name]}" if taken[name] > 1 else name

    # By its headings, each section's clauses as heading and text, and its passages.
    sections: dict[tuple[str, ...], tuple[list[tuple[str, str]], list[Passage]]] = {}
    parents = {clause.headings[:-1] for clause in outline if clause.headings}
    for clause in outline:
        anchor = unique(_slug(clause.anchor) or "text")
        path = clause.headings if clause.headings in parents else clause.headings[:-1]
        sources, members = sections.setdefault(path, ([], []))
        sources.append(("".join(clause.headings[len(path) :]), clause.text))
        for number, text in enumerate(long.get(clause.text, [clause.text]), 1):
            tagged = tags(text)
            kinds = tuple(intents(text, " ".join(clause.headings[-2:]) or title, tagged))
            name = f"{anchor}@{number}" if number > 1 else anchor
            encoded = msgspec.json.encode(tagged).decode()
            members.append(Passage(name, clause.headings, text, "", "", "", encoded, kinds))
            members[-1].set_summary(paragraph_summary(text))
            found.append(members[-1])
    for path, (sources, members) in sections.items():
        if len(members) > 1 and (summary := section_summary(sources)):
            name = unique(f"section:{_slug(path)}")
            omits = omits_exception(summary, [*sources, *((path[-1], text) for _, text in sources if path)])
            for member in members:
                member.section, member.section_depth = name, len(path)
                member.section_summary, member.section_omits = summary, omits
    return found


def _slug(names: tuple[str, ...]) -> str:
    words = (re.sub(r"(?:[^\w.]|\.(?!\d))+", "-", unicodedata.normalize("NFKC", name).lower()) for name in names)
    return "/".join(word.strip("-")[:48].strip("-") for word in words)
