"""Adding to a pack the policies that constrain its entities, the anchors' decisions, and what is inferred."""

import msgspec
from msgspec.structs import replace

from packhouse.core import times
from packhouse.core.cel.values import kind_of
from packhouse.core.times import LATEST
from packhouse.decisions.deciding import SIMULATE, evaluate_rules
from packhouse.decisions.rule_inputs import EntityRow, RuleContext, RuleInputs
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.release.rulebook import CONFIDENCE, GRADES, Decision, Inference, RuleFragment


def add_rule_results(rule_context: RuleContext, findings: PackItems) -> None:
    by_type, view = rule_context.book.by_type, rule_context.view
    if not by_type:
        return
    plan, policies = view.graph.plan, {}
    for owner in findings.anchors + findings.others:
        ruled = by_type.get(owner.fragment.id.partition(":")[0]) if owner.slot == "facts" else None
        if ruled is None or owner.node < 0:
            continue
        row, anchor = EntityRow(view, owner.node, owner.fragment.id), owner in findings.anchors
        # An anchor's come before all else. Another entity's come just after it, however stale it is.
        rank = (0, -1.0) if anchor else (owner.rank[0], owner.rank[1] + 1.01)
        for policy in ruled.policies if plan.budget["evidence"] else ():
            if version := rule_context.version(policy, row):
                if version.stated.id not in policies:
                    policies[version.stated.id] = PackItem(
                        "evidence", with_effective_date(rule_context, version.fragment), rank, []
                    )
                    findings.others.append(policies[version.stated.id])
                policies[version.stated.id].links.append(
                    (owner, plan.link_type_id("evidence", "CONSTRAINS", outward=False))
                )
        if not plan.budget["process"]:
            continue
        # A decision in a pack of another time is a simulation.
        deciding = anchor and (view.at == LATEST or SIMULATE in rule_context.labels)
        lines = [("DECISION", _decided(rule_context, one, row)) for one in ruled.decisions if deciding]
        lines += [("INFERS", _inferred(rule_context, one, row)) for one in ruled.inferences if owner.rank[0] <= 1]
        for link_type, line in lines:
            if line:
                findings.others.append(
                    PackItem("process", line, rank, [(owner, plan.link_type_id("process", link_type, searched=True))])
                )


def with_effective_date(rule_context: RuleContext, line: RuleFragment) -> RuleFragment:
    """A policy that always held is as old as the release."""
    return line if line.updated_at else replace(line, updated_at=times.rfc3339(rule_context.view.graph.manifest.at))


def _decided(rule_context: RuleContext, decision: Decision, row: EntityRow) -> RuleFragment | None:
    if not rule_context.passes(decision.guard):
        return None
    facts = RuleInputs(rule_context, decision.subjects, row, None)
    ruled, failure = evaluate_rules(decision, facts)
    waits = failure and failure.missing and all(reference.root == "inputs" for reference in failure.missing)
    line = _about(decision.open if waits else ruled.fragment, row, facts)
    line.trust = min((owner.trust for owner in facts.read.values()), key=GRADES.index, default=row.trust)
    if rule_context.view.at != LATEST:
        line.data = msgspec.json.encode(msgspec.json.decode(line.data) | {"simulated": True})
    return line


def _inferred(rule_context: RuleContext, inference: Inference, row: EntityRow) -> RuleFragment | None:
    if not rule_context.passes(inference.guard):
        return None
    facts = RuleInputs(rule_context, inference.subjects, row, None)
    for rule in inference.rules:
        if (held := facts.evaluate(rule.when)) is False:
            continue
        exact = facts.evaluate(rule.confidence) if held is True else None
        if exact is None or kind_of(exact) != "number" or not 0 <= exact <= 1:
            return None
        confidence = float(exact)
        # What is in doubt is never rounded to a certainty.
        percent = round(confidence * 100) if confidence in (0, 1) else min(99, max(1, round(confidence * 100)))
        line = _about(rule.fragment, row, facts)
        line.text = line.text.replace(CONFIDENCE, f"{percent / 100:.2f}")
        line.tokens += rule_context.book.confidence_tokens[percent]
        data = {"name": inference.name, "value": rule.value, "confidence": confidence, "inferred": True}
        line.data = msgspec.json.encode(data)
        return line
    return None


def _about(line: RuleFragment, row: EntityRow, facts: RuleInputs) -> RuleFragment:
    at = max(owner.version.updated_at for owner in facts.read.values() or [row])
    return replace(line, id=f"{line.id}/{row.id}", at=at, updated_at=times.rfc3339(at))
