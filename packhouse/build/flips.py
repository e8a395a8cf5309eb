"""The decisions that a change would flip: all of them are asked of a release without it, and of one with it."""

from collections import Counter, defaultdict

import msgspec

from packhouse import ids
from packhouse.access.rules import Guard
from packhouse.check.compiled import open_view
from packhouse.check.discretion import Discretion
from packhouse.decisions.deciding import rulebook_of, run
from packhouse.decisions.facts import Facts, Row, Standing
from packhouse.decisions.rulebook import Hop
from packhouse.reader import Release

_EXAMPLES = 10
Outcomes = dict[str, dict[str, str]]
"""By decision and entity."""


class Flip(msgspec.Struct):
    decision: str
    before: str
    after: str
    count: int
    tried: int
    examples: list[str]


class _Unhindered(Standing):
    def passes(self, guard: Guard) -> bool:
        return True

    def sees_all_neighbours(self, start: Row, hop: Hop) -> bool:
        return True


def outcomes(release: Release, claims: dict[str, object]) -> Outcomes:
    """At the release's own clock, with no inputs and nothing hidden."""
    view, graph = open_view(release), release.graph
    view.clock = release.manifest.at
    standing, by_type = _Unhindered(rulebook_of(release), view, claims), defaultdict(list)
    for decision in (one for one in standing.book.decisions.values() if not one.opa):
        by_type[decision.subjects.entity].append(decision)
    found: Outcomes = defaultdict(dict)

    def ask(row: Row | None) -> None:
        for one in by_type[row.plan.name if row else None]:
            outcome, _ = run(one, Facts(standing, one.subjects, row, {}))
            found[one.name][row.id if row else "the caller"] = outcome.outcome

    ask(None)
    for node in range(graph.first_passage):
        if ids.type_of(entity := graph.id_of(node)) in by_type and view.find(entity) is not None:
            ask(Row(view, node, entity))
    return found


def between(before: Outcomes, after: Outcomes, discretion: Discretion) -> list[Flip]:
    """An entity that the change adds or removes flips nothing."""
    found = []
    for decision, old in before.items():
        ways = {entity: (old[entity], new) for entity, new in after[decision].items() if entity in old}
        for way, count in Counter(way for way in ways.values() if way[0] != way[1]).most_common():
            examples = [entity for entity, own in ways.items() if own == way][:_EXAMPLES]
            found.append(Flip(decision, *way, count, len(ways), [*dict.fromkeys(map(discretion.key, examples))]))
    return found
