"""Shares of what the journal holds now: fragments that were cited, and the two groups of a canary side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from packhouse.core.rate_statistics import Rate
from packhouse.decisions import decision_log
from packhouse.reader.journal.journal import Journal
from packhouse.release.canary_groups import CANARY, CONTROL, cohort_name
from packhouse.release.manifest import Manifest
from packhouse.serving.agent_state import feedback

_USAGE = (
    "select source, slot, intent, count(*), sum(cited) from feedback_fragments join feedback using (key) "
    "group by source, slot, intent"
)
_DECIDED = "select name, outcome, count(*) from decisions where cohort = ? group by name, outcome"
_REPORTED = (
    "select name, reported.outcome, count(*) from decisions join decision_reports reported using (key) "
    "where cohort = ? group by name, reported.outcome"
)
_POOR = "select count(review), count(*) from feedback where cohort = ?"
_RATED = "select sum(case when rating >= 4 then 1 else 0 end), count(rating) from feedback where cohort = ?"
_CITED = "select sum(cited), count(*) from feedback_fragments join feedback using (key) where cohort = ?"


class CanaryMeasure(msgspec.Struct):
    name: str
    canary: Rate | None
    """None with no data."""
    control: Rate | None
    differs: bool
    """Whether the gap is more than chance would give."""


def citation_rates(journal: Journal) -> dict[tuple[str, str], Rate]:
    """As the dbt model `usage_rates` has them, by dimension and name. Every build asks, so dbt is not started."""
    journal.ensure("feedback", feedback.SCHEMA)
    served, cited = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for source, slot, intent, fragments, citations in journal.query(_USAGE):
        for group in (("all", ""), ("source", source), ("slot", slot), ("intent", intent)):
            served[group] += fragments
            cited[group] += citations
    return {group: Rate(cited[group], served[group]) for group in sorted(served)}


def compare_canary(journal: Journal, manifest: Manifest) -> list[CanaryMeasure]:
    """What was decided for each group since the release's canary began, and what each said of its packs."""
    journal.ensure("decisions", decision_log.SCHEMA)
    journal.ensure("feedback", feedback.SCHEMA)
    groups = [cohort_name(manifest, frozenset({group})) for group in (CANARY, CONTROL)]
    found = []
    for query, wording in ((_DECIDED, "{} gave {}"), (_REPORTED, "{} ended as {}")):
        counted: dict[str, list[Counter[str]]] = defaultdict(lambda: [Counter(), Counter()])
        for side, group in enumerate(groups):
            for name, outcome, count in journal.query(query, group):
                counted[name][side][outcome] = count
        for name, sides in sorted(counted.items()):
            for outcome in sorted(sides[0] + sides[1]):
                found.append(_measure(wording.format(name, outcome), [(side[outcome], side.total()) for side in sides]))
    for name, query in (("Poor answers", _POOR), ("Answers rated 4 or 5", _RATED), ("Fragments cited", _CITED)):
        found.append(_measure(name, [journal.query(query, group)[0] for group in groups]))
    return found


def format_rate(share: Rate | None) -> str:
    return f"{share.weight:.1%} ({share.hits:,} of {share.trials:,})" if share else "no data"


def _measure(name: str, counts: Sequence[Sequence[int]]) -> CanaryMeasure:
    canary, control = (Rate(int(hits or 0), trials) if trials else None for hits, trials in counts)
    return CanaryMeasure(name, canary, control, bool(canary and control and canary.differs_from(control)))
