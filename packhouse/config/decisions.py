"""The `decisions`, `entitlements` and `inferences` keys."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from packhouse.config import impact, policies
from packhouse.config.access import Rule
from packhouse.config.cross_checks import related_types, require_known, require_known_relation
from packhouse.config.field_types import Duration, KeyPath, Section, Texts, config_error, format_key_path
from packhouse.core.cel.expressions import Expression, parse

if TYPE_CHECKING:
    from packhouse.config.schema import Config

_RESERVED = ("entity", "policy", "caller", "inputs", "now")
Text = Annotated[
    str,
    BeforeValidator(
        lambda given: str(given).lower() if isinstance(given, bool) else given,
        json_schema_input_type=str | float | bool,
    ),
]
Word = Annotated[Text, Field(min_length=1)]
Grant = Annotated[
    Literal["allow", "deny", "needs_approval"],
    BeforeValidator(lambda given: "needs_approval" if given == "needs approval" else given),
]


class DecisionRule(Section):
    """One condition of a decision, and the outcome that it gives."""

    when: Word
    """A condition in CEL."""
    outcome: Word
    """The outcome if the condition is true."""
    reason: str = ""
    """The explanation that is returned with the outcome. By default, the condition's text."""


class EntitlementRule(DecisionRule):
    """One condition of an entitlement, and the outcome that it gives."""

    outcome: Grant
    """The outcome if the condition is true."""


class InferenceRule(Section):
    """One condition of an inference, and the value that it infers."""

    when: Word = "true"
    """A condition in CEL."""
    value: Word
    """The inferred value if the condition is true."""
    confidence: Word
    """A number from 0 to 1, or CEL that gives one, such as `entity.fraud_score`."""


class RuleSet(Section):
    """The keys that decisions, entitlements and inferences share."""

    roots: ClassVar[tuple[str, ...]] = ("policy", "caller", "inputs")
    entity: str | None = None
    """The entity type that the rules are about."""
    neighbours: dict[str, Texts] = Field(default_factory=dict, alias="with")
    """Variables for neighbours. Each names a relation, or a chain of relations, that leads to exactly one entity."""
    access: Rule | None = None
    """Who may request it. By default, any caller who may see the entity."""

    def parse(self, text: str) -> Expression:
        """Parse a CEL expression that may use this rule set's variables."""
        return parse(text, [*(["entity"] if self.entity else []), *self.neighbours, *self.roots])


class Decision(RuleSet):
    """A list of rules that gives an outcome."""

    rules: tuple[DecisionRule, ...] = Field(min_length=1)
    """The rules, in order. The first that matches gives the outcome."""
    otherwise: Word | None = None
    """The outcome if no rule matches. By default, the same as `unknown`."""
    unknown: Word = "unknown"
    """The outcome if a rule needs something that is missing, hidden, ambiguous or not in force."""
    blocking: Texts = ("blocked", "deny", "denied", "refused", "rejected", "needs_approval", "escalate")
    """Outcomes that `verify` flags an answer for ignoring, in addition to the `unknown` outcome."""
    about: Texts = ()
    """Phrases that tell `verify` that an answer is about this decision. By default, the words of its name."""


class Opa(Section):
    """An Open Policy Agent server that decides an entitlement."""

    url: str = Field(pattern=r"^https?://[^/@]+/(.*/)?v1/data/.+")
    """The rule in OPA's Data API, such as `http://127.0.0.1:8181/v1/data/expenses/dinner`."""
    timeout: Duration = timedelta(seconds=1)
    """How long to wait for OPA before denying."""
    token_env: str | None = None
    """The reader's environment variable that holds a bearer token for OPA."""
    fields: Texts | None = None
    """The entity's columns to send. By default, its type's `fields`. A caller who may not see one is denied."""


class Entitlement(RuleSet):
    """A decision whose outcome is `allow`, `deny` or `needs_approval`."""

    rules: tuple[EntitlementRule, ...] = ()
    """The rules, in order. If none matches, or one cannot be evaluated, the outcome is `deny`."""
    opa: Opa | None = None
    """A server that decides, in place of `rules`."""
    about: Texts = ()
    """Phrases that tell `verify` that an answer is about this entitlement. By default, the words of its name."""

    @model_validator(mode="after")
    def _have_one_judge(self) -> Self:
        if bool(self.rules) == bool(self.opa):
            raise config_error("give either `rules` or `opa`")
        if self.opa and self.opa.fields and not self.entity:
            raise config_error("these are columns of an entity, so name its type in `entity`", "opa", "fields")
        if self.opa and self.neighbours:
            raise config_error("OPA is sent the entity alone", "with")
        return self


class Inference(RuleSet):
    """A list of rules that derives a value, with a confidence."""

    roots = ("policy",)
    entity: str
    """The entity type that the rules are about."""
    rules: tuple[InferenceRule, ...] = Field(min_length=1)
    """The rules, in order. The first that matches gives the value."""


def rule_sets(config: Config) -> Iterator[tuple[KeyPath, Decision | Entitlement | Inference]]:
    """Yield every decision, entitlement and inference, with its key path."""
    for key in ("decisions", "entitlements", "inferences"):
        yield from (((key, name), rule_set) for name, rule_set in getattr(config, key).items())


