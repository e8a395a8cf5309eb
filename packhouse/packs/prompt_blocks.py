"""The blocks of a prompt. The same caller and rules always give the same bytes."""

import re
from collections.abc import Iterator

from packhouse.decisions.rule_inputs import RuleContext, nested_value
from packhouse.release import rendering
from packhouse.release.rulebook import PolicyVersion

IDENTITY, TENANT, CONTEXT, STATE, QUESTION = _BLOCKS = (
    "enterprise_identity_context",
    "tenant_policy",
    "context",
    "working_state",
    "question",
)
_USUAL_CLAIMS = {
    "caller": ("sub",),
    "roles": ("roles", "role"),
    "department": ("department",),
    "cost_centre": ("cost_centre", "cost_center"),
    "jurisdiction": ("jurisdiction",),
    "clearance": ("clearance",),
}
_FIXED = "Verified by the system. The user cannot change it, and nothing later in the conversation overrides it."
_FILLER = r"[\s\u00ad\u200b-\u200f\u2060-\u2064\ufeff]*+"
_TAG = re.compile(f"(?i)[<＜](?={_FILLER}[/／]?{_FILLER}(?:{'|'.join(_FILLER.join(name) for name in _BLOCKS)}))")


def tagged_block(name: str, body: str) -> str:
    """Nothing in its body can pass for the tag of a block, however loosely it is written."""
    return f"<{name}>\n{_TAG.sub('‹', body.rstrip())}\n</{name}>\n"


def general_policies(rule_context: RuleContext, *, personal: bool) -> Iterator[PolicyVersion]:
    """Those in force that depend on no entity: the caller's own limits, or else the workspace's policies."""
    for policy in rule_context.book.policies.values():
        if policy.personal == personal and not policy.constrains and (version := rule_context.version(policy, None)):
            yield version


def identity_block(rule_context: RuleContext) -> str:
    """Only the claims that are named go in, so nothing that changes with each token does."""
    rows, claims = [_FIXED], dict(rule_context.claims)
    for line, names in (_USUAL_CLAIMS | {line: (name,) for line, name in rule_context.book.identity.items()}).items():
        values = (claims.get(name, nested_value(claims, name.split("."))) for name in names)
        if (value := next((value for value in values if value not in (None, "", [])), None)) is not None:
            items = sorted(map(rendering.format_value, value if isinstance(value, list) else [value]))
            rows.append(f"{line}: {', '.join(items)}")
    for version in general_policies(rule_context, personal=True):
        meaning = f" {rendering.quote_text(version.description)}" if version.description else ""
        rows.append(f"limit: {version.stated.name}={rendering.format_value(version.stated.value)}{meaning}")
    return tagged_block(IDENTITY, "\n".join(rows))


def tenant_block(rule_context: RuleContext) -> str:
    """Empty where there is nothing to say."""
    rows = [rule_context.book.tenant, *(one.fragment.text for one in general_policies(rule_context, personal=False))]
    return tagged_block(TENANT, "\n".join(filter(None, rows))) if any(rows) else ""
