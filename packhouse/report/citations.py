"""The knowledge usage rates of this moment. Every build and health check writes the page, so dbt is not started."""

from collections import Counter

from packhouse.agent import feedback
from packhouse.live.journal import Journal
from packhouse.rates import Rate

_COUNTS = (
    "select source, slot, intent, count(*), sum(cited) from feedback_fragments join feedback using (key) "
    "group by source, slot, intent"
)


def rates(journal: Journal) -> dict[tuple[str, str], Rate]:
    """As the dbt model `usage_rates` has them, by dimension and name. The one for all fragments comes first."""
    journal.ensure("feedback", feedback.SCHEMA)
    served, cited = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for source, slot, intent, fragments, citations in journal.query(_COUNTS):
        for group in (("all", ""), ("source", source), ("slot", slot), ("intent", intent)):
            served[group] += fragments
            cited[group] += citations
    return {group: Rate(cited[group], served[group]) for group in sorted(served)}
