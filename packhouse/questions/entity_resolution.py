"""Works out which entities a question is about."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from packhouse.questions.caller_entity import caller_entities, first_person
from packhouse.questions.entity_names import EntityNames
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease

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
    previous = {node: entity for entity in earlier if (node := view.find(entity)) is not None}
    resolution = Resolution()
    for match in release.part(EntityNames).in_text(view, text, at_hand={*given, *previous}):
        written = re.search(r"\W*".join(map(re.escape, match.name.split())), text, re.IGNORECASE)
        span, ids = written.span() if written else (0, 0), [view.graph.id_of(node) for node in match.nodes]
        if len(ids) > 1:
            resolution.ambiguous.append(AmbiguousName(match.name, span, match.nodes[:20], ids[:20], len(ids)))
        else:
            resolution.anchors.append(Anchor(match.nodes[0], ids[0], span, "name"))
    if span := first_person(text):
        named = {anchor.node for anchor in resolution.anchors}
        own = [node for node in caller_entities(caller, view) if node not in named]
        resolution.anchors += [Anchor(node, view.graph.id_of(node), span, "caller") for node in own]
        resolution.anchors.sort(key=lambda anchor: anchor.span)
    if previous and not (given or resolution.anchors or resolution.ambiguous):
        resolution.anchors = [Anchor(node, entity, (0, 0), "follow-up") for node, entity in previous.items()]
        resolution.notes.append(f"Read as a follow-up about {', '.join(previous.values())}.")
    return resolution
