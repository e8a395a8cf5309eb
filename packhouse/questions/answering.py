"""A pack for a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from packhouse.core import ids, name_matching
from packhouse.core.query_schemas import Query
from packhouse.core.retrieval_log import DropReason, RetrievalLog, ScoredCandidate
from packhouse.decisions.deciding import rulebook_of
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.definitions import Glossary
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.packs.impact.pack import impact_pack
from packhouse.packs.pack import AssembledPack, Status
from packhouse.questions.data.packing import with_data
from packhouse.questions.entity_names import EntityNames
from packhouse.questions.entity_resolution import AmbiguousName
from packhouse.questions.ranking import RankedPassage
from packhouse.questions.references import add_references
from packhouse.questions.retrieval import MAX_CANDIDATES, Question, Retrieval, retrieve
from packhouse.questions.retrieval_snapshot import RetrievalSnapshot, take_snapshot
from packhouse.questions.selection import CONSIDERED, focus_on_types, has_answer, select_passages
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.reader.search.similarity_scale import Matrix
from packhouse.release.rendering import quote_if_needed, quote_text

_MAX_LISTED = 20
_REFERRING_PASSAGES = 2


class Ambiguity(msgspec.Struct):
    name: str
    candidates: list[str]


@dataclass(slots=True)
class Answer:
    assembly: AssembledPack
    ambiguous: list[Ambiguity]
    record: RetrievalLog
    sketch: RetrievalSnapshot
    position: int
    """The journal's, as the pack was made."""
    wording: str = ""
    """The question that was computed, which the next one may continue."""

    @property
    def query(self) -> Query | None:
        """The first query that the pack shows the result of."""
        return next((one.query for one in self.sketch.computations.values()), None)


def ask(
    release: OpenRelease,
    caller: Caller,
    question: Question,
    vector: Matrix | None = None,
    *,
    earlier: Sequence[str] = (),
    previous: str = "",
    query: Query | None = None,
    notes: Sequence[str] = (),
) -> Answer:
    """Answer a question. `vector` is the query's, for a caller that has it already.

    In a session, `earlier` are the last answer's anchors, and `previous` is its `wording`. `query` is computed in
    place of what the question's words would give, and the pack opens with `notes`.
    """
    with retrieve(
        release, caller, question, vector, earlier, computes=True, previous=previous, query=query
    ) as retrieval:
        view, intent, position = retrieval.view, retrieval.route.intent, release.graph.position
        budget, audience, identity = question.budget, question.audience, question.identity
        assemble = partial(assemble_pack, release, caller, view, audience=audience, identity=identity)
        ambiguous = [Ambiguity(one.name, one.ids[:_MAX_LISTED]) for one in retrieval.resolution.ambiguous]
        if intent == "small_talk":
            snapshot = take_snapshot(view, PackItems([]), "insufficient")
            return Answer(assemble(PackItems([]), budget, "insufficient"), [], RetrievalLog(intent), snapshot, position)
        if intent == "impact" and (subjects := _with_dependants(release, retrieval)):
            snapshot = replace(take_snapshot(view, PackItems(subjects), "ok"), as_impact=True)
            nodes, record = (
                [found.node for found in subjects],
                RetrievalLog(intent, [item.id for item in snapshot.items]),
            )
            assembly = impact_pack(release, caller, view, nodes, budget, audience=audience, identity=identity)
            return Answer(assembly, ambiguous, record, snapshot, position)

        status, dropped = _gather(release, retrieval, question.query)
        if any(one.how == "follow-up" and one.span != (0, 0) for one in retrieval.resolution.anchors):
            status = "ok"
        retrieval.findings, status = with_data(view, retrieval.data, retrieval.findings, status)
        retrieval.findings.notes[:0] = [*notes, *map(_ambiguity_note, retrieval.resolution.ambiguous)]
        if retrieval.degraded and status == "ok":  # `insufficient` matters more to an agent
            status = "degraded"
        offered = {found: found.fragment.id for found in retrieval.findings.others}
        snapshot = take_snapshot(view, retrieval.findings, status)
        facts = {fact: one for one, fact in retrieval.data.facts if fact in offered}
        snapshot.computations = {fact.fragment.id: one for fact, one in facts.items()}
        assembly = assemble(retrieval.findings, budget, status)
        if facts and not any(fact.mark for fact in facts):  # the budget or the audience left no room for the answer
            assembly.status = snapshot.status = "insufficient"
        record = _record(retrieval, assembly, offered, dropped)
        return Answer(assembly, ambiguous, record, snapshot, position, retrieval.data.wording if facts else "")


