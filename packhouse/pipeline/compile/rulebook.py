"""Writing a release's rulebook. Every line that a pack may take from it is rendered and counted here."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from packhouse.config import decisions, impact, policies
from packhouse.config.access import Rule
from packhouse.config.decisions import Decision, Entitlement, Inference
from packhouse.config.graph import type_of
from packhouse.config.schema import Config
from packhouse.core import times
from packhouse.core.access_rules import RuleTemplates, audience_for_row, without_row_labels
from packhouse.core.policy_scopes import CALLER
from packhouse.decisions.neighbour_access import warn_of_unreadable_neighbours
from packhouse.errors import ConfigError
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.rule_types import check_rules
from packhouse.pipeline.land.decision_selection import references
from packhouse.release import rendering
from packhouse.release import rulebook as stored
from packhouse.release.plan import LIVE
from packhouse.release.rulebook import CONFIDENCE, INFERRED, Outcome, RuleFragment, name_words

log = logging.getLogger(__name__)
_LIMIT_WORDS = {"cap", "ceiling", "limit", "max", "maximum", "threshold"}
_UNKNOWN = "A fact or policy that the rules need is not available"


def compile_rulebook(job: CompileJob, tried: Sequence[str]) -> None:
    """Checks the rules and writes the rulebook. `tried` holds, as JSON, the policies of the canary's callers."""
    config = job.workspace.config
    theirs = config.model_copy(update={"policies": tuple(map(policies.Policy.model_validate_json, tried))})
    canary = _Compiler(job, theirs).rulebook() if tried else None
    stored.write(job.release, msgspec.structs.replace(_Compiler(job, config).rulebook(), canary=canary))


