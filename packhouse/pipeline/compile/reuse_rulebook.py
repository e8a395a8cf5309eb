"""Reuse the rulebook for a release that is compiled from history alone.

They are those of the last build, so an edit that was never built neither goes live unchecked nor stops an erasure.
"""

from pathlib import Path

from msgspec.structs import replace

from packhouse.release import rulebook
from packhouse.release.rulebook import Policy, Rulebook

_AS_BUILT = "rulebook.built.json"


def reuse_rulebook(newest: Path, restored: Path | None, release: Path) -> None:
    """Copy the last rulebook. A rollback serves the policies of the release `restored`, and keeps today's for later."""
    today = rulebook.read(newest, _AS_BUILT if (newest / _AS_BUILT).exists() else rulebook.FILE)
    if restored:
        rulebook.write(release, today, _AS_BUILT)
        then = rulebook.read(restored)
        today = replace(
            _with_earlier_policies(then, today),
            canary=today.canary and _with_earlier_policies(then.canary or then, today.canary),
        )
    rulebook.write(release, today)


def _with_earlier_policies(then: Rulebook, today: Rulebook) -> Rulebook:
    both = then.policies.keys() & today.policies.keys()
    return replace(
        today, policies=today.policies | {n: _under_current_access(then.policies[n], today.policies[n]) for n in both}
    )


def _under_current_access(old: Policy, new: Policy) -> Policy:
    """Return the old versions under today's access, or today's versions if an old one has no clear counterpart."""
    versions = []
    for version in old.versions:
        heirs = [one for one in new.versions if one.stated.scope == version.stated.scope]
        guards = {one.guard for one in heirs if one.start == version.start} or {one.guard for one in heirs}
        if len(guards) != 1:
            return new
        versions.append(replace(version, guard=guards.pop()))
    return replace(new, versions=tuple(versions))
