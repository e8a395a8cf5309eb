"""Writes a document's overview: the names of its main sections, and how to get each.

It is written for each request from the passages that the caller can see, so it follows their access rules and
versions, and a new heading makes no new version of any other passage.
"""

from bisect import bisect_left
from collections.abc import Sequence

import msgspec

from packhouse.core import ids
from packhouse.questions.document_catalog import passage_of
from packhouse.release.fragments import Fragment
from packhouse.release.rendering import Count, escape_text, render_passage

MAX_TOKENS = 400
"""The most that a pack of the overview alone takes."""
_FRAME_TOKENS = 40
"""What is set aside for the pack's heading, the mark and the line that counts the parts left out."""
_MAX_NAME_CHARACTERS = 100


def main_sections(passages: Sequence[Fragment]) -> dict[str, list[int]]:
    """Map each main section's name to the indexes of its passages. A heading above all the others is passed over."""
    paths = {index: headings for index, one in enumerate(passages) if (headings := passage_of(one).headings)}
    while len({path[0] for path in paths.values()}) == 1 and any(path[1:] for path in paths.values()):
        paths = {index: path[1:] for index, path in paths.items() if path[1:]}
    sections: dict[str, list[int]] = {}
    for index, path in paths.items():
        name = path[0] if len(path[0]) <= _MAX_NAME_CHARACTERS else path[0][:_MAX_NAME_CHARACTERS] + "…"
        sections.setdefault(name, []).append(index)
    return sections


def section_named(passages: Sequence[Fragment], name: str) -> list[int]:
    """Return the indexes of the passages in the main section that an overview calls `name`, in any letter case."""

    def key(text: str) -> list[str]:
        return escape_text(text).casefold().split()

    return sorted(at for own, found in main_sections(passages).items() if key(own) == key(name) for at in found)


def overview(
    document: str, passages: Sequence[Fragment], count: Count, budget: int | None = None, start: int = 1
) -> Fragment | None:
    """Name as many main sections as fit, from number `start`. Return None if there is no such section."""
    sections = main_sections(passages)
    names, first = list(sections)[start - 1 :], passages[0]
    if start > 1 and not names:
        return None
    identifier = document + ids.OVERVIEW + (f"@{start}" if start > 1 else "")
    heading, updated_at = f"{passage_of(first).title} (overview)".lstrip(), max(one.at for one in passages)

    def naming(shown: int) -> Fragment:
        text = _wording(document, names[:shown], start, len(sections)) if names else f"{len(passages)} passages"
        fragment = render_passage(identifier, heading, text, first.source, first.origin, updated_at)
        fragment.tokens = count([f" {fragment.text}\n"])[0]
        return fragment

    room = min(budget or MAX_TOKENS, MAX_TOKENS) - _FRAME_TOKENS
    # The whole list needs no pointer to the rest, so it can fit where a shorter one does not.
    if len(names) > room or (fragment := naming(len(names))).tokens > room:
        sizes = range(1, min(len(names), room))
        fragment = naming(max(1, bisect_left(sizes, True, key=lambda shown: naming(shown).tokens > room)))
    fragment.data = msgspec.json.encode({"DERIVED_FROM": [document]})
    return fragment


def _wording(document: str, names: list[str], start: int, total: int) -> str:
    end = start + len(names) - 1
    lines = [" | ".join(names), f"For one, expand {document}#section:NAME"]
    if len(names) < total:
        lines[0] = f"Sections {start} to {end} of {total}: {lines[0]}"
    if end < total:
        lines.append(f"For the next names, expand {document}{ids.OVERVIEW}@{end + 1}")
    return "\n".join(lines)
