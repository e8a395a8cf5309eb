"""Runs a decision or an entitlement for a caller, on the current data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from packhouse.core import ids, times
from packhouse.core.cel.evaluation import Failure
from packhouse.core.json_limits import check_json
from packhouse.decisions import decision_log
from packhouse.decisions.rule_inputs import EntityRow, Fact, RuleContext, RuleInputs
from packhouse.errors import RequestError, suggest
from packhouse.release import rulebook
from packhouse.release.rulebook import Decision, Outcome, PolicyDetails, Rulebook

if TYPE_CHECKING:
    from packhouse.reader import Caller
    from packhouse.reader.open_release import OpenRelease

SIMULATE = "scope:decisions:simulate"
MAX_INPUT_BYTES = 64 * 2**10


class Verdict(msgspec.Struct, frozen=True):
    """A decision's outcome, with its reason and the policies and facts that it used."""

    decision: str
    entity: str | None
    outcome: str
    reason: str
    policies: list[PolicyDetails]
    evidence: list[Fact]
    simulated: bool
    release: str
    as_of: str
    trace: str | None
    """The id with which to report an outcome. None if the decision was not logged."""


def rulebook_of(release: OpenRelease) -> Rulebook:
    """Return a release's compiled policies and rules, loading them on first use."""
    return release.part(_read)


def _read(release: OpenRelease) -> Rulebook:
    return rulebook.read(release.folder)


def decide(
    release: OpenRelease,
    caller: Caller,
    name: str,
    entity: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    as_of: str | None = None,
    *,
    logged: bool = True,
) -> Verdict:
    """Run the decision or entitlement `name`.

    It holds the release's lock while it reads, but not while it calls OPA.
    """
    inputs = inputs or {}
    check_json(inputs, MAX_INPUT_BYTES, "`inputs`")
    with release.view(caller, as_of) as view:
        rule_context = RuleContext(rulebook_of(release), view, caller.claims)
        book = rule_context.book
        if as_of is not None and SIMULATE not in rule_context.labels:
            raise RequestError(403, "A decision with as_of needs the scope decisions:simulate.")
        decision = book.decisions.get(name)
        if decision is None or not rule_context.passes(decision.guard):
            offered = [one.name for one in book.decisions.values() if rule_context.passes(one.guard)]
            raise RequestError(404, f"There is no such decision. {suggest(name[:100], offered)}")
        row = _subject(rule_context, decision, entity)
        facts = RuleInputs(rule_context, decision.subjects, row, inputs)
        ruled, failure = (decision.unknown, None) if decision.opa else evaluate_rules(decision, facts)
        outcome, reason = ruled.outcome, _explain(failure) if failure else ruled.reason
        evidence = [owner.fact(column) for (_, column), owner in facts.read.items()]
        is_incomplete = False
        if decision.opa and row:
            sent = row.plan.fields if decision.opa.fields is None else decision.opa.fields
            evidence = [row.fact(field) for field in sent if row.shows(field)]
            # In Rego, `not input.entity.fields.risk > 3` holds where the field is absent.
            is_incomplete = row.expired or len(evidence) < len(sent)
    now, policies = times.rfc3339(view.clock), list(facts.policies.values())
    if is_incomplete:
        reason = "Not available: the entity's current fields"
    elif decision.opa:
        from packhouse.decisions import opa

        fields = {"id": entity, "fields": {fact.field: fact.value for fact in evidence}} if row else None
        question = {"caller": caller.claims, "inputs": inputs, "entity": fields, "now": now}
        outcome, reason = opa.ask(decision.opa, question)
    # A candidate's folder lies elsewhere, and what a build's checks ask of it is no real decision.
    simulated, published = as_of is not None, release.folder.parent == release.state.releases
    trace = (
        decision_log.log_decision(release, caller, name, entity, outcome)
        if logged and published and not simulated
        else None
    )
    return Verdict(name, entity, outcome, reason, policies, evidence, simulated, release.manifest.id, now, trace)


def evaluate_rules(decision: Decision, facts: RuleInputs) -> tuple[Outcome, Failure | None]:
    """Find the first rule that matches.

    A rule that cannot be evaluated ends the search, since it might have blocked.
    """
    for rule in decision.rules:
        assert rule.when
        held = facts.evaluate(rule.when)
        if held is True:
            return rule, None
        if held is not False:
            return decision.unknown, held if isinstance(held, Failure) else Failure([])
    return decision.otherwise, None


def _explain(failure: Failure) -> str:
    if not failure.missing:
        return "A rule cannot be evaluated: a value is not of the kind that it expects"
    return f"Not available: {', '.join(dict.fromkeys(map(str, failure.missing)))}"


def _subject(rule_context: RuleContext, decision: Decision, entity: str | None) -> EntityRow | None:
    wanted = decision.subjects.entity
    if wanted is None:
        if entity is not None:
            raise RequestError(400, f"{decision.name} is about the caller, and takes no entity.")
        return None
    if entity is None or ids.type_of(entity) != wanted:
        raise RequestError(400, f"{decision.name} needs an entity such as {wanted}:KEY.")
    return EntityRow(rule_context.view, rule_context.view.require(entity), entity)
