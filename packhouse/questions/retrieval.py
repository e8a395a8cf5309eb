"""The steps that a question and a search share: route, recall, anchor and rank."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import msgspec

from packhouse.errors import RequestError, suggest
from packhouse.packs.graph_walk import PackItems, walk
from packhouse.questions.document_catalog import DocumentCatalog, Visible
from packhouse.questions.entity_names import EntityNames, NameMatch
from packhouse.questions.intents import IntentRoute, route_question
from packhouse.questions.learned_weights import learned_intents
from packhouse.questions.ranking import RankedPassage, rank_passages
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease, check_query
from packhouse.reader.search import Hit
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
    named: list[NameMatch]
    findings: PackItems
    """The anchors, and what their links lead to."""
    ranked: list[RankedPassage]
    degraded: bool
    """Whether the hits were found without Elasticsearch, which should have been asked."""


@contextmanager
def retrieve(
    release: OpenRelease, caller: Caller, question: Question, vector: Matrix | None = None
) -> Iterator[Retrieval]:
    """The release's lock is held inside the block, but not while the query is embedded and searched."""
    _check(question)
    routed = route_question(question.query, learned_intents(release))
    with release.view(caller, question.as_of) as first:
        catalog = release.part(DocumentCatalog)
        visible, position = _searchable(first, catalog, question, routed), release.graph.position
    found = release.index.search(question.query, visible, DEPTH, keyword_weight=routed.keyword_weight, vector=vector)
    hits = list(found)
    with release.view(caller, question.as_of) as view:
        view.clock = first.clock
        if release.graph.position != position:  # an erasure may have arrived meanwhile
            visible = _searchable(view, catalog, question, routed)
            hits = [hit for hit in hits if visible[hit.passage]]
        given, open_passages = _given(view, catalog, question.anchors)
        named = release.part(EntityNames).in_text(view, question.query, at_hand=given)
        nodes = [*given, *(node for one in named for node in one.nodes[:MAX_CANDIDATES])]
        findings = walk(view, list(dict.fromkeys(nodes))[:MAX_ANCHORS])
        linked = (one for one in findings.others if one.slot == "evidence")
        distances = {one.node - view.graph.first_passage: int(one.rank[0]) + 1 for one in linked}
        ranked = rank_passages(view, catalog, visible, question.query, routed.intent, hits, distances | open_passages)
        yield Retrieval(view, routed, visible, hits, named, findings, ranked, found.degraded)


def _check(question: Question) -> None:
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
    return visible & catalog.tagged(tags) if tags else visible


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
