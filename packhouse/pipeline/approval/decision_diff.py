"""Finds the decision outcomes that a change would alter, by evaluating all of them with and without the change."""

from collections import Counter, defaultdict

import msgspec

from packhouse.core import ids
from packhouse.core.access_rules import RuleTemplates
from packhouse.decisions.deciding import evaluate_rules, rulebook_of
from packhouse.decisions.rule_inputs import EntityRow, RuleContext, RuleInputs
from packhouse.pipeline.check.compiled_frames import unrestricted_view
from packhouse.pipeline.check.redaction import Redactor
from packhouse.reader.open_release import OpenRelease
from packhouse.release.rulebook import RelationHop

_EXAMPLES = 10
Outcomes = dict[str, dict[str, str]]
"""The outcome for each decision and entity."""


class ChangedDecision(msgspec.Struct):
    """How many entities would go from one outcome of a decision to another, with examples."""

    decision: str
    before: str
    after: str
    count: int
    tried: int
    examples: list[str]

    def describe(self) -> str:
        counted = f"{self.count:,} of {self.tried:,}"
        return f"{self.decision}: {self.before} -> {self.after} for {counted}: {', '.join(self.examples)}"


class _UnrestrictedContext(RuleContext):
    """A rule context in which every access rule passes."""

    def passes(self, guard: RuleTemplates) -> bool:
        return True

    def sees_all_neighbours(self, start: EntityRow, hop: RelationHop) -> bool:
        return True


def all_outcomes(release: OpenRelease, claims: dict[str, object], clock: int | None = None) -> Outcomes:
    """Ask every decision of every entity, with no inputs and nothing hidden. By default, at the release's clock."""
    view, graph = unrestricted_view(release), release.graph
    view.clock = clock or release.manifest.at
    rule_context, by_type = _UnrestrictedContext(rulebook_of(release), view, claims), defaultdict(list)
    for decision in (one for one in rule_context.book.decisions.values() if not one.opa):
        by_type[decision.subjects.entity].append(decision)
    found: Outcomes = defaultdict(dict)

    def ask(row: EntityRow | None) -> None:
        for one in by_type[row.plan.name if row else None]:
            outcome, _ = evaluate_rules(one, RuleInputs(rule_context, one.subjects, row, {}))
            found[one.name][row.id if row else "the caller"] = outcome.outcome

    ask(None)
    for node in graph.entities():
        if ids.type_of(entity := graph.id_of(node)) in by_type and view.find(entity) is not None:
            ask(EntityRow(view, node, entity))
    return found


def changed_decisions(before: Outcomes, after: Outcomes, redactor: Redactor) -> list[ChangedDecision]:
    """Group the outcomes that differ. An entity that the change adds or removes is not counted."""
    found = []
    for decision, old in before.items():
        ways = {entity: (old[entity], new) for entity, new in after.get(decision, {}).items() if entity in old}
        for way, count in Counter(way for way in ways.values() if way[0] != way[1]).most_common():
            examples = [entity for entity, own in ways.items() if own == way][:_EXAMPLES]
            found.append(
                ChangedDecision(decision, *way, count, len(ways), [*dict.fromkeys(map(redactor.key, examples))])
            )
    return found
