"""The steps that a question and a search share: route, recall, anchor and rank."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import msgspec

from packhouse.agent.fusion import learned_intents
from packhouse.errors import RequestError, suggest
from packhouse.packs.view import View
from packhouse.packs.walk import Findings, walk
from packhouse.questions.anchors import Named, Names
from packhouse.questions.intents import Route, route
from packhouse.questions.lexicon import TAG_BITS
from packhouse.questions.ranking import Candidate, rank
from packhouse.questions.shelf import Shelf, Visible
from packhouse.reader import Caller, Release, check_query
from packhouse.search import Hit
from packhouse.search.space import Matrix

DEPTH = 100
MOST_ANCHORS = 20
MOST_CANDIDATES = 5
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
    view: View
    route: Route
    visible: Visible
    hits: list[Hit]
    """The index's own, before links, trust and freshness."""
    named: list[Named]
    findings: Findings
    """The anchors, and what their links lead to."""
    ranked: list[Candidate]
    degraded: bool
    """Whether the hits were found without Elasticsearch, which should have been asked."""


@contextmanager
def retrieved(
    release: Release, caller: Caller, question: Question, vector: Matrix | None = None
) -> Iterator[Retrieval]:
    """The release's lock is held inside the block, but not while the query is embedded and searched."""
    _check(question)
    routed = route(question.query, learned_intents(release))
    with release.lock:
        shelf, first = release.part(Shelf), release.view(caller, question.as_of)
        visible, position = _searchable(first, shelf, question, routed), release.graph.position
    found = release.index.search(question.query, visible, DEPTH, keyword_weight=routed.keyword_weight, vector=vector)
    hits = list(found)
    with release.lock:
        view = release.view(caller, question.as_of)
        view.clock = first.clock
        if release.graph.position != position:  # an erasure may have arrived meanwhile
            visible = _searchable(view, shelf, question, routed)
            hits = [hit for hit in hits if visible[hit.passage]]
        given, open_passages = _given(view, shelf, question.anchors)
        named = release.part(Names).in_text(view, question.query, at_hand=given)
        nodes = [*given, *(node for one in named for node in one.nodes[:MOST_CANDIDATES])]
        findings = walk(view, list(dict.fromkeys(nodes))[:MOST_ANCHORS])
        linked = (one for one in findings.others if one.slot == "evidence")
        distances = {one.node - view.graph.first_passage: int(one.rank[0]) + 1 for one in linked}
        ranked = rank(view, shelf, visible, question.query, routed.intent, hits, distances | open_passages)
        yield Retrieval(view, routed, visible, hits, named, findings, ranked, found.degraded)


def _check(question: Question) -> None:
    check_query(question.query)
    try:
        question.query.encode()
    except UnicodeEncodeError:
        raise RequestError(400, "The query is not valid Unicode. Send it as UTF-8.") from None
    if len(question.anchors) > MOST_ANCHORS:
        raise RequestError(400, f"There are {len(question.anchors)} anchors, and the limit is {MOST_ANCHORS}.")
    for tag in question.tags:
        if tag not in TAG_BITS:
            raise RequestError(400, f"There is no intent tag {tag!r}. {suggest(tag, TAG_BITS)}")


def _searchable(view: View, shelf: Shelf, question: Question, routed: Route) -> Visible:
    visible = view.searchable(archive=question.archive or routed.archive)
    tags = question.tags or routed.tags
    return visible & shelf.tagged(tags) if tags else visible


def _given(view: View, shelf: Shelf, anchors: Sequence[str]) -> tuple[list[int], dict[int, int]]:
    """The entities, and the documents' passages with their distance."""
    nodes, places = [], []
    for number, anchor in enumerate(anchors):
        if anchor.startswith("doc:") and (own := shelf.passages(anchor, view.searchable(archive=True))):
            places += own
        elif (node := view.find(anchor)) is not None:
            nodes.append(node)
        else:
            raise RequestError(404, f"There is no such entity or document as anchors[{number}].")
    return nodes, dict.fromkeys(places, 1)