def expressions(path: KeyPath, rule_set: Decision | Entitlement | Inference) -> Iterator[tuple[KeyPath, Expression]]:
    """Yield each parsed CEL expression of a rule set, with its key path."""
    for index, rule in enumerate(rule_set.rules):
        for key in ("when", "confidence") if isinstance(rule, InferenceRule) else ("when",):
            try:
                yield (*path, "rules", index, key), rule_set.parse(getattr(rule, key))
            except ValueError as error:
                raise config_error(str(error), *path, "rules", index, key) from None


def relation_path(
    config: Config, start: str, relations: tuple[str, ...], path: KeyPath = ()
) -> list[tuple[str, str, str]]:
    """Follow a chain of relations from the type `start`, and return each relation with the types that it joins."""
    steps = []
    for relation in relations:
        require_known_relation(config, start, relation, path)
        end, *others = sorted(related_types(config, start, relation))
        if others:
            raise config_error(
                f"{relation} leads from {start} to both {end} and {others[0]}. Give each its own name", *path
            )
        steps.append((relation, start, end))
        start = end
    return steps


def variable_types(config: Config, rule_set: RuleSet) -> dict[str, str]:
    """Return the entity type of `entity` and of each neighbour variable in a rule set."""
    if not rule_set.entity:
        return {}
    ends = {name: relation_path(config, rule_set.entity, way)[-1][2] for name, way in rule_set.neighbours.items()}
    return {"entity": rule_set.entity, **ends}


def scoped_by(config: Config, rule_set: RuleSet, policy: str, path: KeyPath = ()) -> str | None:
    """Return the variable whose columns the policy's `scope` is matched against, or None if it uses no column."""
    if not any(version.columns for version in config.policies if version.name == policy):
        return None
    types = policies.constrained_types(config, policy)
    fitting = [name for name, type_name in variable_types(config, rule_set).items() if type_name in types]
    if len(fitting) != 1 and "entity" not in fitting:
        raise config_error(
            f"the scope of {policy} names columns of {' or '.join(types)}, so `entity`, or exactly one neighbour "
            "under `with`, must be of that type",
            *path,
        )
    return fitting[0]


def check_rule_names(config: Config) -> None:
    """Raise a configuration error if a rule set names a type, relation or policy that does not exist."""
    policies.check_policy_names(config)
    impact.check_impact_names(config)
    for name in config.entitlements.keys() & config.decisions.keys():
        raise config_error("a decision has this name too, and both are asked for by name", "entitlements", name)
    for index, expected in enumerate(config.gates.decisions):
        offered = [*config.decisions, *config.entitlements]
        require_known(expected.decision, offered, "decision", ("gates", "decisions", index, "decision"))
    for name, clause in config.required_clauses.items():
        for type_name in clause.entity:
            require_known(type_name, config.entities, "entity type", ("required_clauses", name, "entity"))
    for path, rule_set in rule_sets(config):
        _check_subjects(config, rule_set, path)
        types = variable_types(config, rule_set)
        for at, expression in expressions(path, rule_set):
            for reference in expression.references.values():
                if reference.root == "policy":
                    require_known(reference.path[0], {policy.name for policy in config.policies}, "policy", at)
                    scoped_by(config, rule_set, reference.path[0], at)
                elif reference.root in types and not config.entities[types[reference.root]].source:
                    raise config_error(f"{types[reference.root]} has no source, so there is no {reference}", *at)


def _check_subjects(config: Config, rule_set: RuleSet, path: KeyPath) -> None:
    if rule_set.entity:
        require_known(rule_set.entity, config.entities, "entity type", (*path, "entity"))
    for name, relations in rule_set.neighbours.items():
        if not rule_set.entity or not relations:
            raise config_error("a neighbour needs an `entity` to start from, and a relation", *path, "with", name)
        if name in _RESERVED or not name.isidentifier():
            raise config_error(f"use letters, digits and '_', and none of {', '.join(_RESERVED)}", *path, "with", name)
        relation_path(config, rule_set.entity, relations, (*path, "with", name))


def entity_columns(config: Config) -> Iterator[tuple[str, str, list[str]]]:
    """Yield (entity type, config key, columns) for columns that history must keep even if packs do not show them."""
    for index, policy in enumerate(config.policies):
        for name in policies.constrained_types(config, policy.name) if policy.columns else ():
            yield name, f"policies[{index}].scope", policy.columns
    for path, rule_set in rule_sets(config):
        types = variable_types(config, rule_set)
        for at, expression in expressions(path, rule_set):
            for reference in expression.references.values():
                if reference.root in types:
                    yield types[reference.root], format_key_path(at), [reference.path[0]]
    for name, entitlement in config.entitlements.items():
        if entitlement.entity and entitlement.opa and entitlement.opa.fields:
            yield entitlement.entity, f"entitlements.{name}.opa.fields", list(entitlement.opa.fields)
    for name, column in impact.criticality_columns(config).items():
        yield name, "impact.criticality", [column]
