"""The steps that a question and a search share: route, recall, anchor and rank."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec

from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError, suggest
from packhouse.packs.graph_walk import PackItems
from packhouse.questions.caller_entity import caller_entities
from packhouse.questions.data.continuations import joined
from packhouse.questions.data.reading import DataAnswer, DataQuestion
from packhouse.questions.document_catalog import DocumentCatalog, Visible
from packhouse.questions.entity_resolution import Resolution, resolve_entities
from packhouse.questions.intents import IntentRoute, route_question
from packhouse.questions.learned_weights import learned_intents
from packhouse.questions.long_requests import not_among_facts, people_in_long_request, walk_for_long_request
from packhouse.questions.neighbour_ranking import walk_by_question
from packhouse.questions.ranking import RankedPassage, rank_passages
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease, check_query
from packhouse.reader.search import Hit
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.reader.search.similarity_scale import Matrix
from packhouse.release.lexicon import TAG_BITS

DEPTH = 100
MAX_ANCHORS = 20
MAX_CANDIDATES = 5
"""How many of an ambiguous name's entities become anchors."""


class Question(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    query: str
    anchors: tuple[str, ...] = ()
    """Ids of the entities or documents that the user is looking at."""
    budget: Annotated[int, msgspec.Meta(ge=1)] | None = None
    as_of: str | None = None
    archive: bool = False
    tags: tuple[str, ...] = ()
    """Search only the passages that have one of these intent tags."""
    audience: str | None = None
    identity: bool = False
    """Whether the text form opens with the identity block."""


@dataclass(slots=True)
class Retrieval:
    view: GraphView
    route: IntentRoute
    visible: Visible
    hits: list[Hit]
    """The index's own, before links, trust and freshness."""
    resolution: Resolution
    given: list[int]
    """The entities among the request's `anchors`."""
    wordings: list[str]
    """What was searched for: the question, and the question without the names in it."""
    findings: PackItems
    """The anchors, and what their links lead to."""
    ranked: list[RankedPassage]
    degraded: bool
    """Whether the hits were found without Elasticsearch, which should have been asked."""
    data: DataAnswer
    """What the question computes, if it is about data."""

    @property
    def named(self) -> set[int]:
        """The entities that the question's own words name, or may name."""
        certain = {one.node for one in self.resolution.anchors if one.how in ("id", "name")}
        return certain.union(*(one.nodes for one in self.resolution.ambiguous))


@contextmanager
def retrieve(
    release: OpenRelease,
    caller: Caller,
    question: Question,
    vector: Matrix | None = None,
    earlier: Sequence[str] = (),
    *,
    computes: bool = False,
    previous: str = "",
    query: Query | None = None,
) -> Iterator[Retrieval]:
    """The release's lock is held inside the block, but not while the query is embedded, searched and computed."""
    check_question(question)
    routed = route_question(question.query, learned_intents(release))
    computes = computes and routed.intent not in ("small_talk", "impact") and not (question.tags or question.archive)
    computes = query is not None or (computes and DataQuestion.may_be(release, question.query))
    budget = question.budget or release.manifest.plan.whole_budget()
    continued = joined(previous, question.query)

    def readings(view: GraphView) -> list[DataQuestion]:
        """Prepare to read the question as continuing the previous one, where it may, and by itself."""
        found = [DataQuestion(release, view, question.query, resolution, given)] if computes else []
        if found and continued and DataQuestion.may_be(release, continued):
            both = resolve_entities(release, caller, view, continued, earlier, given=given)
            found.insert(0, DataQuestion(release, view, continued, both, given))
        return found

    with release.view(caller, question.as_of) as first:
        catalog = release.part(DocumentCatalog)
        visible, position = _searchable(first, catalog, question, routed), release.graph.position
        given, open_passages = _given(first, catalog, question.anchors)
        resolution = resolve_entities(release, caller, first, question.query, earlier, given=given)
        about_data, computed_at = readings(first), position
    search = partial(release.index.search, keyword_weight=routed.keyword_weight)
    found = search(question.query, visible, DEPTH, vector=vector)
    hits, wordings = list(found), [question.query]
    if hits and (rest := _without_names(question.query, resolution)):  # a name draws the search away from the rules
        hits = _merged(hits, search(rest, visible, DEPTH))
        wordings.append(rest)
    data = _answer(about_data, budget, query)
    if data.facts and release.graph.position != computed_at:  # try once more without holding up packs
        with release.view(caller, question.as_of) as second:
            second.clock, computed_at = first.clock, release.graph.position
            given, open_passages = _given(second, catalog, question.anchors)
            resolution = resolve_entities(release, caller, second, question.query, earlier, given=given)
            about_data = readings(second)
        data = _answer(about_data, budget, query)
    with release.view(caller, question.as_of) as view:
        view.clock = first.clock
        if release.graph.position != position:  # an erasure may have arrived meanwhile
            visible = _searchable(view, catalog, question, routed)
            hits = [hit for hit in hits if visible[hit.passage]]
            given, open_passages = _given(view, catalog, question.anchors)
            resolution = resolve_entities(release, caller, view, question.query, earlier, given=given)
            if data.facts and release.graph.position != computed_at:  # a replay computes them at the trace's position
                data = _answer(readings(view), budget, query)
        certain = [*given, *(one.node for one in resolution.anchors)]
        candidates = [node for one in resolution.ambiguous for node in one.nodes[:MAX_CANDIDATES]]
        nodes = list(dict.fromkeys([*certain, *candidates]))[:MAX_ANCHORS]
        unresolved = [one.text for one in resolution.unresolved]
        if people := people_in_long_request(view, nodes, caller_entities(caller, view), question.query):
            findings = walk_for_long_request(view, certain[:MAX_ANCHORS], people, question.query)
            unresolved = not_among_facts(findings, unresolved)
        else:
            findings = walk_by_question(view, nodes, question.query)
        findings.unresolved, findings.notes = unresolved, list(resolution.notes)
        linked = (one for one in findings.others if one.slot == "evidence")
        distances = {one.node - view.graph.first_passage: int(one.rank[0]) + 1 for one in linked}
        ranked = rank_passages(view, catalog, visible, question.query, routed.intent, hits, distances | open_passages)
        yield Retrieval(
            view, routed, visible, hits, resolution, given, wordings, findings, ranked, found.degraded, data
        )


def _answer(readings: Sequence[DataQuestion], budget: int, proposed: Query | None) -> DataAnswer:
    """Give the first reading that is understood in full, or else the last one."""
    if proposed:
        return readings[-1].as_proposed(proposed, budget)
    answer = DataAnswer()
    for reading in readings:
        if (answer := reading.answer(budget)).wording:
            break
    return answer


def _without_names(query: str, resolution: Resolution) -> str:
    """Gives the rest of a question that has names in it, if that still asks for something."""
    spans = [one.span for one in resolution.anchors if one.how in ("id", "name")]
    spans += [one.span for one in resolution.ambiguous]
    named = {place for span in spans for place in range(*span)}
    rest = "".join(character for place, character in enumerate(query) if place not in named)
    return rest if named and len(set(analyse(rest)) - FUNCTION_WORDS) > 1 else ""


def _merged(first: Iterable[Hit], second: Iterable[Hit]) -> list[Hit]:
    """Keeps each passage's hit with more evidence."""
    best = {hit.passage: hit for hit in sorted([*first, *second], key=lambda hit: hit.evidence)}
    return sorted(best.values(), key=lambda hit: -hit.score)[:DEPTH]


def check_question(question: Question) -> None:
    """Refuse a question that is empty, is past a limit, or has an unknown tag."""
    check_query(question.query)
    try:
        question.query.encode()
    except UnicodeEncodeError:
        raise RequestError(400, "The query is not valid Unicode. Send it as UTF-8.") from None
    if len(question.anchors) > MAX_ANCHORS:
        raise RequestError(400, f"There are {len(question.anchors)} anchors, and the limit is {MAX_ANCHORS}.")
    for tag in question.tags:
        if tag not in TAG_BITS:
            raise RequestError(400, f"There is no intent tag {tag!r}. {suggest(tag, TAG_BITS)}")


def _searchable(view: GraphView, catalog: DocumentCatalog, question: Question, routed: IntentRoute) -> Visible:
    visible = view.searchable(archive=question.archive or routed.archive)
    tags = question.tags or routed.tags
    return catalog.tagged(tags, visible) if tags else visible


def _given(view: GraphView, catalog: DocumentCatalog, anchors: Sequence[str]) -> tuple[list[int], dict[int, int]]:
    """The entities, and the documents' passages with their distance."""
    nodes, places = [], []
    for number, anchor in enumerate(anchors):
        if anchor.startswith("doc:") and (own := catalog.passages(anchor, view.searchable(archive=True))):
            places += own
        elif (node := view.find(anchor)) is not None:
            nodes.append(node)
        else:
            raise RequestError(404, f"There is no such entity or document as anchors[{number}].")
    return nodes, dict.fromkeys(places, 1)
