"""Relearning each intent's keyword weight from the passages that answers cited."""

from collections import defaultdict
from math import log2
from statistics import fmean, stdev
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from packhouse.errors import RequestError
from packhouse.live.journal import Journal
from packhouse.questions import intents
from packhouse.questions.lexicon import OwnIntent
from packhouse.questions.shelf import Shelf
from packhouse.reader import Release
from packhouse.release import manifest as stored
from packhouse.search.fusion import KEYWORD_WEIGHT

if TYPE_CHECKING:
    from packhouse.workspace import Workspace

Candidates = list[tuple[float, float, bool]]
"""A question's passages: the keywords' score, the vectors', and whether it was cited."""
Adopted = dict[str, list[tuple[int, float]]]
"""By intent: the first release that each weight is for, and the weight."""
_SETTING = "fusion_weights"
_GRID = [step / 20 for step in range(2, 19)]
LEAST_HELD_BACK = 20


class Trial(msgspec.Struct):
    intent: str
    questions: int
    held_back: int
    weight_before: float
    weight: float
    ndcg_before: float
    ndcg: float
    adopted: bool


def learned_intents(release: Release) -> list[OwnIntent]:
    """With the weights that were adopted before the release was built, so that every worker ranks alike."""
    try:
        return release.part(_with_weights)
    except RequestError:  # questions are answered also while the journal is out of reach
        return release.part(Shelf).intents


def _with_weights(release: Release) -> list[OwnIntent]:
    own = {one.name: one for one in release.part(Shelf).intents}
    for name, history in _adopted(release.journal).items():
        intent = own.get(name, OwnIntent(name, (), None, (), False))
        weights = [weight for first, weight in history if first <= release.manifest.number]
        if weights and intent.keyword_weight is None:
            own[name] = replace(intent, keyword_weight=weights[-1])
    return list(own.values())


def relearn(workspace: "Workspace") -> list[Trial]:
    """A weight that `intents` states stays as it is."""
    from packhouse.agent.feedback import SCHEMA

    journal, config = Journal(workspace.state), workspace.config
    journal.ensure("feedback", SCHEMA)
    stated = {name for name, intent in config.intents.items() if intent.keyword_weight is not None}
    questions: dict[str, list[tuple[bool, Candidates]]] = defaultdict(list)
    for key, intent, body in journal.query("select key, intent, candidates from feedback where review is null"):
        candidates = msgspec.json.decode(body, type=Candidates)
        if config.search.fusion == "blend" and intent not in stated and any(cited for *_, cited in candidates):
            questions[intent].append((int(key, 16) % 3 == 0, candidates))  # a question never changes sides
    adopted, first = _adopted(journal), stored.required(workspace.state).number + 1
    trials = []
    for intent, own in sorted(questions.items()):
        before = adopted[intent][-1][1] if intent in adopted else intents.KEYWORD_WEIGHTS.get(intent, KEYWORD_WEIGHT)
        trials.append(trial := _trial(intent, before, own))
        if trial.adopted:
            adopted.setdefault(intent, []).append((first, trial.weight))
    with journal.writing():
        journal.note(_SETTING, msgspec.json.encode(adopted).decode())
    return trials


def _trial(intent: str, before: float, questions: list[tuple[bool, Candidates]]) -> Trial:
    training, held = ([one for is_held, one in questions if is_held == side] for side in (False, True))
    nearest_first = sorted([before, *_GRID], key=lambda weight: abs(weight - before))
    best = max(nearest_first, key=lambda weight: sum(_ndcg(one, weight) for one in training))
    old, new = ([_ndcg(one, weight) for one in held] or [0.0] for weight in (before, best))
    gains = [after - earlier for earlier, after in zip(old, new, strict=True)]
    # Two standard errors, or trying every night would adopt noise sooner or later.
    better = len(held) >= LEAST_HELD_BACK and fmean(gains) > 2 * stdev(gains) / len(gains) ** 0.5
    return Trial(intent, len(questions), len(held), before, best, fmean(old), fmean(new), better)


def _ndcg(candidates: Candidates, weight: float) -> float:
    ranked = sorted(candidates, key=lambda one: -(weight * one[0] + (1 - weight) * one[1]))
    places = [place for place, (*_, cited) in enumerate(ranked) if cited]
    return sum(1 / log2(place + 2) for place in places) / sum(1 / log2(place + 2) for place in range(len(places)))


def _adopted(journal: Journal) -> Adopted:
    rows = journal.query("select value from settings where name = ?", _SETTING)
    return msgspec.json.decode(rows[0][0], type=Adopted) if rows else {}
