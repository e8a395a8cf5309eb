"""A pack for a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from packhouse import ids, names
from packhouse.decisions.deciding import rulebook_of
from packhouse.impact.pack import impact_pack
from packhouse.packs.pack import Assembly, Status
from packhouse.packs.walk import Findings, Found
from packhouse.questions.anchors import Names
from packhouse.questions.choosing import CONSIDERED, choose, focus, has_answer
from packhouse.questions.definitions import Glossary
from packhouse.questions.ranking import Candidate
from packhouse.questions.record import Considered, Reason, Record
from packhouse.questions.references import add_references
from packhouse.questions.retrieval import Question, Retrieval, retrieved
from packhouse.reader import Caller, Release, check_query
from packhouse.search.analyser import analyse
from packhouse.search.query import FUNCTION_WORDS
from packhouse.search.space import Matrix
from packhouse.traces.sketch import Sketch, sketch

_MOST_LISTED = 20
_REFERRING_PASSAGES = 2
_REFERS_BACK = re.compile(r"(?i)\b(?:its?|they|them|their|this|that|these|those|his|her)\b|[它他她这那其]")


class Ambiguity(msgspec.Struct):
    name: str
    candidates: list[str]


@dataclass(slots=True)
class Answer:
    assembly: Assembly
    ambiguous: list[Ambiguity]
    record: Record
    sketch: Sketch
    position: int
    """The journal's, as the pack was made."""


def ask(
    release: Release, caller: Caller, question: Question, vector: Matrix | None = None, *, earlier: Sequence[str] = ()
) -> Answer:
    """`vector` is the query's, for a caller that has it already. `earlier` are the anchors of a follow-up."""
    follows = bool(earlier) and not question.anchors
    if follows:
        question = replace(question, anchors=_followed(release, caller, question, earlier))
    with retrieved(release, caller, question, vector) as retrieval:
        view, intent, position = retrieval.view, retrieval.route.intent, release.graph.position
        budget, audience, identity = question.budget, question.audience, question.identity
        assemble = partial(release.assemble, caller, view, audience=audience, identity=identity)
        ambiguous = [
            Ambiguity(named.name, [view.graph.id_of(node) for node in named.nodes[:_MOST_LISTED]])
            for named in retrieval.named
            if len(named.nodes) > 1
        ]
        if intent == "small_talk":
            drawn = sketch(view, Findings([]), "insufficient")
            return Answer(assemble(Findings([]), budget, "insufficient"), [], Record(intent), drawn, position)
        if intent == "impact" and (subjects := _with_dependants(release, retrieval)):
            drawn = replace(sketch(view, Findings(subjects), "ok"), as_impact=True)
            nodes, record = [found.node for found in subjects], Record(intent, [item.id for item in drawn.items])
            assembly = impact_pack(release, caller, view, nodes, budget, audience=audience, identity=identity)
            return Answer(assembly, ambiguous, record, drawn, position)

        status, dropped = _gather(release, retrieval, question.query)
        if follows and retrieval.findings.anchors and _REFERS_BACK.search(question.query):
            status = "ok"
        if retrieval.degraded and status == "ok":  # `insufficient` matters more to an agent
            status = "degraded"
        offered = {found: found.fragment.id for found in retrieval.findings.others}
        drawn = sketch(view, retrieval.findings, status)
        assembly = assemble(retrieval.findings, budget, status)
        return Answer(assembly, ambiguous, _record(retrieval, assembly, offered, dropped), drawn, position)


def _followed(release: Release, caller: Caller, question: Question, earlier: Sequence[str]) -> tuple[str, ...]:
    """A question that names an entity has moved on, unless the name is ambiguous and one of these bears it."""
    check_query(question.query)
    with release.lock:
        view = release.view(caller, question.as_of)
        visible = {entity: node for entity in earlier if (node := view.find(entity)) is not None}
        named = release.part(Names).in_text(view, question.query, at_hand=set(visible.values()))
    return tuple(entity for entity, node in visible.items() if not named or any(node in one.nodes for one in named))


def _with_dependants(release: Release, retrieval: Retrieval) -> list[Found]:
    """The anchors of a type that the `impact` relations lead to. A question about others gets the usual pack."""
    settings = rulebook_of(release).impact
    relations = release.manifest.plan.relations
    types = {relation.end.type for relation in relations if settings and relation.type in settings.relations}
    return [found for found in retrieval.findings.anchors if ids.type_of(found.fragment.id) in types]


def _gather(release: Release, retrieval: Retrieval, query: str) -> tuple[Status, dict[str, Reason]]:
    """Completes the retrieval's findings, and gives why candidates were left out of them."""
    view, text = retrieval.view, names.spaced(query)
    asked = {name for name, words in release.part(Names).type_words.items() if any(word in text for word in words)}
    findings = retrieval.findings = focus(retrieval.findings, asked)
    sufficient = has_answer(release.index, retrieval, query)
    dropped = choose(retrieval, query, sufficient, release.index.pins.min_evidence)
    passages = [found for found in findings.others if found.slot in ("evidence", "archive")]
    for found in passages[:_REFERRING_PASSAGES] if sufficient else ():
        add_references(release, view, findings, found, None)
    everyday = view.searchable() if findings.anchors else None
    for anchor in findings.anchors:
        add_references(release, view, findings, anchor, everyday)
    answered = bool(sufficient or retrieval.named or _is_about_the_page(retrieval, query))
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


def _record(retrieval: Retrieval, assembly: Assembly, offered: dict[Found, str], dropped: dict[str, Reason]) -> Record:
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
    return Record(retrieval.route.intent, anchors, everything[:CONSIDERED], best, dropped, shortened)


def _considered(one: Candidate) -> Considered:
    scores = one.score, one.hit.keywords if one.hit else 0, one.hit.vectors if one.hit else 0, one.lift
    score, keywords, vectors, graph = (round(value, 4) for value in scores)
    return Considered(one.fragment.id, score, keywords, vectors, graph, one.distance)
