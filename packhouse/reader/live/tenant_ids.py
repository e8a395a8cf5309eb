"""Keep each tenant's event ids apart, so that one tenant's event never makes another's a duplicate."""

from collections.abc import Collection
from urllib.parse import quote

from packhouse.core import access_rules
from packhouse.core.templates import placeholders
from packhouse.errors import RequestError
from packhouse.release.plan import Plan


def tenant_prefix(plan: Plan, labels: frozenset[str]) -> str:
    """Return the prefix of a writer's event ids, such as `org:acme/`.

    It is empty if `access.always` names no column.
    """
    claims = {
        access_rules.claim_of(label) for rule in plan.always for label in (*rule.all, *rule.any) if placeholders(label)
    }
    own = ",".join(
        quote(label, ":", errors="replace") for label in sorted(labels) if access_rules.claim_of(label) in claims
    )
    return f"{own}/" if claims else ""


def resolve_event_id(plan: Plan, name: str, stored: Collection[str]) -> str | None:
    """Find the stored id that an operator means. The tenant may be left out if only one has used that id."""
    if name in stored:
        return name
    found = (
        sorted({one for one in stored if one.partition("/")[2] == name}) if access_rules.columns_of(plan.always) else []
    )
    if len(found) > 1:
        raise RequestError(400, f"Several tenants have an event {name!r}. Choose from: {', '.join(found[:20])}.")
    return found[0] if found else None
