"""Builds a release without publishing it, and compares it with the live one or with that of another packhouse.yml."""

import difflib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from packhouse.config import Workspace, loader
from packhouse.config.schema import Config
from packhouse.core import ids, times
from packhouse.errors import ConfigError, Refused
from packhouse.integrations.object_storage.ownership import require_latest
from packhouse.pipeline import publish
from packhouse.pipeline.approval import decision_diff, policy_changes
from packhouse.pipeline.check import refusal_reasons, warnings_of
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.dry_run.release_summary import ReleaseSummary, summarise
from packhouse.pipeline.dry_run.visibility import AccessChange, gained_access
from packhouse.pipeline.runner import relearn_step
from packhouse.pipeline.runner.candidate import Candidate
from packhouse.pipeline.runner.inputs import delete_landed_inputs, read_inputs
from packhouse.pipeline.runner.model_step import model_from_sources
from packhouse.reader.journal.journal import Journal
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer
from packhouse.release.plan import Plan

_PACKS_SHOWN = 3


class ChangedPack(msgspec.Struct):
    entity: str
    before: str
    after: str

    def diff(self) -> list[str]:
        return list(difflib.unified_diff(self.before.splitlines(), self.after.splitlines(), lineterm="", n=2))[2:]


class PlannedChange(msgspec.Struct, kw_only=True):
    """What a build would change, as `packhouse plan` prints it."""

    compared_with: str | None
    """A release or a file. None where nothing is published, so that everything is new."""
    refused: list[str] = []
    """Why a build would be refused. If there is a reason, nothing was compared."""
    warnings: list[str] = []
    waiting: list[str] = []
    """The changes to the data that a build would hold for `packhouse approve`. They are not compared."""
    schema: list[str] = []
    gained_access: list[AccessChange] = []
    lost_access: list[AccessChange] = []
    access_settings: list[str] = []
    """Changes to `mask` and `access.clearances`, which can show more with no change to a rule."""
    rules: list[str] = []
    """Changes to decisions and policies. One that reads `inputs` can matter although nothing flips."""
    flips: list[decision_diff.ChangedDecision] = []
    not_asked: list[str] = []
    """The entitlements that an OPA server decides, so that `flips` says nothing of them."""
    packs: list[ChangedPack] = []
    packs_compared: int = 0
    packs_changed: int = 0

    @property
    def needs_review(self) -> bool:
        return bool(self.gained_access or self.access_settings or self.rules or self.flips)


def plan_change(
    workspace: Workspace,
    claims: dict[str, Any],
    *,
    against: Path | None = None,
    entities: Sequence[str] = (),
    allow_loss: Collection[str] = (),
) -> PlannedChange:
    """Say what a build would change. Packs and decisions are those of a caller with `claims`."""
    state = workspace.state
    earlier = Workspace(workspace.root, _read_other(workspace.root, against)) if against else None
    with publish.build_lock(state):
        if pointer := stored.read_pointer(state):
            require_latest(state)
        clock = max(times.now(), pointer.at + 1 if pointer else 0)
        change = PlannedChange(compared_with=str(against) if against else pointer.release if pointer else None)
        try:
            if earlier:
                before = _build(earlier, pointer, clock, claims, entities, allow_loss, None)
            elif pointer:
                before = summarise(OpenRelease(state, pointer.release, thorough=False), claims, clock, entities)
            else:
                before = ReleaseSummary()
            after = _build(workspace, pointer, clock, claims, [*before.packs] or entities, allow_loss, change)
        except Refused:
            if not change.refused:
                raise
            return change
        finally:
            if Journal(state).erasures():
                delete_landed_inputs(workspace)
    change.not_asked = [name for name, one in workspace.config.entitlements.items() if one.opa]
    _compare(before, after, change, every_pack=bool(entities))
    return change


def _read_other(root: Path, file: Path) -> Config:
    try:
        return loader.load(root, Config, file=file)
    except ConfigError as error:
        raise ConfigError(f"--against {file} cannot be used:\n{error}") from None


def _build(
    stated: Workspace,
    pointer: Pointer | None,
    clock: int,
    claims: dict[str, Any],
    entities: Sequence[str],
    allow_loss: Collection[str],
    change: PlannedChange | None,
) -> ReleaseSummary:
    """Run every stage but publish, as if the policies were approved. Only for a `change` are the checks run."""
    workspace = Workspace(stated.root, stated.config.model_copy(update={"elasticsearch": None}))
    inputs = read_inputs(workspace)
    with Candidate(workspace, pointer, clock) as candidate:
        model_from_sources(
            candidate, inputs, policy_changes.hold_policy_changes(workspace.config, None, clock), allow_loss
        )
        same_rules = pointer and pointer.causes == relearn_step.rules_digest(workspace.config)
        relearn_step.update_weights(candidate, anew=not same_rules)
        if change:
            try:
                candidate.check(inputs.landed)
                candidate.verify()
            finally:
                change.refused = refusal_reasons(candidate.progress.findings.results)
            change.warnings = [*inputs.warnings, *warnings_of(candidate.progress.findings.results)]
            change.waiting = [name.removeprefix("doc:") for name in candidate.progress.waiting]
        candidate.compile()
        return summarise(OpenRelease(candidate.state, str(candidate.release), thorough=False), claims, clock, entities)


def _compare(before: ReleaseSummary, after: ReleaseSummary, change: PlannedChange, *, every_pack: bool) -> None:
    assert after.plan
    plans = [plan for plan in (before.plan, after.plan) if plan]
    change.schema, change.rules = _differences(before.schema, after.schema), _differences(before.rules, after.rules)
    written = {label for plan in plans for rule in plan.stated_rules.values() for label in (*rule.any, *rule.all)}
    written |= {label for plan in plans for rule in plan.always for label in rule.all}
    change.gained_access = gained_access(before.visibility, after.visibility, written)
    change.lost_access = gained_access(after.visibility, before.visibility, written)
    change.access_settings = _setting_changes(before.plan, after.plan) if before.plan else []
    redactor = Redactor(after.plan)
    redactor.types |= Redactor(plans[0]).types
    change.flips = decision_diff.changed_decisions(before.outcomes, after.outcomes, redactor)

    compared = [ChangedPack(entity, before.packs.get(entity, ""), text) for entity, text in after.packs.items()]
    changed = [pack for pack in compared if pack.before != pack.after]
    one_per_type = {ids.type_of(pack.entity): pack for pack in reversed(changed)}
    most_changed = sorted(one_per_type.values(), key=lambda pack: (-len(pack.diff()), pack.entity))
    change.packs = changed if every_pack else most_changed[:_PACKS_SHOWN]
    change.packs_compared, change.packs_changed = len(compared), len(changed)


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    lines = []
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if old is None or new is None:
            detail = f" ({old or new})" if old or new else ""
            lines.append(f"{'+' if old is None else '-'} {name}{detail}")
        elif old != new:
            lines.append(f"~ {name}: {old} -> {new}")
    return lines


def _setting_changes(before: Plan, after: Plan) -> list[str]:
    settings = {
        "mask": (before.mask or "none", after.mask or "none"),
        "access.clearances": (list(before.clearances), list(after.clearances)),
    }
    return [f"{name}: {old} -> {new}" for name, (old, new) in settings.items() if old != new]
