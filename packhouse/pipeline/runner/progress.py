"""Records what a candidate's finished stages found, so that a later task of the same run can continue."""
# ruff: noqa: RUF012 (msgspec copies an empty default)

import msgspec

from packhouse.pipeline.check.results import ReleaseChecks
from packhouse.pipeline.report.release_profile import Change
from packhouse.release.manifest import BuildState, Manifest
from packhouse.release.plan import Plan


class BuildProgress(BuildState, kw_only=True):
    """The saved state of a build between its stages."""

    resume: str | None
    clock: int
    relearned: bool = False
    plan: Plan | None = None
    rules_of: str | None = None
    """For a candidate that is made from history alone: the release whose policies it serves."""
    tried_policies: list[str] = []
    """All policies as the canary's callers get them, as JSON. Empty if none differs."""
    held: set[str] = set()
    """The sources and collections whose changes were held back for approval."""
    deferred: bool = False
    """Whether documents were held back because they are not embedded yet."""
    retracted: bool = False
    erased: bool = False
    embedded_texts: list[str] = []
    """After an erasure, the texts whose vectors may stay in the cache."""
    changes: list[Change] = []
    checked: bool = False
    verified: bool = False
    findings: ReleaseChecks = msgspec.field(default_factory=ReleaseChecks)
    manifest: Manifest | None = None
