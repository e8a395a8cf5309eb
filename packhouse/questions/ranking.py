"""Ordering passages: the index's hits, lifted along graph links, and weighed by trust and freshness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from packhouse.questions.document_catalog import DocumentCatalog, Visible
from packhouse.reader.graph_view import GraphView
from packhouse.reader.search import Hit
from packhouse.release.fragments import Fragment
from packhouse.release.graph import Rows

# A link closes this share of the gap to the passage that it comes from, so nothing overtakes what led to it.
_CITED, _CITING, _NAMED = 0.7, 0.4, 0.6
_SEEDS = 3
# A title that more passages mention than this, such as the company's name, says less about each.
_COMMON = 10
_MAX_NAMESAKES = 3
# The share of its own score that a passage gains at one link from an anchor. It halves with each further link.
_NEAR = 0.3
_TRUST = {"reviewed": 1.05, "entered": 1.0, "extracted": 0.9}
_FRESHNESS_SHARE = 0.2
_FITTING_TAG = 1.03


@dataclass(slots=True)
class RankedPassage:
    place: int
    fragment: Fragment
    score: float
    hit: Hit | None
    distance: int | None = None
    """How many links it is from an anchor."""
    cited_by: int | None = None
    """The place of the better passage whose REFERENCES link lifted it."""
    lift: float = 0.0
    """What links added to its score."""


def rank_passages(
    view: GraphView,
    catalog: DocumentCatalog,
    visible: Visible,
    query: str,
    intent: str,
    hits: Sequence[Hit],
    distances: Mapping[int, int],
) -> list[RankedPassage]:
    """Best first. Of equal scores, the index's order holds."""
    pool: dict[int, RankedPassage] = {}
    first = view.graph.first_passage

    def candidate(place: int, hit: Hit | None = None) -> RankedPassage:
        if place not in pool:
            pool[place] = RankedPassage(place, view.fragment(first + place), hit.score if hit else 0.0, hit)
        return pool[place]

    def lift(places: Rows, towards: float, share: float, source: int | None = None) -> None:
        for place in _best_of_each_document(catalog, places, order):
            one = candidate(place)
            if (gain := share * (towards - one.score)) > one.lift:
                one.lift, one.cited_by = gain, source

    seeds = [candidate(hit.passage, hit) for hit in hits if visible[hit.passage]][:_SEEDS]
    order = {place: number for number, place in enumerate(pool)}
    for title in catalog.titles_in_text(query, visible) if seeds else ():
        lift(catalog.bearers(title, visible), seeds[0].score, _NAMED * _rarity(catalog.citers(title, visible)))
    for seed in seeds:
        for title in catalog.titles_in_passage(seed.place, visible):
            lift(
                catalog.bearers(title, visible),
                seed.score,
                _CITED * _rarity(catalog.citers(title, visible)),
                seed.place,
            )
        for title in catalog.titles_of(seed.place):
            citers = catalog.citers(title, visible)
            lift(citers, seed.score, _CITING * _rarity(citers))
    for place, distance in distances.items():
        if visible[place]:
            one = candidate(place)
            one.distance = distance
            one.lift += one.score * _NEAR / 2 ** (distance - 1)
    for one in pool.values():
        fitting = _FITTING_TAG if intent in ("rule", "procedure") and intent in catalog.intent_tags(one.place) else 1
        one.score = (one.score + one.lift) * fitting * _rule_context(view, one.fragment)
    return sorted(pool.values(), key=lambda one: -one.score)


def _best_of_each_document(catalog: DocumentCatalog, places: Rows, order: Mapping[int, int]) -> list[int]:
    """A link to a document leads to its best hit, or where it has none to its opening."""
    hits = places[np.isin(places, list(order))] if len(places) > len(order) else places
    best: dict[int, int] = {}
    for place in sorted([*hits.tolist(), *places[:1].tolist()], key=lambda place: order.get(place, len(order))):
        best.setdefault(catalog.owners[place], place)
    return list(best.values())[:_MAX_NAMESAKES]


def _rarity(citers: Rows) -> float:
    return min(1.0, _COMMON / max(1, len(citers)))


def _rule_context(view: GraphView, fragment: Fragment) -> float:
    origin, age = view.graph.plan.origins[fragment.origin], view.clock - fragment.at
    freshness = 0 if origin.has_expired(age) else origin.freshness(age)
    return _TRUST[origin.trust] * (1 - _FRESHNESS_SHARE * (1 - freshness))
