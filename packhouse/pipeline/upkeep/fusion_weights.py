"""Relearning each intent's keyword weight from the passages that answers cited."""

from collections import defaultdict
from math import log2
from statistics import fmean, stdev
from typing import TYPE_CHECKING

import msgspec

from packhouse.questions import intents
from packhouse.questions.learned_weights import JOURNAL_SETTING, adopted_weights
from packhouse.reader.journal.journal import Journal
from packhouse.reader.search.fusion import KEYWORD_WEIGHT
from packhouse.release import manifest as stored

if TYPE_CHECKING:
    from packhouse.config import Workspace

Candidates = list[tuple[float, float, bool]]
"""For each passage of a question: its keyword score, its vector score, and whether the answer cited it."""
_GRID = [step / 20 for step in range(2, 19)]
MIN_HELD_OUT_QUESTIONS = 20


class WeightTrial(msgspec.Struct):
    """The keyword weight that was tried for one intent, how it scored, and whether it was adopted."""

    intent: str
    questions: int
    held_back: int
    weight_before: float
    weight: float
    ndcg_before: float
    ndcg: float
    adopted: bool


def relearn_keyword_weights(workspace: "Workspace") -> list[WeightTrial]:
    """Tune each intent's keyword weight from feedback, except where `intents` sets one."""
    from packhouse.serving.agent_state.feedback import SCHEMA

    journal, config = Journal(workspace.state), workspace.config
    journal.ensure("feedback", SCHEMA)
    stated = {name for name, intent in config.intents.items() if intent.keyword_weight is not None}
    questions: dict[str, list[tuple[bool, Candidates]]] = defaultdict(list)
    for key, intent, body in journal.query("select key, intent, candidates from feedback where review is null"):
        candidates = msgspec.json.decode(body, type=Candidates)
        if config.search.fusion == "blend" and intent not in stated and any(cited for *_, cited in candidates):
            questions[intent].append((int(key, 16) % 3 == 0, candidates))  # a question never changes sides
    adopted, first = adopted_weights(journal), stored.require_pointer(workspace.state).number + 1
    trials = []
    for intent, own in sorted(questions.items()):
        before = adopted[intent][-1][1] if intent in adopted else intents.KEYWORD_WEIGHTS.get(intent, KEYWORD_WEIGHT)
        trials.append(trial := _trial(intent, before, own))
        if trial.adopted:
            adopted.setdefault(intent, []).append((first, trial.weight))
    with journal.writing():
        journal.note(JOURNAL_SETTING, msgspec.json.encode(adopted).decode())
    return trials


def _trial(intent: str, before: float, questions: list[tuple[bool, Candidates]]) -> WeightTrial:
    training, held = ([one for is_held, one in questions if is_held == side] for side in (False, True))
    nearest_first = sorted([before, *_GRID], key=lambda weight: abs(weight - before))
    best = max(nearest_first, key=lambda weight: sum(_ndcg(one, weight) for one in training))
    old, new = ([_ndcg(one, weight) for one in held] or [0.0] for weight in (before, best))
    gains = [after - earlier for earlier, after in zip(old, new, strict=True)]
    # Two standard errors, or trying every night would adopt noise sooner or later.
    better = len(held) >= MIN_HELD_OUT_QUESTIONS and fmean(gains) > 2 * stdev(gains) / len(gains) ** 0.5
    return WeightTrial(intent, len(questions), len(held), before, best, fmean(old), fmean(new), better)


def _ndcg(candidates: Candidates, weight: float) -> float:
    ranked = sorted(candidates, key=lambda one: -(weight * one[0] + (1 - weight) * one[1]))
    places = [place for place, (*_, cited) in enumerate(ranked) if cited]
    return sum(1 / log2(place + 2) for place in places) / sum(1 / log2(place + 2) for place in range(len(places)))
