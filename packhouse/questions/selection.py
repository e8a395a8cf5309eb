"""Which of the linked entities and ranked passages go in a question's pack."""

import re
from dataclasses import replace
from itertools import pairwise
from math import log2

from packhouse.core import ids, name_matching
from packhouse.core.retrieval_log import DropReason
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.questions.document_catalog import passage_of
from packhouse.questions.ranking import RankedPassage
from packhouse.questions.references import entities_in_passage
from packhouse.questions.retrieval import Retrieval
from packhouse.reader.search import SearchIndex

CONSIDERED = 20
_MAX_PASSAGES = 8
_FEW = 2
_MANY_PASSAGES, _MARGIN, _MAX_MARGIN, _WORDED = 1000, 0.025, 0.06, 0.7
_SHARE_OF_BEST = 0.6
_ALIKE = 0.8
_CHANGES_MEANING = re.compile(
    r"\d|^(?:no|not|t|never|cannot|non|un\w+|except\w*|without|only|must|may|shall|before|after|more|less|one|two|three"
    r"|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred|thousand|million|(?:hour|day|week|month"
    r"|year)s?)$|[不无未非除否仅前后零一二两三四五六七八九十百千万年月日天]"
)


def has_answer(index: SearchIndex, retrieval: Retrieval) -> bool:
    """Among more passages, one is likelier to be near by chance, so a hit with few of the query's words needs more."""
    doublings = log2(max(1, index.count(retrieval.visible) / _MANY_PASSAGES)) if index.pins.model else 0
    needed = index.pins.min_evidence + min(_MAX_MARGIN, _MARGIN * doublings)
    hits = [hit for hit in retrieval.hits if hit.evidence >= needed or hit.keywords >= _WORDED]
    return any(index.sufficient(wording, hits) for wording in retrieval.wordings)


def focus_on_types(findings: PackItems, asked: set[str]) -> PackItems:
    """Neighbours of the `asked` types go first, with their timelines. Other long lists beyond the first hop are cut."""
    first, linked_from = set(findings.anchors), {other for found in findings.others for other, _ in found.links}
    kept = []
    for found in findings.others:
        hops, place = found.rank
        is_asked = found.slot == "facts" and ids.type_of(found.fragment.id) in asked
        if (is_asked or found.slot == "process") and hops and found.links[0][0] in first:
            found.rank = min(found.rank, (hops - 0.5, place))
            first.add(found)
        if found.slot == "facts" and hops > 1 and place >= _FEW and not is_asked and found not in linked_from:
            findings.omitted["facts"] += 1
        else:
            kept.append(found)
    return replace(findings, others=kept)


def select_passages(retrieval: Retrieval, query: str, sufficient: bool, min_evidence: float) -> dict[str, DropReason]:
    """Puts the best passages among the findings, ahead of those that only links led to. Gives why the rest are not."""
    view, findings, asked = retrieval.view, retrieval.findings, set(name_matching.tokens(query))
    plan, first = view.graph.plan, view.graph.first_passage
    linked = {found.node - first: found for found in findings.others if found.slot == "evidence"}
    for found in linked.values():
        found.rank = found.rank[0] + 0.5, found.rank[1]
    chosen: dict[int, PackItem] = {}
    wordings: list[_Wording] = []
    dropped: dict[str, DropReason] = {}
    for candidate in retrieval.ranked[:CONSIDERED]:
        slot = plan.slot_of(candidate.fragment.origin)
        reason = _objection(retrieval, candidate, sufficient, min_evidence)
        if not reason and (len(chosen) == (findings.max_passages or _MAX_PASSAGES) or not plan.budget[slot]):
            reason = "limit"
        if not reason:
            wording = _Wording(candidate)
            if any(wording.repeats(other, asked) for other in wordings):
                reason = "duplicate"
            wordings.append(wording)
        if reason:
            if candidate.place not in linked:
                dropped[candidate.fragment.id] = reason
            continue
        if (kept := linked.get(candidate.place)) is None:
            kept = PackItem(slot, candidate.fragment, (0, 0), [], first + candidate.place)
            if candidate.cited_by in chosen:
                kept.links.append((chosen[candidate.cited_by], plan.link_type_id("evidence", "REFERENCES")))
        else:
            findings.others.remove(kept)
        # The budget adds up to 1 for age, which the score has taken into account already.
        kept.rank = 0, 3 * len(chosen)
        if kept.links and (owner := kept.links[0][0]).slot == "facts":  # it cannot be given room before its entity
            owner.rank = min(owner.rank, (0, kept.rank[1] - 1.5))
        chosen[candidate.place] = kept
    findings.others[:0] = chosen.values()
    return dropped


def _objection(
    retrieval: Retrieval, candidate: RankedPassage, sufficient: bool, min_evidence: float
) -> DropReason | None:
    if not sufficient and candidate.distance is None:
        return "insufficient"
    if not candidate.score or candidate.score < _SHARE_OF_BEST * retrieval.ranked[0].score:
        return "weak"
    # Reciprocal ranks hardly fall, so the score alone would let anything in.
    needed = min_evidence if retrieval.named and len(retrieval.wordings) == 1 else min_evidence / 2
    if candidate.distance is None and not candidate.lift and candidate.hit and candidate.hit.evidence < needed:
        return "weak"
    if candidate.distance is None and retrieval.named:
        # Asked about one supplier, another supplier's contract is worse than nothing.
        graph, anchors = retrieval.view.graph, retrieval.named
        mentioned = set(entities_in_passage(retrieval.view, graph.first_passage + candidate.place))
        types = {ids.type_of(graph.id_of(node)) for node in anchors}
        if not mentioned & anchors and any(ids.type_of(graph.id_of(node)) in types for node in mentioned):
            return "other_entity"
    return None


class _Wording:
    def __init__(self, candidate: RankedPassage) -> None:
        passage = passage_of(candidate.fragment)
        words = name_matching.tokens(passage.text)
        self.pairs, self.words = set(pairwise(["", *words])), set(words)
        self.heading = set(name_matching.tokens(" ".join([passage.title, *passage.headings])))
        self.decisive = [word for word in words if _CHANGES_MEANING.search(word)]

    def repeats(self, other: "_Wording", asked: set[str]) -> bool:
        """Clauses that differ in a number, a negation or a word of the question are not duplicates, however alike."""
        return (
            len(self.pairs & other.pairs) >= _ALIKE * len(self.pairs | other.pairs)
            and self.decisive == other.decisive
            and not ((self.words | self.heading) - other.words - other.heading) & asked
        )
