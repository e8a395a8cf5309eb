"""Works out which entities a question is about."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from packhouse.core import name_matching
from packhouse.questions.caller_entity import caller_entities, first_person
from packhouse.questions.entity_names import EntityNames
from packhouse.questions.follow_ups import STEP, follow_up
from packhouse.questions.names.candidates import Candidate, all_candidates
from packhouse.questions.names.choice import choose_names
from packhouse.questions.names.term_index import first_by_id, intersection
from packhouse.questions.names.unknown_names import unknown_names
from packhouse.questions.names.wording import Wording
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.release.rendering import quote_if_needed, quote_text

MAX_LISTED = 20
Span = tuple[int, int]
"""The start and end of some characters of the question, as it was typed."""
FoundBy = Literal["id", "name", "caller", "follow-up"]


class Anchor(NamedTuple):
    node: int
    id: str
    span: Span
    """It is empty, (0, 0), where no word points to the entity, as in a follow-up such as "and the total?"."""
    how: FoundBy


class AmbiguousName(NamedTuple):
    name: str
    span: Span
    nodes: list[int]
    """The best candidates, best first. None of them is among the anchors."""
    ids: list[str]
    total: int


class Unresolved(NamedTuple):
    text: str
    span: Span


@dataclass(slots=True)
class Resolution:
    anchors: list[Anchor] = field(default_factory=list)
    """In the order of the text."""
    ambiguous: list[AmbiguousName] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)
    """The parts of the question that name something, and found nothing that the caller can see."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the pack, which say where a follow-up or a near match was used."""


def resolve_entities(
    release: OpenRelease,
    caller: Caller,
    view: GraphView,
    text: str,
    earlier: Sequence[str] = (),
    *,
    given: Collection[int] = (),
) -> Resolution:
    """Finds the entities that `text` means, among those that `view` shows. Call it inside `release.view`.

    `earlier` holds the ids of the previous answer, main subject first. `given` holds the nodes that the request named
    in `anchors`: they settle an ambiguous name, and with them nothing is a follow-up.
    """
    wording = Wording(release.part(EntityNames), view, text)
    previous = {node: entity for entity in earlier if (node := view.find(entity)) is not None}
    found, strangers = choose_names(wording, all_candidates(wording))
    resolution = Resolution()
    for name in found:
        _add_name(resolution, wording, name, [given, previous])
    taken = {place for name in found for place in range(name.start, name.end)}
    for start, end in unknown_names(release, wording, taken, strangers):
        resolution.unresolved.append(Unresolved(wording.typed(start, end), wording.span(start, end)))
    named = [wording.span(name.start, name.end) for name in found]

    own = caller_entities(caller, view)
    if span := first_person(text, outside=named) if own else None:
        _add_anchors(resolution, view, own, span, "caller")
    if previous and not given and not resolution.unresolved:
        followed = follow_up(wording, previous, named[0][0] if named else None, about_caller=bool(span))
        if followed and (added := _add_anchors(resolution, view, followed.nodes, followed.span, "follow-up")):
            resolution.notes.append(f"Read as a follow-up about {', '.join(map(quote_if_needed, added))}.")
    elif not found and (step := STEP.search(text)):
        resolution.unresolved.append(Unresolved(step[0], step.span()))
    resolution.anchors.sort(key=lambda anchor: anchor.span[0])
    return resolution


def _add_name(resolution: Resolution, wording: Wording, name: Candidate, at_hand: list[Collection[int]]) -> None:
    """Anchor a name that fits one entity, or only one of those that are at hand. Otherwise list it as ambiguous."""
    view, nodes, span = wording.view, name.nodes, wording.span(name.start, name.end)
    shared = (intersection(nodes, np.array(sorted(known), np.int64)) for known in at_hand)
    if len(nodes := next(filter(len, shared), nodes)) > 1:
        listed = first_by_id(view, nodes, MAX_LISTED)
        shown = name_matching.display_name(" ".join(wording.tokens[name.start : name.end]))
        resolution.ambiguous.append(AmbiguousName(shown, span, list(listed.values()), list(listed), len(nodes)))
        return
    entity = view.graph.id_of(int(nodes[0]))
    anchor = Anchor(int(nodes[0]), entity, span, "id" if wording.text[: span[1]].endswith(entity) else "name")
    resolution.anchors.append(anchor)
    if len(name.nodes) > 1 or name.fit.has_typo:
        why = f"the one already in view of {len(name.nodes)} that fit" if len(name.nodes) > 1 else "the only close name"
        resolution.notes.append(f"Read {quote_text(wording.text[slice(*span)])} as {quote_if_needed(entity)}, {why}.")


def _add_anchors(resolution: Resolution, view: GraphView, nodes: Iterable[int], span: Span, how: FoundBy) -> list[str]:
    """Add those that are not anchors yet, and give their ids."""
    present = {anchor.node for anchor in resolution.anchors}
    added = [Anchor(node, view.graph.id_of(node), span, how) for node in nodes if node not in present]
    resolution.anchors += added
    return [anchor.id for anchor in added]
