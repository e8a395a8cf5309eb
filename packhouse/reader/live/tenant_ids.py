"""Each tenant chooses its own event ids, so one tenant's must not make another's a duplicate."""

from collections.abc import Collection
from urllib.parse import quote

from packhouse.core import access_rules
from packhouse.core.templates import placeholders
from packhouse.errors import RequestError
from packhouse.release.plan import Plan


def tenant_prefix(plan: Plan, labels: frozenset[str]) -> str:
    """What a writer's ids are filed under, such as `org:acme/`. Empty where `access.always` names no column."""
    claims = {
        access_rules.claim_of(label) for rule in plan.always for label in (*rule.all, *rule.any) if placeholders(label)
    }
    own = ",".join(
        quote(label, ":", errors="replace") for label in sorted(labels) if access_rules.claim_of(label) in claims
    )
    return f"{own}/" if claims else ""


def resolve_event_id(plan: Plan, name: str, filed: Collection[str]) -> str | None:
    """The filed id that an operator names. The tenant may be left out where only one has that id."""
    if name in filed:
        return name
    found = (
        sorted({one for one in filed if one.partition("/")[2] == name}) if access_rules.columns_of(plan.always) else []
    )
    if len(found) > 1:
        raise RequestError(400, f"Several tenants have an event {name!r}. Choose from: {', '.join(found[:20])}.")
    return found[0] if found else None