def _ambiguity_note(name: AmbiguousName) -> str:
    shown = name.ids[:MAX_CANDIDATES]
    more = f" and {name.total - len(shown)} more" if name.total > len(shown) else ""
    return f"{quote_text(name.name)} is ambiguous: {', '.join(map(quote_if_needed, shown))}{more}. Ask which is meant."


def _with_dependants(release: OpenRelease, retrieval: Retrieval) -> list[PackItem]:
    """The anchors of a type that the `impact` relations lead to. A question about others gets the usual pack."""
    settings = rulebook_of(release).impact
    relations = release.manifest.plan.relations
    types = {relation.end.type for relation in relations if settings and relation.type in settings.relations}
    return [found for found in retrieval.findings.anchors if ids.type_of(found.fragment.id) in types]


def _gather(release: OpenRelease, retrieval: Retrieval, query: str) -> tuple[Status, dict[str, DropReason]]:
    """Completes the retrieval's findings, and gives why candidates were left out of them."""
    view, text = retrieval.view, name_matching.padded_tokens(query)
    asked = {
        name for name, words in release.part(EntityNames).type_words.items() if any(word in text for word in words)
    }
    findings = retrieval.findings = focus_on_types(retrieval.findings, asked)
    sufficient = has_answer(release.index, retrieval)
    dropped = select_passages(retrieval, query, sufficient, release.index.pins.min_evidence)
    passages = [found for found in findings.others if found.slot in ("evidence", "archive")]
    for found in passages[:_REFERRING_PASSAGES] if sufficient else ():
        add_references(release, view, findings, found, None)
    everyday = view.searchable() if findings.anchors else None
    for anchor in findings.anchors:
        add_references(release, view, findings, anchor, everyday)
    is_about_caller = any(one.how == "caller" for one in retrieval.resolution.anchors)
    is_about_caller &= retrieval.route.intent not in ("rule", "procedure")  # "can I get a refund?" needs a passage
    answered = bool(sufficient or retrieval.named or is_about_caller or _is_about_the_page(retrieval, query))
    if answered or retrieval.route.intent == "definition":
        answered |= release.part(Glossary).add_asked(view, findings, query)
    return "ok" if answered else "insufficient", dropped


def _is_about_the_page(retrieval: Retrieval, query: str) -> bool:
    """Whether a question that names nothing is about the anchors that came with it, as "where is it?" is."""
    findings = retrieval.findings
    if not findings.anchors:
        return False
    if retrieval.route.intent in ("status", "impact"):
        return True
    asked = set(analyse(query)) - FUNCTION_WORDS
    texts = (found.fragment.text for found in findings.anchors + findings.others)
    return not asked or 2 * len(asked.intersection(analyse(" ".join(texts)))) >= len(asked)


def _record(
    retrieval: Retrieval, assembly: AssembledPack, offered: dict[PackItem, str], dropped: dict[str, DropReason]
) -> RetrievalLog:
    """`offered` has each fragment's id from before the budget could put a summary in its place."""
    allowed, present = set(assembly.findings.others), {found.fragment.id for found in assembly.kept}
    for found, name in offered.items():
        if not found.mark:
            dropped[name] = "budget" if found in allowed else "audience"
    dropped = {name: reason for name, reason in dropped.items() if name not in present}
    shortened = {name: f.fragment.id for f, name in offered.items() if f.mark and f.fragment.id != name}
    everything = list(map(_considered, retrieval.ranked))
    channels = {
        "keywords": [(one.keywords, one.id) for one in everything if one.keywords > 0],
        "vectors": [(one.vectors, one.id) for one in everything if one.vectors > 0],
        "graph": [(one.graph, one.id) for one in everything if one.graph or one.distance],
    }
    best = {
        channel: [name for _, name in sorted(scored, key=lambda pair: -pair[0])[:CONSIDERED]]
        for channel, scored in channels.items()
    }
    anchors = [found.fragment.id for found in retrieval.findings.anchors]
    return RetrievalLog(retrieval.route.intent, anchors, everything[:CONSIDERED], best, dropped, shortened)


def _considered(one: RankedPassage) -> ScoredCandidate:
    scores = one.score, one.hit.keywords if one.hit else 0, one.hit.vectors if one.hit else 0, one.lift
    score, keywords, vectors, graph = (round(value, 4) for value in scores)
    return ScoredCandidate(one.fragment.id, score, keywords, vectors, graph, one.distance)
