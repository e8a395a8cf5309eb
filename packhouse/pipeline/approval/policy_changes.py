"""A change to a policy waits for approval. A new policy, a removed one and a change of `access` do not."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from packhouse.config.policies import Policy
from packhouse.config.schema import Config
from packhouse.core.files import digest
from packhouse.pipeline.report.release_profile import Change
from packhouse.release.manifest import POLICY_PREFIX, PendingChange, Pointer

Versions = list[tuple[str, str]]
"""Each version's JSON without its access rule, with a hash of that rule."""


class HeldPolicies(NamedTuple):
    """The policies to serve while some changes to them are pending."""

    config: Config
    """The configuration, with the approved versions in place of the pending ones."""
    stated: dict[str, Versions]
    """The policies of `config`, in the form that the pointer stores."""
    waiting: dict[str, PendingChange]
    tried: list[Policy]
    """All policies as the canary's callers get them. Empty if none differs."""

    @property
    def whole(self) -> Config:
        """The configuration with the policies of both canary groups, since the plan needs the
        columns and rules of both.
        """
        more = [one for one in self.tried if one not in self.config.policies]
        return self.config.model_copy(update={"policies": (*self.config.policies, *more)})


def hold_policy_changes(config: Config, base: Pointer | None, now: int) -> HeldPolicies:
    """Replace each changed, unapproved policy with its approved versions, and record the change as pending."""
    kept: list[Policy] = []
    tried: list[Policy] = []
    waiting = {}
    for name, new in by_name(config.policies).items():
        before = base.policies.get(name) if base else None
        earlier = base.waiting.get(POLICY_PREFIX + name) if base else None
        was, wanted = {text for text, _ in before or ()}, {policy_json(one) for one in new}
        content = digest(*sorted(wanted))
        approved = earlier and earlier.approved_at and earlier.digest == content
        if not before or was == wanted or approved or not (old := _under_todays_rules(before, new, config)):
            kept += new
            tried += new
            continue
        share = base.share_of(POLICY_PREFIX + name, content) if base else None
        kept += old
        tried += new if share else old
        changes = {"version added": len(wanted - was), "version removed": len(was - wanted)}
        counted = {change: count for change, count in changes.items() if count}
        waiting[POLICY_PREFIX + name] = PendingChange(content, earlier.since if earlier else now, counted, canary=share)
    stated = {name: [(policy_json(one), _rule(one)) for one in own] for name, own in by_name(kept).items()}
    held = config.model_copy(update={"policies": tuple(kept)}) if waiting else config
    return HeldPolicies(held, stated, waiting, tried if any(one.canary for one in waiting.values()) else [])


def changes(before: dict[str, Versions], after: dict[str, Versions]) -> list[Change]:
    """List the policies that were added, removed or changed."""
    return [
        Change("policy", name, "added" if name not in before else "removed" if name not in after else "changed", 1)
        for name in sorted(before | after)
        if sorted(before.get(name, ())) != sorted(after.get(name, ()))
    ]


def by_name(policies: Iterable[Policy]) -> dict[str, list[Policy]]:
    """Group policy versions by their policy's name."""
    found = defaultdict(list)
    for policy in policies:
        found[policy.name].append(policy)
    return found


def policy_json(policy: Policy) -> str:
    """Return a policy version as sorted JSON, without its access rule."""
    stated = policy.model_dump(mode="json", exclude={"access"}, exclude_defaults=True)
    return msgspec.json.encode(stated, order="sorted").decode()


def _rule(policy: Policy) -> str:
    return digest(repr(policy.access))


def _under_todays_rules(before: Versions, new: list[Policy], config: Config) -> list[Policy] | None:
    """Return the old versions with today's access rules, or None if a rule or a constrained type no longer exists."""
    found = []
    for text, rule in before:
        old = Policy.model_validate_json(text)
        same = [one for one in new if (one.effective_from, one.scope) == (old.effective_from, old.scope)]
        if not (heirs := same or [one for one in new if _rule(one) == rule]):
            return None
        if not set(old.constrains) <= config.entities.keys():
            return None
        found.append(old.model_copy(update={"access": heirs[0].access}))
    return found
