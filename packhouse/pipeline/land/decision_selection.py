"""Chooses which logged decisions a `journal` source includes.

As steps, they show to anyone who may see their entity.
"""

from collections.abc import Iterator
from typing import NamedTuple

from packhouse.config import decisions
from packhouse.config.access import Rule
from packhouse.config.decisions import Decision, Entitlement, Inference
from packhouse.config.graph import key_of, type_of
from packhouse.config.schema import Config
from packhouse.errors import ConfigError, suggest


class DecisionSelection(NamedTuple):
    """The decisions that one `journal` source includes, and those that it leaves out."""

    decisions: list[tuple[str, str | None]]
    """Each included decision's name, and the entity type that it is about."""
    withheld: dict[str, str]
    """The decisions that are left out, each with the restricted input that its outcome would reveal."""
    columns: list[tuple[str, str]]
    """Every source and column that the outcomes depend on."""
    width: int
    """The number of parts of a composite key, and otherwise 0."""


def select_decisions(config: Config, source: str) -> DecisionSelection:
    """Choose the decisions for a `journal` source: those that it names, or else those that reveal
    nothing restricted.
    """
    judged: dict[str, Decision | Entitlement] = {**config.decisions, **config.entitlements}
    named = config.sources[source].decisions
    for name in named:
        if name not in judged:
            raise ConfigError(f"sources.{source}.decisions: there is no decision {name!r}. {suggest(name, judged)}")
    ends = {type_of(log.entity): key_of(log.entity) for log in config.events.values() if log.source == source}
    if len(ends) > 1:
        raise ConfigError(f"sources.{source}: the logs of {' and '.join(ends)} both read it. Give each its own source.")
    cases = next(iter(ends), None)
    # Order:7 and Customer:7 have the same key. A decision about no entity is a case of its own, in a sourceless type.
    about = {cases} if any(one.entity == cases for one in judged.values()) else {None}
    if cases and about == {None} and config.entities[cases].source:
        raise ConfigError(f"sources.{source}: a log of {cases} reads it, and no decision is about that type.")
    fitting = {name: one for name, one in judged.items() if cases is None or one.entity in about}
    for name in named:
        if name not in fitting:
            raise ConfigError(f"sources.{source}.decisions: {name} is not about {cases}, whose log reads this source.")
    withheld = (
        {} if named else {name: s for name, one in fitting.items() for s in _restricted_inputs(config, one, cases)}
    )
    taken = {name: one for name, one in fitting.items() if name in (named or fitting) and name not in withheld}
    columns = {
        (config.entities[t].source or "", column) for one in taken.values() for t, column in _columns_read(config, one)
    }
    columns |= {column for one in taken.values() for column in _relation_columns(config, one)}
    width = len(ends[cases]) if cases else 1
    listed = [(name, one.entity) for name, one in taken.items()]
    return DecisionSelection(listed, withheld, sorted(columns), width if width > 1 else 0)


def _columns_read(config: Config, decision: Decision | Entitlement) -> Iterator[tuple[str, str]]:
    """Yield each entity type and column that the decision reads."""
    types = decisions.variable_types(config, decision)
    if isinstance(decision, Entitlement) and decision.opa and decision.entity:
        sent = config.entities[decision.entity].restricted if decision.opa.fields is None else decision.opa.fields
        yield from ((decision.entity, column) for column in sent)
    for root, name in references(decision):
        if root in types:
            yield types[root], name
        elif root == "policy" and (scoped := decisions.scoped_by(config, decision, name)):
            versions = (version for version in config.policies if version.name == name)
            yield from ((types[scoped], column) for version in versions for column in version.columns)


def _relation_columns(config: Config, decision: Decision | Entitlement) -> Iterator[tuple[str, str]]:
    """Yield each source and column that determines which neighbour the rules read."""
    followed = {name for names in decision.neighbours.values() for name in names}
    for relation in config.relations:
        if relation.type in followed:
            yield from ((relation.source, column) for column in (*key_of(relation.start), *key_of(relation.end)))


def references(decision: Decision | Entitlement | Inference) -> set[tuple[str, str]]:
    """Return each variable and field that the decision's rules read."""
    used = (reference for _, one in decisions.expressions((), decision) for reference in one.references.values())
    return {(reference.root, reference.path[0]) for reference in used}


def _restricted_inputs(config: Config, decision: Decision | Entitlement, cases: str | None) -> Iterator[str]:
    """Yield the inputs of the outcome that someone who may see the entity might not be allowed to see."""
    default, entities, subject = config.access.default, config.entities, decision.entity or cases
    own = (entities[subject].access if subject else None) or default

    def is_narrower(rule: Rule) -> bool:
        return not rule.everyone and (rule != own or bool(rule.columns or rule.like))

    if decision.access and is_narrower(decision.access):
        yield "a decision with its own `access`"
    for relations in decision.neighbours.values():
        for relation, _, end in decisions.relation_path(config, decision.entity or "", relations):
            rule = entities[end].access or default
            if (rule.like != relation or rule.any or rule.all) and is_narrower(rule):
                yield f"a {end}"
    for source, column in _relation_columns(config, decision):
        yield from (f"{n}.{column}" for n, one in entities.items() if one.source == source and column in one.restricted)
    for policy in config.policies:
        if ("policy", policy.name) in references(decision) and is_narrower(policy.access or default):
            yield f"the policy {policy.name}"
    for type_name, column in sorted(_columns_read(config, decision)):
        if column in entities[type_name].restricted:
            yield f"{type_name}.{column}"
