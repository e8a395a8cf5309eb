"""Holds what `plan` compares of a release, so that the release itself need not be kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from packhouse.core import ids
from packhouse.core.decimal_json import encode
from packhouse.decisions.deciding import rulebook_of
from packhouse.errors import RequestError
from packhouse.packs.assemble import entity_pack
from packhouse.pipeline.approval import decision_diff
from packhouse.pipeline.dry_run.visibility import Visibility, visibility_of
from packhouse.reader.open_release import Caller, OpenRelease
from packhouse.release.plan import Plan
from packhouse.release.rulebook import Rulebook

_SAMPLE_PER_TYPE = 20


@dataclass
class ReleaseSummary:
    """With its defaults, it stands for a workspace that has published nothing."""

    plan: Plan | None = None
    schema: dict[str, str] = field(default_factory=dict)
    """Each type, field, relation, event log and collection, with its data type where it has one."""
    rules: dict[str, str] = field(default_factory=dict)
    """Each rule of a decision, and each version of a policy, in words."""
    visibility: Visibility = field(default_factory=dict)
    outcomes: decision_diff.Outcomes = field(default_factory=dict)
    packs: dict[str, str] = field(default_factory=dict)
    """By entity, its pack as the caller gets it, or the reason why it has none."""


def summarise(release: OpenRelease, claims: dict[str, Any], clock: int, entities: Sequence[str]) -> ReleaseSummary:
    """Read the packs of `entities`, or if there are none, of a sample of each type that the caller can see."""
    outcomes = decision_diff.all_outcomes(release, claims, clock)
    pinned, caller, plan = release.pinned(clock, None), Caller(claims), release.manifest.plan
    packs = {entity: _pack(pinned, caller, entity) for entity in entities or _sample(pinned, caller)}
    return ReleaseSummary(plan, _schema(plan), _rules(rulebook_of(release)), visibility_of(release), outcomes, packs)


def _schema(plan: Plan) -> dict[str, str]:
    found = {f"type {name}": f"key {', '.join(shape.key)}" for name, shape in plan.types.items()}
    found |= {f"field {t.name}.{name}": t.columns[name] for t in plan.types.values() for name in t.fields}
    found |= {f"relation {one.start.type} {one.type} {one.end.type}": "" for one in plan.relations}
    found |= {f"event log {name}": f"of {step.entity.type}" for name, step in plan.logs.items()}
    return found | {f"collection {name}": "" for name in plan.collections}


def _rules(book: Rulebook) -> dict[str, str]:
    found = {}
    for name, decision in book.decisions.items():
        for number, rule in enumerate(decision.rules, 1):
            found[f"decision {name}, rule {number}"] = f"{rule.outcome} when {rule.when.source if rule.when else ''}"
        found[f"decision {name}, otherwise"] = "ask OPA" if decision.opa else decision.otherwise.outcome
        found[f"decision {name}, unknown"] = decision.unknown.outcome
    for stated in (version.stated for policy in book.policies.values() for version in policy.versions):
        until = f" until {stated.expires_at}" if stated.expires_at else ""
        scope = f" for {encode(stated.scope).decode()}" if stated.scope else ""
        found[f"policy {stated.name}{scope} from {stated.effective_from or 'the start'}"] = (
            encode(stated.value).decode() + until
        )
    return found


def _sample(release: OpenRelease, caller: Caller) -> list[str]:
    by_type = defaultdict(list)
    with release.view(caller, None) as view:
        for node in release.graph.entities():
            if view.visibility_mask[release.graph.present_rules[node]]:
                entity = release.graph.id_of(node)
                by_type[ids.type_of(entity)].append(entity)
    return [one for own in by_type.values() for one in own[:: -(-len(own) // _SAMPLE_PER_TYPE)]]


def _pack(release: OpenRelease, caller: Caller, entity: str) -> str:
    try:
        return entity_pack(release, caller, entity).text()
    except RequestError as error:
        return f"({error})\n"
