"""Works out what one release shows to callers that another release did not show to them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

import msgspec

from packhouse.core import access_rules, ids, times
from packhouse.core.access_rules import NO_ONE, Audience, RuleTemplates
from packhouse.decisions.deciding import rulebook_of
from packhouse.reader.open_release import OpenRelease
from packhouse.release import canary_groups
from packhouse.release.audiences import NOBODY
from packhouse.release.graph import VALID_TO
from packhouse.release.plan import TypePlan

Parts = tuple[tuple[str, Audience], ...]
"""Each part of one thing with its audience: a row and its fields, or a document as a whole."""
Visibility = dict[str, Parts]
"""By the thing's id."""


class AccessChange(msgspec.Struct):
    what: str
    """Such as `Order`, `Customer.phone` or `documents in policies`."""
    callers: str
    """The labels that they hold. One that is filled from each row reads `claim:{from the row}`."""
    count: int


def visibility_of(release: OpenRelease) -> Visibility:
    return dict((*_entities(release), *_documents(release), *_mapped_parts(release)))


def gained_access(before: Visibility, after: Visibility, written_labels: set[str]) -> list[AccessChange]:
    """List what callers can see in `after` and could not in `before`. Swap the two for the access that is lost.

    Only `written_labels` are quoted, since any other label holds a value from the data.
    """
    counts = Counter[tuple[str, str]]()
    for (old, new), count in Counter((before.get(name, ()), parts) for name, parts in after.items()).items():
        earlier = dict(old)
        gains = {what: _new_grants(earlier.get(what, NO_ONE), audience) for what, audience in new}
        for what, grants in gains.items():
            whole = gains[new[0][0]] if what != new[0][0] else set()  # a row's fields are not listed again
            for callers in {_describe(grant, written_labels) for grant in grants - whole}:
                counts[what, callers] += count
    return [AccessChange(*key, count) for key, count in sorted(counts.items())]


def _new_grants(before: Audience, after: Audience) -> set[frozenset[str]]:
    return {grant for grant in after if not access_rules.admits(before, grant)}


def _describe(grant: frozenset[str], written_labels: set[str]) -> str:
    shown = {
        label if label in written_labels else f"{access_rules.claim_of(label)}:{{from the row}}" for label in grant
    }
    return " and ".join(sorted(shown)) or "everyone"


def _entities(release: OpenRelease) -> Iterator[tuple[str, Parts]]:
    graph = release.graph

    @cache
    def parts(type_name: str, rule: int, field_rules: tuple[int, ...]) -> Parts:
        row, shape = graph.audiences[rule], graph.plan.types[type_name]
        narrowed = {field: graph.audiences[field_rules[place]] for field, place in shape.secret_of.items()}
        fields = [
            (f"{type_name}.{field or 'label'}", access_rules.intersect(row, narrowed.get(field, access_rules.ANYONE)))
            for field in _shown_fields(shape)
        ]
        return (type_name, row), *fields

    for node in graph.entities():
        if (rule := graph.present_rules[node]) != NOBODY:
            entity = graph.id_of(node)
            restricted = graph.plan.types[type_name := ids.type_of(entity)].secret_of
            yield entity, parts(type_name, rule, tuple(graph.secret_rules(node)) if restricted else ())


def _shown_fields(shape: TypePlan) -> list[str]:
    """The label goes by the empty name, as it does in `secret_of`."""
    return [*shape.fields, *([""] if shape.label else [])]


def _documents(release: OpenRelease) -> Iterator[tuple[str, Parts]]:
    """A document's audience is whoever can see one of its passages, outside any canary."""
    graph, found = release.graph, defaultdict[tuple[str, str], Audience](frozenset)
    for place in (graph.passages[:, VALID_TO] == times.FOREVER).nonzero()[0].tolist():
        if passage := graph.fragment(node := graph.first_passage + place, times.LATEST):
            grants = graph.audiences[graph.rules[node]]
            found[passage.origin, passage.source] |= {
                grant - {canary_groups.CONTROL} for grant in grants if canary_groups.CANARY not in grant
            }
    for (origin, source), audience in found.items():
        yield f"doc:{source}", ((f"documents in {origin.removeprefix('doc:')}", audience),)


def _mapped_parts(release: OpenRelease) -> Iterator[tuple[str, Parts]]:
    """Relations, event logs, rates and rules are compared by their rule, on top of that of their entities."""
    plan, book, found = release.manifest.plan, rulebook_of(release), defaultdict[str, Audience](frozenset)
    guards = [(f"relation {one.start.type} {one.type} {one.end.type}", one.guard) for one in plan.relations]
    guards += [(f"event log {step.log}", step.guard) for step in plan.steps]
    guards += [(f"policy {name}", one.guard) for name, policy in book.policies.items() for one in policy.versions]
    guards += [(f"decision {name}", decision.guard) for name, decision in book.decisions.items()]
    guards += [(f"inference {one.name}", one.guard) for one in book.inferences]
    for name, guard in guards:
        found[name] |= _unfilled_audience(guard)
    for (log, _), rates in release.graph.rates.items():
        found[f"CAUSES rates of {log}"] |= NO_ONE.union(*(release.graph.audiences[rate.guard] for rate in rates))
    return ((f" {name}", ((name, audience),)) for name, audience in found.items())  # no id starts with a space


def _unfilled_audience(guard: RuleTemplates) -> Audience:
    columns = access_rules.columns_of(guard)
    return access_rules.audience_for_row(guard, {column: f"{{{column}}}" for column in columns})
