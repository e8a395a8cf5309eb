"""Scoring a set of questions against the fragments that should answer them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import log2
from statistics import fmean

import msgspec

from packhouse.core import ids
from packhouse.errors import DataError, RequestError
from packhouse.questions.answering import ask
from packhouse.questions.question_sets import QuestionCase
from packhouse.questions.retrieval import DEPTH, Question, retrieve
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.search import Channel, Hit
from packhouse.reader.search.similarity_scale import Matrix
from packhouse.release.fragments import Fragment

log = logging.getLogger(__name__)
_NDCG_DEPTH, _SHORT_DEPTH = 10, 5
Grades = dict[str, float]


class Score(msgspec.Struct):
    """Means over the questions that expect something of this channel."""

    channel: str
    questions: int
    ndcg_at_10: float
    recall_at_5: float
    recall_at_10: float
    recall: float
    """Of the best 100 passages, or of the whole pack."""
    tokens: float
    """Of the best 10 passages, or of the whole pack."""


class Miss(msgspec.Struct):
    query: str
    status: str
    missing: list[str]
    """What was expected and is not in the pack. Empty where a question that expects nothing was answered."""


class Evaluation(msgspec.Struct):
    release: str
    scores: list[Score]
    answerable: int
    answerable_refused: int
    off_topic: int
    off_topic_refused: int
    misses: list[Miss]


def evaluate(release: OpenRelease, caller: Caller, cases: Sequence[QuestionCase]) -> Evaluation:
    """`caller` asks the questions that have no `claims` of their own."""
    result, measured = Evaluation(release.manifest.id, [], 0, 0, 0, 0, []), defaultdict(list)
    for number, case in enumerate(cases, 1):
        asker = caller if case.claims is None else Caller(case.claims)
        question = Question(case.query, case.anchors, case.budget, case.as_of, case.archive)
        try:
            vector = release.index.embed(question.query)
            lists, pack = _rankings(release, asker, question, vector), ask(release, asker, question, vector).assembly
        except RequestError as error:
            raise DataError(f"Question {number} ({case.query[:60]!r}) cannot be asked: {error}") from None
        grades, refused = case.grades, pack.status == "insufficient"
        found = _found([one.fragment for one in pack.kept], grades)
        if (missing := [name for name in grades if name not in found]) or refused == bool(grades):
            result.misses.append(Miss(case.query, pack.status, missing))
        if not grades:
            result.off_topic += 1
            result.off_topic_refused += refused
            continue
        result.answerable += 1
        result.answerable_refused += refused
        if prose := {
            name: grade for name, grade in grades.items() if case.by_key or name.startswith(ids.TEXT_ID_TYPES)
        }:
            for channel, fragments in lists.items():
                cost = sum(fragment.tokens for fragment in fragments[:_NDCG_DEPTH])
                measured[channel].append((*_measure(_found(fragments, prose), prose), cost))
        measured["pack"].append((*_measure(found, grades), pack.fitted.tokens))
        if number % 200 == 0:
            log.info("Asked %d of %d questions", number, len(cases))
    for channel in sorted(measured, key="pack".__eq__):
        means = (round(fmean(column), 4) for column in zip(*measured[channel], strict=True))
        result.scores.append(Score(channel, len(measured[channel]), *means))
    return result


def _rankings(
    release: OpenRelease, caller: Caller, question: Question, vector: Matrix | None
) -> dict[str, list[Fragment]]:
    """By channel."""
    channels: list[Channel] = ["keywords"] if vector is None else ["keywords", "vectors"]
    with retrieve(release, caller, question, vector) as retrieval:
        view, ranked = retrieval.view, retrieval.ranked

        def passages(hits: Sequence[Hit]) -> list[Fragment]:
            return [view.fragment(view.graph.first_passage + hit.passage) for hit in hits]

        search = partial(release.index.search, question.query, retrieval.visible, DEPTH, vector=vector)
        return {
            **{name: passages(search(channel=name)) for name in channels},
            "graph": [one.fragment for one in ranked if one.lift or one.distance],
            "fused_without_graph": passages(retrieval.hits),
            "fused": [one.fragment for one in ranked[:DEPTH]],
        }


def _found(fragments: Sequence[Fragment], grades: Grades) -> list[str]:
    """What the fragments stand for, each once. A passage stands for its document where that is what is expected."""
    by_document = not any("#" in name for name in grades)
    found = []
    for fragment in fragments:
        forms = [fragment.id, fragment.id.removesuffix("!summary")]
        if fragment.origin.startswith("doc:"):
            forms += [fragment.source.partition("/")[2], f"doc:{fragment.source}"]
        found.append(next((form for form in forms if form in grades), forms[-1] if by_document else fragment.id))
    return list(dict.fromkeys(found))


def _measure(found: list[str], grades: Grades) -> tuple[float, float, float, float]:
    def gain(ordered: Sequence[float]) -> float:
        return sum(grade / log2(rank + 2) for rank, grade in enumerate(ordered[:_NDCG_DEPTH]))

    def recall(depth: int | None) -> float:
        return len(grades.keys() & found[:depth]) / len(grades)

    ndcg = gain([grades.get(name, 0) for name in found]) / gain(sorted(grades.values(), reverse=True))
    return ndcg, recall(_SHORT_DEPTH), recall(_NDCG_DEPTH), recall(None)
