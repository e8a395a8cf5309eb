"""Builds the tables for checking the workspace's test questions, expected decisions and policy dates."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import accumulate
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.config.operations import ExpectedDecision
from packhouse.core import times
from packhouse.decisions.deciding import decide, rulebook_of
from packhouse.errors import DataError, RequestError
from packhouse.pipeline.check.compiled_frames import make_frame
from packhouse.pipeline.check.results import ReleaseChecks
from packhouse.pipeline.check.validation import Frame
from packhouse.questions.evaluation import Evaluation, evaluate
from packhouse.questions.question_sets import QuestionCase, read_cases
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.release.manifest import POLICY_PREFIX, PendingChange

_MEASURES = {"ndcg_at_10": "nDCG@10", "recall_at_5": "recall@5", "recall": "recall"}
_SCORED = {"pack": "The pack", "fused": "Passage ranking"}
Row = dict[str, object]


def acceptance_frames(
    workspace: Workspace,
    candidate: OpenRelease,
    live: OpenRelease | None,
    waiting: Mapping[str, PendingChange],
    findings: ReleaseChecks,
) -> dict[str, Frame]:
    """Run the test questions and expected decisions, for both groups of a canary. Scores are added to `findings`."""
    asked, decided = [], []
    for tried in (False, True) if candidate.manifest.canary else (False,):
        for release in filter(None, (candidate, live)):
            if canary := release.manifest.canary:  # every caller falls in this group
                release.manifest = replace(release.manifest, canary=replace(canary, percent=100 * tried))
        where = {"where": " in the canary" * tried}
        rows, scores = _questions(workspace, candidate, live)
        (findings.canary_scores if tried else findings.scores).update(scores)
        asked += [row | where for row in rows]
        held = {name for name, one in waiting.items() if not (tried and one.canary)}
        decided += [row | where for row in _decisions(workspace, candidate, live, held)]
    return {
        "question_health": make_frame(asked, ["number", "where", "why", "regressed", "unanswered"]),
        "decision_health": make_frame(
            decided, ["number", "where", "decision", "expected", "outcome", "reason", "wrong"]
        ),
    }


def _questions(
    workspace: Workspace, candidate: OpenRelease, live: OpenRelease | None
) -> tuple[list[Row], dict[str, float]]:
    """Score the test questions. One regresses only if the live release answers it and the candidate does not."""
    gates, rows, measured = workspace.config.gates, [], defaultdict(list)
    caller, cases = Caller(gates.claims), read_cases(workspace.root / gates.questions) if gates.questions else []
    for number, case in enumerate(cases, 1):
        result = _evaluate(candidate, caller, case)
        why = _why_missed(result)
        regressed = bool(why and live and not _why_missed(_evaluate(live, caller, case)))
        rows.append({"number": number, "why": why, "regressed": int(regressed), "unanswered": bool(why) - regressed})
        measured["Questions answered as expected"].append(float(not why))
        for score in result.scores if result else ():
            if part := _SCORED.get(score.channel):
                for field, name in _MEASURES.items():
                    measured[f"{part}: {name}"].append(getattr(score, field))
    return rows, {name: fmean(values) for name, values in measured.items()}


def _why_missed(result: Evaluation | None) -> str:
    if not (result and result.misses):
        return "" if result else "cannot be asked"
    miss = result.misses[0]
    return f"lacks {', '.join(miss.missing[:3])}" if miss.missing else f"is answered as {miss.status}"


def _evaluate(release: OpenRelease, caller: Caller, case: QuestionCase) -> Evaluation | None:
    try:
        return evaluate(release, caller, [case])
    except DataError:  # such as an anchor that is gone
        return None


def _decisions(
    workspace: Workspace, candidate: OpenRelease, live: OpenRelease | None, held: Collection[str]
) -> list[Row]:
    """Run the expected decisions.

    While a policy or cold source that one reads is `held`, the live outcome passes too.
    """
    gates, rows = workspace.config.gates, []
    for number, one in enumerate(gates.decisions):
        claims = gates.claims if one.claims is None else one.claims
        outcome, reason, read = _decide(candidate, claims, one)
        early = live and not read.isdisjoint(held) and _decide(live, claims, one)[0] == outcome
        found = {"outcome": outcome, "reason": reason.rstrip("."), "wrong": int(outcome != one.outcome and not early)}
        rows.append({"number": number, "decision": one.decision, "expected": one.outcome, **found})
    return rows


def _decide(release: OpenRelease, claims: dict[str, Any], one: ExpectedDecision) -> tuple[str, str, set[str]]:
    """Run one decision, and return its outcome, its reason, and the policies and sources that it read."""
    if one.as_of:
        claims = {**claims, "scope": ["decisions:simulate", claims.get("scope")]}
    try:
        verdict = decide(release, Caller(claims), one.decision, one.entity, one.inputs, one.as_of, logged=False)
    except RequestError as error:
        return f"error {error.status}", str(error), set()
    read = {POLICY_PREFIX + policy.name for policy in verdict.policies} | {fact.source for fact in verdict.evidence}
    return verdict.outcome, verdict.reason, read


def policies_frame(release: OpenRelease) -> Frame:
    """Build the `policy_health` table: whether each policy has a version in force, and any gap ahead."""
    now, rows = max(times.now(), release.manifest.at), []
    for name, policy in rulebook_of(release).policies.items():
        spans = sorted((version.start, version.end) for version in policy.versions)
        covered = accumulate((end for _, end in spans), max)
        gaps = [(end, start) for end, (start, _) in zip(covered, spans[1:], strict=False) if max(end, now) < start]
        lapsed = bool(policy.constrains) and not any(start <= now < end for start, end in spans)
        gap = " to ".join(map(times.rfc3339, gaps[0])) if gaps else ""
        found = {"lapsed": int(lapsed), "gap_count": len(gaps), "gap": gap}
        rows.append({"policy": name, "constrains": ", ".join(policy.constrains), **found})
    return make_frame(rows, ["policy", "constrains", "lapsed", "gap_count", "gap"])