class _Compiler:
    def __init__(self, job: CompileJob, config: Config) -> None:
        self.job, self.config, self.plan = job, config, job.plan

    def rulebook(self) -> stored.Rulebook:
        config = self.config
        check_rules(config, self.plan)
        judged: dict[str, Decision | Entitlement] = {**config.decisions, **config.entitlements}
        decided = {name: self._decision(name, decision) for name, decision in judged.items()}
        entitling = {name for entitlement in config.entitlements.values() for name in _policies_read(entitlement)}
        versions = defaultdict(list)
        for policy in config.policies:
            versions[policy.name].append(policy)
        return stored.Rulebook(
            policies={name: self._policy(own, name in entitling) for name, own in sorted(versions.items())},
            decisions=decided,
            inferences=tuple(self._inference(name, inference) for name, inference in config.inferences.items()),
            confidence_tokens=tuple(self.job.count([f" {percent / 100:.2f}" for percent in range(101)])),
            impact=self._impact(),
            system=config.prompt.system.strip(),
            tenant=config.prompt.tenant.strip(),
            identity=config.prompt.identity,
            audiences={name: audience.min_trust for name, audience in config.audiences.items()},
            clauses=tuple(
                stored.RequiredClause(
                    name, one.say, one.entity, one.about, self._guard(one.access or config.access.default)
                )
                for name, one in config.required_clauses.items()
            ),
        )

    def _guard(self, rule: Rule | None) -> RuleTemplates:
        """There is no row here. A `{column}` label of `always` is checked on the entities that the rules read."""
        return (*([rule.template] if rule else []), *(one for one in without_row_labels(self.plan.always) if one.all))

    def _line(self, identifier: str, text: str, source: str, data: Any, trust: str = "reviewed") -> RuleFragment:
        """A line for packs. It has the live origin, which never goes stale, as each request evaluates it again."""
        line = RuleFragment(
            identifier, f"{text} ({source})", source, LIVE, 0, "", msgspec.json.encode(data), trust=trust
        )
        line.tokens = self.job.count([f" {line.text}\n".replace(f" {CONFIDENCE}", "")])[0]
        return line

    def _policy(self, own: list[policies.Policy], entitling: bool) -> stored.Policy:
        name, words = own[0].name, name_words(own[0].name)
        description = next((policy.description for policy in own if policy.description), "")
        versions = [self._version(policy, policy.description or description) for policy in own]
        if len({version.stated.id for version in versions}) < len(versions):
            raise ConfigError(f"policies: two versions of {name} have the same `version` and scope. Rename one.")
        return stored.Policy(
            constrains=policies.constrained_types(self.config, name),
            versions=tuple(sorted(versions, key=lambda version: (-len(version.stated.scope), -version.start))),
            personal=entitling or any(key.startswith(CALLER) for policy in own for key in policy.scope),
            limit=next((p.limit for p in own if p.limit is not None), bool(_LIMIT_WORDS.intersection(words))),
            about=tuple(word for policy in own for word in policy.about)
            or (" ".join(word for word in words if word not in _LIMIT_WORDS),),
        )

    def _version(self, policy: policies.Policy, description: str) -> stored.PolicyVersion:
        start, end = policy.span(self.plan.zone)
        version = policy.version or policy.effective_from or "1"
        scope = [f"{key}={'|'.join(values)}" for key, values in policy.scope.items()]
        stated = stored.PolicyDetails(
            "/".join([f"policy:{policy.name}@{version}", *scope]),
            policy.name,
            version,
            policy.value,
            times.rfc3339(start) if policy.effective_from else None,
            times.rfc3339(end) if policy.expires_at else None,
            policy.scope,
        )
        text = f"policy {policy.name}={rendering.format_value(policy.value)}"
        text += f" {rendering.quote_text(description)}" if description else ""
        text += f" for {', '.join(map(rendering.quote_if_needed, scope))}" if scope else ""
        text += f" version {rendering.quote_if_needed(policy.version)}" if policy.version else ""
        text += f" from {policy.effective_from}" if policy.effective_from else ""
        text += f" until {policy.expires_at}" if policy.expires_at else ""
        guard = self._guard(policy.access or self.config.access.default)
        if not audience_for_row(guard, {}):
            log.warning("Nobody may see %s: access.default needs a row. Give the policy its own `access`.", stated.id)
        fragment = self._line(stated.id, text, "policies", stated)
        fragment.updated_at = stated.effective_from or ""
        return stored.PolicyVersion(stated, start, end, guard, fragment, description)

    def _subjects(self, rule_name: str, rule_set: Decision | Entitlement | Inference) -> stored.RuleVariables:
        neighbours = {
            name: tuple(
                self._hop(*step) for step in decisions.relation_path(self.config, rule_set.entity or "", relations)
            )
            for name, relations in rule_set.neighbours.items()
        }
        scoped = {name: decisions.scoped_by(self.config, rule_set, name) for name in _policies_read(rule_set)}
        subjects = stored.RuleVariables(rule_set.entity, neighbours, {name: by for name, by in scoped.items() if by})
        warn_of_unreadable_neighbours(self.plan, rule_name, subjects)
        return subjects

    def _hop(self, relation: str, start: str, end: str) -> stored.RelationHop:
        """A relation within one type is followed along its arrow alone."""
        pairs = {(type_of(one.start), type_of(one.end)) for one in self.config.relations if one.type == relation}
        directions = [True] * ((start, end) in pairs) + [False] * (start != end and (end, start) in pairs)
        return stored.RelationHop(
            tuple(self.plan.link_type_id("facts", relation, outward) for outward in directions), end
        )

    def _decision(self, name: str, given: Decision | Entitlement) -> stored.Decision:
        def outcome(word: str, reason: str, when: str | None = None) -> Outcome:
            text = f"decision {name}={rendering.quote_if_needed(word)} {rendering.quote_text(reason)}"
            line = self._line(f"decision:{name}", text, "decisions", {"name": name, "outcome": word, "reason": reason})
            return Outcome(word, reason, line, given.parse(when) if when else None)

        rules = tuple(
            outcome(rule.outcome, rule.reason or f"It holds that {rule.when}", rule.when) for rule in given.rules
        )
        used = [reference for rule in rules if rule.when for reference in rule.when.references.values()]
        inputs = list(dict.fromkeys(reference.path[0] for reference in used if reference.root == "inputs"))
        listed = ", ".join(map(rendering.quote_if_needed, inputs))
        text = f"decision {name} depends on the inputs {listed}: ask for it before acting"
        server = None
        if isinstance(given, Decision):
            unknown, otherwise, blocking = given.unknown, given.otherwise or given.unknown, given.blocking
        else:
            unknown, otherwise, blocking = "deny", "deny", ("needs_approval",)
            if given.opa:
                server = stored.OpaServer(
                    given.opa.url, given.opa.timeout.total_seconds(), given.opa.token_env, given.opa.fields
                )
        return stored.Decision(
            name=name,
            subjects=self._subjects(name, given),
            guard=self._guard(given.access),
            rules=rules,
            otherwise=outcome(otherwise, "None of the rules holds"),
            unknown=outcome(unknown, _UNKNOWN),
            open=self._line(f"decision:{name}", text, "decisions", {"name": name, "outcome": None, "inputs": inputs}),
            blocking=(*blocking, unknown),
            about=given.about or (" ".join(name_words(name)),),
            opa=server,
        )

    def _inference(self, name: str, given: Inference) -> stored.Inference:
        rules = []
        for rule in given.rules:
            text = f"inferred, not a fact: {name}={rendering.quote_if_needed(rule.value)} with confidence {CONFIDENCE}"
            line = self._line(f"inference:{name}", text, "inferences", None, INFERRED)
            rules.append(stored.InferenceRule(given.parse(rule.when), rule.value, given.parse(rule.confidence), line))
        return stored.Inference(name, self._subjects(name, given), self._guard(given.access), tuple(rules))

    def _impact(self) -> stored.ImpactSettings | None:
        if not (given := self.config.impact):
            return None
        columns = impact.criticality_columns(self.config)
        for name, column in columns.items():
            if (kind := self.plan.types[name].columns[column]) not in ("integer", "decimal") and not given.levels:
                raise ConfigError(
                    f"impact.criticality: {name}.{column} holds {kind} values. Say what number each stands for in "
                    "impact.levels, such as {high: 5, low: 1}."
                )
        return msgspec.convert(given.model_dump() | {"criticality": columns}, stored.ImpactSettings)


def _policies_read(rule_set: Decision | Entitlement | Inference) -> list[str]:
    return sorted(name for root, name in references(rule_set) if root == "policy")
